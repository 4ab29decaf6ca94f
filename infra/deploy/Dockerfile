# From the repository's root: docker build -f infra/deploy/Dockerfile -t hecyclegan-hpo:0.4.1 .
# PyTorch's wheels bring the CUDA libraries, so the host needs only its driver.
FROM python:3.14-slim-bookworm

# Triton needs a C compiler to launch kernels, KubeRay's probes may call wget, and Ray's cluster
# launcher calls rsync and ssh.
RUN apt-get update \
    && apt-get install -y --no-install-recommends gcc libc6-dev openssh-client procps rsync wget \
    && rm -rf /var/lib/apt/lists/*

COPY . /opt/hpo
RUN pip install --no-cache-dir -c /opt/hpo/constraints.txt '/opt/hpo[align]' psycopg2-binary

# `ray up` starts NVIDIA's runtime without --gpus, so only these bring the cards in.
ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility
ENV RAY_USAGE_STATS_ENABLED=0

# `ray up` mounts its token under the image's HOME, or else /root. The user's id is that of the
# host's first user, who owns the token. Docker would make a missing .ray for root alone.
ENV HOME=/home/ray
RUN useradd --create-home --uid 1000 ray && install -d -o ray -g ray /home/ray/.ray
USER ray
WORKDIR /home/ray
