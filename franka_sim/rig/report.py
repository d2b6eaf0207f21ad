"""The rig's ground truth as plain data, read back from the plant."""

import numpy as np

from franka_sim._util.rigid import pose_json
from franka_sim.api import answers
from franka_sim.fci.enums import Error
from franka_sim.firmware.arm.settings import matrix
from franka_sim.firmware.tools.hand import Hand
from franka_sim.physics.description.robots import BASE_LINK, WHEEL_JOINTS
from franka_sim.physics.props import Furniture, LooseObject
from franka_sim.rig.rig import SimulatedRig


def state(rig: SimulatedRig) -> answers.State:
    joints = {name: rig.plant.joints([name]) for name in rig.description.driven_joints()}
    return answers.State(
        time=rig.time / 1000,
        robots={role: _robot(rig, role) for role in rig.robots},
        spine=answers.SpineState(state=rig.lift.state.value, position=rig.lift.height) if rig.lift else None,
        joints={
            name: answers.JointState(position=joint.q.item(), velocity=joint.dq.item(), torque=joint.tau_J.item())
            for name, joint in joints.items()
        },
        objects={name: _object(rig, name) for name in rig.config.scene.objects},
    )


def scene(rig: SimulatedRig) -> answers.Scene:
    file, stage = rig.config.scene, rig.plant.stage
    lights = {name: stage.light(name) for name in file.lights}
    cameras = {name: stage.camera(name) for name in file.cameras}
    return answers.Scene(
        name=rig.config.scene_name or rig.config.preset.name,
        rig=rig.config.preset.name,
        physics=rig.config.physics,
        seed=rig.layout.seed,
        randomized=rig.layout.randomized,
        keyframe=rig.layout.keyframe,
        keyframes=list(file.all_keyframes),
        task=rig.referee.description if rig.referee else None,
        furniture={name: _prop(rig, name, prop) for name, prop in file.furniture.items()},
        objects={name: _prop(rig, name, prop) for name, prop in file.objects.items()},
        lights={
            name: answers.Light(position=position, direction=direction, intensity=intensity)
            for name, (position, direction, intensity) in lights.items()
        },
        cameras={name: answers.Camera(**pose_json(pose), fovy=fovy) for name, (pose, fovy) in cameras.items()},
    )


def _robot(rig: SimulatedRig, role: str) -> answers.RobotState:
    robot, arm, tool = rig.robots[role], rig.description.arms.get(role), rig.tools.get(role)
    count = 7 if arm else len(WHEEL_JOINTS)
    return answers.RobotState(
        mode=robot.mode.name,
        motion=str(robot.motion) if robot.motion else None,
        errors=[Error(int(bit)).name for bit in np.flatnonzero(robot.state["errors"])],
        explanation=robot.explanation,
        connected=robot.connected,
        owner=robot.owner or ("FCI" if robot.motion else None),
        q=robot.state["q"][:count].tolist(),
        dq=robot.state["dq"][:count].tolist(),
        tau_J=robot.state["tau_J"][:count].tolist(),
        base=pose_json(rig.plant.pose(arm.link(0) if arm else BASE_LINK)),
        end_effector=pose_json(rig.plant.pose(arm.link(8)) @ matrix(robot.state["F_T_EE"])) if arm else None,
        hand_width=tool.width if isinstance(tool, Hand) else None,
        grasped=tool.is_grasped if tool else None,
    )


def _object(rig: SimulatedRig, name: str) -> answers.ObjectState:
    stage = rig.plant.stage
    centre, velocity, turning = stage.motion(name)
    touching = sorted(stage.touching(name))
    return answers.ObjectState(
        **pose_json(stage.pose(name)), centre=centre, velocity=velocity, angular_velocity=turning, touching=touching
    )


def _prop(rig: SimulatedRig, name: str, prop: Furniture) -> answers.Prop:
    stage = rig.plant.stage
    return answers.Prop(
        **pose_json(stage.pose(name)),
        shape=prop.shape or "mjcf",
        size=list(prop.size),
        colour=stage.colour(name),
        mass=stage.mass(name) if isinstance(prop, LooseObject) else None,
    )
