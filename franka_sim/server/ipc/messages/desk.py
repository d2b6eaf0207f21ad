"""What the HTTP service asks of one robot's Desk. Fields of type `object` are a client's JSON, which Desk checks."""

from collections.abc import Mapping
from dataclasses import dataclass

from franka_sim.api.devices import DeskStatus
from franka_sim.server.ipc.dispatcher import Message, R


@dataclass(frozen=True)
class BatteryStatus:
    level: float
    """Percent."""
    charging: bool


@dataclass(frozen=True)
class DeskMessage(Message[R]):
    role: str


@dataclass(frozen=True)
class GetDeskStatus(DeskMessage[DeskStatus]):
    pass


@dataclass(frozen=True)
class SetBrakes(DeskMessage[None]):
    locked: bool


@dataclass(frozen=True)
class SetMode(DeskMessage[None]):
    mode: object


@dataclass(frozen=True)
class SetFci(DeskMessage[None]):
    active: bool


@dataclass(frozen=True)
class RunSelfTest(DeskMessage[None]):
    wait: bool
    """Whether the reply comes only when it has ended."""


@dataclass(frozen=True)
class ConfirmSafetyError(DeskMessage[None]):
    pass


@dataclass(frozen=True)
class Reboot(DeskMessage[None]):
    pass


@dataclass(frozen=True)
class SetToolPower(DeskMessage[None]):
    on: bool


@dataclass(frozen=True)
class HomeTool(DeskMessage[None]):
    """The reply comes when the homing has ended."""


@dataclass(frozen=True)
class SetEndEffector(DeskMessage[None]):
    patch: Mapping[str, object]
    """Some of the keys of an EndEffector."""


@dataclass(frozen=True)
class CheckEndEffector(DeskMessage[None]):
    """Refused if SetEndEffector would refuse these `params`. It changes nothing."""

    params: object


@dataclass(frozen=True)
class SetMounting(DeskMessage[None]):
    mounting: Mapping[str, object]


@dataclass(frozen=True)
class Simulate(DeskMessage[None]):
    """What happens to a robot, as opposed to what a client asks of it."""

    happenings: Mapping[str, object]


@dataclass(frozen=True)
class GetBattery(DeskMessage[BatteryStatus]):
    pass


@dataclass(frozen=True)
class SetCharging(DeskMessage[None]):
    on: bool
