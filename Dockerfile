# docker build -t franka-rig-sim .
# docker run --rm --network host --user "$(id -u):$(id -g)" --volume "$PWD:/workspace" franka-rig-sim --mobile-duo
FROM python:3.12-slim-bookworm

# Clients before libfranka 0.18 download a model library, which the server compiles. Cameras need OSMesa.
# The copy of setpriv may bind port 443, and hands that on to the server, whichever user runs it.
# hadolint ignore=DL3008
RUN apt-get update && apt-get install --yes --no-install-recommends gcc libc6-dev libcap2-bin libosmesa6 tini \
    && rm -rf /var/lib/apt/lists/* \
    && cp /usr/bin/setpriv /usr/local/bin/setpriv-bind \
    && setcap cap_net_bind_service=p /usr/local/bin/setpriv-bind

# Kernels for any processor, because the image is built on one machine and run on another.
ENV NUMBA_CPU_NAME=generic XDG_CACHE_HOME=/var/cache/sim

COPY pyproject.toml README.md /src/
COPY franka_sim /src/franka_sim
COPY scenes /src/scenes
COPY scripts/container_entrypoint.sh /usr/local/bin/
# Any user may add to the cache, because --user is how recordings reach a folder of the host.
RUN pip install --no-cache-dir "/src[datasets,meshes,ros2,teleop,viewer]" \
    && chmod 755 /usr/local/bin/container_entrypoint.sh \
    && useradd --uid 1000 sim \
    && install --directory --owner sim /home/sim /workspace \
    && install --directory --mode 1777 "$XDG_CACHE_HOME/franka-rig-sim"

USER 1000
WORKDIR /workspace
RUN franka-sim compile

# A recording, a dataset or any other result is refused unless it is on a volume. There is no VOLUME line, because that
# makes a volume without a name, which --rm deletes.
ENV FRANKA_SIM_REQUIRE_VOLUME=1

# Not franka-sim-check: that is a client, and while it is the first, no other may command the robot.
HEALTHCHECK --interval=10s --start-period=30s \
    CMD ["python", "-c", "from franka_sim.client import SimClient; SimClient(timeout=5).health()"]
# tini is process 1 in the server's place, because that process must reap orphans, and ignores signals by default.
ENTRYPOINT ["tini", "-s", "--", "container_entrypoint.sh"]
