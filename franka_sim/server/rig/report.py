"""The readout as the control API, the viewer's console, ROS and teleoperation get it. All of it is ground truth."""

from collections.abc import Iterator, Mapping, Set
from typing import Any

from franka_sim.api import answers
from franka_sim.api.poses import pose_json
from franka_sim.robot.description.running_gear import BASE_LINK, WHEEL_JOINTS
from franka_sim.robot.fci.enums import Error
from franka_sim.robot.firmware.robot import Robot
from franka_sim.server.ipc.messages.desk import BatteryStatus
from franka_sim.server.ipc.messages.drive import Gizmo, Observation, RobotObservation
from franka_sim.server.ipc.messages.view import Overview, RobotOverview
from franka_sim.server.rig.drivers.owners import MIRROR
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.world.physics.obstacles import Progress
from franka_sim.world.physics.props import Furniture, LooseObject
from franka_sim.world.scene.looks import draw_looks, read_looks

_MARGINS = 3  # of each robot, in the overview


def state(rig: SimulatedRig) -> answers.State:
    """The answer to GET /sim/state."""
    readout = rig.readout
    joints = readout.joints()
    return answers.State(
        time=readout.time,
        robots={role: _robot(rig, role) for role in rig.robots},
        spine=spine(rig),
        joints={name: answers.JointState(position=q, velocity=dq, torque=tau) for name, (q, dq, tau) in joints.items()},
        objects={name: _object(rig, name) for name in rig.config.scene.objects},
        obstacles={name: _obstacle(rig, name, each) for name, each in rig.plant.obstacles.progress().items()},
        prop_joints={
            prop: {name: answers.PropJointState(position=q, velocity=dq) for name, (q, dq) in own.items()}
            for prop, own in readout.prop_joints().items()
        },
    )


def spine(rig: SimulatedRig) -> answers.SpineState | None:
    lift = rig.readout.lift()
    return answers.SpineState(state=rig.lift.state.value, position=lift.measured) if rig.lift and lift else None


def contacts(rig: SimulatedRig) -> answers.Contacts:
    """The answer to GET /sim/contacts."""
    log = rig.plant.contact_log
    return answers.Contacts(
        time=rig.readout.time,
        contacts=[
            answers.Contact(bodies=bodies, owners=owners, point=at, force=f) for bodies, owners, at, f in log.now()
        ],
        peaks=[
            answers.ContactPeak(bodies=bodies, owners=owners, force=f, time=t) for bodies, owners, f, t in log.peaks()
        ],
    )


def margins(rig: SimulatedRig) -> answers.Margins:
    """The answer to GET /sim/margins."""
    return {role: robot.margins.since_reset() for role, robot in rig.robots.items()}


def _goal(robot: Robot) -> list[float]:
    """Where the joints are told to be, in rad."""
    motion = robot.motion
    return list((motion.goal if motion and motion.goal is not None else robot.state.q_d).tolist())


def observation(rig: SimulatedRig, gizmo: Gizmo | None) -> Observation:
    """The answer to `Observe`."""
    readout = rig.readout
    robots = {
        role: RobotObservation(
            robot.mode.name, robot.owner, robot.owner == MIRROR, robot.state.q.tolist(), _goal(robot)
        )
        for role, robot in rig.robots.items()
    }
    base: dict[str, Any] = {}
    if role := rig.config.preset.base:
        odometry = readout.odometry(role)
        base = {"odometry": odometry[:3], "commanded_twist": odometry[3:]}
        if desk := rig.desks.get(role):
            base["battery"] = BatteryStatus(desk.battery.level, desk.battery.charging)
    return Observation(
        **vars(readout.instant()),
        elapsed=rig.elapsed,
        robots=robots,
        joints=readout.joints(),
        tools={role: tool.goal for role, tool in readout.tools().items()},
        gizmo=gizmo,
        **base,
    )


def overview(rig: SimulatedRig, closed_because: Mapping[str, Set[str]]) -> Overview:
    """The answer to `GetOverview`. `closed_because` has, by role, why each robot's FCI port is closed."""
    robots = {}
    for role, robot in rig.robots.items():
        desk = rig.desks.get(role)
        tool = rig.tools.get(role)
        robots[role] = RobotOverview(
            mode=robot.mode.name,
            owner=robot.owner,
            motion=str(robot.motion) if robot.motion else None,
            stop_pressed=robot.stop_pressed,
            brakes_locked=rig.safety[role].is_locked or bool(desk and desk.status().locked),
            safety_stop=rig.safety[role].cause,
            needs_desk=bool(desk and rig.safety[role].cause),
            width=tool.width if tool else None,
            is_grasped=tool.is_grasped if tool else None,
            faults=[*sorted(closed_because[role]), *_faults(rig, role)],
            margins=robot.margins.since_reset(_MARGINS),
        )
    return Overview(rig.layout.seed, robots, spine(rig))


def scene(rig: SimulatedRig) -> answers.Scene:
    """The answer to GET /sim/scene: the scene as it stands now."""
    file = rig.config.scene
    stage = rig.plant.stage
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
        varied=dict(rig.layout.varied),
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
        errors=[Error(bit).name for bit in robot.state.errors.nonzero()[0].tolist()],
        explanation=robot.explanation,
        safety=rig.safety[role].status(),
        connected=robot.connected,
        owner=robot.owner or ("FCI" if robot.motion else None),
        q=robot.state.q[:count].tolist(),
        dq=robot.state.dq[:count].tolist(),
        tau_J=robot.state.tau_J[:count].tolist(),
        base=pose_json(rig.plant.pose(arm.link(0) if arm else BASE_LINK)),
        end_effector=pose_json(rig.readout.end_effector(role)) if arm else None,
        hand_width=tool.width if tool else None,
        grasped=tool.is_grasped if tool else None,
    )


def _faults(rig: SimulatedRig, role: str) -> Iterator[str]:
    robot, desk, tool = rig.robots[role], rig.desks.get(role), rig.tools.get(role)
    if packets := robot.timing.faults_at(rig.time):
        yield str(packets)
    if robot.timing.network.is_varied:
        yield str(robot.timing.network)
    if mass := rig.plant.payload_mass(role):
        yield f"an undeclared load of {mass:g} kg"
    yield from rig.pushes.acting_on(role)
    if desk and desk.status().safety_error:
        yield "a safety error"
    if tool and not tool.powered:
        yield "the gripper has no power"


def _object(rig: SimulatedRig, name: str) -> answers.ObjectState:
    stage = rig.plant.stage
    centre, velocity, turning = stage.motion(name)
    touching = sorted(stage.touching(name))
    pose = pose_json(stage.pose(name))
    return answers.ObjectState(**pose, centre=centre, velocity=velocity, angular_velocity=turning, touching=touching)


def _obstacle(rig: SimulatedRig, name: str, progress: Progress) -> answers.ObstacleState:
    velocity, turning, waypoint, laps, held_up = progress
    pose = pose_json(rig.readout.prop_pose(name))
    return answers.ObstacleState(
        **pose, velocity=velocity, angular_velocity=turning, waypoint=waypoint, laps=laps, held_up=held_up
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
