"""How close a robot has come to each limit: in its present or last motion, and since the reset."""

from typing import Annotated, TypeAlias

import numpy as np

from franka_sim._util.compiled.program import call
from franka_sim._util.compiled.structs import Array, Struct, struct
from franka_sim._util.jit import bind, kernel
from franka_sim.api.answers import Margin
from franka_sim.robot.firmware.cycle import Cycle
from franka_sim.robot.firmware.safety.breaches import BreachData, Breaches
from franka_sim.robot.firmware.safety.explain import describe
from franka_sim.robot.firmware.safety.rules import SKIPPING, Rule

_TABLE, _RULES = list(Rule), len(Rule)
_MOTION, _RESET = 0, 1
_Peaks: TypeAlias = Annotated[Array, (2, _RULES)]


@struct
class PeakData(Struct):
    """Each rule's closest case, in the motion (row 0) and since the reset (row 1)."""

    share: _Peaks
    index: _Peaks
    value: _Peaks
    limit: _Peaks
    time: _Peaks  # robot time in ms


@kernel
def _keep_peaks(peaks: PeakData, breaches: BreachData, cycle: Cycle) -> None:
    checked, breaches.checked = breaches.checked, 0
    if breaches.excused_for:
        breaches.excused_for -= 1
        checked &= ~SKIPPING
    for rule in range(_RULES):
        share, index, value, limit = breaches.closest[rule]
        for span in range(2 if checked >> rule & 1 else 0):
            if share > peaks.share[span, rule]:
                peaks.share[span, rule], peaks.index[span, rule], peaks.time[span, rule] = share, index, cycle.time
                peaks.value[span, rule], peaks.limit[span, rule] = value, limit


class Margins:
    """Each rule's greatest share of its limit, as the checks of each tick have noted it."""

    REMEMBERED = ("_peaks",)

    def __init__(self, breaches: Breaches, cycle: Cycle) -> None:
        self._peaks, self._breaches = PeakData(), breaches
        arguments = (_keep_peaks, self._peaks, breaches.record, cycle)
        self.keep, self.keeping = bind(*arguments), call(*arguments)
        """Takes in what has been checked since the last time: as a function, and as a step."""

    def begin_motion(self) -> None:
        self._peaks.share[_MOTION] = 0
        self._breaches.forget()

    def since_reset(self, most: int = _RULES) -> list[Margin]:
        """The closest first."""
        shares = self._peaks.share[_RESET]
        order = np.argsort(-shares, kind="stable")[:most].tolist()
        return [self._margin(_RESET, _TABLE[rule]) for rule in order if shares[rule]]

    def of_motion(self) -> Margin | None:
        """The closest."""
        shares = self._peaks.share[_MOTION]
        return self._margin(_MOTION, _TABLE[shares.argmax()]) if shares.any() else None

    def _margin(self, span: int, rule: Rule) -> Margin:
        peaks = self._peaks
        columns = (peaks.share, peaks.index, peaks.value, peaks.limit, peaks.time)
        share, index, value, limit, time = (column.item(span, rule) for column in columns)
        breach = describe(rule, int(index), value, limit)
        return Margin(
            rule=rule.name.lower(),
            share=share,
            quantity=breach["quantity"].rstrip(","),
            joint=breach["joint"],
            value=value,
            limit=limit,
            unit=breach["unit"],
            time=time / 1000,
        )
