"""Builds the devices and the plant from a description, and ticks them together."""

import functools

import numpy as np

from franka_sim._errors import SetupError
from franka_sim._jit import compile_kernels
from franka_sim._paths import SCENES
from franka_sim.control.arm import Arm, ArmModel
from franka_sim.control.base import Base
from franka_sim.control.desk import Desk
from franka_sim.control.hand import Hand
from franka_sim.control.limit_sets import limit_set
from franka_sim.control.robot import Policy, Robot
from franka_sim.control.spine import Lift
from franka_sim.control.tool import Tool
from franka_sim.control.vacuum import VacuumGripper
from franka_sim.physics.description import (
    ARM_LIMITS,
    BASE_LINK,
    LIFT_JOINT,
    WHEEL_JOINTS,
    ArmDescription,
    Description,
    load_description,
)
from franka_sim.physics.mujoco_plant import MujocoPlant
from franka_sim.physics.plant import GRAVITY, Plant
from franka_sim.physics.served import arm_urdf, base_urdf, read_served_urdf
from franka_sim.physics.sources import COBOT_PUMP, FRANKA_HAND, Variant
from franka_sim.rig.config import START_POSE, RigConfig
from franka_sim.rig.drives import FR3_DRIVES, WHEEL_DRIVE, ArmDrives, all_drives

_GRAVITY = np.array([0.0, 0.0, -GRAVITY])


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


class Rig:
    def __init__(self, config: RigConfig, arm_drives: ArmDrives = FR3_DRIVES) -> None:
        self.description = description = describe(config)
        arm_drives = arm_drives.with_damping(config.joint_damping)
        start = {name: q for role, arm in description.arms.items() for name, q in _start(role, arm, config).items()}
        self.plant: Plant = MujocoPlant(description, all_drives(description, arm_drives), start, config.preset.floor)
        compile_kernels()
        self.time = 0
        """Robot time in ms: the number of physics steps so far."""
        self.robots: dict[str, Robot] = {}
        self.tools: dict[str, Tool] = {}
        self.desks: dict[str, Desk] = {}
        self.lift: Lift | None = None
        self.config = config
        policy = Policy(
            enforce_motion_limits=config.enforce_motion_limits,
            abort_on_lost_packets=config.enforce_comm_constraints is not False,
            joint_discontinuity_scale=config.joint_discontinuity_scale,
            forgive_hiccups=config.enforce_comm_constraints is not True,
        )
        if description.base:
            self._add_base(policy)
        for role, arm in description.arms.items():
            self._add_arm(role, arm, policy, arm_drives)
            if arm.fingers:
                fingers = self.plant.joints([finger.name for finger in arm.fingers])
                max_width = sum(finger.limits["upper"] for finger in arm.fingers)
                self.tools[role] = Hand(role, fingers, max_width, config.gripper_object_width)
            elif arm.cup:
                self.tools[role] = VacuumGripper(role, self.plant.suction(role))
        for role, robot in self.robots.items() if config.desk else ():
            mounting = description.arms[role].mounting if role in description.arms else np.eye(4)
            self.desks[role] = Desk(robot, self.tools.get(role), mounting, config.cold_start)
        devices: list[Desk | Robot | Tool | Lift | None] = [
            *self.desks.values(),
            *self.robots.values(),
            *self.tools.values(),
            self.lift,
        ]
        self._before = [device.before_step for device in devices if device]
        self._after = [robot.after_step for robot in self.robots.values()]
        for _ in range(100):  # so that the first state shows torques and filters at rest
            self.tick()

    def tick(self) -> None:
        """One millisecond of robot time."""
        for before_step in self._before:
            before_step()
        self.plant.step()
        self.time += 1
        for after_step in self._after:
            after_step(self.time)

    def _add_base(self, policy: Policy) -> None:
        base, urdf = self.description.base, self.description.urdf
        assert base is not None
        inertia = []
        for name in WHEEL_JOINTS:
            joint, axis = urdf.joints[name], np.array(urdf.joints[name].axis)
            moving = sum(axis @ urdf.links[link].inertial.inertia @ axis for link, _ in urdf.subtree(joint.child))
            inertia.append(WHEEL_DRIVE.armature + moving)
        served, wheels = base_urdf(self.description), self.plant.joints(WHEEL_JOINTS)
        truth = functools.partial(self.plant.pose, BASE_LINK)
        self.robots["base"] = Base(served, policy, base.modules, base.wheel_radius, inertia, _GRAVITY, wheels, truth)
        lower, upper, speed = (base.lift.limits[name] for name in ("lower", "upper", "velocity"))
        self.lift = Lift(lower, upper, speed, base.lifted_mass * GRAVITY, self.plant.joints([LIFT_JOINT]))

    def _add_arm(self, role: str, arm: ArmDescription, policy: Policy, drives: ArmDrives) -> None:
        model = ArmModel(
            origins=[joint.origin for joint in arm.joints],
            links=[self.description.urdf.links[arm.link(number)].inertial for number in range(1, 8)],
            limits=[joint.limits for joint in arm.joints[:7]],
            armature=drives.armature,
            torque_lag=drives.torque_lag,
            gravity=arm.mounting[:3, :3].T @ _GRAVITY,
            end_effector=arm.end_effector,
            F_T_NE=arm.F_T_NE,
            has_hand=bool(arm.fingers),
            is_panda=arm.is_panda,
        )
        joints = self.plant.joints([joint.name for joint in arm.joints[:7]])
        urdfs = {version: self._served_urdf(role, model, version) for version in (8, 9, 10)}  # those that ask for one
        self.robots[role] = Arm(role, urdfs, policy, model, joints, self.plant.accelerometers(role))

    def _served_urdf(self, role: str, model: ArmModel, version: int) -> str:
        if self.config.served_urdf:
            return read_served_urdf(self.config.served_urdf)
        limits = limit_set(model.limits, model.is_panda, version)
        return arm_urdf(self.description, role, [{name: limits[name][i] for name in ARM_LIMITS} for i in range(7)])


def _start(role: str, arm: ArmDescription, config: RigConfig) -> dict[str, float]:
    start = {finger.name: finger.limits["upper"] for finger in arm.fingers}
    for number, (joint, q) in enumerate(zip(arm.joints[:7], config.initial_q.get(role, START_POSE), strict=True), 1):
        lower, upper = joint.limits["lower"], joint.limits["upper"]
        if not lower <= q <= upper:
            raise SetupError(
                f"--initial-q: joint {number} of {role} is {q:g}, outside its range of {lower:g} to {upper:g} rad"
            )
        start[joint.name] = q
    return start
