"""The vacuum gripper: a pump that regulates the pressure in one suction cup. All its figures are our choice."""

import logging
import math
from enum import IntEnum

from franka_sim._util.compiled.program import Step
from franka_sim.robot.fci.gripper import GripperStatus
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.fci.vacuum import VacuumCommand
from franka_sim.robot.firmware.motion import Fields, Reply
from franka_sim.robot.joints import Suction
from franka_sim.robot.tools.fci_tool import Action, FciTool
from franka_sim.robot.tools.vacuum import DEEPEST

log = logging.getLogger(__name__)

_ATMOSPHERE = 1013.0
NEWTONS_PER_MBAR = 100 * math.pi * 0.02**2  # a cup of 40 mm
_OPEN = 20.0  # mbar that the pump holds with nothing on the cup
_PART_PRESENT = 50.0
_PUMPING, _VENTING = DT / 0.1, DT / 0.02
_GREEN, _YELLOW = 0, 1
_FOR_EVER = 2**62  # ms


class VacuumGripper(FciTool):
    """Its commands are libfranka's vacuum, dropOff and stop. Pressures are in mbar below the atmosphere."""

    REMEMBERED = ("_setpoint", "_vacuum", "_detached")

    def __init__(self, role: str, cup: Suction) -> None:
        super().__init__(f"{role} vacuum")
        self._cup = cup
        self._setpoint = self._vacuum = 0.0
        self._detached = False

    @property
    def is_grasped(self) -> bool:
        return self._vacuum > _PART_PRESENT

    def telemetry(self) -> tuple[float, float, float]:
        return self._vacuum, self._vacuum * NEWTONS_PER_MBAR, self._setpoint

    def state(self) -> dict[str, float]:
        regulating = 0 < self._setpoint <= self._vacuum
        return {
            "in_control_range": regulating,
            "part_detached": self._detached,
            "part_present": self.is_grasped,
            "device_status": _YELLOW if self._setpoint and not regulating else _GREEN,
            "actual_power": round(100 * self._setpoint / DEEPEST) if regulating else 100 * (self._setpoint > 0),
            "vacuum": round(self._vacuum),
        }

    def go_to(self, value: float) -> None:
        self.interrupt()
        if value and self.powered:
            self._queue(VacuumCommand.Vacuum, self._suck(value, _FOR_EVER))

    def _problem(self, command: IntEnum, fields: Fields) -> str:
        if fields.get("timeout", 0) < 0 or fields.get("profile", 0) > 3:
            return "the timeout cannot be negative, and the profiles are 0 to 3"
        return ""

    def _release(self) -> None:
        self._setpoint = 0.0

    def _take(self, command: IntEnum, fields: Fields, reply: Reply) -> None:
        """A new command aborts the one that is running."""
        self.interrupt()
        if command is VacuumCommand.Vacuum:
            self._queue(command, self._suck(fields.vacuum * 10.0, fields.timeout), reply)
        elif command is VacuumCommand.DropOff:
            self._queue(command, self._drop(fields.timeout), reply)
        else:
            reply(GripperStatus.Success)

    def _actuating(self) -> Step:
        return self._pump

    def _pump(self) -> None:
        if self._setpoint or self._vacuum:
            sealed = self._cup.sealed()
            if self._setpoint and sealed:
                self._vacuum = min(self._setpoint, DEEPEST, self._vacuum + _PUMPING * (_ATMOSPHERE - self._vacuum))
            else:
                level = min(self._setpoint, _OPEN)
                self._vacuum = (
                    level if abs(self._vacuum - level) < 1 else self._vacuum + _VENTING * (level - self._vacuum)
                )
            self._cup.pull(self._vacuum * NEWTONS_PER_MBAR)

    def _suck(self, setpoint: float, timeout: int) -> Action:
        self._setpoint, self._detached = setpoint, False
        for _ in range(timeout):
            yield
            if self._vacuum >= setpoint:
                return GripperStatus.Success
        cause = "the pump is too weak" if self._cup.sealed() else "nothing lies flat against the cup"
        log.warning("%s: reached %.0f of %.0f mbar: %s", self.role, self._vacuum, setpoint, cause)
        self._release()
        return GripperStatus.Unsuccessful

    def _drop(self, timeout: int) -> Action:
        for _ in range(timeout):
            yield
            if not self._vacuum:
                self._detached = True
                return GripperStatus.Success
        return GripperStatus.Unsuccessful
