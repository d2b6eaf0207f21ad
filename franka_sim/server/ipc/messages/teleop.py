"""What the HTTP service asks of the worker that turns a leader's wishes into set-points."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Interval

from franka_sim._util.schema import Strict, Triple
from franka_sim.api.requests import TeleopStart
from franka_sim.server.ipc.dispatcher import Message
from franka_sim.server.ipc.messages.drive import Observation, Targets

_Unit = Annotated[float, Interval(ge=-1.001, le=1.001)]


@dataclass(frozen=True)
class VrController(Strict):
    """One hand's controller as the WebXR page sends it: a position in m, and a quaternion as x, y, z, w."""

    position: Triple
    orientation: tuple[_Unit, _Unit, _Unit, _Unit]
    squeeze: bool
    trigger: bool
    stick: tuple[_Unit, _Unit]
    buttons: tuple[bool, bool]


class OpenTeleop(Message[None]):
    """A new worker's first call, with the exported rig."""

    rig: dict[str, object]


class BeginTeleop(Message[list[str]]):
    """Checks a request to start teleoperation. The reply has the roles that follow the leader."""

    request: TeleopStart
    observation: Observation


@dataclass(frozen=True)
class TeleopCycle:
    """The set-points of one cycle of teleoperation, and a word on its `state` for the status."""

    targets: Targets
    state: str


class StepTeleop(Message[TeleopCycle]):
    """Asks for the next set-points. `controllers` has the tracked VR controllers, as "left" and "right"."""

    observation: Observation
    controllers: dict[str, VrController]
