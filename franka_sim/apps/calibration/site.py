"""The rig on which runs were made: its robots and how they are mounted, and the same as a scene file."""

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

import numpy as np
import tomlkit

from franka_sim._util.compiled.structs import Array
from franka_sim._util.errors import SetupError
from franka_sim.apps.calibration.logs import is_base
from franka_sim.apps.recording.run import Run
from franka_sim.robot.description.end_effectors.tool import NO_TOOL
from franka_sim.robot.firmware.mobile.response import BaseResponse
from franka_sim.robot.tools.kind import HandSettings
from franka_sim.world.physics.terms import GRAVITY
from franka_sim.world.scene.cell import CELL, preset_of
from franka_sim.world.scene.config import DEFAULT_RIG, DUO, MOBILE_DUO, SINGLE, RigConfig
from franka_sim.world.scene.describe import describe
from franka_sim.world.scene.export import import_rig
from franka_sim.world.scene.schema import VERSION, CellArm, RobotType, Scene

UPRIGHT = np.array([0.0, 0.0, -GRAVITY])
_SAME = 0.02  # m/s^2, about 0.1 degrees, within which two gravities are one
_HAND = 0.73  # kg, as Desk configures a Franka Hand
_APART = 2.0  # m between the arms of a capture, which does not show where they stand
_HEIGHT = 1.0  # m at which a tilted arm is mounted, so that it clears the floor


@dataclass(frozen=True)
class Hints:
    """What the user says of the rig. It counts before what a run has."""

    robot: str | None = None
    scene: RigConfig | None = None
    gravity: Array | None = None  # m/s^2, in the arm's base frame


class Site:
    """The rig of one run: the user's scene, or else the run's own, or else one arm."""

    def __init__(self, run: Run, hints: Hints) -> None:
        self.run = run
        self._hints = hints
        devices = run.capture.addresses if run.capture else run.robots  # a capture may have a hand without its arm
        self._roles = list(dict.fromkeys(name.split()[0] for name in devices))
        self._arms = [role for role in self._roles if role not in run.robots or not is_base(run, role)]
        if run.capture:
            own = self._guess()
        elif run.world:
            own = import_rig(run.world.rig)
        else:
            own = RigConfig(robot=run.robots[self._arms[0]].model or hints.robot)
        if (scene := hints.scene) and (scene.scene_urdf or scene.scene.arms):
            own = replace(scene, robot=None if scene.scene_urdf else hints.robot)
        elif scene:  # a built-in rig's arms are of any type, and have any tool
            tools = {role: tool for role, tool in own.tools.items() if role in scene.preset.arms and not scene.tool}
            own = replace(scene, robot=own.robot, arm_tools={**tools, **scene.arm_tools})
        self.config = own
        self.description = describe(own)

    @property
    def has_rig(self) -> bool:
        return bool(self.run.world or self.run.capture or self._hints.scene)

    def logged(self, role: str) -> str | None:
        """The run's name for that robot of the rig. A run of one arm may be of any arm of the user's scene."""
        if role in self._roles:
            return role
        is_any = len(self._arms) == 1 and self._arms[0] not in self.description.arms
        return self._arms[0] if is_any and role in self.description.arms else None

    def _guess(self) -> RigConfig:
        """A capture's rig: the mobile Duo if it has a base, the Duo if its arms are tilted so, or else a cell."""
        run = self.run
        assert run.capture
        firsts = {role: next(each[0] for each in run.states(role) if len(each)) for role in run.robots}
        arms = {role: firsts[role] for role in self._arms if role in firsts}
        models = {role: run.robots[role].model for role in arms}
        if (given := self._hints.robot) and given != "panda":  # an FR3's URDF may not show its version
            models = {role: model if model == "panda" else given for role, model in models.items()}
        tools = {role: NO_TOOL for role, state in arms.items() if "m_ee" in run.robots[role].state_fields}
        tools |= {role: "hand" for role, state in arms.items() if abs(state["m_ee"] - _HAND) < 0.02}
        tools |= dict(name.split() for name in run.capture.addresses if " " in name)
        config = RigConfig(robot=next(iter(models.values()), given), arm_tools=tools)
        is_uniform = len({*models.values()}) < 2
        if len(self._roles) > len(self._arms):
            if not {*self._roles} <= {*MOBILE_DUO.robots}:
                fix = "give its --scene and a --role, or capture fewer robots"
                if not self._hints.scene:
                    raise SetupError(f"{run.path}: no built-in rig has {' and '.join(self._roles)}; {fix}")
                return replace(config, arm_tools={})
            return replace(config, preset=MOBILE_DUO)
        if self._arms == [*SINGLE.arms]:
            return config
        if is_uniform and {*self._arms} <= {*DUO.arms}:
            mounts = describe(duo := replace(config, preset=DUO)).arms
            if all(is_same(state["O_ddP_O"], mounts[role].mounting[2, :3] * -GRAVITY) for role, state in arms.items()):
                return duo
        places = {role: (0.0, _APART * index, 0.0) for index, role in enumerate(self._arms)}
        cell = {role: CellArm(cast(RobotType, models.get(role)), place) for role, place in places.items()}
        scene = Scene(VERSION, CELL, arms=cell)
        return RigConfig(preset_of(CELL, scene), scene=scene, arm_tools=tools)

    def roles(self, wanted: str | None) -> list[str]:
        """The rig's robots that the run has, or the one that is asked for."""
        roles = [role for role in self.description.roles if self.logged(role)]
        if not roles:
            has = " and ".join(self._roles)
            raise SetupError(f"{self.run.path} has {has}, and --scene has {' and '.join(self.description.roles)}")
        if wanted not in roles if wanted else len({*map(self.logged, roles)}) < len(roles):
            raise SetupError(f"{self.run.path}: choose its arm with --role: {' or '.join(roles)}")
        return [wanted] if wanted else roles

    def mounted(self, role: str) -> Array:
        """Gravity in that arm's base frame, as the rig has it mounted."""
        return np.asarray(self.description.arms[role].mounting[:3, :3].T @ UPRIGHT)

    def gravity(self, role: str, reported: Array | None) -> tuple[Array, str]:
        """Gravity in the arm's base frame, and what says so. Some robots report an upright one however they stand."""
        if self._hints.gravity is not None:
            return self._hints.gravity, "as given"
        mounted = self.mounted(role)
        if self._hints.scene or reported is None or is_same(reported, UPRIGHT) or is_same(reported, mounted):
            return mounted, "as its rig has it mounted"
        return reported, "as its states say"

    def as_scene(
        self, dynamics: Mapping[str, Path], gravity: Mapping[str, Array], hand: HandSettings, base: BaseResponse
    ) -> tuple[str, list[str]]:
        """The rig's scene file with these figures, and what it cannot hold, in words.

        A scene gives an arm's type and tilt only in a cell, so one arm that needs either becomes a cell of one.
        """
        config = self.config
        scene = config.scene
        kept = {role: file for role, file in scene.dynamics.items() if Path(file).is_file()}
        arms = dict(scene.arms)
        rig = config.preset.name
        turned = {role: each for role, each in gravity.items() if not is_same(each, self.mounted(role))}
        is_bare = not (config.scene_urdf or scene.cameras or scene.task)
        if rig == DEFAULT_RIG and is_bare and (turned or config.robot not in (None, "fr3")):
            rig, arms = CELL, {role: CellArm(host=host) for role, host in config.preset.hosts.items()}
        notes = []
        if self.run.capture and not self._hints.scene and len(arms) > 1:
            notes.append("no run shows where the arms stand, so set their positions")
        if rig == CELL and not config.scene_urdf:
            for role, arm in arms.items():
                arm = replace(arm, robot=config.robot or arm.robot, tool=None)  # type: ignore[arg-type]
                if (down := turned.pop(role, None)) is not None:
                    roll, pitch = math.atan2(-down[1], -down[2]), math.atan2(down[0], math.hypot(*down[1:]))
                    x, y, z = arm.position or (0.0, 0.0, 0.0)
                    rpy = (round(roll, 4) + 0.0, round(pitch, 4) + 0.0, arm.rpy[2] if arm.rpy else 0.0)
                    arm = replace(arm, position=(x, y, z or _HEIGHT), rpy=rpy)
                    notes.append(f"{role} has the run's tilt; no run shows its position and yaw, so set those")
                arms[role] = arm
        elif config.robot and _types(replace(config, robot=None)) != _types(config):
            notes.append(f"add --robot {config.robot}, because this rig's scene cannot name its arms' type")
        notes += [f"{role} is mounted as the rig has it, and not with the run's tilt" for role in turned]
        scene = replace(
            scene,
            rig=rig,
            arms=arms,
            tool=config.tools or None,
            description=str(config.scene_urdf.absolute()) if config.scene_urdf else None,
            mesh_roots=tuple(str(root.absolute()) for root in config.mesh_roots),
            dynamics=kept | {role: path.name for role, path in dynamics.items()},
            hand=hand,
            base=base,
        )
        return str(tomlkit.dumps(_plain(scene))), notes


def is_same(gravity: Array, other: Array) -> bool:
    return bool(np.linalg.norm(gravity - other) < _SAME)


def _types(config: RigConfig) -> list[str]:
    return [arm.family for arm in describe(config).arms.values()]


def _plain(value: object) -> object:
    """A scene's part as TOML's tables and lists, without what is as by default."""
    if dataclasses.is_dataclass(value):
        defaults = {
            each.name: each.default_factory() if callable(each.default_factory) else each.default
            for each in dataclasses.fields(value)
        }
        value = {name: part for name, default in defaults.items() if (part := getattr(value, name)) != default}
    if isinstance(value, dict):
        return {name: _plain(part) for name, part in value.items() if part is not None}
    return [*map(_plain, value)] if isinstance(value, list | tuple) else value
