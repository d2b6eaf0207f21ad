"""The readout as the control API answers it, and as ROS and teleoperation observe it. All of it is ground truth."""

from franka_sim.api import answers
from franka_sim.api.poses import pose_json
from franka_sim.robot.description.robots import WHEEL_JOINTS
from franka_sim.server.ipc.messages.drive import Gizmo, Observation, RobotObservation
from franka_sim.server.rig.drivers.owners import MIRROR
from franka_sim.server.rig.readout import Readout
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.world.physics.props import Furniture, LooseObject
from franka_sim.world.scene.looks import draw_looks, read_looks


def state(rig: SimulatedRig) -> answers.State:
    """The answer to GET /sim/state."""
    readout = rig.readout
    return answers.State(
        time=readout.time,
        robots={role: _robot(readout, role, role in rig.description.arms) for role in rig.robots},
        spine=spine(rig),
        joints={
            name: answers.JointState(position=position, velocity=velocity, torque=torque)
            for name, (position, velocity, torque) in readout.joints().items()
        },
        objects={name: _object(readout, name) for name in rig.config.scene.objects},
        prop_joints={
            prop: {name: answers.PropJointState(position=q, velocity=dq) for name, (q, dq) in joints.items()}
            for prop, joints in readout.prop_joints().items()
        },
    )


def spine(rig: SimulatedRig) -> answers.SpineState | None:
    lift, lift_state = rig.readout.lift(), rig.readout.lift_state()
    return answers.SpineState(state=lift_state, position=lift.measured) if lift and lift_state else None


def contacts(rig: SimulatedRig) -> answers.Contacts:
    """The answer to GET /sim/contacts."""
    log = rig.plant.contact_log
    return answers.Contacts(
        time=rig.readout.time,
        contacts=[
            answers.Contact(bodies=list(bodies), owners=list(owners), point=point, force=force)
            for bodies, owners, point, force in log.now()
        ],
        peaks=[
            answers.ContactPeak(bodies=list(bodies), owners=list(owners), force=force, time=time / 1000)
            for bodies, owners, force, time in log.peaks()
        ],
    )


def margins(rig: SimulatedRig) -> answers.Margins:
    """The answer to GET /sim/margins."""
    return {role: robot.margins.since_reset() for role, robot in rig.robots.items()}


def observation(rig: SimulatedRig, gizmo: Gizmo | None) -> Observation:
    """The answer to `Observe`."""
    readout = rig.readout
    robots = {role: readout.robot(role) for role in rig.robots}
    return Observation(
        **vars(readout.instant()),
        elapsed=rig.elapsed,
        robots={
            role: RobotObservation(robot.mode.name, robot.owner, robot.owner == MIRROR, robot.q, robot.q_d)
            for role, robot in robots.items()
        },
        # Plain tuples, so that the receiver need not import the rig.
        joints={name: joint[:] for name, joint in readout.joints().items()},
        tools={role: tool.goal for role, tool in readout.tools().items()},
        gizmo=gizmo,
        odometry=readout.odometry(base.role)[:3] if (base := rig.description.base) else None,
    )


def scene(rig: SimulatedRig) -> answers.Scene:
    """The answer to GET /sim/scene: the scene as the last reset has laid it out."""
    file, stage = rig.config.scene, rig.plant.stage
    lights = {name: stage.light(name) for name in file.lights}
    cameras = {name: stage.camera(name) for name in file.cameras}
    for name, offset in read_looks(file, draw_looks(file, rig.layout)).camera_offsets.items():
        if name in cameras:
            cameras[name] = (cameras[name][0] @ offset, cameras[name][1])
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


def _robot(readout: Readout, role: str, is_arm: bool) -> answers.RobotState:
    robot, activity, grip = readout.robot(role), readout.activity(role), readout.grip(role)
    count = 7 if is_arm else len(WHEEL_JOINTS)
    return answers.RobotState(
        mode=robot.mode.name,
        motion=activity.motion,
        errors=[error.name for error in activity.errors],
        explanation=activity.explanation,
        connected=activity.connected,
        owner=robot.owner or ("FCI" if activity.motion else None),
        q=robot.q[:count],
        dq=robot.dq[:count],
        tau_J=robot.tau_J[:count],
        base=pose_json(readout.base_pose(role)),
        end_effector=pose_json(readout.end_effector(role)) if is_arm else None,
        hand_width=grip.width if grip else None,
        grasped=grip.is_grasped if grip else None,
    )


def _object(readout: Readout, name: str) -> answers.ObjectState:
    motion = readout.object_motion(name)
    return answers.ObjectState(
        **pose_json(readout.prop_pose(name)),
        centre=motion.centre,
        velocity=motion.velocity,
        angular_velocity=motion.angular_velocity,
        touching=sorted(motion.touching),
    )


def _prop(rig: SimulatedRig, name: str, prop: Furniture) -> answers.Prop:
    stage = rig.plant.stage
    return answers.Prop(
        **pose_json(rig.readout.prop_pose(name)),
        shape=prop.shape or ("mesh" if prop.mesh else "mjcf"),
        size=list(prop.size),
        colour=stage.colour(name),
        mass=stage.mass(name) if isinstance(prop, LooseObject) else None,
        friction=stage.friction(name),
    )
