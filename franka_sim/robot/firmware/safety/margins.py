"""How close a robot has come to each limit: in its present or last motion, and since the reset."""

from typing import Annotated, Protocol

import numpy as np

from franka_sim._util.compiled.program import call
from franka_sim._util.compiled.structs import Array, Struct, struct
from franka_sim._util.jit import bind, kernel
from franka_sim.api.answers import Margin
from franka_sim.robot.firmware.cycle import Cycle
from franka_sim.robot.firmware.safety.breaches import Breaches
from franka_sim.robot.firmware.safety.explain import describe
from franka_sim.robot.firmware.safety.rules import SKIPPING, Rule

_RULES = len(Rule)
_MOTION, _RESET = 0, 1  # the periods: the present or the last motion, and the time since the reset


@struct
class PeakData(Struct):
    """Each rule's closest case in each period: its share of the limit, index, value, limit and robot time in ms."""

    cases: Annotated[Array, (2, _RULES, 5)]


@kernel
def _keep_peaks(peaks: PeakData, breaches: Breaches, cycle: Cycle) -> None:
    checked, breaches.checked = breaches.checked, 0
    if breaches.excused_for:
        breaches.excused_for -= 1
        checked &= ~SKIPPING
    for rule in range(_RULES):
        share, index, value, limit = breaches.closest[rule]
        for period in range(2 if checked >> rule & 1 else 0):
            case = peaks.cases[period, rule]
            if share > case[0]:
                case[0], case[1], case[2], case[3], case[4] = share, index, value, limit, cycle.time


class Period(Protocol):
    """Margins that the rig measures, because the robot's own sensors cannot, since the period's beginning."""

    def begin(self) -> None: ...

    def margins(self) -> list[Margin]: ...


class Margins:
    """Each rule's greatest share of its limit, as the checks of each tick have noted it.

    The robot's own checks count only in a motion, and not while it brakes by itself. The base's acceleration is an
    average over 100 ms, and a step in its twist counts only if it trips.
    """

    REMEMBERED = ("_peaks",)

    def __init__(self, breaches: Breaches, cycle: Cycle) -> None:
        self._peaks = PeakData()
        self._breaches = breaches
        arguments = (_keep_peaks, self._peaks, breaches, cycle)
        self.keep = bind(*arguments)  # takes in what has been checked since the last call
        self.keeping = call(*arguments)  # the same, as a step
        self._beside: tuple[list[Period], list[Period]] = ([], [])

    def include(self, in_motion: Period, since_reset: Period | None) -> None:
        """Shows the rig's margins among the robot's own. `in_motion` begins with each motion."""
        self._beside[_MOTION].append(in_motion)
        if since_reset:
            self._beside[_RESET].append(since_reset)

    def begin_motion(self) -> None:
        self._peaks.cases[_MOTION] = 0
        self._breaches.forget()
        for each in self._beside[_MOTION]:
            each.begin()

    def since_reset(self, most: int | None = None) -> list[Margin]:
        """The margins since the reset, the closest first."""
        return self._closest(_RESET, most)

    def of_motion(self) -> Margin | None:
        """The closest margin of the present or the last motion."""
        return next(iter(self._closest(_MOTION, 1)), None)

    def _closest(self, period: int, most: int | None) -> list[Margin]:
        shares = self._peaks.cases[period, :, 0]
        order = np.argsort(-shares, kind="stable")[:most].tolist()
        own = [self._margin(period, rule) for rule in order if shares[rule]]
        others = [margin for each in self._beside[period] for margin in each.margins()]
        return sorted(own + others, key=lambda margin: -margin["share"])[:most]

    def _margin(self, period: int, number: int) -> Margin:
        share, index, value, limit, time = self._peaks.cases[period, number].tolist()
        rule = list(Rule)[number]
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
