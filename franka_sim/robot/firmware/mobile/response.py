"""How the base answers its commands: a delay, and then a first-order lag.

    y += DT / (lag + DT) (c(t - delay) - y)

c is the commanded twist with its acceleration, and y what the wheels are asked for. On a ramp, y trails by delay + lag.
"""

from typing import Annotated

from franka_sim._util.compiled.structs import Array, Reals6, Struct, struct
from franka_sim._util.jit import kernel
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.firmware.mobile.limits import SLOWEST, BaseResponse
from franka_sim.robot.firmware.records import RobotState

_HISTORY = round(SLOWEST / DT) + 2
_AT_REST = 1e-4  # m/s or rad/s, and the same per s, at which the lag's tail ends


@struct
class Response(Struct):
    """A `BaseResponse` as the kernels take it, and the commands that are on their way."""

    delay: float  # ticks
    gain: float
    newest: int  # the row of the last command, in a ring that is as long as the delay needs
    history: Annotated[Array, (_HISTORY, 6)]
    wanted: Reals6  # y: vx, vy and wz, and then their accelerations


def response_of(figures: BaseResponse) -> Response:
    return Response(delay=figures.delay / DT, gain=DT / (figures.lag + DT))


@kernel
def hold_back(response: Response, state: RobotState) -> None:
    """Takes this tick's command in, and puts y in its place for the wheels."""
    whole = int(response.delay)
    size = whole + 2
    response.newest = newest = (response.newest + 1) % size
    history = response.history
    for i, axis in enumerate((0, 1, 5)):
        history[newest, i], history[newest, 3 + i] = state.O_dP_EE_c[axis], state.O_ddP_EE_c[axis]
    for i in range(6):
        newer, older = history[(newest + 2) % size, i], history[(newest + 1) % size, i]
        delayed = newer + (response.delay - whole) * (older - newer)
        wanted = response.wanted[i] + response.gain * (delayed - response.wanted[i])
        response.wanted[i] = 0.0 if delayed == 0.0 and abs(wanted) < _AT_REST else wanted
    for i, axis in enumerate((0, 1, 5)):
        state.O_dP_EE_c[axis], state.O_ddP_EE_c[axis] = response.wanted[i], response.wanted[3 + i]


@kernel
def echo(response: Response, state: RobotState) -> None:
    """Puts the command back, so that the state echoes it at once."""
    newest = response.history[response.newest]
    for i, axis in enumerate((0, 1, 5)):
        state.O_dP_EE_c[axis], state.O_ddP_EE_c[axis] = newest[i], newest[3 + i]
