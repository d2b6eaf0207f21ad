# docker build -t franka-rig-sim . && docker run --rm --network host franka-rig-sim --mobile-duo
FROM python:3.12-slim-bookworm

# Clients before libfranka 0.18 download a model library, which the server compiles. Cameras need OSMesa.
# hadolint ignore=DL3008
RUN apt-get update && apt-get install --yes --no-install-recommends gcc libc6-dev libosmesa6 \
    && rm -rf /var/lib/apt/lists/*

# Kernels for any processor, because the image is built on one machine and run on another.
ENV NUMBA_CPU_NAME=generic XDG_CACHE_HOME=/var/cache/sim

COPY pyproject.toml README.md /src/
COPY franka_sim /src/franka_sim
COPY scenes /src/scenes
# Numba checks its cache against file times, of which a layer keeps only whole seconds.
RUN pip install --no-cache-dir "/src[datasets,meshes,ros2,teleop,viewer]" \
    && find /usr/local/lib -path '*/franka_sim/*.py' -exec touch --date=@1700000000 {} + \
    && useradd --uid 1000 --create-home sim \
    && install --directory --owner sim "$XDG_CACHE_HOME"

USER 1000
WORKDIR /home/sim
RUN franka-sim plant --scene fetch --for 1ms --csv /dev/null

# Not franka-sim-check: that is a client, and a robot takes only one.
HEALTHCHECK --interval=10s --start-period=30s \
    CMD ["python", "-c", "from franka_sim.client import SimClient; SimClient(timeout=5).health()"]
ENTRYPOINT ["run-franka-sim-server"]
