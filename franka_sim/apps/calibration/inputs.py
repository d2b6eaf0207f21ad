"""Turns the files that a user names into replays: it finds which arm made them, and what that arm carried."""

import functools
import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np

from franka_sim._util.errors import SetupError
from franka_sim._util.rigid import Inertial
from franka_sim.apps.calibration import load
from franka_sim.apps.calibration.client import Client
from franka_sim.apps.calibration.fit import Assumption
from franka_sim.apps.calibration.flange import Flange
from franka_sim.apps.calibration.logs import WANTED, Log, logs_of, richest
from franka_sim.apps.calibration.replay import Replay
from franka_sim.apps.calibration.scale import parameters_of
from franka_sim.apps.calibration.site import UPRIGHT, Hints, Site, is_same
from franka_sim.apps.calibration.targets import with_target
from franka_sim.apps.recording.readers import open_run
from franka_sim.robot.description.dynamics import ArmDynamics, Family
from franka_sim.robot.firmware.arm.nominal import ArmModel
from franka_sim.server.rig.builder import arm_model
from franka_sim.world.scene.config import RigConfig
from franka_sim.world.scene.describe import describe
from franka_sim.world.scene.dynamics import shipped_dynamics

log = logging.getLogger(__name__)

_WEIGHED = 0.08  # kg, the standard error up to which a load counts as known
_STILL = 0.001  # rad


class Inputs:
    """The logs of one arm, which has that role in each site's rig."""

    def __init__(self, sites: Sequence[Site], role: str, robot: str | None = None) -> None:
        self.logs: list[Log] = []
        self.notes: list[str] = []  # what has been found of its mounting, settings and load, in words
        self.gravity = UPRIGHT  # in its base frame
        self.is_load_open = False  # whether `replays` found too little motion to tell a load from the sensors' offsets
        self.doubts: list[Assumption] = []  # about the loads that `replays` has taken
        self.flanges: list[Flange] = []  # those loads
        self._models: dict[Path, ArmModel] = {}
        families = {arm.family for arm in describe(RigConfig(robot=robot)).arms.values()} if robot else set()
        for site in sites:
            path = site.run.path
            arm = role if role in site.description.arms else next(iter(site.description.arms))  # a CSV log's only one
            logs = logs_of(site.run, site.logged(arm) or arm)
            families.add(family := site.description.arms[arm].family)
            self.gravity, how = site.gravity(arm, logs[0].setup.gravity)
            if not is_same(self.gravity, UPRIGHT):
                values = ",".join(f"{each + 0.0:g}" for each in self.gravity.round(3))
                self._note(path, f"taking --gravity={values}, {how}")
            model = arm_model(site.description, arm, shipped_dynamics(family), ideal_sensors=True)
            self._models[path] = replace(model, gravity=self.gravity)
            self.logs = richest([*self.logs, *logs])
        if len(families) > 1:
            kinds = " and ".join(sorted(families))
            raise SetupError(f"the logs and --robot must be of one kind of arm, not of {kinds}")
        if all(np.ptp(each.signals["q"], axis=0).max() < _STILL for each in self.logs):
            raise SetupError("the arm does not move in these logs; examples/record_excitation.py records one that does")
        if any(each.rank is not None for each in self.logs):
            seconds = sum(each.ticks[-1] for each in self.logs) / 1000
            self.notes.append(f"the logs are long, so the fit takes {seconds:.0f} s from all over them")
        self.family: Family = families.pop()

    @classmethod
    def of_file(cls, path: Path, robot: str | None = None) -> Self:
        """Those of the first arm in one file."""
        site = Site(open_run(path, WANTED), Hints(robot))
        return cls([site], next(iter(site.description.arms)), robot)

    def measure_stiffness(self, start: ArmDynamics) -> ArmDynamics:
        """`start` with the gears' stiffness k in Nm/rad, where the logs have theta and show it clearly.

        The robot reports q = theta - tau_J / k, so by least squares k = sum(tau_J^2) / sum(tau_J (theta - q)).
        """
        logs = [each.signals for each in self.logs if each.signals.keys() >= {"theta", "tau_J"}]
        if not logs:
            return start
        torque = np.vstack([each["tau_J"] for each in logs]).T
        twist = np.vstack([each["theta"] - each["q"] for each in logs]).T
        with np.errstate(all="ignore"):
            found = (torque * torque).sum(axis=1) / (torque * twist).sum(axis=1)
            clear = np.std(twist * found[:, None] - torque, axis=1) < 0.2 * np.sqrt(np.mean(torque**2, axis=1))
        if not (clear := clear & (found > 2000) & (found < 40000)).any():
            return start
        source = f"measured as tau_J / (theta - q) for joints {', '.join(map(str, np.flatnonzero(clear) + 1))}"
        stiffness = tuple(np.where(clear, found, start.stiffness).tolist())
        return replace(start, stiffness=stiffness, sources=start.sources | {"stiffness": source})

    def replays(
        self,
        clients: Mapping[Path, Client],
        end_effector: Inertial | str | None,
        hold_out: bool,
        start: ArmDynamics | None = None,
        needs_load: bool = True,
    ) -> list[Replay]:
        """A replay of each log. `end_effector` is "hand", "none" or a body in the flange frame; else the logs decide.

        A CSV file has one load, and a recording one for each that the robot was configured for.
        """
        groups: dict[tuple[Path, bytes], list[Log]] = defaultdict(list)
        for each in self.logs:
            groups[each.path, parameters_of(each.setup.end_effector or Inertial()).tobytes()].append(each)
        replays = []
        for (path, _), logs in groups.items():
            first = logs[0]
            model = self._models[path]
            likely = _likely(end_effector, first.setup.end_effector, model.end_effector)
            name, body = next(iter(likely.items()))
            found = load.Carried(body, f"taking --end-effector {name}, with no tau_J to weigh it by")
            if "tau_J" in first.signals:
                found = load.carried(logs, model, likely, end_effector is not None)
                self.is_load_open |= first.setup.is_known and end_effector is None and found.mass_error > _WEIGHED
            self.flanges.append(Flange(found.body, model.end_effector, first.setup.tool))
            client = clients[path]
            is_soft = bool(client.kp or client.joint_impedance or client.cartesian_impedance)
            loaded = replace(model, end_effector=found.body)
            own = [Replay(with_target(each, model, is_soft), loaded, client, hold_out) for each in logs]
            if needs_load and end_effector is None and "tau_J" not in first.signals:
                raise SetupError(
                    f"{path} has no tau_J by which to weigh what was on the flange, and a wrong load would pass for "
                    "the joints' inertia; log tau_J too, or give --end-effector hand, none or KG,X,Y,Z"
                )
            excess, doubts = load.uncompensate(own, model, start or shipped_dynamics(self.family))
            self.doubts += [functools.partial(each.assumed, own) for each in (*found.doubts, *doubts)]
            stiffnesses = (each.stiffness for each in own if each.log.setup.is_known)
            for line in filter(None, (found.words, excess, *stiffnesses)):
                self._note(path, line)
            replays += own
        return replays

    def _note(self, path: Path, text: str) -> None:
        if (line := f"{path.name}: {text}") not in self.notes:
            self.notes.append(line)
            log.info("%s", line)


def _likely(stated: Inertial | str | None, configured: Inertial | None, hand: Inertial) -> dict[str, Inertial]:
    """What may have been on the flange, by name."""
    named = {"hand": hand, "none": Inertial()}
    if isinstance(stated, str):
        return {stated: named[stated]}
    if stated:
        return {f"{stated.mass:g} kg, as given": stated}
    return {f"{configured.mass:.3g} kg, as recorded": configured} if configured else named
