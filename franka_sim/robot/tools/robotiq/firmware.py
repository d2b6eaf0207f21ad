"""The 2F-85's controller: its command and status registers, by Robotiq's names. docs/robotiq.md gives the rules."""

import logging
from enum import Enum, IntEnum, IntFlag, auto

from franka_sim._util.compiled.program import Step
from franka_sim.robot.firmware.tool import Tool
from franka_sim.robot.tools.robotiq.drive import Drive, Progress
from franka_sim.robot.tools.robotiq.linkage import STROKE, count_at, opening_for

log = logging.getLogger(__name__)

BLOCK = 16
"""The bytes of the command, and of the status."""
_rPR, _rSP, _rFR = 3, 4, 5
# Documented.
_SLOWEST, _FASTEST = 0.02, 0.15  # m/s of the opening
_WEAKEST, _STRONGEST = 20.0, 235.0  # N
_DETECTED = range(5, 226)  # counts
_TIMEOUT = 1000  # ticks
# Our choices.
_SWEEP_FORCE = 40.0  # N
_LEADERS_rFR = 48  # 60 N
_IDLE_CURRENT, _CURRENT_PER_NEWTON = 16, 0.3  # counts of 10 mA
_HOLDING = 5.0  # N, below which an object is gone


class Action(IntFlag):
    """The command's first byte."""

    rACT = 0x01
    rGTO = 0x08
    rATR = 0x10
    rARD = 0x20


class Detection(IntEnum):
    """gOBJ."""

    MOVING = 0
    OPENING = 1
    CLOSING = 2
    NONE = 3


class Fault(IntEnum):
    """gFLT."""

    NONE = 0x00
    DELAYED = 0x05
    NOT_ACTIVATED = 0x07
    SILENCE = 0x09
    ACTIVATION = 0x0D
    RELEASING = 0x0B
    RELEASED = 0x0F


class _Phase(Enum):
    RESET = auto()
    SWEEP_OPEN = auto()
    SWEEP_SHUT = auto()
    SWEEP_BACK = auto()
    SWEEP_FAILED = auto()
    READY = auto()
    RELEASING = auto()
    RELEASED = auto()


_SWEEP = {
    _Phase.SWEEP_OPEN: (STROKE, _Phase.SWEEP_SHUT),
    _Phase.SWEEP_SHUT: (0.0, _Phase.SWEEP_BACK),
    _Phase.SWEEP_BACK: (STROKE, _Phase.READY),
}
"""Activation: each stroke's goal, and what follows it."""
_MAJOR = {_Phase.SWEEP_FAILED: Fault.ACTIVATION, _Phase.RELEASING: Fault.RELEASING, _Phase.RELEASED: Fault.RELEASED}


class Robotiq(Tool):
    """Acts on each change of its command registers. It starts as after power-on: not activated."""

    REMEMBERED = ("_command", "_phase", "_goal", "_speed", "_force", "_moving", "_detection", "_patience", "_drive")

    def __init__(self, role: str, drive: Drive, object_width: float | None) -> None:
        """`object_width` puts an imaginary object between the fingers, once they are activated."""
        super().__init__(f"{role} robotiq")
        self._drive, self._object = drive, object_width or 0.0
        self._speed, self._force, self._goal = _SLOWEST, _WEAKEST, STROKE
        self._patience: int | None
        """The ticks until its client counts as silent, once it has had one."""
        self._forget()

    @property
    def busy(self) -> bool:
        return self._moving and self._detection is Detection.MOVING

    @property
    def is_settled(self) -> bool:
        return not (self.busy or self._patience)

    @property
    def width(self) -> float:
        return self._drive.opening

    @property
    def is_grasped(self) -> bool:
        """The truth, which also holds for an object too thin to detect."""
        imagined = self._detection is Detection.CLOSING and bool(self._object)
        return not self.busy and (imagined or abs(self._drive.force) > _HOLDING)

    @property
    def command(self) -> bytes:
        return bytes(self._command)

    def telemetry(self) -> tuple[float, float, float]:
        return self.width, self._drive.force, self._goal

    def status(self) -> bytes:
        action, phase = Action(self._command[0]), self._phase
        gSTA = 3 if phase is _Phase.READY else 1 if phase in _SWEEP else 0
        going = self._detection << 6 | Action.rGTO if gSTA == 3 and Action.rGTO in action else 0
        gCU = min(255, round(_IDLE_CURRENT + _CURRENT_PER_NEWTON * abs(self._drive.force))) if self.busy else 0
        status = (going | gSTA << 4 | action & Action.rACT, 0, self._fault(), self._command[_rPR], count_at(self.width))
        return bytes((*status, gCU)).ljust(BLOCK, b"\0")

    def write(self, at: int, data: bytes) -> None:
        """Changes the command's bytes from that one on."""
        before, command = self.command, self._command
        command[at : at + len(data)] = data
        action, risen = Action(command[0]), Action(command[0] & ~before[0])
        if Action.rACT not in action:
            if risen & (Action.rGTO | Action.rATR):
                log.warning("%s: fault 0x07, because it is not activated; set rACT and wait for gSTA 3", self.role)
            self._enter(_Phase.RESET)
        elif Action.rATR in action:
            if risen & (Action.rACT | Action.rATR):
                self._enter(_Phase.RELEASING)
                self._move(STROKE if Action.rARD in action else 0.0, _SLOWEST, _WEAKEST)
        elif Action.rACT in risen:
            self._enter(_Phase.SWEEP_OPEN)
        elif self._phase is _Phase.READY:
            if Action.rGTO not in action:
                self._enter(_Phase.READY)
            elif Action.rGTO in risen or command[_rPR] != before[_rPR]:
                self._go(opening_for(command[_rPR]))
            elif self.busy:
                self._go(self._goal)
        elif self._phase in _MAJOR and Action.rGTO in action and command != before:
            log.warning("%s: it does not move with fault 0x%02X; clear rACT and set it again", self.role, self._fault())

    def heard(self) -> None:
        """Call it after the answer to each frame, so that the first one after a silence still shows the fault."""
        self._patience = _TIMEOUT

    def go_to(self, value: float) -> None:
        """Needs no activation, and leaves the registers as a client would have."""
        self._take_over(value)
        self._go(max(0.0, min(STROKE, value)))

    def track(self, value: float) -> None:
        self._take_over(value)
        self._moving, self._detection, self._goal = False, Detection.NONE, value
        self._drive.place(value, _STRONGEST)

    def before_step(self) -> Step:
        return self._run

    def _run(self) -> None:
        if self._patience:
            self._patience -= 1
        if self._moving:
            obstacle = self._object if self._phase is _Phase.READY else 0.0
            if (progress := self._drive.turn(self._goal, self._speed, self._force, obstacle)) is not Progress.MOVING:
                self._stopped(progress is Progress.STALLED)
            if self._detection in (Detection.OPENING, Detection.CLOSING) and count_at(self.width) not in _DETECTED:
                self._detection = Detection.NONE
        self._drive.actuate()

    def interrupt(self) -> None:
        self._forget()
        self._drive.relax()
        self._goal = self.width

    def set_power(self, on: bool) -> None:
        """The worm keeps its grip."""
        self.powered = on
        if not on:
            self._forget()

    def _forget(self) -> None:
        self._command, self._phase = bytearray(BLOCK), _Phase.RESET
        self._moving, self._detection = False, Detection.MOVING
        self._patience = None

    def _fault(self) -> Fault:
        action = Action(self._command[0])
        if self._phase in _MAJOR:
            return _MAJOR[self._phase]
        if self._patience == 0:
            return Fault.SILENCE
        if self._phase is _Phase.RESET and action & (Action.rGTO | Action.rATR):
            return Fault.NOT_ACTIVATED
        return Fault.DELAYED if self._phase in _SWEEP and Action.rGTO in action else Fault.NONE

    def _take_over(self, opening: float) -> None:
        if self.powered:
            count = count_at(max(0.0, min(STROKE, opening)))
            self._command[: _rFR + 1] = (Action.rACT | Action.rGTO, 0, 0, count, 255, _LEADERS_rFR)
            self._phase = _Phase.READY

    def _enter(self, phase: _Phase) -> None:
        """The fingers stop, unless the phase moves them."""
        if self.busy:
            self._goal = self.width
        self._phase, self._moving = phase, False
        if phase in _SWEEP:
            self._move(_SWEEP[phase][0], _FASTEST, _SWEEP_FORCE)
        elif phase is _Phase.READY and self._command[0] & Action.rGTO:
            self._go(opening_for(self._command[_rPR]))

    def _go(self, goal: float) -> None:
        speed = _SLOWEST + (_FASTEST - _SLOWEST) * self._command[_rSP] / 255
        self._move(goal, speed, _WEAKEST + (_STRONGEST - _WEAKEST) * self._command[_rFR] / 255)

    def _move(self, goal: float, speed: float, force: float) -> None:
        self._goal, self._speed, self._force = goal, speed, force
        self._moving, self._detection = self.powered, Detection.MOVING

    def _stopped(self, stalled: bool) -> None:
        if self._phase is _Phase.RELEASING:
            self._enter(_Phase.RELEASED)
        elif self._phase in _SWEEP:
            if stalled:
                where = f"its fingers were blocked at {self.width * 1000:.0f} mm"
                log.warning("%s: fault 0x0D: %s while activating; free them, clear rACT and set it", self.role, where)
            self._enter(_Phase.SWEEP_FAILED if stalled else _SWEEP[self._phase][1])
        elif not stalled:
            self._moving, self._detection = False, Detection.NONE
        elif self.busy:
            self._detection = Detection.CLOSING if self._goal < self.width else Detection.OPENING
            self._moving, self._speed = self._force > _WEAKEST, _SLOWEST  # re-grasp, unless rFR was 0
