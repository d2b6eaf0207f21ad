"""The kernels between the devices and the engine: the joints' drives, wheel traction, and the watch for divergence.

A tyre is a spring that slips at a limit (elasto-plastic friction). Unlike a solver's soft constraints it holds a load
without creeping, and it costs no solver time.
"""

import math
from typing import Annotated

from franka_sim._util.compiled.structs import Array, Struct, Table, struct
from franka_sim._util.jit import kernel
from franka_sim.robot.joints import ArmJoints
from franka_sim.world.physics.gears import Gears, place, pull, turn
from franka_sim.world.physics.plant import TIMESTEP


@struct
class Drive(Struct):
    """A driven joint: its addresses in MuJoCo's qpos and qvel, and its drive's inertia."""

    qpos: int
    dof: int
    armature: float


@struct
class Wheels(Struct):
    """A planar base's tyres."""

    qpos: int  # of the chassis: x, y, yaw
    dof: int
    first: int  # of the four wheel joints among the drives
    radius: float
    modules: Annotated[Array, (2, 2)]
    spring: Annotated[Array, (2, 2)]


Drives = Table[Drive]

# Our choices: stiff enough to pass for rigid, soft enough for explicit 1 ms steps.
_TYRE_STIFFNESS = 5e5  # N/m
_TYRE_DAMPING = 1.2e4  # N s/m
_TYRE_GRIP = 300.0  # N: a friction coefficient of 0.7 under a quarter of the rig's weight
_SANE, _RUNAWAY = 100.0, 1e5  # m/s or rad/s


@kernel
def apply_drives(drives: Drives, gears: Gears, arms: ArmJoints, dq: Array, tau: Array, applied: Array) -> None:
    for i in range(len(gears)):
        tau[gears[i].drive] = pull(gears[i], arms[i], dq[gears[i].drive])
    for i in range(len(drives)):
        applied[drives[i].dof] = tau[i]


@kernel
def read_drives(
    drives: Drives,
    gears: Gears,
    arms: ArmJoints,
    noise: Array,
    qpos: Array,
    qvel: Array,
    qacc: Array,
    tau: Array,
    q: Array,
    dq: Array,
    tau_J: Array,
) -> None:
    for i in range(len(drives)):
        drive = drives[i]
        q[i], dq[i], tau_J[i] = qpos[drive.qpos], qvel[drive.dof], tau[i] - drive.armature * qacc[drive.dof]
    for i in range(len(gears)):
        at = gears[i].drive
        turn(gears[i], arms[i], q[at], dq[at], tau_J[at], noise)
        tau_J[at] = gears[i].spring


@kernel
def place_motor(gears: Gears, arms: ArmJoints, noise: Array, i: int, q: float, dq: float, spring: float) -> None:
    place(gears[i], arms[i], q, dq, spring, noise)


@kernel
def watch(qpos: Array, qvel: Array, calm: Array) -> int:
    """Keeps the positions while all speeds are sane. Returns 0, or 1 + the degree of freedom that ran away."""
    fastest = 0.0
    for dof in range(len(qvel)):
        if not abs(qvel[dof]) < _RUNAWAY:
            return dof + 1
        fastest = max(fastest, abs(qvel[dof]))
    if fastest < _SANE:
        for i in range(len(qpos)):
            calm[i] = qpos[i]
    return 0


@kernel
def apply_traction(wheels: Wheels, q: Array, dq: Array, qpos: Array, qvel: Array, applied: Array) -> None:
    """Pulls the chassis along wherever a wheel's rim moves against the floor."""
    yaw = qpos[wheels.qpos + 2]
    x, y, turn = wheels.dof, wheels.dof + 1, wheels.dof + 2
    applied[x] = applied[y] = applied[turn] = 0.0
    for m in range(2):
        rx = math.cos(yaw) * wheels.modules[m, 0] - math.sin(yaw) * wheels.modules[m, 1]
        ry = math.sin(yaw) * wheels.modules[m, 0] + math.cos(yaw) * wheels.modules[m, 1]
        heading = yaw + q[wheels.first + 2 * m]
        rim = dq[wheels.first + 2 * m + 1] * wheels.radius
        slip_x = rim * math.cos(heading) - (qvel[x] - qvel[turn] * ry)
        slip_y = rim * math.sin(heading) - (qvel[y] + qvel[turn] * rx)
        fx = wheels.spring[m, 0] + _TYRE_STIFFNESS * slip_x * TIMESTEP
        fy = wheels.spring[m, 1] + _TYRE_STIFFNESS * slip_y * TIMESTEP
        held = _TYRE_GRIP / max(_TYRE_GRIP, math.hypot(fx, fy))
        wheels.spring[m, 0], wheels.spring[m, 1] = fx * held, fy * held
        fx, fy = fx * held + _TYRE_DAMPING * slip_x, fy * held + _TYRE_DAMPING * slip_y
        held = _TYRE_GRIP / max(_TYRE_GRIP, math.hypot(fx, fy))
        applied[x] += fx * held
        applied[y] += fy * held
        applied[turn] += (rx * fy - ry * fx) * held
