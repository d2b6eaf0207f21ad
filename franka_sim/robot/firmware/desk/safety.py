"""A robot's safety controller: its rules, emergency stop and safe inputs, the stops that they cause, and the recovery.

A safety stop sets no error bit. The journal has it as a reflex named `safety_stop`, so that all which fails on a reflex
fails on it too.

Franka documents the steps of each recovery, and that an emergency stop brakes the base and the lift at once. Users
report the types of a pending recovery, the mode Other under the emergency stop, and that Desk refuses FCI in a
standstill. We guess that automaticErrorRecovery gets "Manual error recovery required", that the lift loses its power,
and that a broken standstill locks the brakes. Protocols 4 and 5 lack both safety statuses of a Move, so we guess that
they get Aborted and "not possible".
"""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from franka_sim._util.compiled.program import Step, unless, when
from franka_sim._util.compiled.structs import Struct, Switch, field, struct
from franka_sim._util.memory import Remembered
from franka_sim.api.answers import SAFETY_STOP, Breach, Safety, SafetyStop, StopType
from franka_sim.api.errors import NoSuchPart, WrongState
from franka_sim.robot.fci.enums import MoveStatus, RobotMode
from franka_sim.robot.fci.versions import LATEST
from franka_sim.robot.firmware.arm.arm import Arm
from franka_sim.robot.firmware.arm.points import Points
from franka_sim.robot.firmware.journal import Journal
from franka_sim.robot.firmware.mobile.base import Base
from franka_sim.robot.firmware.mobile.spine import Lift
from franka_sim.robot.firmware.modes import Hold
from franka_sim.robot.firmware.robot import Robot
from franka_sim.robot.firmware.safety.functions import SafetyFunction
from franka_sim.robot.firmware.tool import Tool

log = logging.getLogger(__name__)

_PRESSED = "the emergency stop is pressed; release it"


@struct
class _Flags(Struct):
    holds: bool  # whether the robot may not move
    is_news: bool  # whether a stop has come that `Rig` has not raised yet
    watches: bool  # whether any rule is on
    is_mirrored: bool  # whether the robot only shows another, whose own safety controller stops it
    will_lock: bool  # whether the brakes close once the robot rests
    will_rearm: bool  # whether the rules that have fired may do so again, once it rests


class _Stop(NamedTuple):
    type: StopType
    cause: str


class SafetyController:
    """One robot's safety state, which a reset clears and a snapshot keeps. A method that refuses raises a DeviceError.

    `supplied` is what loses its power at an emergency stop: an arm's tool, or the base's lift.
    """

    REMEMBERED = ("flags", "is_pressed", "open_inputs", "is_locked", "_stops", "_is_started", "_is_cut")

    def __init__(
        self,
        robot: Robot,
        supplied: Tool | Lift | None,
        points: Points | None,
        rules: Sequence[SafetyFunction],
        system: tuple[int, int],
        journal: Journal,
    ) -> None:
        """`system` is the version of the robot's system, such as (5, 10)."""
        self._robot = robot
        self._supplied = supplied
        self._points = points
        self.rules = rules
        self._system = system
        self._barring = next((rule for rule in rules if rule.BARS_OLD_SYSTEMS), None)
        self._journal = journal
        self.circuit = [self]
        """The controllers that share its emergency stop."""
        self.parts: tuple[Remembered, ...] = (self, *rules, *([points] if points else []))
        """All that a reset or a snapshot must put back."""
        self.flags = _Flags()
        self.working = points.leading if points else field(Switch(), "on")
        self.is_pressed = False
        self.open_inputs: set[str] = set()
        self.is_locked = False
        self._stops: list[_Stop] = []
        self._is_started = False  # whether the recovery has opened the brakes for guiding
        self._is_cut = False  # whether the tool or the lift is without power, whatever Desk's switch says
        self._switch: bool | None = None  # Desk's switch, while the cut is in force
        self._desk_locks = False
        self._when_led: list[Callable[[bool], None]] = []
        robot.client_listeners.append(self._apply)
        for rule in rules:
            robot.margins.include(*rule.periods())

    @property
    def busy(self) -> bool:
        return bool(self._points and self._points.is_led)

    @property
    def standstill(self) -> str:
        """Why a monitored standstill is on, if one is."""
        inputs = {name for rule in self.rules if rule.HALTS for name in rule.while_open} & self.open_inputs
        return f"the safe input {min(inputs)} is open, which keeps a monitored standstill; close it" if inputs else ""

    @property
    def reason(self) -> str:
        """Why it keeps the robot from moving, if it does."""
        return hold.reason if (hold := self._hold()) else ""

    @property
    def cause(self) -> str:
        """The cause of the present safety stop, if there is one."""
        return "; ".join([_PRESSED] * self.is_pressed + [stop.cause for stop in self._stops])

    @property
    def model_obstacle(self) -> str:
        """Why GetRobotModel fails, if it does. That is reported of system 5.9."""
        return self._barred() if self._system == (5, 9) else ""

    @property
    def needs_guiding(self) -> bool:
        return bool(self._stops) and (self.busy or self._violated() is not None)

    def status(self) -> Safety:
        stop = None
        if self._stops:
            stop = SafetyStop(
                type=self._stops[0].type,
                cause="\n".join(each.cause for each in self._stops),
                obstacle=self._obstacle(),
                needs_guiding=self.needs_guiding,
                started=self._is_started,
            )
        return Safety(emergency_stop=self.is_pressed, open_inputs=sorted(self.open_inputs), stop=stop)

    def before_step(self) -> Step:
        return self._points.before_step(partial(self._end_leading, True)) if self._points else ()

    def after_step(self) -> Step:
        cycle = self._robot.timing.cycle
        rules: list[Step] = [rule.watching(cycle, partial(rule.fire, self)) for rule in self.rules]
        if isinstance(self._robot, Base):
            rules.insert(0, self._robot.uncapping())
        return [
            when(field(self.flags, "watches"), self._points.around(rules) if self._points else rules),
            when(field(self.flags, "will_lock"), unless(field(cycle, "braking"), self._lock)),
            when(field(self.flags, "will_rearm"), unless(field(cycle, "braking"), self._rearm)),
        ]

    def interrupt(self) -> None:
        """Lets go of the arm, because the rig is about to jump to another instant."""
        self._end_leading(False)

    def resume(self, watching: bool) -> None:
        """Goes on after a jump. The rules wait for `watching`, so that none fires in a reset's own ticks."""
        if self.flags.is_mirrored:  # the mirror takes the robot anew, unless its source has ended
            self.flags.is_mirrored = False
            self.flags.will_rearm = True
        if watching:
            self._switch_rules()
        self._apply()

    def violate(self, rule: SafetyFunction) -> None:
        rule.reading.is_latched = True
        cause = f"{rule}: {rule.finding()}"
        if self.flags.is_mirrored:
            return self._robot.warn(f"{cause}; it would stop the robot, but the mirror goes on")
        self._stops.append(_Stop("SafetyRuleViolation", cause))
        steps = "unlock, guide the arm back and confirm" if rule.IS_PLACE else "confirm"
        steps += " and unlock" * (rule.LOCKS and not rule.IS_PLACE)
        self._stop([cause, f"likely cause: {rule.ADVICE}"], steps, rule.LOCKS, rule.breach())

    def press(self, pressed: bool) -> None:
        """Presses or releases the emergency stop."""
        for each in self.circuit:
            each._press(pressed)

    def set_input(self, name: str, is_open: bool) -> None:
        if not self._points:
            raise NoSuchPart("only an arm has safe inputs")
        stood = self.standstill
        (self.open_inputs.add if is_open else self.open_inputs.discard)(name)
        self._switch_rules()
        if self.standstill and not stood:
            rule = next(rule for rule in self.rules if rule.HALTS and name in rule.while_open)
            stop = _Stop("SafeInputUnacknowledged", f"{rule}: the safe input {name} has opened")
            self._stops += [stop] * (stop not in self._stops)
            self._stop([stop.cause], f"close {name} and confirm", locks=False)
        self._apply()

    def set_desk_brakes(self, locked: bool) -> None:
        self._desk_locks = locked
        self._apply()

    def unlock(self) -> None:
        """Opens the brakes. After a stop that is possible only to guide the arm back, and starts that recovery."""
        if self.is_pressed:
            raise WrongState("EmergencyStopPressed", _PRESSED)
        if self._stops and not (self._is_started or self.needs_guiding):
            raise WrongState("SafetyError", "confirm the safety stop first")
        self._is_started = bool(self._stops)
        for rule in self.rules if self._stops else ():
            rule.reading.is_latched = True
        self.is_locked = self.flags.will_lock = False
        self._apply()

    def check_guiding(self) -> None:
        """Refuses unless `guide_back` would work once the brakes are open."""
        if not (self._points and self.needs_guiding):
            raise WrongState("NothingToGuide", "the arm violates no rule on its place")
        if not self._points.data.roomy:
            fix = "guide it by hand, close the input that turns the rule on, or change the scene's box or its keyframe"
            raise WrongState("NoWayBack", f"no pose has satisfied {self._violated()} since it came on; {fix}")

    def guide_back(self, on_end: Callable[[bool], None] = lambda _: None) -> None:
        """Stands in for the hand that guides the arm to where it last had room. `on_end` hears if it has arrived."""
        self.check_guiding()
        assert self._points and isinstance(self._robot, Arm)
        if self.is_locked or self._desk_locks or not self._is_started:
            raise WrongState("BrakesLocked", "start the recovery first, which opens the brakes")
        self._when_led.append(on_end)
        if not self.busy:
            self._robot.guide(False)
            self._points.lead_back()
            self._apply()

    def confirm(self) -> None:
        if not self._stops:
            return
        if obstacle := self._obstacle():
            raise WrongState("ActionUnavailable", obstacle)
        self._stops = []
        self._is_started = self.flags.is_news = False
        self.flags.will_rearm = True
        self._apply()
        log.info("%s: the safety stop is confirmed", self._robot.role)
        self._journal.add("recovered", self._robot.role, "the safety stop is confirmed")

    def recover(self, on_end: Callable[[bool], None]) -> None:
        """Does all that an operator does: guides the arm back, confirms, unlocks, and gives the power back."""

        def finish(has_arrived: bool) -> None:
            if is_free := has_arrived and not self._obstacle():
                self.confirm()
                self.unlock()
                self.flags.is_news = False
                if self._is_cut:
                    self.set_power(self._switch is not False)
            on_end(is_free)

        if obstacle := _PRESSED if self.is_pressed else self.standstill:
            raise WrongState("ActionUnavailable", obstacle)
        if not self.needs_guiding:
            return finish(True)
        self.check_guiding()
        if self._desk_locks:
            raise WrongState("BrakesLocked", "the brakes were locked in Desk; unlock them there")
        self.unlock()
        self.guide_back(finish)

    def set_power(self, on: bool) -> None:
        """Desk's switch for the tool or the lift. A hand homes when its power returns."""
        supplied = self._supplied
        assert supplied
        if on and self.is_pressed:
            raise WrongState("EmergencyStopPressed", _PRESSED)
        returns = on and not supplied.powered
        self._is_cut = False
        self._switch = None
        supplied.set_power(on)
        if returns and isinstance(supplied, Tool):
            supplied.home(lambda _: None)

    def cut_power(self) -> None:
        """Takes the power of the tool or the lift, until it is switched on or the rig is reset."""
        self._is_cut = True
        self._apply()

    def _press(self, pressed: bool) -> None:
        was_pressed, self.is_pressed = self.is_pressed, pressed
        if pressed and not was_pressed:
            self._is_cut = True
            if isinstance(self._supplied, Lift):
                self._supplied.interrupt("QuickStop")
            steps = "release it, unlock" + ", and switch the power on" * bool(self._supplied)
            self._stop(["the emergency stop (x31) is pressed"], steps, locks=True)
            if isinstance(self._robot, Base):
                self._robot.brake_at_once()
        self._apply()

    def _stop(self, facts: list[str], steps: str, locks: bool, breach: Breach | None = None) -> None:
        self._end_leading(False)
        self._is_started = False
        self.flags.is_news = True
        self.flags.will_lock |= locks
        recovery = f"no error bit is set, and automaticErrorRecovery is refused: {steps} in Desk, or recover_safety"
        self._robot.tell_of_safety_stop("\n    ".join([SAFETY_STOP, *facts, recovery]), breach)
        self._apply()
        if locks and not self._robot.braking:
            self._lock()

    def _lock(self) -> None:
        self.flags.will_lock = False
        self.is_locked = True
        self._apply()
        if rule := self._violated():
            log.warning("%s: at rest, with its brakes locked: %s: %s", self._robot.role, rule, rule.finding())

    def _rearm(self) -> None:
        self.flags.will_rearm = False
        for rule in () if self._stops else self.rules:
            rule.rearm()

    def _end_leading(self, has_arrived: bool) -> None:
        if self._points:
            self._points.let_go()
        waiting, self._when_led = self._when_led, []
        if waiting:
            self._apply()
        for tell in waiting:
            tell(has_arrived)

    def _violated(self) -> SafetyFunction | None:
        return next((rule for rule in self.rules if rule.IS_PLACE and rule.reading.share > 1), None)

    def _obstacle(self) -> str:
        """Why the stop cannot be confirmed now, if it cannot."""
        if self.is_pressed:
            return _PRESSED
        if self.busy:
            return "the arm is being guided back; wait until it rests"
        if rule := self._violated():
            return f"{rule}: {rule.finding()}; start the recovery, and guide the arm back"
        return self.standstill

    def _switch_rules(self) -> None:
        for rule in self.rules:
            if (on := not rule.while_open or not self.open_inputs.isdisjoint(rule.while_open)) != rule.reading.is_on:
                rule.switch(on)
                if on and rule.IS_PLACE and self._points and not self._stops:
                    self._points.data.roomy = 0.0  # the pose that was kept may violate this rule
        self.flags.watches = any(rule.reading.is_on for rule in self.rules)

    def _hold(self) -> Hold | None:
        if self.is_pressed:  # as reported, a Move then gets the answer of locked brakes
            return Hold(RobotMode.Other, _PRESSED, needs_desk=True)
        if self._stops:
            reason = f"a safety stop awaits its recovery in Desk: {self._stops[0].cause}"
            status = MoveStatus.CommandRejectedDueToActivatedSafetyFunctions
            return Hold(RobotMode.Other, reason, status, True, self._is_started and not self.busy)
        if self.is_locked or self.flags.will_lock:
            return Hold(RobotMode.Other, "a safety stop has locked the brakes; unlock them in Desk")
        return Hold(RobotMode.UserStopped, barred) if (barred := self._barred()) else None

    def _barred(self) -> str:
        """Why FCI cannot move the arm at all, if it cannot. A protocol before the latest means such a system.

        As reported, the mode is then UserStopped, and states still stream. A recovery succeeds and changes nothing.
        """
        robot = self._robot
        is_old = self._system < (5, 10)
        if not (self._barring and (is_old or (robot.connected and robot.protocol < LATEST))):
            return ""
        why = "as the scene's safety.system says" if is_old else f"as any of protocol {robot.protocol} is"
        reason = f"this system is older than 5.10, {why}, so FCI cannot move an arm that has {self._barring}"
        return f"{reason}; remove the rule, or use system 5.10 and its libfranka"

    def _apply(self) -> None:
        hold = self._hold()
        self.flags.holds = hold is not None
        self._robot.set_hold(hold)
        if isinstance(self._robot, Arm):  # a hand that guides it is as firm as the brakes
            self._robot.settings.lock_brakes(self.is_locked or self._desk_locks or self.busy)
        if supplied := self._supplied:
            if self._is_cut and self._switch is None:
                self._switch = supplied.powered
                supplied.set_power(False)
            elif not self._is_cut and self._switch is not None:
                supplied.set_power(self._switch)
                self._switch = None
