"""The description that a configuration asks for."""

from dataclasses import replace

from franka_sim._util.errors import SetupError
from franka_sim._util.paths import SCENES
from franka_sim.physics.description.robots import Description, load_description
from franka_sim.physics.description.sources import COBOT_PUMP, FRANKA_HAND, Variant
from franka_sim.scene.config import RigConfig
from franka_sim.scene.schema import Limits
from franka_sim.tools.kinds import KINDS


def describe(config: RigConfig) -> Description:
    preset = config.preset
    path = config.scene_urdf or SCENES / f"{preset.name}.urdf.xacro"
    tool = COBOT_PUMP if config.vacuum else FRANKA_HAND if config.hands or preset.hands else None
    description = load_description(
        path, list(preset.hosts), Variant(tool, config.robot), config.mesh_root, [kind.find for kind in KINDS.values()]
    )
    for arm in description.arms.values():
        if config.hands and not arm.fingers:
            raise SetupError(f"{path}: --hands needs joint {arm.prefix}finger_joint1; generate the file with hands")
        if config.vacuum and not arm.cup:
            raise SetupError(f"{path}: --vacuum needs link {arm.prefix}{COBOT_PUMP}")
    return _with_limits(description, config.scene.limits, config.scene_name)


def _with_limits(description: Description, limits: Limits, scene: str) -> Description:
    """Gives the lift's drive the scene's range and speed. The carriage's own travel stays as it is."""
    if limits == Limits():
        return description
    if not (base := description.base):
        raise SetupError(f"{scene}: limits: they are the base's and the lift's, so they need rig = \"mobile-duo\"")
    given = {"lower": limits.lift.lower, "upper": limits.lift.upper, "velocity": limits.lift.speed}
    own = base.lift.limits
    drive = {**own, **{name: value for name, value in given.items() if value is not None}}
    if not own["lower"] <= drive["lower"] < drive["upper"] <= own["upper"]:
        travel = f"{own['lower']:g} to {own['upper']:g} m"
        raise SetupError(f"{scene}: limits.lift: lower must be below upper, and both within the travel of {travel}")
    return replace(description, base=replace(base, lift=replace(base.lift, limits=drive)))
