"""run-franka-sim-server."""

import contextlib
import os
import signal
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from franka_sim._errors import SetupError
from franka_sim.cli.console import Console
from franka_sim.cli.options import Options, parse_options
from franka_sim.server.service_link import ServiceLink
from franka_sim.server.sockets import Port
from franka_sim.wire.channel import SPINE

if TYPE_CHECKING:
    from franka_sim.server.server import Server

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


def _serve(options: Options, console: Console, cleanup: contextlib.ExitStack) -> int:
    ports = {role: Port(host, options.port, role) for role, host in options.hosts.items()}
    sites = _sites(options)
    service = ServiceLink(sites, options.spine_cert, options.spine_key, options.desk_login) if sites else None
    if service:
        cleanup.callback(service.close)

    # These take a second, which --help and bad flags should not, and in which the service starts too.
    from franka_sim.control.hand import Hand
    from franka_sim.physics.plant import Diverged
    from franka_sim.rig.rig import Rig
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
    if service:
        rows["certificate"] = service.wait_until_ready()
    server = Server(rig, ports, tool_ports, service, options.rate, options.protocol)
    for number in _SIGNALS:
        signal.signal(number, lambda *_: server.stop())
    console.say(_banner(options, rows))
    console.status = _status(server)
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
    return f"{table}ready: {options.rig.preset.name} at {options.rate:g}x real time, with {clock}{lost}{limits}{cold}"


def _status(server: "Server") -> Callable[[], str]:
    last = (time.monotonic(), server.rig.time, server.busy_seconds)

    def status() -> str:
        nonlocal last
        now = (time.monotonic(), server.rig.time, server.busy_seconds)
        seconds, ticks, busy = (new - old for new, old in zip(now, last, strict=True))
        last = now
        parts = [f"rate {ticks / 1000 / seconds:.3f}", f"tick {busy / max(ticks, 1) * 1e6:.0f} us"]
        parts += [
            f"{bridge.robot.role} {bridge.robot.mode.name}{'*' if bridge.client else ''}" for bridge in server.bridges
        ]
        if lift := server.rig.lift:
            parts.append(f"lift {lift.position * 1000:.0f} mm")
        return " | ".join(parts)

    return status
