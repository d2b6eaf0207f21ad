"""The server's start: binds the ports, starts the services, builds the rig, prints the banner and runs it."""

import contextlib
import functools
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from franka_sim._util.extras import without_collecting
from franka_sim.cli.server.console import Console
from franka_sim.cli.server.launch import Services, launch
from franka_sim.cli.server.options import DESK_LOGIN, Options
from franka_sim.cli.server.progress import Reporter
from franka_sim.cli.server.signals import Signals
from franka_sim.server.ipc.messages.startup import HttpSetup, Listening
from franka_sim.server.realtime.last_work import LastWork
from franka_sim.server.realtime.sockets import Port

if TYPE_CHECKING:
    from franka_sim.server.realtime.server import Server


def serve(
    options: Options,
    console: Console,
    signals: Signals,
    cleanup: contextlib.ExitStack,
    on_ready: Callable[[Listening], None],
) -> None:
    """Builds the server, and runs it until a signal stops it."""
    ports = {role: Port(host, options.port, role) for role, host in options.hosts.items()}
    with Reporter([(port.host, port.number) for port in ports.values()]):
        server, services, rows = _build(options, ports, cleanup)
    http = services.links.get(HttpSetup.key)
    last_work = LastWork(http) if http else None
    signals.hand_over(server.stop)
    console.say(_banner(options, rows, services.desks))
    others = (services.spine, services.desks, server.ports.serial_paths)
    listening = Listening(dict(options.hosts), options.port, services.api, services.token, *others)
    console.say(functools.partial(on_ready, listening))
    console.status = functools.partial(_status, server)
    try:
        server.run()
    finally:
        if last_work:
            last_work.wait(signals.is_hurried)


def _build(
    options: Options, ports: dict[str, Port], cleanup: contextlib.ExitStack
) -> tuple["Server", Services, dict[str, str]]:
    """The server, its services, and the banner's rows."""
    # The services' ports accept connections at once, which they must not during Genesis's minutes.
    services = launch(options, cleanup) if options.rig.physics == "mujoco" else None

    # These are slow, which --help and bad flags should not be. The services start meanwhile.
    with without_collecting():
        from franka_sim.server.ipc.spool import Spool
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
    return server, services, rows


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
