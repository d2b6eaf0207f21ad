"""The rig on which runs were made: its robots and how they are mounted, and the same as a scene file."""

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import tomlkit

from franka_sim._util.compiled.structs import Array
from franka_sim._util.errors import SetupError
from franka_sim._util.rigid import Inertial
from franka_sim.apps.calibration.flange import Flange
from franka_sim.apps.calibration.logs import is_base
from franka_sim.apps.recording.rigs import SAME_MASS, captured_roles, likely_rig
from franka_sim.apps.recording.run import Run
from franka_sim.robot.description.end_effectors.tool import NO_TOOL
from franka_sim.robot.description.files import OwnTool
from franka_sim.robot.firmware.mobile.limits import BaseResponse
from franka_sim.robot.tools.kind import HandSettings
from franka_sim.robot.tools.kinds import KINDS
from franka_sim.world.physics.terms import GRAVITY
from franka_sim.world.scene.cell import CELL
from franka_sim.world.scene.config import DEFAULT_RIG, RigConfig
from franka_sim.world.scene.describe import describe
from franka_sim.world.scene.export import import_rig
from franka_sim.world.scene.schema import CellArm, Scene

UPRIGHT = np.array([0.0, 0.0, -GRAVITY])
_SAME = 0.02  # m/s^2, about 0.1 degrees, within which two gravities are one
_HEIGHT = 1.0  # m at which a tilted arm is mounted, so that it clears the floor


@dataclass(frozen=True)
class Hints:
    """What the user says of the rig. It counts before what a run has."""

    robot: str | None = None
    scene: RigConfig | None = None
    gravity: Array | None = None  # m/s^2, in the arm's base frame


@dataclass(frozen=True)
class FittedArm:
    """An arm's dynamics file, and what it was fitted under. Of several loads, `flange` has the lightest."""

    dynamics: Path
    gravity: Array  # m/s^2, in its base frame
    flange: Flange


class Site:
    """The rig of one run: the user's scene, or else the run's own, or else one arm."""

    def __init__(self, run: Run, hints: Hints) -> None:
        self.run = run
        self._hints = hints
        self._roles = captured_roles(run) if run.capture else list(run.robots)
        self._arms = [role for role in self._roles if role not in run.robots or not is_base(run, role)]
        if run.capture:
            own = likely_rig(run, hints.robot)
            if not (hints.scene or {*self._roles} <= {*own.preset.robots}):
                fix = "give its --scene and a --role, or capture fewer robots"
                raise SetupError(f"{run.path}: no built-in rig has {' and '.join(self._roles)}; {fix}")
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
        """Gravity in the arm's base frame, and what says so. Some robots report an upright one however they stand.

        The first of these that applies gives it: --gravity; the arm's mounting in --scene; the states' O_ddP_O, unless
        that is upright or missing, as in protocol 4; and the mounting in the run's own rig, which for a CSV log is
        upright.
        """
        if self._hints.gravity is not None:
            return self._hints.gravity, "as given"
        mounted = self.mounted(role)
        if self._hints.scene or reported is None or is_same(reported, UPRIGHT) or is_same(reported, mounted):
            return mounted, "as its rig has it mounted"
        return reported, "as its states say"

    def lacks_tool(self, role: str, arm: FittedArm) -> bool:
        """Whether the robot was configured for an end effector that neither the user nor the rig has a file of."""
        return arm.flange.has_other_tool and self.config.tools.get(role, NO_TOOL) in (*KINDS, NO_TOOL)

    def as_scene(
        self, fitted: Mapping[str, FittedArm], desk_files: Mapping[str, Path], hand: HandSettings, base: BaseResponse
    ) -> tuple[str, list[str]]:
        """The rig's scene file with these figures and end effectors, and what it cannot hold, in words.

        A scene gives an arm's type and tilt only in a cell, so one arm that needs either becomes a cell of one.
        """
        config = self.config
        scene, notes = self._loaded(fitted, desk_files)
        kept = {role: file for role, file in scene.dynamics.items() if Path(file).is_file()}
        arms = dict(scene.arms)
        rig = config.preset.name
        turned = {role: each.gravity for role, each in fitted.items() if not is_same(each.gravity, self.mounted(role))}
        is_bare = not (config.scene_urdf or scene.cameras or scene.task)
        if rig == DEFAULT_RIG and is_bare and (turned or config.robot not in (None, "fr3")):
            rig, arms = CELL, {role: CellArm(host=host) for role, host in config.preset.hosts.items()}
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
            description=str(config.scene_urdf.absolute()) if config.scene_urdf else None,
            mesh_roots=tuple(str(root.absolute()) for root in config.mesh_roots),
            dynamics=kept | {role: each.dynamics.name for role, each in fitted.items()},
            hand=hand,
            base=base,
        )
        return str(tomlkit.dumps(_plain(scene))), notes

    def _loaded(self, fitted: Mapping[str, FittedArm], desk_files: Mapping[str, Path]) -> tuple[Scene, list[str]]:
        """The rig's scene with what the arms carried, and the same in words."""
        scene = self.config.scene
        chosen, tables = dict(self.config.tools), dict(scene.tools)
        payloads = {role: each for role, each in scene.payload.items() if role not in fitted}
        notes = []
        for role, flange in ((role, each.flange) for role, each in fitted.items()):
            tool = flange.tool
            if role in desk_files and flange.configured:
                tool = flange.configured[0]
                kind = self.description.arms[role].tool
                tables[f"{role}_tool"] = OwnTool(desk_files[role].name, gripper=kind.kind if kind else None)
                chosen[role] = f"{role}_tool"
            elif not flange.configured and flange.carried.mass < SAME_MASS and scene.hand == HandSettings():
                tool, chosen[role] = Inertial(), NO_TOOL
            if payload := flange.payload(tool):
                payloads[role] = payload
                notes.append(
                    f"{role} carries {payload.mass:g} kg beyond its tool, which it feels until a program calls setLoad"
                )
            elif (lacking := tool.mass - flange.carried.mass) > SAME_MASS:
                notes.append(f"{role} carried {lacking:.2f} kg less than its tool weighs; give the scene its true tool")
        return replace(scene, tool=chosen or None, tools=tables, payload=payloads), notes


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
