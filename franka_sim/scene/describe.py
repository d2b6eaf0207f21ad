"""The description that a configuration asks for."""

from dataclasses import replace

from franka_sim._util.errors import SetupError
from franka_sim.physics.description.robots import ArmPrefix, Description, ExpectedRobots, load_description
from franka_sim.physics.description.sources import Variant
from franka_sim.scene.config import RigConfig
from franka_sim.scene.presets import PRESETS, Preset, mobile_presets, needs_base
from franka_sim.scene.schema import Limits
from franka_sim.tools.kinds import KINDS


def describe(config: RigConfig) -> Description:
    preset = config.preset
    path, name = config.scene_urdf or preset.description, config.tool or preset.tool
    variant = Variant(KINDS[name].xacro if name else None, config.robot)
    description = load_description(path, expected_robots(preset), variant, config.mesh_root)
    for arm in description.arms.values():
        if config.tool and not (arm.tool and arm.tool.kind == config.tool):
            kind = KINDS[config.tool]
            raise SetupError(f"{path}: {kind.flag} needs {kind.needs(arm.prefix)}")
    return _with_limits(description, config.scene.limits, config.scene_name)


def expected_robots(preset: Preset) -> ExpectedRobots:
    with_arms = [each for each in PRESETS.values() if len(each.arms) > 1 and not each.base]
    return ExpectedRobots(
        {role: ArmPrefix(preset.robots[role].prefix, preset.robots[role].usual_prefix) for role in preset.arms},
        preset.base,
        [kind.find for kind in KINDS.values()],
        flags_for_base=" or ".join(each.flag for each in mobile_presets()),
        flags_for_arms=" or ".join(each.flag for each in with_arms),
    )


def _with_limits(description: Description, limits: Limits, scene: str) -> Description:
    """Gives the lift's drive the scene's range and speed. The carriage's own travel stays as it is."""
    if limits == Limits():
        return description
    if not (base := description.base):
        raise SetupError(f"{scene}: limits: they are the base's and the lift's, so they need {needs_base()}")
    given = {"lower": limits.lift.lower, "upper": limits.lift.upper, "velocity": limits.lift.speed}
    own = base.lift.limits
    drive = {**own, **{name: value for name, value in given.items() if value is not None}}
    if not own["lower"] <= drive["lower"] < drive["upper"] <= own["upper"]:
        travel = f"{own['lower']:g} to {own['upper']:g} m"
        raise SetupError(f"{scene}: limits.lift: lower must be below upper, and both within the travel of {travel}")
    return replace(description, base=replace(base, lift=replace(base.lift, limits=drive)))
