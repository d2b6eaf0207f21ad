"""Builds the robot description (URDF, arms, tools and base) that a configuration asks for."""

from dataclasses import replace

from franka_sim._util.errors import SetupError
from franka_sim._util.rigid import transform
from franka_sim.robot.description.chains import ArmHint
from franka_sim.robot.description.loading import ExpectedRobots, compose_cell, load_description
from franka_sim.robot.description.robots import Description
from franka_sim.robot.description.sources import Variant
from franka_sim.robot.firmware.mobile.limits import BaseResponse
from franka_sim.robot.tools.kinds import KINDS
from franka_sim.robot.tools.robotiq import RobotiqKind
from franka_sim.world.scene.cell import CELL, check_placing
from franka_sim.world.scene.config import ROBOTS, RigConfig
from franka_sim.world.scene.loader import blaming
from franka_sim.world.scene.presets import PRESETS, mobile_presets, needs_base
from franka_sim.world.scene.schema import Limits, Scene
from franka_sim.world.scene.tool_choice import chosen

USUAL_LIFT = 0.77
"""The lift's upper limit in m, unless a scene sets one: the user limit of the one real rig that has been reported."""
_ORIGIN = (0.0, 0.0, 0.0)


def describe(config: RigConfig) -> Description:
    preset = config.preset
    scene = config.scene
    with blaming(config.scene_name):
        for role, arm in scene.arms.items():
            check_placing(role, arm, bool(config.scene_urdf))
    if preset.name == CELL and not config.scene_urdf:
        arms = {
            role: (config.robot or arm.robot or ROBOTS[0], transform(arm.position or _ORIGIN, arm.rpy or _ORIGIN))
            for role, arm in scene.arms.items()
        }
        description = compose_cell(arms, _expected(replace(config, tool=config.tool or preset.tool)))
    else:
        # A xacro file adds its own version of one of Franka's tools to all arms. Any other then takes its place.
        names = config.tools.values() if len(config.tools) == len(preset.arms) else [preset.tool]
        arguments = next((KINDS[name].xacro for name in names if name in KINDS and KINDS[name].xacro), {})
        variant = Variant({**arguments, **scene.xacro}, config.robot)
        description = load_description(config.scene_urdf or preset.description, _expected(config), variant)
    return _with_limits(description, scene, config.scene_name)


def _expected(config: RigConfig) -> ExpectedRobots:
    preset = config.preset
    scene = config.scene
    picked = {role for role, arm in scene.arms.items() if arm.prefix}
    robots = {role: preset.robots[role] for role in preset.arms}
    duos = " or ".join(each.flag for each in PRESETS.values() if len(each.arms) > 1 and not each.base)
    a_cell = f'a scene file with rig = "{CELL}" and a table for each arm'
    return ExpectedRobots(
        {role: ArmHint(each.prefix, each.usual_prefix, each.side, role in picked) for role, each in robots.items()},
        preset.base,
        KINDS,
        advice_for_base="add " + " or ".join(each.flag for each in mobile_presets()),
        advice_for_arms=f"add {duos}, or use {a_cell}" if len(robots) == 1 and not scene.arms else f"use {a_cell}",
        tools={role: chosen(tool, scene.tools) for role, tool in config.tools.items()},
        mesh_roots=config.mesh_roots,
        turns={} if scene.robotiq.turn is None else {RobotiqKind.name: scene.robotiq.turn},
    )


def _with_limits(description: Description, scene: Scene, scene_name: str) -> Description:
    """Gives the lift's drive the scene's range and speed. The carriage's own travel stays as it is."""
    if not (base := description.base):
        if scene.limits != Limits():
            raise SetupError(f"{scene_name}: limits: they are the base's and the lift's, so they need {needs_base()}")
        if scene.base != BaseResponse():
            raise SetupError(f"{scene_name}: base: it is the mobile base's response, so it needs {needs_base()}")
        return description
    limits = scene.limits.lift
    own = base.lift.limits
    given = {"lower": limits.lower, "upper": limits.upper, "velocity": limits.speed}
    drive = {**own, **{name: value for name, value in given.items() if value is not None}}
    if limits.upper is None and drive["lower"] < USUAL_LIFT:
        # A keyframe that stands higher says that this rig goes that far.
        heights = [keyframe.lift for keyframe in scene.keyframes.values() if keyframe.lift is not None]
        drive["upper"] = min(own["upper"], max([USUAL_LIFT, *heights]))
    if not own["lower"] <= drive["lower"] < drive["upper"] <= own["upper"]:
        travel = f"{own['lower']:g} to {own['upper']:g} m"
        raise SetupError(
            f"{scene_name}: limits.lift: lower must be below upper, and both within the travel of {travel}"
        )
    return replace(description, base=replace(base, lift=replace(base.lift, limits=drive)))
