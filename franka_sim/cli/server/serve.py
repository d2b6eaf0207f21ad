"""run-franka-sim-server: binds the ports, starts the services, builds the rig and runs it."""

import contextlib
import functools
import os
import signal
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from franka_sim._util.errors import SetupError
from franka_sim._util.extras import without_collecting
from franka_sim.cli.server.console import Console
from franka_sim.cli.server.launch import launch
from franka_sim.cli.server.options import DESK_LOGIN, Options, parse_options
from franka_sim.server.ipc.messages.startup import HttpSetup, Listening
from franka_sim.server.ipc.spool import Spool
from franka_sim.server.realtime.last_work import LastWork
from franka_sim.server.realtime.sockets import Port

if TYPE_CHECKING:
    from franka_sim.server.realtime.server import Server

_SAME_STOP = 1.0  # s within which two signals are one request, as when a wrapper passes Ctrl-C on


def main(argv: Sequence[str] | None = None, on_ready: Callable[[Listening], None] = lambda _: None) -> int:
    """Runs the server until it is stopped, and returns its exit status. It calls `on_ready` after the banner."""
    # Until the loop runs there is nothing to tidy, and Python's own handler would have to wait for the compiler.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[variable] = "1"
    os.environ.setdefault("FRANKA_SIM_USERS_GL", os.environ.get("MUJOCO_GL", ""))  # for the processes that draw
    os.environ["MUJOCO_GL"] = "disable"  # nothing is drawn, and a missing GL library must not stop the import
    console = Console()
    try:
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(console.finish)
            with without_collecting():  # reading a scene loads Numba
                options = parse_options(sys.argv[1:] if argv is None else argv, os.environ)
            return _serve(options, console, cleanup, on_ready)
    except SetupError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2


def _serve(
    options: Options, console: Console, cleanup: contextlib.ExitStack, on_ready: Callable[[Listening], None]
) -> int:
    ports = {role: Port(host, options.port, role) for role, host in options.hosts.items()}
    # The services' ports accept connections at once, which they must not during Genesis's minutes.
    services = launch(options, cleanup) if options.rig.physics == "mujoco" else None

    # These take a second, which --help and bad flags should not, and in which the services start too.
    with without_collecting():
        from franka_sim.server.realtime.devices import bind_tools
        from franka_sim.server.realtime.server import Server
        from franka_sim.server.realtime.time.lockstep import Pace
        from franka_sim.server.rig.rig import SimulatedRig

    rig = SimulatedRig(options.rig)
    services = services or launch(options, cleanup)
    tool_ports = bind_tools(rig, options.hosts, options.serial_links, cleanup) if options.serve_hands else []
    rows = {role: port.address for role, port in ports.items()}
    rows |= {port.name: port.address for port in tool_ports}
    rows |= services.rows
    for link in services.links.values():
        rows |= link.wait_until_ready()
    pace = Pace(options.rate, options.lockstep)
    spool = Spool(options.spool) if options.spool else None
    server = Server(
        rig, ports, tool_ports, services.links, services.ring, pace, options.protocol, options.together, spool
    )
    http = services.links.get(HttpSetup.key)
    last_work = LastWork(http) if http else None
    is_hurried = _stop_on_signals(server)
    console.say(_banner(options, rows, services.desks))
    others = (services.spine, services.desks, server.ports.serial_paths)
    listening = Listening(dict(options.hosts), options.port, services.api, services.token, *others)
    console.say(functools.partial(on_ready, listening))
    console.status = functools.partial(_status, server)
    try:
        server.run()
    finally:
        if last_work:
            last_work.wait(is_hurried)
    console.say("stopped")
    return 0


def _stop_on_signals(server: "Server") -> Callable[[], bool]:
    """Makes signals stop the server. Returns a function that says whether a stop was asked for a second time."""
    times: list[float] = []

    def stop(*_: object) -> None:
        times.append(time.monotonic())
        server.stop()

    hangup = [] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]  # nohup ignores it
    for number in (signal.SIGINT, signal.SIGTERM, *hangup):
        signal.signal(number, stop)
    return lambda: bool(times) and times[-1] - times[0] > _SAME_STOP


def _way_into_desk(options: Options, desks: Mapping[str, str]) -> str:
    """The lines that tell a person how to get into Desk's page. They show no password but the default one."""
    first, *others = (address.replace("0.0.0.0:", "127.0.0.1:") for address in desks.values())
    where = "each desk's address" if others else f"https://{first}"
    warning = "" if options.spine_cert else ", go on past its warning (the certificate is self-signed),"
    login = "as admin, password admin" if tuple(options.desk_login) == DESK_LOGIN else "with what --desk-login gave"
    steps = " Then take control, unlock the brakes and activate FCI." if options.rig.cold_start else ""
    return f"Desk: open {where} in a browser{warning} and log in {login}.{steps}\n"


def _banner(options: Options, rows: Mapping[str, str], desks: Mapping[str, str]) -> str:
    clock = "the hardware's deadline" if options.rig.enforce_comm_constraints else "250 ms of slack"
    lost = ", lost packets never abort" if options.rig.enforce_comm_constraints is False else ""
    limits = "" if options.rig.enforce_motion_limits else ", limits only warn"
    cold = "; FCI is off until Desk activates it" if options.rig.cold_start else ""
    cold += ", and the spine until the base's Desk powers it" if cold and options.rig.preset.base else ""
    width = max(12, *map(len, rows))
    table = "".join(f"  {name:<{width}} {address}\n" for name, address in {"role": "address", **rows}.items())
    engine = " on Genesis" if options.rig.physics == "genesis" else ""
    pace = "in lockstep" if options.lockstep else f"at {options.rate:g}x real time, with {clock}"
    together = f"; the first motions of {' and '.join(options.together)} start together" if options.together else ""
    name = options.rig.scene_name or options.rig.preset.name
    table += _way_into_desk(options, desks) if desks else ""
    return f"{table}ready: {name}{engine} {pace}{lost}{limits}{cold}{together}"


def _status(server: "Server") -> str:
    rate = "paused" if server.pace.paused else f"rate {server.meter.rate(time.monotonic()):.3f}"
    parts = [rate, f"tick {server.meter.tick_times()['mean']:.0f} us"]
    parts += [f"{each.role} {each.robot.mode.name}{'*' * bool(each.clients)}" for each in server.ports.robots]
    if lift := server.rig.lift:
        parts.append(f"lift {lift.position * 1000:.0f} mm")
    return " | ".join(parts)
