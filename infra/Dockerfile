# From the repository's root: docker build -f infra/Dockerfile --target cpu|cuda .
FROM python:3.11.14-slim-bookworm AS base

# Ray's launcher needs rsync and ssh, KubeRay's probes wget, and its workers' checks ps.
# Debian withdraws old versions of its packages, so they cannot be pinned.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends openssh-client procps rsync wget \
    && rm -rf /var/lib/apt/lists/* \
    && pip install --no-cache-dir uv==0.14.0 \
    && useradd --create-home --uid 1000 ray
ENV HOME=/home/ray RAY_USAGE_STATS_ENABLED=0
WORKDIR /home/ray
COPY pyproject.toml requirements.lock README.md LICENSE CREDITS.md /source/
COPY forgery_ray /source/forgery_ray
COPY jobs jobs

FROM base AS cpu
RUN uv pip install --system --no-cache --compile-bytecode --torch-backend cpu -c /source/requirements.lock /source
USER 1000

# Torch's wheel brings the CUDA libraries, and the container runtime brings the driver.
FROM base AS cuda
RUN uv pip install --system --no-cache --compile-bytecode -c /source/requirements.lock /source
ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 1000
