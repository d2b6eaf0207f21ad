"""The mobile base's chassis: a free body on two driven wheels and two casters, with a rocker between the rear pair."""

import math
import random
from collections.abc import Mapping, Sequence

import numpy as np

from franka_sim._util.compiled.program import Step, call
from franka_sim._util.compiled.structs import Array, Switch
from franka_sim._util.jit import kernel
from franka_sim._util.rigid import Matrix, quaternion, roll_pitch_yaw, rotation_of, transform
from franka_sim._util.spatial import add, dot, load, store
from franka_sim.robot.description.robots import BaseDescription
from franka_sim.world.physics.contacts import Extent
from franka_sim.world.physics.model.running_gear import CHASSIS_JOINT
from franka_sim.world.physics.model.scene import CompiledScene
from franka_sim.world.physics.model.stage import Stage, pose_of
from franka_sim.world.physics.stance import stand
from franka_sim.world.physics.terms import TIMESTEP
from franka_sim.world.physics.tyres import Tyres

PLACEMENT = ("base.x", "base.y", "base.yaw")
"""The names under which users give and read the base's place on the floor, in m and rad."""
# The most by which a real driven wheel differs from its description (our guesses).
RADIUS_ERROR = 0.003  # as a share
STEERING_ERROR = 0.004  # rad


@kernel
def _pin_along(line: Array, origin: Array, axis: Array, qpos: Array, qvel: Array, gliding: Switch) -> None:
    along = load(axis, 0)
    gap = line[0] - line[1] * TIMESTEP - dot(along, add(load(qpos, 0), load(origin, 0), -1.0))
    store(qpos, 0, add(load(qpos, 0), along, gap))
    store(qvel, 0, add(load(qvel, 0), along, line[1] - dot(along, load(qvel, 0))))
    gliding.on = True


@kernel
def _pin_yaw(line: Array, origin: float, qpos: Array, qvel: Array, gliding: Switch) -> None:
    """Turns the chassis about the vertical. MuJoCo has its angular velocity in its own axes."""
    w, x, y, z = qpos[3], qpos[4], qpos[5], qpos[6]
    turn = origin + line[0] - line[1] * TIMESTEP - math.atan2(2.0 * (w * z + x * y), 1.0 - 2.0 * (y * y + z * z))
    c, s = math.cos(turn / 2.0), math.sin(turn / 2.0)
    qpos[3], qpos[4], qpos[5], qpos[6] = c * w - s * z, c * x - s * y, c * y + s * x, c * z + s * w
    up = (2.0 * (x * z - w * y), 2.0 * (y * z + w * x), 1.0 - 2.0 * (x * x + y * y))
    store(qvel, 3, add(load(qvel, 3), up, line[1] - dot(up, load(qvel, 3))))
    gliding.on = True


def named_positions(joints: Mapping[str, Array]) -> dict[str, float]:
    """From a recording's positions by joint: the base's PLACEMENT in the world, and each joint that has one number."""
    named = {joint: q.item() for joint, q in joints.items() if q.size == 1}
    if (free := joints.get(CHASSIS_JOINT)) is not None:
        named |= zip(PLACEMENT, _placement(pose_of(free[:3], free[3:])), strict=True)
    return named


def _placement(pose: Matrix) -> tuple[float, float, float]:
    return pose.item(0, 3), pose.item(1, 3), roll_pitch_yaw(pose)[2]


class Chassis:
    """The chassis in a running model. Its twist and acceleration are those of the base link's origin, in world axes.

    `tyres` is a live table with a row for each of `wheel_names`.
    """

    REMEMBERED = ("_tyres",)

    def __init__(self, scene: CompiledScene, stage: Stage, base: BaseDescription, real_sensors: bool) -> None:
        model, data = scene.model, scene.data
        self._scene = scene
        self._stage = stage
        self._real_sensors = real_sensors
        free = data.joint(CHASSIS_JOINT)
        self._qpos, self._qvel, self._qacc = free.qpos, free.qvel, free.qacc
        self._described = pose_of(*np.split(model.qpos0[model.jnt_qposadr[free.id] :][:7], [3]))
        dofs = [*range(model.jnt_dofadr[free.id], model.jnt_dofadr[free.id] + 6)]
        passive = [int(model.joint(joint.name).dofadr[0]) for joint in base.passive_joints]
        self._tyres = Tyres(model, data, stage, base.wheels, dofs + passive)
        self._rocker = data.joint(base.rocker.name).qpos if base.rocker else np.zeros(1)
        self._settling = dofs[2:5] + passive[: base.rocker is not None]  # height, roll, pitch and the rocker
        self.tyres = self._tyres.rows
        self.read_frictions = self._tyres.read_frictions
        self.wheel_names = [wheel.name for wheel in base.wheels]

    def pose(self) -> Matrix:
        """The base link's 4x4 pose in the world."""
        return pose_of(self._qpos[:3], self._qpos[3:])

    def twist(self) -> Array:
        """Its velocity in m/s, then its angular velocity in rad/s: six numbers."""
        return self._in_world(self._qvel)

    def acceleration(self) -> Array:
        """The twist's derivative over the last step, in m/s^2 and rad/s^2. It does not include gravity."""
        return self._in_world(self._qacc)

    def placement(self) -> tuple[float, float, float]:
        """The x, y and yaw with which `place` would put it where it is."""
        return _placement(np.linalg.solve(self._described, self.pose()).astype(float))

    def place(self, placement: Sequence[float]) -> None:
        """Stands it on the floor or on low furniture, at an x, y and yaw from where its description has it."""
        x, y, yaw = placement
        pose = self._described @ transform((x, y, 0), (0, 0, yaw))
        self._qpos[:] = (*pose[:3, 3], *quaternion(pose))
        self._rocker[:] = 0
        stand(self._scene, self._stage, self.tyres, self._settling)
        self.relax()

    def draw_errors(self, seed: int) -> None:
        """With real sensors, gives the driven wheels the seed's errors of radius and steering zero."""
        dice = random.Random(f"{seed} odometry")
        for row in np.flatnonzero(self.tyres["driven"] & self._real_sensors).tolist():
            self.tyres[row].radius_error = dice.uniform(-RADIUS_ERROR, RADIUS_ERROR)
            self.tyres[row].steering_error = dice.uniform(-STEERING_ERROR, STEERING_ERROR)

    def relax(self) -> None:
        """Takes the strain off the tyres, after the rig has been put at rest."""
        self.tyres["spring"] = 0

    def before_step(self) -> Step:
        """Applies the tyres' forces. MuJoCo must have worked out this step's poses, velocities and contacts."""
        return self._tyres.applying

    def after_step(self, log: Extent) -> Step:
        return self._tyres.after_step(log)

    def pinning(self, name: str, line: Array) -> Step:
        """`Plant.pinning` for a name in PLACEMENT. Height and tilt stay free, and the tyres glide."""
        state = (self._qpos, self._qvel, self._tyres.gliding)
        if (axis := PLACEMENT.index(name)) == 2:
            return call(_pin_yaw, line, _placement(self._described)[2], *state)
        return call(_pin_along, line, self._described[:3, 3].copy(), self._described[:3, axis].copy(), *state)

    def _in_world(self, motion: Array) -> Array:
        return np.concatenate([motion[:3], rotation_of(self._qpos[3:]) @ motion[3:]])
