"""The 2F-85's controller: its command and status registers, by Robotiq's names.

A rising rACT sweeps the fingers through their stroke, and clearing it resets the gripper. A new rPR or a rising rGTO
starts a move, and clearing rGTO stops it. A new speed or force is ignored once the fingers have stopped. It is our
guess that the current gCU follows the force, and is 0 at rest.
"""

import logging
from enum import Enum, IntEnum, IntFlag, auto
from typing import Annotated

from franka_sim._util.compiled.program import Step, call
from franka_sim._util.compiled.structs import Array, Bytes, Struct, field, struct
from franka_sim._util.jit import kernel
from franka_sim._util.spatial import clamp
from franka_sim.robot.firmware.tool import Tool
from franka_sim.robot.joints import Joints
from franka_sim.robot.tools.robotiq import drive as motor
from franka_sim.robot.tools.robotiq.linkage import STROKE, count_at, opening_at, opening_for

log = logging.getLogger(__name__)

BLOCK = 16
"""The length in bytes of the command registers, and of the status registers."""
_rPR, _rSP, _rFR = 3, 4, 5  # the command's bytes for position, speed and force
# Documented.
_SLOWEST, _FASTEST = 0.02, 0.15  # m/s of the opening
_WEAKEST, _STRONGEST = 20.0, 235.0  # N
_FIRST_DETECTED, _LAST_DETECTED = 5, 225  # counts between which a stall means an object
_TIMEOUT = 1000  # ticks without a frame until fault 0x09
# Our choices.
_SWEEP_FORCE = 40.0  # N
_LEADERS_rFR = 48  # 60 N, for set-points from our own drivers
_IDLE_CURRENT = 16  # counts of 10 mA
_CURRENT_PER_NEWTON = 0.3
_HOLDING = 5.0  # N, below which an object is gone


class Action(IntFlag):
    """The bits of the command's first byte: activate, go to, automatic release, and its direction."""

    rACT = 0x01
    rGTO = 0x08
    rATR = 0x10
    rARD = 0x20


class Detection(IntEnum):
    """gOBJ: whether the fingers move, have met an object while opening or closing, or have stopped without one."""

    MOVING = 0
    OPENING = 1
    CLOSING = 2
    NONE = 3


class Fault(IntEnum):
    """gFLT: the fault codes that can occur here. Those from 0x0B on need a new activation, and others clear alone."""

    NONE = 0x00
    DELAYED = 0x05  # rGTO during the activation; the move follows it
    NOT_ACTIVATED = 0x07  # rGTO or rATR without rACT
    SILENCE = 0x09
    ACTIVATION = 0x0D  # an obstacle during the activation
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


@struct
class _Control(Struct):
    """The part of the controller's state that kernels use."""

    command: Annotated[Bytes, BLOCK]
    is_busy: bool  # the motor also runs after a move's end, to follow an object that slips
    detection: int  # a Detection
    has_client: bool
    patience: int  # ticks until that client counts as silent


@kernel
def _run(control: _Control, drive: motor.Drive, q: Array, dq: Array, tau: Array) -> bool:
    """Runs a tick, and returns whether a move has ended. The repeated stalls on a held object do not count."""
    control.patience = max(0, control.patience - 1)
    ended = False
    if drive.is_running:
        ended = motor.turn(drive, q[0], dq[0]) and (control.is_busy or not drive.has_stalled)
        count = motor.count_at(motor.opening_at(q[0]))
        if not control.is_busy and not _FIRST_DETECTED <= count <= _LAST_DETECTED:
            control.detection = Detection.NONE.value
    tau[0] = motor.torque(drive, q[0], dq[0])
    return ended


@kernel
def _track(control: _Control, drive: motor.Drive, q: Array, line: Array) -> None:
    """Puts the worm at the opening `line[0]` at once, as far as the strongest grip allows."""
    width = clamp(motor.opening_at(q[0]), 0.0, STROKE)
    drive.goal = line[0]
    drive.worm = clamp(line[0], width - _STRONGEST / motor.STIFFNESS, width + _STRONGEST / motor.STIFFNESS)
    if control.command[0]:  # without power, its registers stay cleared
        control.command[_rPR] = motor.count_at(clamp(line[0], 0.0, STROKE))


class Robotiq(Tool):
    """The controller of a Robotiq 2F-85, which acts on each change of its command registers.

    Openings are in m, and forces are those at a pad in N.
    """

    REMEMBERED = ("_phase", "_control", "_drive")

    def __init__(
        self, role: str, knuckle: Joints, narrowest: float, object_width: float | None, activated: bool
    ) -> None:
        """`object_width` puts an imaginary object between the fingers, once they are activated.

        With `activated`, a reset leaves it as an earlier client would have. Otherwise it is as after power-on.
        """
        super().__init__(f"{role} robotiq")
        self._knuckle = knuckle
        self._starts_activated = activated
        self._object = object_width or 0.0
        self._drive = motor.Drive(goal=STROKE, worm=STROKE, narrowest=max(0.0, narrowest))
        self._control = _Control()
        self.working = field(self._control, "is_busy")
        self._forget()

    @property
    def busy(self) -> bool:
        return self._control.is_busy

    @property
    def is_settled(self) -> bool:
        return not (self.busy or self._control.patience)

    @property
    def width(self) -> float:
        return max(0.0, min(STROKE, opening_at(self._knuckle.q.item())))

    @property
    def is_grasped(self) -> bool:
        """Whether it really holds something, even an object too thin for gOBJ to show."""
        imagined = self._control.detection == Detection.CLOSING and bool(self._object)
        return not self.busy and (imagined or abs(self._drive.force) > _HOLDING)

    @property
    def command(self) -> bytes:
        return self._control.command.tobytes()

    def telemetry(self) -> tuple[float, float, float]:
        return self.width, self._drive.force, self._drive.goal

    def status(self) -> bytes:
        action = Action(self.command[0])
        gSTA = 3 if self._phase is _Phase.READY else 1 if self._phase in _SWEEP else 0
        going = self._control.detection << 6 | Action.rGTO if gSTA == 3 and Action.rGTO in action else 0
        gCU = min(255, round(_IDLE_CURRENT + _CURRENT_PER_NEWTON * abs(self._drive.force))) if self.busy else 0
        status = (going | gSTA << 4 | action & Action.rACT, 0, self._fault(), self.command[_rPR], count_at(self.width))
        return bytes((*status, gCU)).ljust(BLOCK, b"\0")

    def write(self, at: int, data: bytes) -> None:
        """Changes the command's bytes from that one on."""
        before = self.command
        self._control.command[at : at + len(data)] = list(data)
        command = self.command
        action = Action(command[0])
        risen = Action(command[0] & ~before[0])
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
                self._go(self._drive.goal)
        elif self._phase in _MAJOR and Action.rGTO in action and command != before:
            log.warning("%s: it does not move with fault 0x%02X; clear rACT and set it again", self.role, self._fault())

    def heard(self) -> None:
        """Notes a frame. Call it after the answer, so that the first answer after a silence still shows the fault."""
        self._control.has_client = True
        self._control.patience = _TIMEOUT

    def go_to(self, value: float) -> None:
        """Moves to that opening with no activation, and leaves the registers as a client would have."""
        self._take_over(value)
        self._go(max(0.0, min(STROKE, value)))

    def request(self, opening: float, rSP: int, rFR: int) -> None:
        """Writes a go-to command as a client does. If it is not activated, it counts as if it had been."""
        if self._phase is not _Phase.READY:
            self.go_to(self.width)
        if self.powered:
            self.write(0, bytes((Action.rACT | Action.rGTO, 0, 0, count_at(opening), rSP, rFR)))

    def track(self, value: float) -> None:
        self._take_over(value)
        self._drive.is_running = self._control.is_busy = False
        self._control.detection = Detection.NONE

    def tracking(self, line: Array) -> Step:
        return call(_track, self._control, self._drive, self._knuckle.q, line)

    def before_step(self) -> Step:
        knuckle = self._knuckle
        return call(_run, self._control, self._drive, knuckle.q, knuckle.dq, knuckle.tau, then=self._end_move)

    def interrupt(self) -> None:
        self._forget()
        self._drive.goal = self._drive.worm = self.width
        self._drive.blocked_ticks = 0

    def adopt(self) -> None:
        self.interrupt()
        if self._starts_activated:
            self.track(self.width)

    def set_power(self, on: bool) -> None:
        """Without power it forgets its registers, but the worm keeps its grip."""
        self.powered = on
        if not on:
            self._forget()

    def _forget(self) -> None:
        self._control.command[:] = 0
        self._phase = _Phase.RESET
        self._drive.is_running = self._control.is_busy = self._control.has_client = False
        self._control.detection = Detection.MOVING
        self._control.patience = 0

    def _fault(self) -> Fault:
        action = Action(self.command[0])
        if self._phase in _MAJOR:
            return _MAJOR[self._phase]
        if self._control.has_client and not self._control.patience:
            return Fault.SILENCE
        if self._phase is _Phase.RESET and action & (Action.rGTO | Action.rATR):
            return Fault.NOT_ACTIVATED
        return Fault.DELAYED if self._phase in _SWEEP and Action.rGTO in action else Fault.NONE

    def _take_over(self, opening: float) -> None:
        if self.powered:
            count = count_at(max(0.0, min(STROKE, opening)))
            self._control.command[: _rFR + 1] = (Action.rACT | Action.rGTO, 0, 0, count, 255, _LEADERS_rFR)
            self._phase = _Phase.READY

    def _enter(self, phase: _Phase) -> None:
        """Changes to that phase. The fingers stop, unless the phase moves them."""
        if self.busy:
            self._drive.goal = self.width
        self._phase = phase
        self._drive.is_running = self._control.is_busy = False
        if phase in _SWEEP:
            self._move(_SWEEP[phase][0], _FASTEST, _SWEEP_FORCE)
        elif phase is _Phase.READY and self.command[0] & Action.rGTO:
            self._go(opening_for(self.command[_rPR]))

    def _go(self, goal: float) -> None:
        speed = _SLOWEST + (_FASTEST - _SLOWEST) * self.command[_rSP] / 255
        self._move(goal, speed, _WEAKEST + (_STRONGEST - _WEAKEST) * self.command[_rFR] / 255)

    def _move(self, goal: float, speed: float, force: float) -> None:
        drive = self._drive
        drive.goal = goal
        drive.speed = speed
        drive.most_force = force
        drive.obstacle = self._object if self._phase is _Phase.READY else 0.0
        drive.is_running = self._control.is_busy = self.powered
        self._control.detection = Detection.MOVING

    def _end_move(self) -> None:
        drive = self._drive
        if self._phase is _Phase.RELEASING:
            self._enter(_Phase.RELEASED)
        elif self._phase in _SWEEP:
            if drive.has_stalled:
                where = f"its fingers were blocked at {self.width * 1000:.0f} mm"
                log.warning("%s: fault 0x0D: %s while activating; free them, clear rACT and set it", self.role, where)
            self._enter(_Phase.SWEEP_FAILED if drive.has_stalled else _SWEEP[self._phase][1])
        else:
            is_detected = drive.has_stalled and _FIRST_DETECTED <= count_at(self.width) <= _LAST_DETECTED
            side = Detection.CLOSING if drive.goal < self.width else Detection.OPENING
            self._control.detection = side if is_detected else Detection.NONE
            drive.is_running = drive.has_stalled and drive.most_force > _WEAKEST  # it re-grasps, unless rFR was 0
            drive.speed = _SLOWEST
            self._control.is_busy = False
