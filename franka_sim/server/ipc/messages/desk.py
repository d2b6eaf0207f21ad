"""What the HTTP service asks of one robot's Desk. Fields of type `object` are a client's JSON, which Desk checks."""

from collections.abc import Mapping
from dataclasses import dataclass

from franka_sim.api.devices import DeskStatus
from franka_sim.server.ipc.dispatcher import Message, R


@dataclass(frozen=True)
class BatteryStatus:
    """The base's battery: its level in percent, whether it is charging, and its fixed temperature in degrees C."""

    level: float
    charging: bool
    temperature: float = 25.0


class DeskMessage(Message[R]):
    """The base of the calls to the Desk of the robot with that role."""

    role: str


class GetDeskStatus(DeskMessage[DeskStatus]):
    """Asks for all that Desk shows of the robot."""


class SetBrakes(DeskMessage[None]):
    """Locks or unlocks the brakes."""

    locked: bool


class SetMode(DeskMessage[None]):
    """Changes the operating mode to Execution or Programming."""

    mode: object


class SetFci(DeskMessage[None]):
    """Activates or deactivates FCI."""

    active: bool


class RunSelfTest(DeskMessage[None]):
    """Starts the safety self-test. With `wait`, the reply comes only when it has ended."""

    wait: bool


class StartRecovery(DeskMessage[None]):
    """Opens the brakes, if the pending safety stop needs the arm guided back."""


class ConfirmSafetyError(DeskMessage[None]):
    """Acknowledges the pending safety error."""


class Reboot(DeskMessage[None]):
    """Restarts the robot's controller."""


class SetToolPower(DeskMessage[None]):
    """Switches the end effector's power on or off."""

    on: bool


class SetSpinePower(DeskMessage[None]):
    """Switches the spine's power on or off, in the base's Desk."""

    on: bool


class HomeTool(DeskMessage[None]):
    """Homes the gripper. The reply comes when that has ended."""


class SetEndEffector(DeskMessage[None]):
    """Configures the end effector. `patch` has some of the keys of an EndEffector."""

    patch: Mapping[str, object]


class CheckEndEffector(DeskMessage[None]):
    """Checks an end effector's `params` as SetEndEffector would, and changes nothing."""

    params: object


class SetMounting(DeskMessage[None]):
    """Configures the orientation in which the arm is mounted."""

    mounting: Mapping[str, object]


class Simulate(DeskMessage[None]):
    """Makes something happen to the robot that no client could ask for, such as a safety error."""

    happenings: Mapping[str, object]


class GetBattery(DeskMessage[BatteryStatus]):
    """Asks for the state of the base's battery."""


class SetCharging(DeskMessage[None]):
    """Starts or stops the base's wireless charging."""

    on: bool
