"""Builds each device's firmware from the description, on the plant's joints."""

import functools
from dataclasses import fields

import numpy as np

from franka_sim._util.errors import SetupError
from franka_sim.robot.description.completion import ARM_LIMITS
from franka_sim.robot.description.dynamics import ArmDynamics
from franka_sim.robot.description.robot_model import arm_urdf, base_urdf, read_robot_model
from franka_sim.robot.description.robots import BASE_LINK, LIFT_JOINT, WHEEL_JOINTS, Description
from franka_sim.robot.firmware.arm.arm import Arm
from franka_sim.robot.firmware.arm.nominal import ArmModel, Servos
from franka_sim.robot.firmware.desk.desk import Desk
from franka_sim.robot.firmware.journal import Journal
from franka_sim.robot.firmware.mobile.base import Base
from franka_sim.robot.firmware.mobile.spine import Lift
from franka_sim.robot.firmware.policy import Policy
from franka_sim.robot.firmware.robot import Robot
from franka_sim.robot.firmware.safety.limit_sets import limit_set
from franka_sim.robot.firmware.tool import Tool
from franka_sim.robot.tools.kinds import KINDS
from franka_sim.robot.tools.options import HandSettings, ToolOptions
from franka_sim.server.rig.drivers.pushes import Pushes
from franka_sim.world.physics.plant import GRAVITY, Drives, Plant
from franka_sim.world.scene.armatures import WHEEL_ARMATURE
from franka_sim.world.scene.config import RigConfig

_GRAVITY = np.array([0.0, 0.0, -GRAVITY])
_PROTOCOLS_WITH_URDF = (8, 9, 10)


class Devices:
    """A rig's emulated hardware: robots, tools and Desks by role, the lift, and the forces from outside."""

    def __init__(
        self, config: RigConfig, description: Description, plant: Plant, drives: Drives, journal: Journal
    ) -> None:
        self._config, self._description, self._plant, self._journal = config, description, plant, journal
        self.robots: dict[str, Robot] = {}
        self.tools: dict[str, Tool] = {}
        self.desks: dict[str, Desk] = {}
        self.lift: Lift | None = None
        self.pushes = Pushes(plant, description)
        self.policy = policy = Policy(
            enforce_motion_limits=config.enforce_motion_limits,
            abort_on_lost_packets=config.enforce_comm_constraints is not False,
            joint_discontinuity_scale=config.joint_discontinuity_scale,
            forgive_hiccups=config.enforce_comm_constraints is not True,
        )
        options = ToolOptions(config.gripper_object_width, config.scene.hand)
        if description.base:
            self._add_base(policy)
        for role, arm in description.arms.items():
            self._add_arm(role, policy, drives)
            if tool := arm.tool:
                self.tools[role] = KINDS[tool.kind].firmware(role, tool, plant, options)
        has_hand = any(arm.has_franka_hand for arm in description.arms.values())
        if options.hand != HandSettings() and not has_hand:
            raise SetupError(f"{config.scene_name}: hand: no arm has a Franka Hand; remove the table, or mount one")
        for role, robot in self.robots.items() if config.desk else ():
            mounting = description.arms[role].mounting if role in description.arms else np.eye(4)
            self.desks[role] = Desk(robot, self.tools.get(role), mounting, config.cold_start)

    def _add_base(self, policy: Policy) -> None:
        base, urdf = self._description.base, self._description.urdf
        assert base is not None
        inertia = []
        for name in WHEEL_JOINTS:
            joint, axis = urdf.joints[name], np.array(urdf.joints[name].axis)
            moving = sum(axis @ urdf.links[link].inertial.inertia @ axis for link, _ in urdf.subtree(joint.child))
            inertia.append(WHEEL_ARMATURE + moving)
        robot_model, wheels = base_urdf(self._description), self._plant.joints(WHEEL_JOINTS)
        truth = functools.partial(self._plant.pose, BASE_LINK)
        limits = self._config.scene.limits
        self.robots[base.role] = Base(
            base.role,
            robot_model,
            policy,
            self._journal,
            base.modules,
            base.wheel_radius,
            inertia,
            _GRAVITY,
            wheels,
            truth,
            limits.base,
        )
        lower, upper, speed = (base.lift.limits[name] for name in ("lower", "upper", "velocity"))
        carriage, weight = self._plant.joints([LIFT_JOINT]), self._description.lifted_mass * GRAVITY
        self.lift = Lift(lower, upper, speed, limits.lift.acceleration, weight, carriage)

    def _add_arm(self, role: str, policy: Policy, drives: Drives) -> None:
        model = arm_model(self._description, role, drives.arms[role], not drives.real_sensors)
        joints = self._plant.arm_joints(role)
        urdfs = {version: self._robot_model_urdf(role, model, version) for version in _PROTOCOLS_WITH_URDF}
        accelerometers = self._plant.accelerometers(role)
        contacts = functools.partial(self._touching, role)
        self.robots[role] = Arm(role, urdfs, policy, self._journal, model, joints, accelerometers, contacts)

    def _touching(self, role: str) -> list[str]:
        return [*self._plant.contact_log.describe(role, self.robots[role].time), *self.pushes.acting_on(role)]

    def _robot_model_urdf(self, role: str, model: ArmModel, version: int) -> str:
        if self._config.robot_model_urdf:
            return read_robot_model(self._config.robot_model_urdf)
        limits = limit_set(model.limits, model.is_panda, version)
        return arm_urdf(self._description, role, [{name: limits[name][i] for name in ARM_LIMITS} for i in range(7)])


def arm_model(description: Description, role: str, dynamics: ArmDynamics, ideal_sensors: bool) -> ArmModel:
    arm = description.arms[role]
    return ArmModel(
        origins=[joint.origin for joint in arm.joints],
        links=[description.urdf.links[arm.link(number)].inertial for number in range(1, 8)],
        limits=[joint.limits for joint in arm.joints[:7]],
        servos=servos_of(dynamics),
        gravity=arm.mounting[:3, :3].T @ _GRAVITY,
        end_effector=arm.end_effector,
        F_T_NE=arm.F_T_NE,
        has_hand=arm.has_franka_hand,
        is_panda=arm.is_panda,
        ideal_sensors=ideal_sensors,
    )


def servos_of(dynamics: ArmDynamics) -> Servos:
    return Servos(**{field.name: getattr(dynamics, field.name) for field in fields(Servos)})
