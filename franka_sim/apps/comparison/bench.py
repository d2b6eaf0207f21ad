"""The rig on which a run is replayed: which one it is, and what its arms carry."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from franka_sim._util.compiled.structs import Array
from franka_sim._util.errors import SetupError
from franka_sim._util.rigid import Inertial, combined
from franka_sim.apps.comparison.cycles import Source
from franka_sim.apps.comparison.torques import Nominal, body
from franka_sim.apps.recording.rigs import HAND_MASS, SAME_MASS, likely_rig
from franka_sim.robot.description.end_effectors.tool import NO_TOOL
from franka_sim.robot.firmware.arm.arm import Arm
from franka_sim.robot.firmware.arm.nominal import ArmModel
from franka_sim.robot.tools.kind import HandSettings
from franka_sim.server.rig.builder import arm_model
from franka_sim.world.scene.config import RigConfig
from franka_sim.world.scene.describe import describe
from franka_sim.world.scene.dynamics import arm_dynamics
from franka_sim.world.scene.export import import_rig
from franka_sim.world.scene.presets import PRESETS


@dataclass(frozen=True)
class Bench:
    """A rig's configuration, with the rig's role for each of the run's that is compared."""

    config: RigConfig
    roles: Mapping[str, str]
    end_effector: Inertial | None = None  # all that is on the flange, and configured unless the states say otherwise
    gravity: Array | None = None  # m/s^2 in a lone arm's base frame

    def model(self, role: str) -> ArmModel:
        """The nominal model of the rig's arm."""
        description = describe(self.config)
        model = arm_model(description, role, arm_dynamics(self.config, description)[role], ideal_sensors=False)
        model = replace(model, end_effector=self.end_effector or model.end_effector)
        return model if self.gravity is None else replace(model, gravity=self.gravity)


def rig_of(source: Source, scene: RigConfig | None, robot: str | None) -> RigConfig:
    """The scene if one is given, or else the run's own rig, or else the one that its robots suggest."""
    run = source.run
    if scene:
        config = scene
    elif run.capture:
        config = replace(likely_rig(run, robot), arm_tools={})
    elif run.world:
        config = import_rig(run.world.rig)
        config = replace(config, sensors=config.scene.sensors.kind)
    else:
        fitting = (each for each in PRESETS.values() if run.robots.keys() <= each.robots.keys())
        config = RigConfig(min(fitting, key=lambda each: len(each.robots), default=RigConfig().preset))
    model = None if config.scene.arms else next((each.model for each in run.robots.values() if each.model), None)
    seeds = (re.match(r"seed (\d+)", each["message"]) for _, each in run.events if each["kind"] == "reset")
    seed = next((int(match[1]) for match in seeds if match), 0)
    config = replace(config, robot=robot or config.robot or model, seed=seed, enforce_motion_limits=False)
    return replace(config, sensors="ideal") if _has_ideal_sensors(source) else config


def roles_of(source: Source, config: RigConfig, role: str | None) -> dict[str, str]:
    """`role` picks one robot of the run, or says which of the rig's arms made a run of one."""
    own, offered = list(source.run.robots), list(config.preset.robots)
    if len(own) == 1 and (role or own[0] not in offered):
        role = role or (config.preset.arms[0] if len(config.preset.arms) == 1 else None)
        if role not in offered:
            raise SetupError(
                f"{source.run.path}: say which of the rig's robots it is, with --role {' or '.join(offered)}"
            )
        return {own[0]: role}
    if role and role not in own:
        raise SetupError(f"--role: {source.run.path} has no {role}; give {' or '.join(own)}")
    if lacking := [each for each in ([role] if role else own) if each not in offered]:
        raise SetupError(
            f"{source.run.path} has {' and '.join(lacking)}, which the rig lacks; give a --scene with those roles"
        )
    return {each: each for each in ([role] if role else own)}


def with_end_effector(bench: Bench, source: Source, stated: Inertial | str | None) -> Bench:
    """Mounts what the user has stated. Where neither the run nor the scene names a tool, the states choose it."""
    config = bench.config
    tools = {}
    for own, role in bench.roles.items():
        if role not in config.preset.arms:
            continue
        if stated:
            tools[role] = "hand" if stated == "hand" else NO_TOOL
        elif role in config.tools or config.scene_urdf or (source.run.world and not source.run.capture):
            continue
        elif "m_ee" in source.fields:
            tools[role] = "hand" if first_state(source, own)["m_ee"] > HAND_MASS - SAME_MASS else NO_TOOL
        elif "tau_J" in source.fields and _is_bare(bench.model(role), first_state(source, own)):
            tools[role] = NO_TOOL
    config = replace(config, arm_tools={**config.arm_tools, **tools})
    if stated and stated != "hand" and tools.keys() == {*config.preset.arms}:
        config = replace(config, scene=replace(config.scene, hand=HandSettings()))
    return replace(bench, config=config, end_effector=stated if isinstance(stated, Inertial) else None)


def _is_bare(model: ArmModel, state: np.void) -> bool:
    both = (model, replace(model, end_effector=Inertial()))
    mounted, bare = (
        np.linalg.norm(state["tau_J"] - weight(each, model.gravity, state["q"], Inertial())) for each in both
    )
    return bool(bare < mounted)


def first_state(source: Source, role: str) -> np.void:
    found = (piece.states[role].values for piece in source.run.pieces() if role in piece.states)
    if (states := next((each for each in found if len(each)), None)) is None:
        raise SetupError(f"{source.run.path} holds no state of {role}")
    return states[0]  # type: ignore[no-any-return]


def beyond_tool(arm: Arm) -> Inertial:
    """What the arm is configured to carry beyond the rig's own tool."""
    tool = arm.model.end_effector
    whole = combined([body(arm.state, "ee"), body(arm.state, "load")])
    if (mass := whole.mass - tool.mass) < SAME_MASS:
        return Inertial()
    com = (whole.mass * whole.com - tool.mass * tool.com) / mass
    lumped = combined([tool, Inertial(mass, com)])
    return Inertial(mass, com, np.diag(np.maximum(np.diag(whole.inertia - lumped.inertia), 1e-5)))


def weight(model: ArmModel, gravity: Array, q: Array, load: Inertial) -> Array:
    """The torques in Nm that hold the arm at q, with the rig's tool and this load."""
    arm = Nominal(model)
    arm.settings.set_end_effector(combined([model.end_effector, load]), model.F_T_NE)
    arm.state.O_ddP_O = gravity
    return arm.torques(q, arm.data.zeros, arm.data.zeros)


def _has_ideal_sensors(source: Source) -> bool:
    """Only an emulator's arm with ideal sensors feels no torque at all."""
    if not {"tau_ext_hat_filtered", "tau_J"} <= source.fields:
        return False
    states = (first_state(source, role) for role in source.run.robots)
    felt = [np.abs(each["tau_ext_hat_filtered"]).max() for each in states if each["tau_J"][4:].any()]
    return bool(felt) and max(felt) < 1e-3
