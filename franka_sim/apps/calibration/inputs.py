"""Turns the files that a user names into replays: it finds which arm made them, and what that arm carried."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from franka_sim._util.errors import SetupError
from franka_sim._util.rigid import Inertial
from franka_sim.apps.calibration import load
from franka_sim.apps.calibration.logs import MOST_TICKS, WANTED, Log, logs_of
from franka_sim.apps.calibration.replay import Client, Replay
from franka_sim.apps.calibration.scale import parameters_of
from franka_sim.apps.recording.readers import open_run
from franka_sim.robot.description.dynamics import ArmDynamics, Family
from franka_sim.robot.firmware.arm.nominal import ArmModel
from franka_sim.server.rig.builder import arm_model
from franka_sim.world.scene.config import RigConfig
from franka_sim.world.scene.describe import describe
from franka_sim.world.scene.dynamics import shipped_dynamics
from franka_sim.world.scene.export import import_rig

log = logging.getLogger(__name__)

_STILL = 0.001  # rad


class Inputs:
    """The logs of one arm. A recording says which arm it is; for CSV files, `robot` does."""

    def __init__(self, paths: Sequence[Path], robot: str | None, role: str | None) -> None:
        self.logs: list[Log] = []
        self.loads: list[str] = []  # what `replays` has found on the flange, in words
        self._models: dict[Path, ArmModel] = {}
        families = {arm.family for arm in describe(RigConfig(robot=robot)).arms.values()} if robot else set()
        has_rig = False
        for path in paths:
            log.info("reading %s", path)
            run = open_run(path, WANTED)
            if run.world:
                has_rig = True
                description = describe(import_rig(run.world.rig))
                arm = logged = role or next(iter(description.arms), "")
                if arm not in description.arms or (not role and len(description.arms) > 1):
                    raise SetupError(f"{path}: choose its arm with --role: {' or '.join(description.arms)}")
            else:
                ((logged, held),) = run.robots.items()
                description = describe(RigConfig(robot=held.model or robot))
                (arm,) = description.arms
            families.add(family := description.arms[arm].family)
            self._models[path] = arm_model(description, arm, shipped_dynamics(family), ideal_sensors=True)
            self.logs += logs_of(run, logged)
            if sum(each.ticks[-1] for each in self.logs) > MOST_TICKS:
                raise SetupError(f"the logs may hold {MOST_TICKS // 1000} s of motion at most; leave some out")
        if role and not has_rig:
            raise SetupError("--role is for recordings, and none is given")
        if len(families) > 1:
            kinds = " and ".join(sorted(families))
            raise SetupError(f"the logs and --robot must be of one kind of arm, not of {kinds}")
        if all(np.ptp(each.signals["q"], axis=0).max() < _STILL for each in self.logs):
            raise SetupError("the arm does not move in these logs; examples/record_excitation.py records one that does")
        self.family: Family = families.pop()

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
            groups[each.path, parameters_of(each.end_effector or Inertial()).tobytes()].append(each)
        replays = []
        for (path, _), logs in groups.items():
            first = logs[0]
            model = self._models[path]
            likely = _likely(end_effector, first.end_effector, model.end_effector)
            name, body = next(iter(likely.items()))
            words = f"taking --end-effector {name}, with no tau_J to weigh it by"
            if "tau_J" in first.signals:
                body, words = load.carried(logs, model, likely, end_effector is not None)
            own = [Replay(each, replace(model, end_effector=body), clients[path], hold_out) for each in logs]
            if needs_load and end_effector is None and "tau_J" not in first.signals:
                raise SetupError(
                    f"{path} has no tau_J by which to weigh what was on the flange, and a wrong load would pass for "
                    "the joints' inertia; log tau_J too, or give --end-effector hand, none or KG,X,Y,Z"
                )
            excess = load.uncompensate(own, model, start or shipped_dynamics(self.family))
            for line in filter(None, (words, excess)):
                self.loads.append(f"{path.name}: {line}")
                log.info("%s", self.loads[-1])
            replays += own
        return replays


def _likely(stated: Inertial | str | None, configured: Inertial | None, hand: Inertial) -> dict[str, Inertial]:
    """What may have been on the flange, by name."""
    named = {"hand": hand, "none": Inertial()}
    if isinstance(stated, str):
        return {stated: named[stated]}
    if stated:
        return {f"{stated.mass:g} kg, as given": stated}
    return {f"{configured.mass:.3g} kg, as recorded": configured} if configured else named
