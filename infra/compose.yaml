# A whole cluster on one machine; see docs/deploy.md.
#   infra/new-secrets.sh && docker compose -f infra/compose.yaml up --build --detach
name: mofkit

x-image: &image
  image: mofkit:${TORCH_BUILD:-cpu}
  pull_policy: never
  init: true

x-s3-keys: &s3-keys
  AWS_ACCESS_KEY_ID: ${AWS_ACCESS_KEY_ID:?run infra/new-secrets.sh}
  AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY:?run infra/new-secrets.sh}

x-s3-client: &s3-client
  <<: *s3-keys
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_DEFAULT_REGION: us-east-1

x-ray-node: &ray-node
  <<: *image
  shm_size: 4gb
  restart: unless-stopped
  environment:
    <<: *s3-client
    RAY_AUTH_MODE: token
    RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?run infra/new-secrets.sh}
    RAY_ADDRESS: ray-head:6379
    MOFKIT_STORAGE: s3://mofkit/runs
    MOFKIT_STUDY_URI: postgresql+psycopg2://optuna@postgres:5432/optuna
    PGPASSWORD: ${OPTUNA_DATABASE_PASSWORD:?run infra/new-secrets.sh}
    MLFLOW_TRACKING_URI: http://mlflow:5000
    MLFLOW_TRACKING_USERNAME: admin
    MLFLOW_TRACKING_PASSWORD: ${MLFLOW_TRACKING_PASSWORD:?run infra/new-secrets.sh}

services:
  ray-head:
    <<: *ray-node
    build:
      context: ..
      dockerfile: infra/Dockerfile
      args:
        TORCH_BUILD: ${TORCH_BUILD:-cpu}
    # With no CPUs of its own, the head runs only the commands' drivers.
    command: ray start --head --block --disable-usage-stats --num-cpus=0 --port=6379 --dashboard-host=0.0.0.0
    ports: ["127.0.0.1:8265:8265"]
    volumes: ["project:/project", "${DATA:-./data}:/data:ro"]
    healthcheck:
      test: ray health-check --address=ray-head:6379
      interval: 15s
      start_period: 2m
    depends_on:
      mlflow: {condition: service_healthy}

  ray-worker:
    <<: *ray-node
    command: ray start --block --disable-usage-stats --address=ray-head:6379 --num-cpus=${WORKER_CPUS:-2}
    scale: ${WORKERS:-2}
    depends_on:
      ray-head: {condition: service_healthy}

  mlflow:
    <<: *image
    restart: unless-stopped
    command: mlflow server --app-name=basic-auth --host=0.0.0.0 --port=5000
    environment:
      <<: *s3-client
      PGHOST: postgres
      PGUSER: mlflow
      PGPASSWORD: ${MLFLOW_DATABASE_PASSWORD:?run infra/new-secrets.sh}
      MLFLOW_BACKEND_STORE_URI: postgresql+psycopg2:///mlflow
      MLFLOW_ARTIFACTS_DESTINATION: s3://mofkit/mlflow
      MLFLOW_AUTH_CONFIG_PATH: /etc/mlflow-auth.ini
      MLFLOW_AUTH_ADMIN_PASSWORD: ${MLFLOW_TRACKING_PASSWORD:?run infra/new-secrets.sh}
      MLFLOW_FLASK_SERVER_SECRET_KEY: ${MLFLOW_FLASK_SERVER_SECRET_KEY:?run infra/new-secrets.sh}
      MLFLOW_SERVER_ALLOWED_HOSTS: mlflow:5000,localhost:*,127.0.0.1:*
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
      MLFLOW_MODEL_CATALOG_URI: ""
      MLFLOW_WORKERS: "1"
    ports: ["127.0.0.1:5050:5000"]
    volumes: ["./mlflow-auth.ini:/etc/mlflow-auth.ini:ro"]
    healthcheck:
      test: wget --quiet --output-document=- http://127.0.0.1:5000/health
      interval: 5s
      start_period: 2m
    depends_on:
      postgres: {condition: service_healthy}
      bucket: {condition: service_completed_successfully}

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run infra/new-secrets.sh}
      MLFLOW_DATABASE_PASSWORD: ${MLFLOW_DATABASE_PASSWORD:?run infra/new-secrets.sh}
      OPTUNA_DATABASE_PASSWORD: ${OPTUNA_DATABASE_PASSWORD:?run infra/new-secrets.sh}
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro
    healthcheck:
      test: pg_isready --host=127.0.0.1
      interval: 5s
      start_period: 1m

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    # The parts behind the gateway ask for no key, so they stay on the container's loopback.
    command: >-
      server -dir=/data -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false
      -master.volumeSizeLimitMB=1024 -volume.max=0
      -s3 -s3.ip.bind=0.0.0.0 -s3.port=8333 -s3.port.iceberg=0
    environment: *s3-keys
    ports: ["127.0.0.1:8333:8333"]
    volumes: ["s3:/data"]
    healthcheck:
      test: wget --quiet --output-document=- http://127.0.0.1:8333/healthz
      interval: 5s
      start_period: 1m

  bucket:
    <<: *image
    command:
      - python
      - -c
      - |
        import boto3
        s3 = boto3.client("s3")
        if not s3.list_buckets()["Buckets"]:
            s3.create_bucket(Bucket="mofkit")
    environment: *s3-client
    depends_on:
      s3: {condition: service_healthy}

volumes:
  postgres:
  project:
  s3:
