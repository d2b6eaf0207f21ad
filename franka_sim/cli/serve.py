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
from franka_sim.server.sockets import Port
from franka_sim.server.spine_service import SpineService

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


def _serve(options: Options, console: Console, cleanup: contextlib.ExitStack) -> int:
    ports = {role: Port(host, options.port, role) for role, host in options.hosts.items()}
    spine_ports = [Port(host, options.spine_port, "the spine", "--spine-port") for host in options.spine_hosts]
    spine = SpineService(spine_ports, options.spine_cert, options.spine_key) if spine_ports else None
    if spine:
        cleanup.callback(spine.close)

    # These take a second, which --help and bad flags should not, and in which the service starts too.
    from franka_sim.physics.plant import Diverged
    from franka_sim.rig.rig import Rig
    from franka_sim.server.server import Server
    from franka_sim.wire import gripper

    rig = Rig(options.rig)
    hands = rig.hands if options.serve_hands else {}
    hand_ports = {
        role: Port(options.hosts[role], gripper.PORT, f"the {role} hand (--no-gripper skips it)") for role in hands
    }
    rows = {role: port.address for role, port in ports.items()}
    rows |= {f"{role} hand": port.address for role, port in hand_ports.items()}
    if spine:
        rows["spine"] = "  ".join(f"https://{port.address}/spine/api" for port in spine_ports)
        rows["spine cert"] = spine.wait_until_ready()
    server = Server(rig, ports, hand_ports, spine, options.rate)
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
    table = "".join(f"  {name:<11} {address}\n" for name, address in {"role": "address", **rows}.items())
    return f"{table}ready: {options.rig.preset.name} at {options.rate:g}x real time, with {clock}{lost}{limits}"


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
