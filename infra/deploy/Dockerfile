# From the repository's root: docker build -f infra/deploy/Dockerfile -t hecyclegan-hpo .
# PyTorch's wheels bring the CUDA libraries, so the host needs only its driver.
FROM python:3.11-slim-bookworm

# KubeRay's probes call wget, and Ray's cluster launcher calls rsync and ssh.
RUN apt-get update \
    && apt-get install -y --no-install-recommends openssh-client procps rsync wget \
    && rm -rf /var/lib/apt/lists/*

COPY . /opt/hpo
RUN pip install --no-cache-dir -c /opt/hpo/constraints.txt '/opt/hpo[align]' psycopg2-binary

ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility RAY_USAGE_STATS_ENABLED=0
RUN useradd --create-home --uid 1000 ray
USER ray
WORKDIR /home/ray
