"""The inertia that each joint's drive adds in the engine. docs/dynamics.md says which figures are measured."""

from franka_sim.robot.description.dynamics import ArmDynamics
from franka_sim.robot.description.robots import LIFT_JOINT, Description
from franka_sim.world.physics.gears import gear_armature
from franka_sim.world.physics.model.running_gear import gear_armatures
from franka_sim.world.scene.dynamics import shipped_dynamics

_LIFT_ARMATURE = 50.0  # kg; our guess at its geared motor
# For a joint that mimics another: in kg m^2 if it turns, in kg if it slides. Its constraint is stiff in proportion.
_FOLLOWER_ARMATURE = (0.002, 0.5)


def armatures(description: Description, dynamics: dict[str, ArmDynamics] | None = None) -> dict[str, float]:
    """For each joint that moves, the inertia that its drive adds in the engine."""
    found = gear_armatures(description.base) | {LIFT_JOINT: _LIFT_ARMATURE} if description.base else {}
    for role, arm in description.arms.items():
        geared = gear_armature(dynamics[role] if dynamics else shipped_dynamics(arm.family)).tolist()
        found |= dict(zip((joint.name for joint in arm.joints[:7]), geared, strict=True))
        found |= arm.tool.armatures if arm.tool else {}
    for name in description.followers:
        found[name] = _FOLLOWER_ARMATURE[description.urdf.joints[name].kind == "prismatic"]
    return found
