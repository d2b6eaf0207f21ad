"""Gives a capture what only a recording holds: the robots' limits, a rig, and the rig's poses."""

import functools
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from franka_sim._util.compiled.structs import Array
from franka_sim._util.errors import SetupError
from franka_sim._util.rigid import quaternion, transform
from franka_sim.apps.recording.flight.format import world_message
from franka_sim.apps.recording.flight.survey import POSE_EVERY
from franka_sim.apps.recording.rigs import likely_rig
from franka_sim.apps.recording.run import Piece, Robot, Rows, Run, World
from franka_sim.robot.description.running_gear import WHEEL_JOINTS
from franka_sim.robot.fci.versions import LATEST
from franka_sim.robot.firmware.mobile.limits import BaseLimits
from franka_sim.robot.firmware.safety.limit_sets import shown_limits
from franka_sim.world.scene.config import RigConfig
from franka_sim.world.scene.describe import describe
from franka_sim.world.scene.export import export_rig

_SECOND = 1000  # ticks


def add_limits(run: Run, scene: RigConfig | None) -> None:
    base = scene.scene.limits.base if scene else BaseLimits()
    run.robots = {
        role: robot._replace(limits=base.shown() if robot.is_base else _arm_limits(robot.model, robot.protocol))
        for role, robot in run.robots.items()
    }


@functools.cache
def _arm_limits(model: str | None, protocol: int | None) -> dict[str, list[float]]:
    (arm,) = describe(RigConfig(robot=model)).arms.values()
    return shown_limits([joint.limits for joint in arm.joints[:7]], arm.is_panda, protocol or LATEST)


def add_poses(run: Run, scene: RigConfig | None) -> None:
    """Poses the scene, or else the rig that the capture suggests, by its joints, its hands and the base's odometry.

    All else stays as the scene starts. Without states, a joint keeps its last position, or has its first.
    """
    from franka_sim.world.physics.model.running_gear import CHASSIS_JOINT  # these load MuJoCo
    from franka_sim.world.scene.layout import Layout, keyframe_joints, lay_out
    from franka_sim.world.scene.looks import draw_looks
    from franka_sim.world.sensors.scenery import Scenery

    first: dict[str, NDArray[np.void]] = {}  # each device's first state
    held: list[dict[str, Array]] = []  # before each piece, each device's last values
    latest: dict[str, Array] = {}
    for piece in run.pieces():
        held.append(dict(latest))
        for role, rows, values in _moving(run, piece):
            first.setdefault(role, rows.values[:1].copy())
            latest[role] = values[-1].copy()
    if not (robots := {role: robot for role, robot in run.robots.items() if role in first}):
        raise SetupError(f"{run.path} holds no robot's joint positions to show")
    config = _with_models(scene, robots) if scene else likely_rig(run)
    roles = _roles(run, robots, config)

    scenery = Scenery(config)
    description, model, qpos = scenery.description, scenery.model, scenery.data.qpos
    layout = Layout(config.seed, False, config.scene.start)
    for name, position in keyframe_joints(config.scene, description, {})[layout.keyframe].items():
        scenery.data.joint(name).qpos = position
    lay_out(config.scene, scenery.stage, layout)
    looks = scenery.stage.appearance() + draw_looks(config.scene, layout)
    dtype = world_message(len(qpos), len(looks))

    def at(joint: str) -> int:
        return int(model.joint(joint).qposadr[0])

    def place(positions: Array, role: str, values: Array) -> None:
        owner, _, is_tool = role.partition(" ")
        if owner not in roles:
            return
        if not (arm := description.arms.get(roles[owner])):
            positions[:, [*map(at, WHEEL_JOINTS)]] = values[:, :4]
            for row, (x, y, yaw) in zip(positions[:, at(CHASSIS_JOINT) :], values[:, 4:], strict=True):
                pose = origin @ transform((x, y, 0), (0, 0, yaw))
                row[:7] = (*pose[:3, 3], *quaternion(pose))
        elif not is_tool:
            positions[:, [at(joint.name) for joint in arm.joints[:7]]] = values
        elif arm.tool and arm.has_franka_hand:
            for name, scale in arm.tool.positions(1.0).items():
                positions[:, at(name)] = scale * values[:, 0]

    def read_posed(index: int) -> Piece:
        piece = read_piece(index)
        start = int(run.starts[index])
        end = min(start // _SECOND * _SECOND + _SECOND, run.last + 1)
        ticks = np.union1d([start], np.arange(math.ceil(start / POSE_EVERY) * POSE_EVERY, end, POSE_EVERY))
        poses = np.zeros(len(ticks), dtype)
        poses["positions"] = qpos
        if looks:
            poses["looks"] = looks
        own = {role: (rows.ticks, values) for role, rows, values in _moving(run, piece)}
        for role, state in first.items():
            before = held[index].get(role, _values(run, role, state)[0])
            times, values = own.get(role, (ticks[:0], before[None][:0]))
            place(poses["positions"], role, np.vstack([before, values])[np.searchsorted(times, ticks, "right")])
        for joint, other, ratio, offset in description.followers.values():
            poses["positions"][:, at(joint)] = offset + ratio * poses["positions"][:, at(other)]
        return piece._replace(poses=Rows(ticks, poses))

    origin = description.base_origin
    read_piece, run.read_piece = run.read_piece, read_posed
    run.world = World(export_rig(config), scenery.position_names(), None)


def _moving(run: Run, piece: Piece) -> Iterator[tuple[str, Rows, Array]]:
    """The devices that have positions in this piece, with their states and `_values`."""
    for role, rows in (*piece.states.items(), *piece.tools.items()):
        fields = run.robots[role].state_fields if role in run.robots else rows.values.dtype.names or ()
        if len(rows.ticks) and ("q" in fields or "width" in fields):
            yield role, rows, _values(run, role, rows.values)


def _values(run: Run, role: str, states: NDArray[np.void]) -> Array:
    """A row for each state: an arm's joints, a hand's width, or the base's four joints with its x, y and yaw."""
    if role not in run.robots:
        return np.asarray(np.nan_to_num(states["width"][:, None]))
    if not run.robots[role].is_base:
        return np.asarray(states["q"])
    pose = np.nan_to_num(states["O_T_EE"])
    return np.column_stack([states["q"][:, :4], pose[:, 12:14], np.arctan2(pose[:, 1], pose[:, 0])])


def _with_models(config: RigConfig, robots: Mapping[str, Robot]) -> RigConfig:
    """A built-in rig gets the captured kind of arm."""
    if config.scene_urdf or config.mesh_roots or config.scene.arms or config.robot:
        return config
    return replace(config, robot=next((robot.model for robot in robots.values() if robot.model), None))


def _roles(run: Run, robots: Mapping[str, Robot], config: RigConfig) -> dict[str, str]:
    """The rig's role for each captured robot: the same name, or else the next free one of its kind."""
    preset = config.preset
    found: dict[str, str] = {}
    for is_base, offered in ((False, preset.arms), (True, [preset.base] if preset.base else [])):
        own = [role for role, robot in robots.items() if robot.is_base == is_base]
        if len(own) > len(offered):
            has = f"{run.path} has {', '.join(robots)}, and {preset.title} has {', '.join(preset.robots)}"
            raise SetupError(f"{has}; give a --scene with all of them, or filter the capture by `host ADDRESS`")
        free = (role for role in offered if role not in own)
        found |= {role: role if role in offered else next(free) for role in own}
    return found
