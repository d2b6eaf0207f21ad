"""Rules on the motion of an arm's points: a speed limit, and the monitored standstill."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Interval

from franka_sim._util.compiled.program import Step, call
from franka_sim._util.compiled.structs import Array, Struct, struct
from franka_sim._util.jit import kernel
from franka_sim._util.schema import Strict
from franka_sim._util.spatial import add, load, norm, store
from franka_sim.robot.firmware.arm.points import MOST_POINTS, PointData
from franka_sim.robot.firmware.cycle import Cycle
from franka_sim.robot.firmware.safety.functions import Reading, note
from franka_sim.world.scene.safety.rule import Rule


@dataclass(frozen=True)
class Still(Strict):
    """How far a point may stray from where it came to rest, in m. The default is ours."""

    tolerance: Annotated[float, Interval(ge=0.001, le=0.1)] = 0.01


@struct
class _Limit(Struct):
    most: float
    is_anchored: bool  # for a standstill: whether the arm has come to rest, and where
    anchor: Annotated[Array, (MOST_POINTS, 3)]


@kernel
def _measure_speeds(reading: Reading, limit: _Limit, points: PointData) -> None:
    for i in range(points.count):
        note(reading, points.speed[i] / limit.most, i, points.speed[i])


@kernel
def _measure_straying(reading: Reading, limit: _Limit, points: PointData, cycle: Cycle) -> None:
    for i in range(points.count):
        if not limit.is_anchored:
            store(limit.anchor[i], 0, load(points.at[i], 0))
        strayed = norm(add(load(points.at[i], 0), load(limit.anchor[i], 0), -1.0))
        note(reading, strayed / limit.most, i, strayed)
    limit.is_anchored = limit.is_anchored or not cycle.braking


class MaxSpeed(Rule[float]):
    """`max_speed = 0.25`: Franka's SLS-C. No point goes faster, in m/s. It stops the arm, and does not slow it."""

    KEY, SETTING = "max_speed", Annotated[float, Interval(ge=0.01, le=10)]
    UNIT = "m/s"
    ADVICE = "the motion is too fast for the rule, which slows nothing; scale the program's speeds down"
    BARS_OLD_SYSTEMS = True

    def prepare(self) -> None:
        self.limit = self.setting

    def measuring(self) -> Step:
        return call(_measure_speeds, self.reading, _Limit(most=self.limit), self.points.data)

    def quantity(self, index: int) -> str:
        return f"the speed of {self.points.names[index]}"

    def finding(self) -> str:
        index = self.reading.index
        speed = f"{self.reading.value:.4f} m/s, above {self.limit:g}"
        return f"{self.points.names[index]} moves at {speed}, at {self.points.place(index)}"


class Standstill(Rule[Still]):
    """`standstill = {}`: Franka's SMSS. An open safe input stops the arm, and its points must then stay put."""

    REMEMBERED = ("reading", "_limit")
    KEY, SETTING = "standstill", Still
    ADVICE = "something pushes or pulls the arm, and its impedance gives way"
    INPUTS = ("x32", "x33")
    HALTS = LOCKS = True

    def prepare(self) -> None:
        self.limit = self.setting.tolerance
        self._limit = _Limit(most=self.limit)

    def switch(self, on: bool) -> None:
        super().switch(on)
        self._limit.is_anchored = False

    def measuring(self) -> Step:
        return call(_measure_straying, self.reading, self._limit, self.points.data, self.site.robot.timing.cycle)

    def quantity(self, index: int) -> str:
        return f"the distance of {self.points.names[index]} from its standstill"

    def finding(self) -> str:
        index = self.reading.index
        moved = f"{1000 * self.reading.value:.2f} mm in the standstill, where {1000 * self.limit:g} are allowed"
        return f"{self.points.names[index]} has moved {moved}, to {self.points.place(index)}"
