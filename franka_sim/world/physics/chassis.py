"""The mobile base's chassis: a free body on two driven wheels and two casters, with a rocker between the rear pair."""

import math
import random
from collections.abc import Mapping, Sequence

import numpy as np

from franka_sim._util.compiled.program import Step, call
from franka_sim._util.compiled.structs import Array, Switch
from franka_sim._util.jit import kernel
from franka_sim._util.rigid import Matrix, quaternion, roll_pitch_yaw, rotation_of, transform
from franka_sim._util.spatial import store
from franka_sim.robot.description.robots import Description
from franka_sim.world.physics.contacts import Extent
from franka_sim.world.physics.model.running_gear import CHASSIS_JOINT
from franka_sim.world.physics.model.scene import CompiledScene
from franka_sim.world.physics.model.stage import Stage, pose_of
from franka_sim.world.physics.stance import fit_sags, stand
from franka_sim.world.physics.terms import TIMESTEP
from franka_sim.world.physics.tyres import Tyres

PLACEMENT = ("base.x", "base.y", "base.yaw")
"""The names under which users give and read the base's place on the floor, in m and rad."""
STANCE = ("x", "y", "z", "roll", "pitch", "yaw", "rocker")
"""The base link's pose in the world and the rocker's angle, in m and rad."""
# The most by which a real driven wheel differs from its description (our guesses).
RADIUS_ERROR = 0.003  # as a share
STEERING_ERROR = 0.004  # rad
_IMMOVABLE = 1e7  # kg or kg m^2


@kernel
def _carry(lines: Array, qpos: Array, qvel: Array, rocker: Array, rocker_rate: Array, gliding: Switch) -> None:
    """Writes the STANCE one step short. MuJoCo has a free body's angular velocity in its own axes."""
    for i in range(3):
        qpos[i], qvel[i] = lines[2 * i] - lines[2 * i + 1] * TIMESTEP, lines[2 * i + 1]
    droll, dpitch, dyaw = lines[7], lines[9], lines[11]
    roll, pitch, yaw = lines[6] - droll * TIMESTEP, lines[8] - dpitch * TIMESTEP, lines[10] - dyaw * TIMESTEP
    cr, cp, cy = math.cos(roll / 2.0), math.cos(pitch / 2.0), math.cos(yaw / 2.0)
    sr, sp, sy = math.sin(roll / 2.0), math.sin(pitch / 2.0), math.sin(yaw / 2.0)
    qpos[3] = cr * cp * cy + sr * sp * sy
    store(qpos, 4, (sr * cp * cy - cr * sp * sy, cr * sp * cy + sr * cp * sy, cr * cp * sy - sr * sp * cy))
    qvel[3] = droll - dyaw * math.sin(pitch)
    qvel[4] = dpitch * math.cos(roll) + dyaw * math.cos(pitch) * math.sin(roll)
    qvel[5] = dyaw * math.cos(pitch) * math.cos(roll) - dpitch * math.sin(roll)
    rocker[0], rocker_rate[0] = lines[12] - lines[13] * TIMESTEP, lines[13]
    gliding.on = True


def named_positions(joints: Mapping[str, Array], origin: Matrix) -> dict[str, float]:
    """From a recording's positions by joint: each joint that has one number, and the base's PLACEMENT from `origin`."""
    named = {joint: q.item() for joint, q in joints.items() if q.size == 1}
    if (free := joints.get(CHASSIS_JOINT)) is not None:
        named |= zip(PLACEMENT, _placement(origin, pose_of(free[:3], free[3:])), strict=True)
    return named


def _placement(origin: Matrix, in_world: Matrix) -> tuple[float, float, float]:
    pose = np.linalg.solve(origin, in_world).astype(float)
    return pose.item(0, 3), pose.item(1, 3), roll_pitch_yaw(pose)[2]


class Chassis:
    """The chassis in a running model. Its twist and acceleration are those of the base link's origin, in world axes.

    `tyres` is a live table with a row for each of `wheel_names`. The base stands level in the posture that the model
    has when this is built.
    """

    REMEMBERED = ("_tyres",)

    def __init__(self, scene: CompiledScene, stage: Stage, description: Description, real_sensors: bool) -> None:
        base = description.base
        assert base
        model, data = scene.model, scene.data
        self._scene = scene
        self._stage = stage
        self._real_sensors = real_sensors
        free = data.joint(CHASSIS_JOINT)
        self._qpos, self._qvel, self._qacc = free.qpos, free.qvel, free.qacc
        self._described = description.base_origin
        dofs = [*range(model.jnt_dofadr[free.id], model.jnt_dofadr[free.id] + 6)]
        passive = [int(model.joint(joint.name).dofadr[0]) for joint in base.passive_joints]
        self._undriven = dofs + passive
        self._armatures = model.dof_armature[self._undriven]
        self._tyres = Tyres(model, data, stage, base.wheels, self._undriven)
        self._rocker = data.joint(base.rocker.name).qpos if base.rocker else np.zeros(1)
        self._rocker_rate = data.joint(base.rocker.name).qvel if base.rocker else np.zeros(1)
        self._settling = dofs[2:5] + passive[: base.rocker is not None]  # height, roll, pitch and the rocker
        self.tyres = self._tyres.rows
        self.read_frictions = self._tyres.read_frictions
        self.wheel_names = [wheel.name for wheel in base.wheels]
        fit_sags(scene, self.tyres, self._settling)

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
        return _placement(self._described, self.pose())

    def place(self, placement: Sequence[float]) -> None:
        """Stands it on the floor or on low furniture, at an x, y and yaw from where its description has it."""
        self._stand(placement)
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

    def stance(self, placement: Sequence[float]) -> list[float]:
        """The STANCE that `place` would give it. Nothing moves."""
        before = self._qpos.copy(), self._rocker.copy()
        self._stand(placement)
        found = [*self._qpos[:3].tolist(), *roll_pitch_yaw(self.pose()), self._rocker.item()]
        self._qpos[:], self._rocker[:] = before
        return found

    def weigh_down(self, immovable: bool) -> None:
        """Adds so much inertia that no force moves it, or takes that away."""
        self._scene.model.dof_armature[self._undriven] = _IMMOVABLE if immovable else self._armatures

    def carrying(self, lines: Array) -> Step:
        """Writes the STANCE from a live position and velocity of each coordinate, after `Plant.hold_base`."""
        return call(_carry, lines.ravel(), self._qpos, self._qvel, self._rocker, self._rocker_rate, self._tyres.gliding)

    def _stand(self, placement: Sequence[float]) -> None:
        x, y, yaw = placement
        pose = self._described @ transform((x, y, 0), (0, 0, yaw))
        self._qpos[:] = (*pose[:3, 3], *quaternion(pose))
        self._rocker[:] = 0
        stand(self._scene, self._stage, self.tyres, self._settling)

    def _in_world(self, motion: Array) -> Array:
        return np.concatenate([motion[:3], rotation_of(self._qpos[3:]) @ motion[3:]])
