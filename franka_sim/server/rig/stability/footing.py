"""How firmly a mobile rig stands on its tyres: its margins of tipping and slipping, a lifted wheel, and a tip.

    tipping = 1 - n min(N_i - O_i) / sum(N_i)        slipping = max(|F| / (mu N)) of the driven wheels

N_i is the force with which each of the n supports bears the chassis, along its z axis. The rocker shares a load between
its two wheels, so they are one support, and n is 3. Its O_i is the part of its own weight that stays on one wheel when
the other lifts, and the others' is 0. F is a tyre's friction, and N its load. All are averages over 250 ms, which is
about the time sqrt(h / g) that the rig needs to start falling, so that a mere jolt counts for little.
"""

import math
from collections.abc import Sequence
from typing import Annotated

import numpy as np

from franka_sim._util.compiled.pointers import word_at
from franka_sim._util.compiled.program import Handler, Step, call
from franka_sim._util.compiled.structs import Array, Field, Ints, Reals3, Struct, Table, struct
from franka_sim._util.compiled.timer import Timer
from franka_sim._util.jit import helper, kernel
from franka_sim._util.spatial import dot, load, store
from franka_sim.api.answers import Margin
from franka_sim.robot.description.robots import BaseDescription
from franka_sim.robot.description.running_gear import BASE_LINK
from franka_sim.server.rig.stability.knocks import CALM
from franka_sim.world.physics.model.running_gear import CHASSIS_JOINT
from franka_sim.world.physics.model.support import support_of
from franka_sim.world.physics.plant import Plant
from franka_sim.world.physics.terms import GRAVITY
from franka_sim.world.physics.tyres import Tyre

# Our choices.
LIFTED = 250  # ticks without a load, after which a wheel counts as lifted. A hop off a rug takes half of that
TIPPED = 0.1  # rad that the chassis has turned since all wheels last bore it, with two of them off the ground
_WINDOW = 250  # ticks of the averages

_WHEELS = 4
# The averaged signals: each support's load, each driven wheel's share and friction, and the chassis's acceleration.
_LOADS, _USED, _FRICTION, _ACCELERATION, _SIGNALS = 0, 4, 6, 8, 10
_TIPPING, _SLIPPING = 0, 1


@struct
class _State(Struct):
    supports: int  # n
    support_of: Annotated[Ints, _WHEELS]
    overhang: Annotated[Array, _WHEELS]  # O_i
    count: int  # of all samples since the reset
    samples: Annotated[Array, (_WINDOW, _SIGNALS)]
    sums: Annotated[Array, _SIGNALS]
    means: Annotated[Array, _SIGNALS]
    unloaded: Annotated[Ints, _WHEELS]  # for how many ticks each wheel has been
    standing: int  # ticks for which all wheels have had a load
    stood_up: Reals3  # the chassis's z axis, when they last had
    tilt: float  # rad since then
    has_lifted: bool
    has_tipped: bool


@helper
def _average(state: _State, signal: int, value: float) -> None:
    slot = state.count % _WINDOW
    state.sums[signal] += value - state.samples[slot, signal]
    state.samples[slot, signal] = value
    state.means[signal] = state.sums[signal] / min(state.count, _WINDOW)


@helper
def _keep(peaks: Array, rule: int, share: float, index: int, value: float, time: int) -> None:
    """`peaks` has four numbers for each rule of each period."""
    for at in range(4 * rule, len(peaks), 8):
        if share > peaks[at]:
            peaks[at], peaks[at + 1], peaks[at + 2], peaks[at + 3] = share, index, value, time


@kernel
def _weigh(state: _State, tyres: Table[Tyre], rotation: Array, acceleration: Array) -> None:
    up = (rotation[2], rotation[5], rotation[8])
    state.count += 1
    for support in range(state.supports):
        borne = 0.0
        for i in range(len(tyres)):
            borne += dot(load(tyres[i].force, 0), up) if state.support_of[i] == support else 0.0
        _average(state, _LOADS + support, borne)
    for i in range(2):
        force = load(tyres[i].force, 0)
        _average(state, _USED + i, tyres[i].used)
        _average(state, _FRICTION + i, math.sqrt(max(0.0, dot(force, force) - tyres[i].load ** 2)))
        _average(state, _ACCELERATION + i, acceleration[i])
    state.standing += 1
    for i in range(len(tyres)):
        state.unloaded[i] = 0 if tyres[i].load > 0.0 else state.unloaded[i] + 1
        state.standing = 0 if state.unloaded[i] else state.standing
    if state.standing:
        store(state.stood_up, 0, up)
    state.tilt = math.acos(max(-1.0, min(1.0, dot(load(state.stood_up, 0), up))))
    if state.standing >= CALM:
        state.has_lifted = state.has_tipped = False


@kernel
def _judge(state: _State, hush: Timer, peaks: Array, rotation: Array, time_at: int) -> bool:
    """Keeps the margins' peaks. Returns whether a wheel has just been lifted, or the rig has just tipped."""
    if state.has_tipped:
        hush.left = max(hush.left, 2)  # the contacts of its fall are no news
        return False
    if hush.left:
        store(state.stood_up, 0, (rotation[2], rotation[5], rotation[8]))
        return False
    off, longest = 0, 0
    for i in range(_WHEELS):
        off += 1 if state.unloaded[i] else 0
        longest = max(longest, state.unloaded[i])
    state.has_tipped = off >= 2 and state.tilt > TIPPED
    means, time = state.means, word_at(time_at)
    lightest, least, even = 0, math.inf, 0.0
    for support in range(state.supports):
        even += means[_LOADS + support] / state.supports
        spare = means[_LOADS + support] - state.overhang[support]
        if spare < least:
            lightest, least = support, spare
    lost = even if state.has_tipped else even - max(0.0, least)
    _keep(peaks, _TIPPING, lost / even if even > 1.0 else 1.0, lightest, lost, time)
    for i in range(2):
        _keep(peaks, _SLIPPING, min(1.0, means[_USED + i]), i, means[_FRICTION + i], time)
    is_news = state.has_tipped or (longest >= LIFTED and not state.has_lifted)
    state.has_lifted = state.has_lifted or is_news
    return is_news


def _overhang(plant: Plant, base: BaseDescription) -> float:
    """The load in N with which one of the rocker's wheels balances the moment of its weight about the pivot."""
    assert base.rocker
    support = support_of(plant, base)  # which leaves the centres of mass in the probe
    body = plant.frames[base.rocker.child][0]
    pivot = plant.pose(base.rocker.child)
    across = np.cross(pivot[:3, :3] @ base.rocker.axis, (0, 0, 1))
    lever = (plant.probe.subtree_com[body] - pivot[:3, 3]) @ across
    reach = np.abs((support.wheels - pivot[:3, 3]) @ across).max()
    return float(GRAVITY * plant.model.body_subtreemass[body] * abs(lever) / reach)


class Period:
    """The closest case of tipping and of slipping since `begin`. It is a `Period` of a robot's margins."""

    def __init__(self, peaks: Array, supports: Sequence[str], wheels: Sequence[str]) -> None:
        self._peaks = peaks
        self._supports = supports
        self._wheels = wheels

    def begin(self) -> None:
        self._peaks[:] = 0

    def margins(self) -> list[Margin]:
        rules = (
            ("tipping", "the load that the {} is short of an even share", self._supports),
            ("slipping", "the friction on the {}", self._wheels),
        )
        return [
            Margin(
                rule=rule,
                share=round(share, 9),  # which the running sums' rounding would leave short of 1
                quantity=quantity.format(names[int(index)]),
                joint=None,
                value=value,
                limit=value / share,
                unit="N",
                time=time / 1000,
            )
            for (rule, quantity, names), (share, index, value, time) in zip(rules, self._peaks.tolist(), strict=True)
            if share
        ]


class Footing:
    """Reads the tyres after each step. It keeps the margins for several `periods` at once."""

    REMEMBERED = ("state", "_peaks")

    def __init__(self, plant: Plant, base: BaseDescription, periods: int) -> None:
        assert plant.chassis
        self._tyres = plant.chassis.tyres
        self._wheels = [wheel.name for wheel in base.wheels]
        borne_by = ["rocker" if base.rocker and wheel.on_rocker else wheel.name for wheel in base.wheels]
        supports = list(dict.fromkeys(borne_by))
        self.state = _State(supports=len(supports))
        self.state.support_of[: len(borne_by)] = [supports.index(each) for each in borne_by]
        if "rocker" in supports:
            self.state.overhang[supports.index("rocker")] = _overhang(plant, base)
        self._peaks = np.zeros((periods, 2, 4))
        self.periods = [Period(peaks, supports, self._wheels) for peaks in self._peaks]
        self._rotation = plant.data.xmat[plant.frames[BASE_LINK][0]]
        self._acceleration = plant.data.joint(CHASSIS_JOINT).qacc

    @property
    def lifted(self) -> list[str]:
        """The wheels that have no load."""
        return [name for name, ticks in zip(self._wheels, self.state.unloaded, strict=False) if ticks]

    @property
    def acceleration(self) -> float:
        """The chassis's average level acceleration, in m/s^2."""
        return math.hypot(*self.state.means[_ACCELERATION:])

    def after_step(self, hush: Timer, time: Field, report: Handler) -> Step:
        """While `hush` runs, nothing counts. A tip keeps it running, until the rig stands again."""
        return [
            call(_weigh, self.state, self._tyres, self._rotation, self._acceleration),
            call(_judge, self.state, hush, self._peaks.ravel(), self._rotation, time.address, then=report),
        ]
