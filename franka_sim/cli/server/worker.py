"""The far end of `services.worker.Worker`. It builds one object, and runs the calls that come over the pipe."""

import contextlib
import pkgutil
import sys
from multiprocessing.connection import Connection
from typing import Any

from franka_sim._util.errors import SetupError
from franka_sim._util.schema import Invalid
from franka_sim.ipc.channel import Refused, bad_field, refusal
from franka_sim.ipc.priority import step_back
from franka_sim.sensors.gl import choose_backend


def _serve(connection: Connection) -> None:
    target, setup = connection.recv()
    choose_backend()
    instance: Any = None
    while True:
        method, arguments = connection.recv()
        try:
            instance = instance or pkgutil.resolve_name(target)(*setup)
            result = getattr(instance, method)(*arguments)
        except Invalid as invalid:
            result = bad_field(invalid)
        except Refused as refused:
            result = refusal(refused.status, refused.code, str(refused), refused.field)
        except SetupError as error:
            result = refusal(503, "Unavailable", str(error))
        connection.send(result)


if __name__ == "__main__":
    step_back()
    with contextlib.suppress(EOFError, ConnectionError):
        _serve(Connection(int(sys.argv[1])))
