"""A robot's mode, as two tables: which event leads to which mode, and which request each mode accepts."""

from enum import Enum, auto
from typing import NamedTuple

from franka_sim.robot.fci.enums import Command, Controller, Generator, MoveStatus, RobotMode
from franka_sim.robot.firmware.motion import Motion
from franka_sim.robot.firmware.records import RobotState


class Trigger(Enum):
    """An event that can change a robot's mode."""

    MOTION_SHOWS = auto()
    MOTION_ENDS = auto()
    REFLEX = auto()
    RECOVERY_BEGINS = auto()
    RECOVERY_ENDS = auto()
    RECOVERY_IS_LEFT = auto()  # its client is gone
    GUIDING_BEGINS = auto()
    GUIDING_ENDS = auto()
    READINESS_CHANGES = auto()  # the brakes, Desk's mode, the user stop or the safety controller


class Hold(NamedTuple):
    """How the safety controller keeps a robot from moving: the mode between motions, why, and the answer to a Move."""

    mode: RobotMode
    reason: str
    refusal: MoveStatus = MoveStatus.CommandNotPossibleRejected
    needs_desk: bool = False  # whether automaticErrorRecovery is refused
    may_guide: bool = False


_M = RobotMode
_T = Trigger
_READY = None  # the mode between motions: Idle, or Other or UserStopped while the robot is not ready
_AT_REST = {_T.MOTION_ENDS: _READY, _T.REFLEX: _M.Reflex, _T.READINESS_CHANGES: _READY}
TRANSITIONS: dict[RobotMode, dict[Trigger, RobotMode | None]] = {
    _M.Idle: {**_AT_REST, _T.MOTION_SHOWS: _M.Move, _T.GUIDING_BEGINS: _M.Guiding},
    _M.Other: {**_AT_REST, _T.GUIDING_BEGINS: _M.Guiding},
    _M.UserStopped: {**_AT_REST, _T.GUIDING_BEGINS: _M.Guiding},
    _M.Move: {_T.MOTION_ENDS: _READY, _T.REFLEX: _M.Reflex},
    _M.Guiding: {_T.GUIDING_ENDS: _READY, _T.REFLEX: _M.Reflex},
    _M.Reflex: {_T.RECOVERY_BEGINS: _M.AutomaticErrorRecovery, _T.RECOVERY_ENDS: _READY},
    _M.AutomaticErrorRecovery: {_T.RECOVERY_ENDS: _READY, _T.RECOVERY_IS_LEFT: _M.Reflex, _T.REFLEX: _M.Reflex},
}
"""For each mode, the mode that each trigger leads to. A trigger that is not listed changes nothing."""

_SETTERS = {
    *(Command.SetCollisionBehavior, Command.SetJointImpedance, Command.SetCartesianImpedance, Command.SetGuidingMode),
    *(Command.SetEEToK, Command.SetNEToEE, Command.SetLoad, Command.SetFilters),
}
_RECOVERY = {Command.AutomaticErrorRecovery}
ACCEPTED: dict[RobotMode, set[Command]] = {
    _M.Idle: {Command.Move, *_SETTERS, *_RECOVERY},
    _M.Other: _SETTERS | _RECOVERY,
    _M.UserStopped: _SETTERS | _RECOVERY,
    _M.Move: set(),
    _M.Guiding: set(),
    _M.Reflex: _RECOVERY,
    _M.AutomaticErrorRecovery: _RECOVERY,
}
"""The requests that each mode accepts, besides StopMove. The user stop refuses a recovery in any mode."""

_STOP_PRESSED = "the user stop is pressed"


class Modes:
    """One robot's mode, which follows the tables. It is the only writer of the state's three mode fields."""

    REMEMBERED = ("mode", "stop_pressed")

    def __init__(self, state: RobotState) -> None:
        self._state = state
        self.desk_readiness = (RobotMode.Idle, "")  # the mode that Desk allows between motions, and why
        self.hold: Hold | None = None
        self.stop_pressed = False
        self._show(RobotMode.Idle, None)

    @property
    def readiness(self) -> tuple[RobotMode, str]:
        """The mode between motions, and why if that is not Idle."""
        if self.stop_pressed:
            return RobotMode.UserStopped, _STOP_PRESSED
        if (hold := self.hold) and (hold.mode is RobotMode.Other or self.desk_readiness[0] is RobotMode.Idle):
            return hold.mode, hold.reason
        return self.desk_readiness

    def guiding_obstacle(self, is_panda: bool, has_desk: bool) -> str:
        """Why the guiding buttons do nothing, if they do.

        As reported, a Panda is guided with the user stop down, and an FR3 in Desk's Programming mode. An idle FR3
        without Desk stands in for that.
        """
        desk_mode, reason = self.desk_readiness
        if desk_mode is RobotMode.Other:
            return reason
        if self.hold and self.hold.mode is RobotMode.Other:
            return "" if self.hold.may_guide else self.hold.reason
        if Trigger.GUIDING_BEGINS not in TRANSITIONS[self.mode] and self.mode is not RobotMode.Guiding:
            return f"the mode is {self.mode.name}"
        if is_panda:
            return "" if self.stop_pressed else "a Panda is guided with the user stop down; press that first"
        if self.stop_pressed:
            return f"{_STOP_PRESSED}; release it"
        if has_desk and desk_mode is RobotMode.Idle:
            return "an FR3 is guided in Programming mode; change to that in Desk"
        return ""

    def fire(self, trigger: Trigger, motion: Motion | None = None) -> bool:
        """Changes the mode if it lists the trigger, and returns whether it does. MOTION_SHOWS needs its motion."""
        targets = TRANSITIONS[self.mode]
        if trigger in targets:
            target = targets[trigger]
            self._show(self.readiness[0] if target is None else target, motion)
        return trigger in targets

    def obstacle(self, command: Command) -> str:
        """Why the mode forbids this request, if it does."""
        if command is Command.AutomaticErrorRecovery and self.stop_pressed:
            return _STOP_PRESSED
        if command is Command.StopMove or command in ACCEPTED[self.mode]:
            return ""
        in_error = ACCEPTED[self.mode] == _RECOVERY
        fix = "call automaticErrorRecovery first" if in_error else self.readiness[1]
        return f"the mode is {self.mode.name}{fix and '; '}{fix}"

    def _show(self, mode: RobotMode, motion: Motion | None) -> None:
        """Writes all three modes, which libfranka needs to change in the same state.

        That the success rate starts a motion at 1 is our guess.
        """
        state = self._state
        self.mode = state.robot_mode = mode
        state.motion_generator_mode = motion.generator if motion else Generator.Idle
        state.controller_mode = motion.controller if motion else Controller.JointImpedance
        state.control_command_success_rate = 1.0 if motion else 0.0
        state.elbow_c[:] = state.elbow_d if motion else 0
