"""Starts the services that the options ask for. They load while the real-time process does."""

import contextlib
import os
import secrets
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, field

from franka_sim.api.access import is_loopback, with_token
from franka_sim.cli.server.options import Options
from franka_sim.server.ipc.messages import startup
from franka_sim.server.realtime.service_link import ServiceLink
from franka_sim.server.realtime.sockets import Port
from franka_sim.world.scene.export import export_rig

_OBSERVER = "franka_sim.cli.server.observer"


@dataclass
class Services:
    """The processes that were started, their `rows` for the banner, and where they listen, as host:port."""

    links: dict[str, ServiceLink] = field(default_factory=dict)
    rows: dict[str, str] = field(default_factory=dict)
    ring: int | None = None
    """The file that holds the feed, if anything reads one."""
    api: str | None = None
    spine: str | None = None
    desks: dict[str, str] = field(default_factory=dict)
    token: str | None = None


def launch(options: Options, cleanup: contextlib.ExitStack) -> Services:
    services = Services()
    rig = export_rig(options.rig)
    sites = _sites(options)
    ways_out = "--address-block 127.0.1 moves a second server, --api-port moves the API, --no-api skips it"
    api = Port(*options.api, f"the control API ({ways_out})", "--api-port") if options.api else None
    if api:
        api.listen()  # at once, because two servers that start together can both bind it
    web = Port(*options.web, "the viewer (--web-port moves it)", "--web-port") if options.web else None
    lab = options.lab
    vr = Port(*lab.vr, "the VR page", "--vr-port") if lab.vr else None
    exposed = any(port and not is_loopback(port.host) for port in (api, web, vr))
    services.token = token = options.token or (secrets.token_urlsafe(24) if exposed else None)

    def start(name: str, module: str, setup: startup.Setup, ports: Iterable[Port] = ()) -> None:
        listeners = [port.listen() for port in ports]
        services.links[setup.key] = link = ServiceLink(name, module, setup, listeners, services.ring)
        cleanup.callback(link.close)

    if spines := [port.address for port, site in sites.items() if site.spine]:
        services.spine = spines[0]
        services.rows["spine"] = "  ".join(f"https://{each}/spine/api" for each in spines)
    services.desks = {role: port.address for port, site in sites.items() for role in site.desks}
    services.rows |= {f"{role} desk": f"https://{address}" for role, address in services.desks.items()}
    if api:
        sites[api] = startup.SiteSetup(api.socket.fileno(), api.host, control_api=True)
        services.api = api.address
        services.rows["control API"] = f"http://{api.address}"
    if vr:
        sites[vr] = startup.SiteSetup(vr.socket.fileno(), vr.host, vr=True)
        services.rows["VR"] = with_token(f"https://{vr.address}", token)
    if token and not options.token:
        services.rows["API token"] = token
    if sites:
        http = startup.HttpSetup(
            rig,
            list(sites.values()),
            cert=options.spine_cert,
            cert_key=options.spine_key,
            desk_login=options.desk_login,
            token=token,
            desks=services.desks,
            viewer=web.address if web else None,
            datasets=str(options.datasets.absolute()),
            worker_module="franka_sim.cli.server.worker",
        )
        start("the HTTP service", "franka_sim.server.services.host", http, sites)
    if web or options.record:
        services.ring = ring = _shared_memory()
        if web:
            address = api.address.replace("0.0.0.0:", "127.0.0.1:") if api else None
            viewer = startup.ViewerSetup(
                rig, ring, web.socket.fileno(), token, bool(lab.mirror), bool(vr), address, services.desks
            )
            start("the viewer", _OBSERVER, viewer, [web])
        if options.record:
            start("the recorder", _OBSERVER, startup.RecorderSetup(rig, ring, str(options.record)))
    if options.window:
        start("the window", _OBSERVER, startup.WindowSetup(rig))
    if lab.ros:
        start("the ROS bridge", _OBSERVER, startup.RosSetup(rig, **lab.ros))
    if lab.mirror:
        start("the mirror", _OBSERVER, startup.MirrorSetup(rig, **lab.mirror))
    return services


def _shared_memory() -> int:
    """The descriptor of a file in memory. It has no name, so nothing is left behind however the server ends."""
    if hasattr(os, "memfd_create"):
        return os.memfd_create("franka-sim-feed")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


def _sites(options: Options) -> dict[Port, startup.SiteSetup]:
    """The HTTPS ports of the spine and the Desks. The base's Desk and the spine can share one, as on hardware."""
    spines = [(host, options.spine_port) for host in options.spine_hosts]
    desks: dict[tuple[str, int], list[str]] = {address: [] for address in spines}
    for role, host in options.hosts.items() if options.rig.desk else ():
        desks.setdefault((host, options.desk_port), []).append(role)
    sites = {}
    for address, roles in desks.items():
        port = Port(*address, *(("the spine", "--spine-port") if address in spines else ("Desk", "--desk-port")))
        sites[port] = startup.SiteSetup(port.socket.fileno(), port.host, spine=address in spines, desks=tuple(roles))
    return sites
