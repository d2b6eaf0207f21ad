"""The drives of each joint. docs/dynamics.md says which figures are measured."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from franka_sim.physics.description.robots import LIFT_JOINT, WHEEL_JOINTS, Description
from franka_sim.physics.plant import Drive


@dataclass(frozen=True)
class ArmDrives:
    """An arm's joints as a torque client feels them, through the robot's torque loops."""

    armature: Sequence[float]
    coulomb: Sequence[float]
    viscous: Sequence[float]
    torque_lag: float

    def with_damping(self, viscous: Sequence[float] | None) -> "ArmDrives":
        return self if viscous is None else replace(self, viscous=viscous)


# From scripts/fit_dynamics.py.
FR3_DRIVES = ArmDrives(
    armature=(0.1627, 0.15, 0.1504, 0.2143, 0.0604, 0.0675, 0.0599),
    coulomb=(0.9446, 0.7542, 0.6183, 0.878, 0.7185, 0.5188, 0.4352),
    viscous=(1.0817, 0.9766, 0.9876, 1.1761, 0.163, 0.2027, 0.095),
    torque_lag=0.0026,
)

# Our guesses at geared motors.
WHEEL_DRIVE = Drive(armature=0.05)
_LIFT_DRIVE = Drive(armature=50.0)


def all_drives(description: Description, arm_drives: ArmDrives) -> dict[str, Drive]:
    drives = dict.fromkeys(WHEEL_JOINTS, WHEEL_DRIVE) | {LIFT_JOINT: _LIFT_DRIVE} if description.base else {}
    for arm in description.arms.values():
        if arm.tool:
            drives |= {name: Drive(armature) for name, armature in arm.tool.armatures.items()}
        for i, joint in enumerate(arm.joints[:7]):
            drives[joint.name] = Drive(arm_drives.armature[i], arm_drives.coulomb[i], arm_drives.viscous[i])
    return drives
