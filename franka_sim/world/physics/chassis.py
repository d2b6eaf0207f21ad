"""The mobile base's chassis: its joints in the model, the tyres that carry it along, and its motion.

It stays level on three joints, x, y and yaw, and its casters and rocker are rigid. No other module relies on that.

Each driven wheel's tyre is a spring and a damper that slip at a limit (elasto-plastic friction):

    s <- limit(s + k u dt),    F = limit(s + d u)

u is the velocity at which the rim would carry the hub, less the hub's own, s the spring's force, and F the force on the
chassis. `limit` shortens a vector to the tyre's grip. Unlike a solver's soft constraints, this holds a load without
creeping, and it costs no solver time.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated

import mujoco
import numpy as np

from franka_sim._util.compiled.program import Step, call
from franka_sim._util.compiled.structs import Array, Struct, struct
from franka_sim._util.jit import kernel
from franka_sim._util.rigid import Matrix, rotation_of
from franka_sim.robot.description.robots import BASE_LINK, WHEEL_JOINTS, BaseDescription
from franka_sim.robot.joints import Joints
from franka_sim.world.physics.terms import TIMESTEP

PLACEMENT = ("base.x", "base.y", "base.yaw")
"""The names under which users give and read the base's place on the floor, in m and rad."""
ARMATURES = dict.fromkeys(WHEEL_JOINTS, 0.05)
"""The running gear's joints that move, each with its geared motor's inertia in kg m^2 (our guess)."""
CLEAR_OF_FLOOR = ("structure", "wheels")
"""The collision groups that never touch the floor, because the chassis's joints hold them up."""

_JOINTS = ("chassis_x", "chassis_y", "chassis_yaw")  # recordings store these names
# Our choices: stiff enough to pass for rigid, soft enough for explicit 1 ms steps.
_STIFFNESS = 5e5  # k, in N/m
_DAMPING = 1.2e4  # d, in N s/m
_GRIP = 300.0  # N: a friction coefficient of 0.7 under a quarter of the rig's weight


@struct
class _Tyres(Struct):
    radius: float
    modules: Annotated[Array, (2, 2)]  # x and y of each wheel in the base link
    spring: Annotated[Array, (2, 2)]  # s of each wheel, along the x and y joints


@kernel
def _apply_traction(tyres: _Tyres, q: Array, dq: Array, place: Array, rates: Array, applied: Array) -> None:
    """`q` and `dq` are of WHEEL_JOINTS, and the other arrays of the chassis's three joints."""
    yaw = place[2]
    applied[0] = applied[1] = applied[2] = 0.0
    for m in range(2):
        rx = math.cos(yaw) * tyres.modules[m, 0] - math.sin(yaw) * tyres.modules[m, 1]
        ry = math.sin(yaw) * tyres.modules[m, 0] + math.cos(yaw) * tyres.modules[m, 1]
        heading = yaw + q[2 * m]
        rim = dq[2 * m + 1] * tyres.radius
        ux = rim * math.cos(heading) - (rates[0] - rates[2] * ry)
        uy = rim * math.sin(heading) - (rates[1] + rates[2] * rx)
        sx, sy = tyres.spring[m, 0] + _STIFFNESS * ux * TIMESTEP, tyres.spring[m, 1] + _STIFFNESS * uy * TIMESTEP
        held = _GRIP / max(_GRIP, math.hypot(sx, sy))
        tyres.spring[m, 0], tyres.spring[m, 1] = sx * held, sy * held
        fx, fy = sx * held + _DAMPING * ux, sy * held + _DAMPING * uy
        held = _GRIP / max(_GRIP, math.hypot(fx, fy))
        applied[0] += fx * held
        applied[1] += fy * held
        applied[2] += (rx * fy - ry * fx) * held


@kernel
def _pin(axis: int, line: Array, place: Array, rates: Array) -> None:
    place[axis], rates[axis] = line[0] - line[1] * TIMESTEP, line[1]


def add_chassis_joints(body: mujoco.MjsBody) -> None:
    """Lets the base link's body move against the world."""
    slide, hinge = mujoco.mjtJoint.mjJNT_SLIDE, mujoco.mjtJoint.mjJNT_HINGE
    for name, kind, axis in zip(_JOINTS, (slide, slide, hinge), np.eye(3), strict=True):
        body.add_joint(name=name, type=kind, axis=axis)


def named_positions(joints: Mapping[str, Array]) -> dict[str, float]:
    """From a recording's positions by joint: the base's PLACEMENT, and each other joint that has one number."""
    names = dict(zip(_JOINTS, PLACEMENT, strict=True))
    return {names.get(joint, joint): q.item() for joint, q in joints.items() if q.size == 1}


class Chassis:
    """The chassis in a running model. Its twist and acceleration are those of the base link's origin, in world axes."""

    REMEMBERED = ("_tyres",)

    def __init__(
        self,
        model: mujoco.MjModel,
        data: mujoco.MjData,
        base: BaseDescription,
        wheels: Joints,
        link_pose: Callable[[str], Matrix],
    ) -> None:
        self._wheels = wheels
        self._link_pose = link_pose
        self._tyres = _Tyres(radius=base.wheel_radius, modules=base.modules)
        first = model.joint(_JOINTS[0])
        self._place = data.qpos[first.qposadr[0] :][:3]
        self._rates, self._accelerations, self._applied = (
            each[first.dofadr[0] :][:3] for each in (data.qvel, data.qacc, data.qfrc_applied)
        )
        # The twist for a unit rate of each joint. A description may have turned the base link in the world.
        self._jacobian = np.kron(np.eye(2), rotation_of(model.body(BASE_LINK).quat))[:, [0, 1, 5]]

    def pose(self) -> Matrix:
        """The base link's 4x4 pose in the world."""
        return self._link_pose(BASE_LINK)

    def twist(self) -> Array:
        """Its velocity in m/s, then its angular velocity in rad/s: six numbers."""
        return np.asarray(self._jacobian @ self._rates)

    def acceleration(self) -> Array:
        """The twist's derivative over the last step, in m/s^2 and rad/s^2. It does not include gravity."""
        return np.asarray(self._jacobian @ self._accelerations)

    def placement(self) -> tuple[float, float, float]:
        """The x, y and yaw with which `place` would put it where it is."""
        return self._place.item(0), self._place.item(1), self._place.item(2)

    def place(self, placement: Sequence[float]) -> None:
        """Stands it on the floor, at an x, y and yaw from where its description has it."""
        self._place[:] = placement
        self.relax()

    def relax(self) -> None:
        """Takes the strain off the tyres, after the rig has been put at rest."""
        self._tyres.spring[:] = 0

    def before_step(self) -> Step:
        """Applies the tyres' forces."""
        wheels = self._wheels
        return call(_apply_traction, self._tyres, wheels.q, wheels.dq, self._place, self._rates, self._applied)

    def pinning(self, name: str, line: Array) -> Step:
        """`Plant.pinning` for a name in PLACEMENT."""
        return call(_pin, PLACEMENT.index(name), line, self._place, self._rates)
