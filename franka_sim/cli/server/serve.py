"""run-franka-sim-server. This module imports little, so that Ctrl-C is handled from the start."""

import contextlib
import os
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from franka_sim._util.errors import SetupError
from franka_sim._util.extras import without_collecting
from franka_sim.cli.server.console import Console
from franka_sim.cli.server.signals import Signals

if TYPE_CHECKING:
    from franka_sim.server.ipc.messages.startup import Listening


def main(argv: Sequence[str] | None = None, on_ready: Callable[["Listening"], None] = lambda _: None) -> int:
    """Runs the server until it is stopped, and returns its exit status. It calls `on_ready` after the banner."""
    for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[variable] = "1"
    os.environ.setdefault("FRANKA_SIM_USERS_GL", os.environ.get("MUJOCO_GL", ""))  # for the processes that draw
    os.environ["MUJOCO_GL"] = "disable"  # nothing is drawn, and a missing GL library must not stop the import
    console = Console()
    signals = Signals(console)
    try:
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(console.finish)
            with signals.stopping_the_start():
                with without_collecting():
                    from franka_sim.cli.server.options import parse_options
                    from franka_sim.cli.server.startup import serve

                    options = parse_options(sys.argv[1:] if argv is None else argv, os.environ)
                serve(options, console, signals, cleanup, on_ready)
            console.say("stopped")
    except SetupError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return 0
