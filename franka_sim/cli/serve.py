"""run-franka-sim-server."""

import contextlib
import functools
import logging
import os
import secrets
import signal
import sys
import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from franka_sim._errors import SetupError
from franka_sim.cli.console import Console
from franka_sim.cli.options import Api, Options, parse_options
from franka_sim.server.service_link import ServiceLink
from franka_sim.server.sockets import Port
from franka_sim.wire.channel import SIM, SPINE

if TYPE_CHECKING:
    from franka_sim.server.server import Server

log = logging.getLogger(__name__)

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def main(argv: Sequence[str] | None = None) -> int:
    # Until the loop runs there is nothing to tidy, and Python's own handler would have to wait for the compiler.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[variable] = "1"
    os.environ["MUJOCO_GL"] = "disable"  # nothing is drawn, and a missing GL library must not stop the import
    console = Console()
    try:
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(console.finish)
            return _serve(parse_options(sys.argv[1:] if argv is None else argv, os.environ), console, cleanup)
    except SetupError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2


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


def _serve(options: Options, console: Console, cleanup: contextlib.ExitStack) -> int:
    ports = {role: Port(host, options.port, role) for role, host in options.hosts.items()}
    sites = _sites(options)
    api, token, service = _api_port(options.api), options.api.token if options.api else None, None
    made_up = secrets.token_urlsafe(24) if api and not token and not api.host.startswith("127.") else None
    if served := sites | ({api: [SIM]} if api else {}):
        service = ServiceLink(served, options.spine_cert, options.spine_key, options.desk_login, token or made_up)
        cleanup.callback(service.close)

    # These take a second, which --help and bad flags should not, and in which the service starts too.
    from franka_sim.control.hand import Hand
    from franka_sim.physics.plant import Diverged
    from franka_sim.rig.rig import Rig
    from franka_sim.server.lockstep import Pace
    from franka_sim.server.server import Server
    from franka_sim.wire import gripper, vacuum

    rig = Rig(options.rig)
    tool_ports = {
        role: Port(
            options.hosts[role],
            (gripper if isinstance(tool, Hand) else vacuum).PORT,
            f"the {tool.role} (--no-gripper skips it)",
        )
        for role, tool in rig.tools.items()
        if options.serve_hands
    }
    rows = {role: port.address for role, port in ports.items()}
    rows |= {rig.tools[role].role: port.address for role, port in tool_ports.items()}
    if options.spine_hosts:
        rows[SPINE] = "  ".join(f"https://{port.address}/spine/api" for port, names in sites.items() if SPINE in names)
    rows |= {
        f"{name} desk": f"https://{port.address}" for port, names in sites.items() for name in names if name != SPINE
    }
    if service and (certificate := service.wait_until_ready()):
        rows["certificate"] = certificate
    rows |= {"control API": f"http://{api.address}"} if api else {}
    rows |= {"API token": made_up} if made_up else {}
    pace = Pace(options.rate, options.lockstep)
    server = Server(rig, ports, tool_ports, service, pace, options.protocol, options.together)
    for number in _SIGNALS:
        signal.signal(number, lambda *_: server.stop())
    console.say(_banner(options, rows))
    console.status = functools.partial(_status, server)
    try:
        server.run()
    except Diverged as error:
        console.say(f"error: {error}")
        return 1
    console.say("stopped")
    return 0


def _banner(options: Options, rows: Mapping[str, str]) -> str:
    clock = "the hardware's deadline" if options.rig.enforce_comm_constraints else "250 ms of slack"
    lost = ", lost packets never abort" if options.rig.enforce_comm_constraints is False else ""
    limits = "" if options.rig.enforce_motion_limits else ", limits only warn"
    cold = "; FCI is off until Desk activates it" if options.rig.cold_start else ""
    table = "".join(f"  {name:<12} {address}\n" for name, address in {"role": "address", **rows}.items())
    pace = "in lockstep" if options.lockstep else f"at {options.rate:g}x real time, with {clock}"
    together = f"; the first motions of {' and '.join(options.together)} start together" if options.together else ""
    return f"{table}ready: {options.rig.scene_name or options.rig.preset.name} {pace}{lost}{limits}{cold}{together}"


def _status(server: "Server") -> str:
    rate = "paused" if server.pace.paused else f"rate {server.meter.rate(time.monotonic()):.3f}"
    parts = [rate, f"tick {server.meter.tick_times()['mean']:.0f} us"]
    parts += [
        f"{bridge.robot.role} {bridge.robot.mode.name}{'*' if bridge.client else ''}" for bridge in server.bridges
    ]
    if lift := server.rig.lift:
        parts.append(f"lift {lift.position * 1000:.0f} mm")
    return " | ".join(parts)
