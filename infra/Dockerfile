# From the repository's root:
#   docker build -f infra/Dockerfile -t mofkit:cpu .
#   docker build -f infra/Dockerfile -t mofkit:cuda --build-arg TORCH_BUILD=cu130 .
FROM python:3.11-slim-bookworm

# torch.compile needs a compiler, KubeRay's probes wget, and RDKit's drawing the rest.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends g++ wget libexpat1 libxext6 libxrender1 \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /opt/mofkit
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY data_pipeline data_pipeline
COPY models models
COPY platform platform
COPY jobs jobs
# torch's CUDA build brings its own CUDA libraries, and the host gives the driver.
ARG TORCH_BUILD=cpu
RUN pip install --no-cache-dir --constraint constraints.txt \
    --extra-index-url "https://download.pytorch.org/whl/$TORCH_BUILD" ".[cluster]"

# Ray asks the cloud providers' metadata addresses where it runs, unless HOME holds a cluster config.
RUN useradd --create-home --uid 1000 mofkit \
    && install --directory --owner mofkit /project \
    && echo '{}' > /home/mofkit/ray_bootstrap_config.yaml
ENV HOME=/home/mofkit \
    MOFKIT_PROJECT=/project \
    RAY_AUTH_MODE=token \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=disabled \
    MLFLOW_DISABLE_TELEMETRY=true \
    AWS_EC2_METADATA_DISABLED=true \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 1000
WORKDIR /project
CMD ["mofkit", "--help"]
