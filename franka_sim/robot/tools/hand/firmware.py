"""The Franka Hand's commands: homing, move, grasp and stop, one after the other and each with the hand's delay.

Homing closes and opens the fingers, and sets max_width. We guess that a move answers once the fingers rest, that a
width beyond max_width opens them fully, and that a bad argument gets Fail. That a grasp closes until it stalls is
reported.
"""

import logging
import math
from collections.abc import Callable
from enum import IntEnum
from functools import partial

from franka_sim._util.compiled.program import Step
from franka_sim._util.compiled.structs import Array
from franka_sim._util.compiled.timer import Timer, counting_down
from franka_sim.robot.fci.gripper import GripperCommand, GripperStatus
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.firmware.motion import Fields, Reply
from franka_sim.robot.tools.fci_tool import Action, FciTool
from franka_sim.robot.tools.hand.fingers import ARRIVED, CLOSED, MOST_SPEED, STALL_TICKS, Fingers
from franka_sim.robot.tools.kind import REPORTED_DELAY, HandSettings

log = logging.getLogger(__name__)

MOST_FORCE = 140.0  # N, from the data sheet
# Reported.
LEAST_FORCE = 30.0  # N
_LETS_GO_AFTER = 1000  # ticks from a failed grasp
_SMALL_MOVE = 1.0  # s from command to answer, on a hand with the reported delay
# Our choices.
_SET_POINT_FORCE = 40.0  # N
_TRAVEL_FORCE = 40.0  # N with which homing and a move push
_TEMPERATURE = 30  # degrees Celsius; heat is not simulated
_HOMING_SPEED = 0.05  # m/s


class Hand(FciTool):
    """The controller of a Franka Hand. Widths are in m, between the fingers.

    Our own drivers use it as a careful client does. They send one command at a time, and then the newest set-point.
    A set-point up to CLOSED is a grasp, because only a grasp keeps pressing.
    """

    REMEMBERED = ("max_width", "_fingers", "_grasp_window", "_lets_go_in", "_told_of_waiting", "_delay", "_shortest")
    can_home = True

    def __init__(self, role: str, fingers: Fingers, settings: HandSettings) -> None:
        super().__init__(f"{role} hand")
        self._fingers = fingers
        self._servo = fingers.servo
        self._settings = settings
        self.max_width = self._servo.travel * settings.homed
        self.set_delay(settings.delay)
        self._stall = round(settings.stall / DT)
        self._grasp_window: tuple[float, float] | None = None
        """The widths between which the last grasp holds an object, until it is released."""
        self._lets_go_in = Timer()
        self._unsent: float | None = None
        """Our own drivers' newest set-point, while it waits for its turn."""
        self._told_of_waiting = False

    @property
    def is_settled(self) -> bool:
        return not (self.busy or self._lets_go_in.left)

    @property
    def width(self) -> float:
        return self._fingers.width

    @property
    def is_grasped(self) -> bool:
        """Whether the width lies in the last grasp's window. It turns false if the object slips out."""
        return self._grasp_window is not None and self._grasp_window[0] < self.width < self._grasp_window[1]

    def telemetry(self) -> tuple[float, float, float]:
        """The goal is the newest command's, from the moment it is given, because a dataset records it as the action."""
        return self.width, self._fingers.force, self._servo.goal

    def state(self) -> dict[str, float]:
        return {
            "width": self.width,
            "max_width": self.max_width,
            "is_grasped": self.is_grasped,
            "temperature": _TEMPERATURE,
        }

    def set_delay(self, delay: float) -> None:
        """Sets the time in s from a command to the fingers' start. That of a small move's answer grows with it."""
        self._delay = round(delay / DT)
        self._shortest = round(_SMALL_MOVE * delay / REPORTED_DELAY / DT)

    def track(self, value: float) -> None:
        self._servo.goal = value
        self._fingers.press_towards(value)

    def tracking(self, line: Array) -> Step:
        return self._fingers.tracking(line)

    def before_step(self) -> Step:
        return self._fingers.stepping(self._wake, [self._acting(), counting_down(self._lets_go_in, self._let_go)])

    def home(self, done: Callable[[bool], None]) -> None:
        self.request(GripperCommand.Homing, None, lambda status: done(status == GripperStatus.Success))

    def go_to(self, value: float) -> None:
        if not self.powered:
            return
        if self._settings.interruptible and not self._delay:
            self._abort()
        if self._unsent is None:
            self._queue(GripperCommand.Move if value > CLOSED else GripperCommand.Grasp, self._send_set_point)
        self._unsent = self._servo.goal = min(value, self._servo.travel) * (value > CLOSED)

    def set_power(self, on: bool) -> None:
        """Without power the fingers give way, and drop what they pinch."""
        super().set_power(on)
        if not on:
            self._let_go()

    def resume(self) -> None:
        self.track(self._servo.setpoint)

    def _take(self, command: IntEnum, fields: Fields, reply: Reply) -> None:
        if self._settings.interruptible:
            self._abort()
        if command is GripperCommand.Stop:
            if self.busy:
                self._fingers.give_up()
                return self._queue(command, self._stop, reply)
            self._release()
            return reply(GripperStatus.Success)
        if self.busy and not self._told_of_waiting:
            self._told_of_waiting = True
            log.warning(
                "%s: %s waits for the command before it. A real hand is reported to take about 1 s for each, "
                "so it cannot be steered in real time",
                *(self.role, command.name),
            )
        if command is GripperCommand.Homing:
            self._servo.goal = self._servo.travel
            work: Callable[[], Action] = self._home
        elif command is GripperCommand.Move:
            self._servo.goal = min(fields.width, self._servo.travel)
            work = partial(self._move, fields.width, fields.speed)
        else:
            window = (fields.width - fields.epsilon.inner, fields.width + fields.epsilon.outer)
            force = min(max(fields.force, LEAST_FORCE), MOST_FORCE)
            self._servo.goal = 0.0
            work = partial(self._grasp, window, fields.speed, force)
        return self._queue(command, lambda: self._delayed(work(), command is not GripperCommand.Homing), reply)

    def _problem(self, command: IntEnum, fields: Fields) -> str:
        if command in (GripperCommand.Move, GripperCommand.Grasp):
            if not 0 <= fields.width < math.inf:
                return f"the width is {fields.width:g} m; it cannot be negative"
            if not 0 < fields.speed < math.inf:
                return f"the speed is {fields.speed:g} m/s; it must be above 0"
        if command is GripperCommand.Grasp and not all(
            0 <= value < math.inf for value in (fields.force, fields.epsilon.inner, fields.epsilon.outer)
        ):
            return "the force and both epsilons must be finite and not negative"
        return ""

    def _abort(self) -> None:
        if self.busy and self._grasp_window is None:
            self._fingers.halt()
        self._unsent = None
        super()._abort()

    def _release(self) -> None:
        self._stop_gripping()
        self._rest_at(self.width)

    def _stop_gripping(self) -> None:
        self._fingers.halt()
        self._grasp_window = None
        self._lets_go_in.left = 0

    def _rest_at(self, width: float) -> None:
        """Makes that width the goal, unless a newer command has set one."""
        if not self._waiting:
            self._servo.goal = width

    def _let_go(self) -> None:
        self._fingers.let_go()
        if not self.busy:
            self._servo.goal = self.width

    def _delayed(self, work: Action, needs_homing: bool = True) -> Action:
        """Starts the work after the delay, in which the last grip goes on. Answers no sooner than a small move does."""
        began = self._sleep.elapsed
        yield self._delay
        if needs_homing and not self.max_width:
            log.warning("%s: it has not been homed, so its max_width is 0 and it stays still; call homing", self.role)
            return GripperStatus.Unsuccessful
        status = yield from work
        yield began + self._shortest - self._sleep.elapsed
        return status

    def _send_set_point(self) -> Action:
        """Carries out the newest set-point, unless it would change nothing and only delay the next one."""
        width = self._unsent
        self._unsent = None
        if not width and self._grasp_window is None:
            return (yield from self._delayed(self._grasp((-math.inf, math.inf), MOST_SPEED, _SET_POINT_FORCE)))
        if width and abs(width - self._servo.setpoint) > ARRIVED:
            return (yield from self._delayed(self._move_unattended(width)))
        return GripperStatus.Success

    def _stop(self) -> Action:
        yield 0  # no sleep: it only waits for its turn
        self._release()
        return GripperStatus.Success

    def _move(self, width: float, speed: float) -> Action:
        """Moves to a width. While blocked, it keeps pushing until the stall is over or a stop waits."""
        self._stop_gripping()
        target = min(width, self.max_width)
        if (yield from self._fingers.drive(target, speed, _TRAVEL_FORCE)):
            return GripperStatus.Success
        if self._stall and GripperCommand.Stop not in self._waiting:
            log.warning(
                "%s: the move to %.4f m is blocked at %.4f m. As a Panda's hand is reported to, it answers only "
                "after %g s (a scene's hand.stall); stop ends that. To close on an object, use grasp",
                *(self.role, target, self.width, self._settings.stall),
            )
            if (yield from self._fingers.drive(target, speed, _TRAVEL_FORCE, (self._stall - 1) // STALL_TICKS)):
                return GripperStatus.Success
        if GripperCommand.Stop in self._waiting:
            self._fingers.halt()
            return GripperStatus.Aborted
        if not self._settings.holds_after_stall:
            self._release()
        return GripperStatus.Unsuccessful

    def _move_unattended(self, width: float) -> Action:
        """A move whose stall nobody waits for: our drivers would end it with a stop before their next command."""
        self._stop_gripping()
        target = min(width, self.max_width)
        if (yield from self._fingers.drive(target, MOST_SPEED, _TRAVEL_FORCE)):
            return GripperStatus.Success
        self._fingers.press_towards(target)
        self._lets_go_in.left = 0 if self._settings.holds_after_stall else max(1, self._stall)
        return GripperStatus.Unsuccessful

    def _home(self) -> Action:
        self._stop_gripping()
        yield from self._fingers.drive(0.0, _HOMING_SPEED, _TRAVEL_FORCE)
        self._fingers.halt()
        opened = yield from self._fingers.drive(self._servo.travel, _HOMING_SPEED, _TRAVEL_FORCE)
        self.max_width = self._servo.travel if opened else self.width
        return GripperStatus.Success

    def _grasp(self, window: tuple[float, float], speed: float, force: float) -> Action:
        """Closes until the fingers stall, and keeps pressing if the width lies in the window."""
        if self.is_grasped:
            return (yield from self._grasp_again(speed))
        self._stop_gripping()
        yield from self._fingers.drive(0.0, speed, force)
        self._fingers.press_towards(0.0)
        self._grasp_window = window
        if self.is_grasped:
            return GripperStatus.Success
        log.warning(
            "%s: the fingers stopped at %.4f m, not between %.4f and %.4f m, so they let go in %g s",
            *(self.role, self.width, *window, _LETS_GO_AFTER * DT),
        )
        self._grasp_window = None
        self._lets_go_in.left = _LETS_GO_AFTER
        return GripperStatus.Unsuccessful

    def _grasp_again(self, speed: float) -> Action:
        opens = self._settings.repeated_grasp == "opens"
        log.warning(
            "%s: the hand holds something already, so this grasp is unsuccessful and %s. Check is_grasped first, or "
            "call move or stop before it",
            *(self.role, "opens the fingers, as reported of Pandas" if opens else "changes nothing"),
        )
        if opens:
            self._stop_gripping()
            self._rest_at(self.max_width)
            yield from self._fingers.drive(self.max_width, speed, _TRAVEL_FORCE)
        return GripperStatus.Unsuccessful
