"""A rig inside the caller's process, with no sockets and no clock."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from franka_sim._util.schema import Invalid, one_of, parse
from franka_sim.api import answers, requests
from franka_sim.robot.fci.robot import STATE
from franka_sim.server.rig import faults, report, rig
from franka_sim.server.rig.drivers.controls import Controls
from franka_sim.world.scene.config import DEFAULT_RIG, ENGINES
from franka_sim.world.scene.loader import load_scene, with_arms


class Rig:
    """The server's robots and physics in this process, ticked by the caller, 1 ms at a time.

    `tick` takes named set-points, and the robots' limits and reflexes apply as they do over FCI. Bad arguments raise
    ValueError and change nothing.
    """

    def __init__(
        self,
        scene: str | Path = DEFAULT_RIG,
        *,
        seed: int = 0,
        enforce_motion_limits: bool = True,
        physics: str = "mujoco",
        sensors: str | None = None,
        dynamics: str | Path | Mapping[str, str | Path] | None = None,
    ) -> None:
        """`scene` and `sensors` are what the server's flags take. `dynamics` is a file for all arms, or one by role.

        A bad file raises SetupError.
        """
        seed = parse(requests.Reset, {"seed": seed}).seed or 0
        one_of("physics", physics, ENGINES)
        config = replace(load_scene(scene), seed=seed, enforce_motion_limits=enforce_motion_limits, physics=physics)
        files = dict.fromkeys(config.preset.arms, dynamics) if isinstance(dynamics, str | Path) else dynamics or {}
        self._rig = rig.SimulatedRig(with_arms(config, sensors, files))
        self._controls = Controls(self._rig)

    @property
    def controls(self) -> list[str]:
        """The names that `tick` takes."""
        return self._controls.names

    def reset(
        self,
        seed: int | None = None,
        *,
        randomize: bool | None = None,
        home_arms: bool = True,
        keyframe: str | None = None,
    ) -> answers.Scene:
        """As POST /sim/scene/reset. It drops all controls."""
        asked = {"seed": seed, "randomize": randomize, "home_arms": home_arms, "keyframe": keyframe}
        checked = parse(requests.Reset, asked)
        self._rig.reset(checked.seed, checked.randomize, checked.home_arms, checked.keyframe)
        self._controls.clear()
        return self.scene()

    def tick(self, controls: Mapping[str, float] | None = None, ticks: int = 1) -> None:
        """Runs that many milliseconds. A control holds until it is replaced.

        A reflex raises ReflexError and drops that robot's controls; giving it new ones recovers it.
        """
        if not hasattr(ticks, "__index__") or isinstance(ticks, bool) or ticks < 0:
            raise Invalid("ticks", f"it must be a whole number, not below 0; got {ticks!r}")
        if controls:
            self._controls.set(controls)
        for _ in range(ticks):
            self._controls.tick()

    def read(self, role: str) -> dict[str, Any]:
        """The RobotState that a client would get, by its fields' names, with the scene's noise and latency."""
        one_of("role", role, self._rig.robots)
        return dict(zip(STATE.names or (), self._rig.shown(role).array.copy()[0].item(), strict=True))

    def state(self) -> answers.State:
        return report.state(self._rig)

    def contacts(self) -> answers.Contacts:
        return report.contacts(self._rig)

    def margins(self) -> answers.Margins:
        return report.margins(self._rig)

    def scene(self) -> answers.Scene:
        return report.scene(self._rig)

    def task_status(self) -> answers.TaskStatus:
        if not self._rig.referee:
            raise Invalid("task", "this scene has none")
        return self._rig.referee.status()

    def push(
        self, role: str, force: Sequence[float] = (0, 0, 0), torque: Sequence[float] = (0, 0, 0), *, duration: float
    ) -> None:
        one_of("role", role, self._rig.robots)
        request = parse(requests.Push, {"force": force, "torque": torque, "duration": duration})
        faults.push(self._rig, self._rig.robots[role], request)
