"""Starts the services that the options ask for. They load while the real-time process does."""

import contextlib
import logging
import os
import secrets
import tempfile
from dataclasses import dataclass, field
from typing import Any

from franka_sim._util.errors import SetupError
from franka_sim.api.access import is_loopback, with_token
from franka_sim.cli.server.options import Api, Options
from franka_sim.ipc.channel import SIM, SPINE, VR
from franka_sim.scene.export import export_rig
from franka_sim.server.service_link import ServiceLink
from franka_sim.server.sockets import Port

log = logging.getLogger(__name__)

_OBSERVER = "franka_sim.cli.server.observer"
_RECORDER_GRACE = 10.0


@dataclass
class Services:
    links: dict[str, ServiceLink] = field(default_factory=dict)
    rows: dict[str, str] = field(default_factory=dict)
    """For the banner."""
    ring: int | None = None
    """The file that holds the feed, if anything reads one."""


def launch(options: Options, cleanup: contextlib.ExitStack) -> Services:
    services, rig = Services(), export_rig(options.rig)
    sites, api = _sites(options), _api_port(options.api)
    web = Port(*options.web, "the viewer (--web-port moves it)", "--web-port") if options.web else None
    lab = options.lab
    vr = Port(*lab.vr, "the VR page", "--vr-port") if lab.vr else None
    exposed = any(port and not is_loopback(port.host) for port in (api, web, vr))
    token = options.token or (secrets.token_urlsafe(24) if exposed else None)

    def start(key: str, name: str, module: str, inherit: list[int], grace: float = 0.3, **setup: Any) -> None:
        services.links[key] = ServiceLink(name, module, {"kind": key, "rig": rig, **setup}, inherit, grace)
        cleanup.callback(services.links[key].close)

    if spines := [f"https://{port.address}/spine/api" for port, names in sites.items() if SPINE in names]:
        services.rows[SPINE] = "  ".join(spines)
    services.rows |= {
        f"{name} desk": f"https://{port.address}" for port, names in sites.items() for name in names if name != SPINE
    }
    if api:
        sites[api], services.rows["control API"] = [SIM], f"http://{api.address}"
    if vr:
        sites[vr], services.rows["VR"] = [VR], with_token(f"https://{vr.address}", token)
    if token and not options.token:
        services.rows["API token"] = token
    if sites:
        start(
            "http",
            "the HTTP service",
            "franka_sim.services.host",
            [port.listen().fileno() for port in sites],
            sites=[
                {"listener": port.socket.fileno(), "host": port.host, "devices": names} for port, names in sites.items()
            ],
            cert=options.spine_cert and str(options.spine_cert),
            key_file=options.spine_key and str(options.spine_key),
            login=options.desk_login,
            token=token,
            offers={"vr": bool(vr), "gizmo": bool(web)},
            datasets=str(options.datasets.absolute()),
        )
    if web or options.record:
        services.ring = ring = _shared_memory()
        if web:
            listener = web.listen().fileno()
            start(
                "web",
                "the viewer",
                _OBSERVER,
                [ring, listener],
                ring=ring,
                listener=listener,
                token=token,
                mirrors=bool(lab.mirror),
            )
        if options.record:
            path = str(options.record)
            start("recorder", "the recorder", _OBSERVER, [ring], _RECORDER_GRACE, ring=ring, path=path)
    if options.window:
        start("window", "the window", _OBSERVER, [])
    if lab.ros:
        start("ros", "the ROS bridge", _OBSERVER, [], **lab.ros)
    if lab.mirror:
        start("mirror", "the mirror", _OBSERVER, [], **lab.mirror)
    for port in (*sites, *([web] if web else [])):
        port.socket.close()
    return services


def _shared_memory() -> int:
    """It has no name, so nothing is left behind however the server ends."""
    if hasattr(os, "memfd_create"):
        return os.memfd_create("franka-sim-feed")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


def _sites(options: Options) -> dict[Port, list[str]]:
    """The HTTPS ports with their devices. The base's Desk and the spine can share one, as on hardware."""
    devices = {(host, options.spine_port): [SPINE] for host in options.spine_hosts}
    for role, host in options.hosts.items() if options.rig.desk else ():
        devices.setdefault((host, options.desk_port), []).append(role)
    return {
        Port(*address, *(("the spine", "--spine-port") if SPINE in names else ("Desk", "--desk-port"))): names
        for address, names in devices.items()
    }


def _api_port(api: Api | None) -> Port | None:
    if api is None:
        return None
    try:
        port = Port(api.host, api.port, "the control API (--api-port moves it, --no-api skips it)", "--api-port")
        port.listen()
        return port
    except SetupError as error:
        if api.asked_for:
            raise
        log.warning("%s Going on without it.", error)  # several servers may run side by side
        return None
