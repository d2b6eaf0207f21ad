"""run-franka-spine-stub: the spine's drive and API on the wall clock, with no robots and no physics."""

import argparse
import asyncio
import logging
import signal
import sys
from collections.abc import Sequence

from franka_sim._util.errors import SetupError
from franka_sim.api.errors import CallError
from franka_sim.cli import values
from franka_sim.cli.server.console import Console
from franka_sim.cli.server.flags import SPINE_HOST, SPINE_PORT
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.firmware.mobile.spine import Spine
from franka_sim.server.ipc.dispatcher import Dispatcher, Message, R
from franka_sim.server.ipc.messages.view import Warn
from franka_sim.server.realtime.handlers.spine import spine_handlers
from franka_sim.server.realtime.sockets import Port
from franka_sim.server.services.device_routes import spine_routes
from franka_sim.server.services.site import Site
from franka_sim.server.services.tls import server_context
from franka_sim.world.scene.describe import USUAL_LIFT

log = logging.getLogger("franka_sim.spine")  # not __name__, which may be __main__

_TRAVEL = 0.85  # m, as in the built-in description
_SPEED = 0.1  # m/s


class _LocalCaller:
    """Answers the spine's calls in this process, in place of the real-time one."""

    def __init__(self, spine: Spine) -> None:
        warn = Warn.handled_by(lambda warning: log.warning("%s", warning.text))
        self._dispatcher = Dispatcher([*spine_handlers(spine), warn])

    async def call(self, message: Message[R]) -> R:
        reply: asyncio.Future[R | CallError] = asyncio.get_running_loop().create_future()
        self._dispatcher.dispatch(message, lambda value: None if reply.cancelled() else reply.set_result(value))
        if isinstance(value := await reply, CallError):
            raise value
        return value


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("run-franka-spine-stub", description="Serves the lift's HTTPS API alone.")
    add = parser.add_argument
    add("--host", type=values.host, default=SPINE_HOST, help="the address (%(default)s)")
    add("--port", type=values.port, default=SPINE_PORT, help="the port (%(default)s)")
    add("--cert", type=values.path, metavar="PEM", help="a certificate, in place of a generated one")
    add("--key", type=values.path, metavar="PEM", help="its key, if that is in another file")
    add("--no-tls", action="store_true", help="serve plain HTTP")
    add("--initial-position", type=values.number(0, _TRAVEL), default=0.0, metavar="M", help="in metres (0)")
    add("--upper-limit", type=values.number(0.001, _TRAVEL), default=USUAL_LIFT, metavar="M", help="(%(default)s)")
    args = parser.parse_args(argv)
    if args.initial_position > args.upper_limit:
        parser.error(f"--initial-position is above {args.upper_limit:g} m; --upper-limit raises that")
    if args.key and not args.cert:
        parser.error("--key needs --cert")
    if args.cert and args.no_tls:
        parser.error("choose one of --cert and --no-tls")
    console = Console()
    try:
        asyncio.run(_run(args, console))
    except SetupError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    finally:
        console.finish()
    return 0


async def _run(args: argparse.Namespace, console: Console) -> None:
    loop = asyncio.get_running_loop()
    stop = asyncio.Event()
    spine = Spine(0.0, args.upper_limit, _SPEED, args.initial_position)

    port = Port(args.host, args.port, "the spine")
    tls, cert = (None, None) if args.no_tls else server_context([port.host], args.cert, args.key)
    site = Site(spine_routes(_LocalCaller(spine)), port.listen(), tls, is_device=True)
    await site.start()
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stop.set)
    url = f"{'https' if tls else 'http'}://{port.address}/spine/api"
    console.say(f"ready: {url}, certificate {cert}" if cert else f"ready: {url}")
    ticked = loop.time()
    while not stop.is_set():
        await asyncio.sleep(0.01)
        while ticked + DT <= loop.time():
            ticked += DT
            spine.tick()
    await site.stop()
