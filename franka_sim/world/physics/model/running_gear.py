"""The mobile base in the composed model: its free joint, the inertias of its running gear, and its wheels' cores.

A wheel's *core* is a ball at its hub, TREAD smaller than the wheel. MuJoCo reports each piece of ground within the
tyre's reach, without a force, and tyres.py supplies that force. Only a tyre that is pressed flat meets the engine's own
contact.
"""

import mujoco

from franka_sim.robot.description.robots import BaseDescription
from franka_sim.robot.description.running_gear import Wheel

CHASSIS_JOINT = "chassis"  # recordings store this name
TREAD = 0.004  # m
MOST_SAG = 0.001  # m by which a tyre without load may be larger than its wheel
# Our guesses.
HULL = {"stiffness": 5e5, "damping": 1e4}
"""How the covers of the chassis and the spine yield to a blow, in N/m and N s/m."""
_MOTOR = 0.05  # kg m^2 of a geared motor
_CASTER = 0.001  # kg m^2 added to a caster's joints, without which 1 ms steps would need a far softer tyre


def gear_armatures(base: BaseDescription) -> dict[str, float]:
    """The running gear's joints, each with the inertia that it adds in kg m^2."""
    found = {joint.name: wheel_armature(wheel) for wheel in base.wheels for joint in (wheel.swivel, wheel.axle)}
    return found | ({base.rocker.name: 0.0} if base.rocker else {})


def wheel_armature(wheel: Wheel) -> float:
    return _MOTOR if wheel.driven else _CASTER


def core_name(wheel: Wheel) -> str:
    return f"{wheel.axle.child}/core"


def add_core(body: mujoco.MjsBody, wheel: Wheel, ground: int, **settings: object) -> mujoco.MjsGeom:
    """Adds the core to the wheel's body. `ground` has the `contype` bits of all that it rolls on."""
    size = (wheel.radius - TREAD, 0, 0)
    reach = TREAD + MOST_SAG
    return body.add_geom(name=core_name(wheel), size=size, gap=reach, contype=0, conaffinity=ground, **settings)
