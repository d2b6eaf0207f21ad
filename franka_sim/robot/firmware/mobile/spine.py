"""The lift's controller: its CiA 402 states and its commands. spine_drive.py has its ramps and its servo.

That a move blocks, needs SwitchedOn, and ends in SwitchedOff after a quick stop follows franka_ros2's client. It is our
choice that the spine boots SwitchedOff, refuses a bad target or ramp, and goes on with a move whose client hangs up.
"""

import logging
from collections.abc import Callable, Mapping
from enum import Enum

from franka_sim._util.compiled.program import Program, Step, call
from franka_sim._util.compiled.structs import Array, field
from franka_sim.api.devices import SpineCommand
from franka_sim.api.errors import BadValue, WrongState
from franka_sim.robot.firmware.journal import Journal
from franka_sim.robot.firmware.mobile import spine_drive
from franka_sim.robot.firmware.mobile.limits import LiftLimits
from franka_sim.robot.joints import Joints

log = logging.getLogger(__name__)

_MOVE_FIELDS = ("position", "velocity", "acceleration", "deceleration")
NO_POWER = (
    "the spine has had no power since the base started, or since an emergency stop or Desk switched it off; "
    "POST /api/spine/power:on to the base's Desk, with its control token"
)


class SpineState(Enum):
    """The states of the lift's drive, by their names in the spine's API."""

    SwitchedOff = "SwitchedOff"
    SwitchedOn = "SwitchedOn"
    QuickStopActive = "QuickStopActive"
    Fault = "Fault"


class Spine:
    """The lift's controller alone, as the spine's stub runs it. `Lift` adds the carriage."""

    def __init__(
        self,
        lower: float,
        upper: float,
        speed: float,
        position: float = 0.0,
        acceleration: float = LiftLimits.acceleration,
    ) -> None:
        """All are in m and s. A move that asks for more speed or acceleration is slowed."""
        self.drive = spine_drive.SpineDrive(position=position, most_speed=speed, most_acceleration=acceleration)
        self.drive.is_powered = True
        self.state = SpineState.SwitchedOff
        self.limits = (round(lower * 1000), round(upper * 1000))
        """The lowest and the highest position, in mm."""
        self._on_end: Callable[[str], None] = lambda _: None
        self._ends_with = "Finished"
        self._advancing = call(spine_drive.advance, self.drive, then=lambda: self._end(self._ends_with))
        self.tick = Program(self._advancing)

    @property
    def state(self) -> SpineState:
        return self._state

    @state.setter
    def state(self, state: SpineState) -> None:
        self._state = state
        self.drive.is_on = state is SpineState.SwitchedOn
        self.drive.is_quick_stopping = state is SpineState.QuickStopActive

    @property
    def position(self) -> float:
        """The set-point, in m."""
        return self.drive.position

    @property
    def busy(self) -> bool:
        return self.drive.is_moving or self.drive.is_quick_stopping or self.drive.has_goal

    def command(self, command: SpineCommand) -> None:
        faulted = self.state is SpineState.Fault
        match command:
            case SpineCommand.SWITCH_ON:
                if faulted or self.state is SpineState.QuickStopActive:
                    fix = "POST spine:fault-reset first" if faulted else "wait for SwitchedOff"
                    raise WrongState("WrongState", f"the spine is {self.state.value}; {fix}")
                self.state = SpineState.SwitchedOn
            case SpineCommand.SWITCH_OFF if not faulted:
                self._stop(SpineState.SwitchedOff, "SwitchedOff")
            case SpineCommand.FAULT_RESET if faulted:
                self.state = SpineState.SwitchedOff
            case SpineCommand.QUICK_STOP if not faulted:
                self._stop(SpineState.QuickStopActive, "QuickStop")

    @property
    def powered(self) -> bool:
        return self.drive.is_powered

    def set_power(self, on: bool) -> None:
        """Desk's switch. Without power a move brakes and none starts, but the state reads as before, as reported.

        The lift then ignores ROS, teleoperation and a mirror in physics mode. No reset or snapshot moves the switch.
        """
        self.drive.is_powered = on
        if not (on or self.drive.is_braking):
            self._stop(self.state, "SwitchedOff")

    def start(self, move: Mapping[str, object], on_end: Callable[[str], None]) -> None:
        """Starts a move, whose four fields are in whole mm, mm/s and mm/s^2. `on_end` is told how it has ended."""
        target, *asked = (self._checked(name, move.get(name)) / 1000 for name in _MOVE_FIELDS)
        if not self.drive.is_powered:
            raise WrongState("NoPower", NO_POWER)
        if self.state is not SpineState.SwitchedOn:
            raise WrongState("WrongState", f"the spine is {self.state.value}; a move needs SwitchedOn")
        drive = self.drive
        if drive.is_moving:
            raise WrongState("Busy", "the spine is moving; wait for that move, or POST motion:quick-stop")
        allowed = list(map(min, asked, (drive.most_speed, drive.most_acceleration, drive.most_acceleration)))
        if allowed != asked:
            limits = drive.most_speed * 1000, drive.most_acceleration * 1000
            log.warning("spine: this move is slowed to %g mm/s and %g mm/s^2", *limits)
        ramps = dict(zip(_MOVE_FIELDS[1:], allowed, strict=True))
        drive.move = spine_drive.Move(start=drive.position, target=target, **ramps)
        drive.is_moving = True
        self._on_end = on_end
        self._ends_with = "Finished"

    def millimetres(self) -> int:
        return round(self.position * 1000)

    def _end(self, reason: str) -> None:
        was_moving = self.drive.is_moving
        self.drive.is_moving = self.drive.is_braking = False
        if self.state is SpineState.QuickStopActive:
            self.state = SpineState.SwitchedOff
        if was_moving:
            target = self.drive.move.target
            log.info("spine: move to %.0f mm ended with %s at %.0f mm", target * 1000, reason, self.position * 1000)
            self._on_end(reason)

    def _stop(self, state: SpineState, reason: str) -> None:
        self.state = state
        self.drive.is_braking = self.drive.is_moving
        self._ends_with = reason

    def _checked(self, name: str, value: object) -> float:
        least, most = self.limits if name == "position" else (1, 10**9)
        if isinstance(value, bool) or not isinstance(value, int | float) or not least <= value <= most or value % 1:
            wanted = f"from {least} to {most} mm" if name == "position" else "above 0, in mm/s or mm/s^2"
            fix = "; a scene's limits.lift sets that range" if name == "position" else ""
            raise BadValue(f"{name} must be a whole number {wanted}, not {value!r}{fix}")
        return value


class Lift(Spine):
    """The lift's controller with its carriage, which its screw holds in any state."""

    REMEMBERED = ("state", "nut", "_reported")  # not its power, which is Desk's

    def __init__(
        self,
        lower: float,
        upper: float,
        speed: float,
        acceleration: float,
        weight: float,
        joint: Joints,
        journal: Journal,
        hindrances: Callable[[], list[str]],
    ) -> None:
        """`weight` is that of all on the carriage, in N. `hindrances` gives further loads and contacts in words."""
        super().__init__(lower, upper, speed, acceleration=acceleration)
        self._journal = journal
        self._hindrances = hindrances
        self.drive.weight = weight
        self.working = field(self.drive, "is_working")
        self._joint = joint
        self._reported = 0  # mm
        self._complaint = ""

    @property
    def nut(self) -> float:
        """The height in m at which the screw holds the carriage."""
        return self.drive.nut

    @nut.setter
    def nut(self, height: float) -> None:
        self.drive.nut = self.drive.position = height
        self.drive.is_behind = False
        self.drive.strained = 0

    def head_for(self, height: float) -> None:
        """Switches on, and heads for a height in m. It is for ROS and teleoperation, whose goal may change any time."""
        complaint = ""
        if not self.drive.is_powered:
            complaint = f"its goal is ignored: {NO_POWER}"
        elif self.state is SpineState.Fault:
            complaint = "its goal is ignored in Fault; POST spine:fault-reset, or reset the scene"
        elif height * 1000 > self.limits[1] + 1:
            complaint = f"it stops at {self.limits[1]} mm, below its goal; a scene's limits.lift sets that"
        if complaint not in ("", self._complaint):
            log.warning("spine: %s", complaint)
        self._complaint = complaint
        is_ready = self.drive.is_powered and self.state in (SpineState.SwitchedOff, SpineState.SwitchedOn)
        if is_ready and not self.drive.is_moving:
            self.state = SpineState.SwitchedOn
            self.drive.goal = min(max(height, self.limits[0] / 1000), self.limits[1] / 1000)
            self.drive.has_goal = True

    def tracking(self, line: Array, is_pinned: bool) -> Step:
        """The step that takes a mirrored position and velocity, `line`, as the set-point."""
        return call(spine_drive.track, self.drive, is_pinned, line)

    @property
    def height(self) -> float:
        return self._joint.q.item()

    def telemetry(self) -> tuple[float, float, float]:
        """The height in m, the force in N, and the height that it is going to."""
        drive = self.drive
        goal = drive.move.target if drive.is_moving else drive.goal if drive.has_goal else drive.position
        return self.height, self._joint.tau.item(), goal

    def adopt(self) -> None:
        self.nut = self.height
        self._reported = round(self.position * 1000)

    def interrupt(self, reason: str = "SwitchedOff") -> None:
        self.drive.velocity = 0.0
        self.drive.has_goal = self.drive.is_working = False
        self._end(reason)

    def fault(self, cause: str) -> None:
        log.warning("spine: Fault: %s", cause)
        self.state = SpineState.Fault
        self.drive.position = self.nut
        self.interrupt("Fault")

    def before_step(self) -> Step:
        joint = self._joint
        checking = call(spine_drive.is_stalled, self.drive, joint.q, then=self._stall)
        return [checking, self._advancing, call(spine_drive.carry, self.drive, joint.q, joint.dq, joint.tau)]

    def _stall(self) -> None:
        thrust, weight = spine_drive.THRUST, self.drive.weight
        if self.position > self.height:
            way = "up"
            budget = f"the rig's own parts weigh {weight:.0f} N, which leaves {thrust - weight:.0f} N for a load"
            fix = "lighten the load, clear the way or accelerate less"
        else:
            way = "down"
            budget = f"with the rig's own parts, it has pressed down with {thrust + weight:.0f} N"
            fix = "clear the way"
        lines = [
            f"the lift has stalled at {self.height * 1000:.0f} mm on its way {way}, and holds there",
            f"its thrust is {thrust:.0f} N: {budget}",
            *self._hindrances(),
            f"{fix}, then POST spine:fault-reset and spine:switch-on",
        ]
        explanation = "\n    ".join(lines)
        self._journal.add("fault", None, explanation)
        self.fault(explanation)

    def millimetres(self) -> int:
        # With hysteresis: old clients wait for four equal readings, and a stop can end between two values.
        measured = self.height * 1000
        if self.drive.is_moving or abs(measured - self._reported) > 0.7:
            self._reported = round(measured)
        return self._reported
