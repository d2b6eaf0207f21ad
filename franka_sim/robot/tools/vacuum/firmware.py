"""The vacuum gripper: a pump that regulates the pressure in one suction cup. All its figures are our choice.

    dp/dt = (p_atm - p) / T_pump, up to the set-point      while it pumps and the cup is sealed
    dp/dt = (min(set-point, p_open) - p) / T_vent          otherwise

p is the vacuum in mbar below the atmosphere. The cup pulls with p times its area.
"""

import logging
import math
from enum import IntEnum
from functools import partial

from franka_sim._util.compiled.program import Step, call
from franka_sim._util.compiled.structs import Array, Struct, Switch, struct
from franka_sim._util.jit import kernel
from franka_sim.robot.fci.gripper import GripperStatus
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.fci.vacuum import VacuumCommand
from franka_sim.robot.firmware.motion import Fields, Reply
from franka_sim.robot.joints import Suction
from franka_sim.robot.tools.fci_tool import FOR_EVER, Action, FciTool

log = logging.getLogger(__name__)

_ATMOSPHERE = 1013.0  # p_atm
_NEWTONS_PER_MBAR = 100 * math.pi * 0.02**2  # a cup of 40 mm
_OPEN = 20.0  # p_open, which the pump holds with nothing on the cup
_PART_PRESENT = 50.0  # mbar
_PUMPING, _VENTING = DT / 0.1, DT / 0.02  # a tick over T_pump, and over T_vent
_GREEN, _YELLOW = 0, 1


@struct
class _Pump(Struct):
    """Pressures are in mbar below the atmosphere."""

    deepest: float
    setpoint: float
    vacuum: float
    awaits_vacuum: bool
    awaits_venting: bool


@kernel
def _regulate(pump: _Pump, seal: Switch, pull: Array) -> bool:
    """Runs the pump for a tick. Returns whether the pressure that a command awaits has come."""
    if pump.setpoint > 0 and seal.on:
        pump.vacuum = min(pump.setpoint, pump.deepest, pump.vacuum + _PUMPING * (_ATMOSPHERE - pump.vacuum))
    else:
        level = min(pump.setpoint, _OPEN)
        pump.vacuum = level if abs(pump.vacuum - level) < 1 else pump.vacuum + _VENTING * (level - pump.vacuum)
    pull[0] = pump.vacuum * _NEWTONS_PER_MBAR
    return (pump.awaits_vacuum and pump.vacuum >= pump.setpoint) or (pump.awaits_venting and pump.vacuum == 0)


class VacuumGripper(FciTool):
    """The pump's controller, with libfranka's vacuum, dropOff and stop. Pressures are in mbar below the atmosphere."""

    REMEMBERED = ("_pump", "_detached")

    def __init__(self, role: str, cup: Suction, deepest: float) -> None:
        super().__init__(f"{role} vacuum")
        self._cup = cup
        self._pump = _Pump(deepest=deepest)
        self._detached = False

    @property
    def is_grasped(self) -> bool:
        return self._pump.vacuum > _PART_PRESENT

    def telemetry(self) -> tuple[float, float, float]:
        return self._pump.vacuum, self._pump.vacuum * _NEWTONS_PER_MBAR, self._pump.setpoint

    def state(self) -> dict[str, float]:
        pump = self._pump
        regulating = 0 < pump.setpoint <= pump.vacuum
        return {
            "in_control_range": regulating,
            "part_detached": self._detached,
            "part_present": self.is_grasped,
            "device_status": _YELLOW if pump.setpoint and not regulating else _GREEN,
            "actual_power": round(100 * pump.setpoint / pump.deepest) if regulating else 100 * (pump.setpoint > 0),
            "vacuum": round(pump.vacuum),
        }

    def go_to(self, value: float) -> None:
        self.interrupt()
        if value and self.powered:
            self._queue(VacuumCommand.Vacuum, partial(self._suck, value, FOR_EVER))

    def before_step(self) -> Step:
        cup = self._cup
        return [self._acting(), cup.sensing(), call(_regulate, self._pump, cup.seal, cup.pull, then=self._wake)]

    def resume(self) -> None:
        self._pump.awaits_vacuum = self._pump.awaits_venting = False

    def _problem(self, command: IntEnum, fields: Fields) -> str:
        if fields.get("timeout", 0) < 0 or fields.get("profile", 0) > 3:
            return "the timeout cannot be negative, and the profiles are 0 to 3"
        return ""

    def _release(self) -> None:
        self._pump.setpoint = 0.0
        self._pump.awaits_vacuum = self._pump.awaits_venting = False

    def _take(self, command: IntEnum, fields: Fields, reply: Reply) -> None:
        """A new command aborts the one that is running."""
        self.interrupt()
        if command is VacuumCommand.Vacuum:
            self._queue(command, partial(self._suck, fields.vacuum * 10.0, fields.timeout), reply)
        elif command is VacuumCommand.DropOff:
            self._queue(command, partial(self._drop, fields.timeout), reply)
        else:
            reply(GripperStatus.Success)

    def _suck(self, setpoint: float, timeout: int) -> Action:
        pump = self._pump
        pump.setpoint = setpoint
        self._detached = False
        pump.awaits_vacuum = True
        yield timeout
        pump.awaits_vacuum = False
        if timeout and pump.vacuum >= setpoint:
            return GripperStatus.Success
        cause = "the pump is too weak" if self._cup.seal.on else "nothing lies flat against the cup"
        log.warning("%s: reached %.0f of %.0f mbar: %s", self.role, pump.vacuum, setpoint, cause)
        self._release()
        return GripperStatus.Unsuccessful

    def _drop(self, timeout: int) -> Action:
        self._pump.awaits_venting = True
        yield timeout
        self._pump.awaits_venting = False
        if not timeout or self._pump.vacuum:
            return GripperStatus.Unsuccessful
        self._detached = True
        return GripperStatus.Success
