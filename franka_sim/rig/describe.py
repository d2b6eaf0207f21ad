"""The description that a configuration asks for."""

from franka_sim._errors import SetupError
from franka_sim._paths import SCENES
from franka_sim.physics.description import Description, load_description
from franka_sim.physics.sources import COBOT_PUMP, FRANKA_HAND, Variant
from franka_sim.rig.config import RigConfig


def describe(config: RigConfig) -> Description:
    preset = config.preset
    path = config.scene_urdf or SCENES / f"{preset.name}.urdf.xacro"
    tool = COBOT_PUMP if config.vacuum else FRANKA_HAND if config.hands or preset.hands else None
    description = load_description(path, list(preset.hosts), Variant(tool, config.robot), config.mesh_root)
    for arm in description.arms.values():
        if config.hands and not arm.fingers:
            raise SetupError(f"{path}: --hands needs joint {arm.prefix}finger_joint1; generate the file with hands")
        if config.vacuum and not arm.cup:
            raise SetupError(f"{path}: --vacuum needs link {arm.prefix}{COBOT_PUMP}")
    return description
