# Pretraining on eight GPUs, for KubeRay 1.6 or later; see docs/deploy.md.
# Set the image and the stores' addresses. The secret `mofkit-credentials` is yours to create.
apiVersion: v1
kind: ConfigMap
metadata:
  name: mofkit-settings
data:
  MOFKIT_STORAGE: s3://mofkit/runs
  MLFLOW_TRACKING_URI: https://mlflow.example.org
  AWS_ENDPOINT_URL: https://s3.example.org # Leave it out for Amazon's S3.
  AWS_DEFAULT_REGION: us-east-1
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: mofkit-pretrain
spec:
  entrypoint: >-
    python /opt/mofkit/jobs/pretrain.py --corpus s3://mofkit/corpus --name twins --preset paper --workers 8
  # A lost head costs the cluster. The same command on a new one resumes from the last checkpoint.
  backoffLimit: 3
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 600
  rayClusterSpec:
    rayVersion: "2.61.0"
    # KubeRay draws a random token and gives it to each pod.
    authOptions:
      mode: token
    headGroupSpec:
      rayStartParams:
        num-cpus: "0"
        num-gpus: "0"
      template:
        spec:
          automountServiceAccountToken: false
          securityContext: &pod-security
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: ray-head
              image: &image registry.example.org/mofkit:cuda
              securityContext: &container-security
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
              envFrom: [configMapRef: {name: mofkit-settings}]
              env:
                - &s3-key
                  name: AWS_ACCESS_KEY_ID
                  valueFrom: {secretKeyRef: {name: mofkit-credentials, key: AWS_ACCESS_KEY_ID}}
                - &s3-secret
                  name: AWS_SECRET_ACCESS_KEY
                  valueFrom: {secretKeyRef: {name: mofkit-credentials, key: AWS_SECRET_ACCESS_KEY}}
                # Only the driver talks to MLflow.
                - name: MLFLOW_TRACKING_USERNAME
                  valueFrom: {secretKeyRef: {name: mofkit-credentials, key: MLFLOW_TRACKING_USERNAME}}
                - name: MLFLOW_TRACKING_PASSWORD
                  valueFrom: {secretKeyRef: {name: mofkit-credentials, key: MLFLOW_TRACKING_PASSWORD}}
              resources:
                limits: {cpu: "4", memory: 16Gi}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 2
        minReplicas: 2
        maxReplicas: 2
        rayStartParams: {}
        template:
          spec:
            automountServiceAccountToken: false
            securityContext: *pod-security
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: ray-worker
                image: *image
                securityContext: *container-security
                envFrom: [configMapRef: {name: mofkit-settings}]
                env: [*s3-key, *s3-secret]
                resources:
                  limits: {cpu: "16", memory: 64Gi, nvidia.com/gpu: 4}
