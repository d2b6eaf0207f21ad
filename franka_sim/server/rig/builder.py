"""Builds each device's firmware from the description, on the plant's joints."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, fields

import numpy as np

from franka_sim._util.errors import SetupError
from franka_sim.robot.description.completion import ARM_LIMITS
from franka_sim.robot.description.dynamics import ArmDynamics
from franka_sim.robot.description.robot_model import arm_urdf, base_urdf, read_robot_model
from franka_sim.robot.description.robots import LIFT_JOINT, Description
from franka_sim.robot.description.running_gear import WHEEL_JOINTS
from franka_sim.robot.firmware.arm.arm import Arm
from franka_sim.robot.firmware.arm.nominal import ArmModel, Servos
from franka_sim.robot.firmware.arm.points import Points
from franka_sim.robot.firmware.desk.desk import Desk
from franka_sim.robot.firmware.desk.safety import SafetyController
from franka_sim.robot.firmware.journal import Journal
from franka_sim.robot.firmware.mobile.base import Base
from franka_sim.robot.firmware.mobile.spine import Lift
from franka_sim.robot.firmware.mobile.swerve import BaseData
from franka_sim.robot.firmware.policy import Policy
from franka_sim.robot.firmware.records import RobotState
from franka_sim.robot.firmware.robot import Robot
from franka_sim.robot.firmware.safety.limit_sets import limit_set
from franka_sim.robot.firmware.tool import Tool
from franka_sim.robot.tools.kind import HandSettings, ToolOptions
from franka_sim.robot.tools.kinds import KINDS
from franka_sim.server.rig.noise import NoisyState
from franka_sim.world.physics.drives import Drives
from franka_sim.world.physics.plant import Plant
from franka_sim.world.physics.terms import GRAVITY
from franka_sim.world.scene.config import RigConfig
from franka_sim.world.scene.safety.rule import Site
from franka_sim.world.scene.safety.table import read_safety
from franka_sim.world.sensors.mounts import LIDARS

_GRAVITY = np.array([0.0, 0.0, -GRAVITY])
_PROTOCOLS_WITH_URDF = (8, 9, 10)


@dataclass
class Devices:
    """A rig's emulated hardware: robots, tools, safety controllers and Desks by role, and the lift."""

    _config: RigConfig
    _description: Description
    _plant: Plant
    _drives: Drives
    _journal: Journal
    _pushes_on: Callable[[str], list[str]]
    """Gives the outside forces on a role's robot in words, for a reflex's explanation."""

    def __post_init__(self) -> None:
        config = self._config
        description = self._description
        self.robots: dict[str, Robot] = {}
        self.tools: dict[str, Tool] = {}
        self.desks: dict[str, Desk] = {}
        self.lift: Lift | None = None
        self.policy = Policy(
            enforce_motion_limits=config.enforce_motion_limits,
            abort_on_lost_packets=config.enforce_comm_constraints is not False,
            joint_discontinuity_scale=config.joint_discontinuity_scale,
            forgive_hiccups=config.enforce_comm_constraints is not True,
        )
        options = ToolOptions(config.gripper_object_width, config.scene.hand, config.scene.robotiq)
        if description.base:
            self._add_base()
        for role, arm in description.arms.items():
            self._add_arm(role)
            if tool := arm.tool:
                self.tools[role] = KINDS[tool.kind].firmware(role, tool, self._plant, options)
        has_hand = any(arm.has_franka_hand for arm in description.arms.values())
        if options.hand != HandSettings() and not has_hand:
            raise SetupError(f"{config.scene_name}: hand: no arm has a Franka Hand; remove the table, or mount one")
        self.safety = self._safety_controllers()
        for role, robot in self.robots.items() if config.desk else ():
            mounting = description.arms[role].mounting if role in description.arms else np.eye(4)
            lift = None if role in description.arms else self.lift
            self.desks[role] = Desk(robot, self.tools.get(role), lift, self.safety[role], mounting, config.cold_start)
        sensors = config.scene.sensors
        imperfect = self.robots if sensors.noise or sensors.latency else {}
        self.noisy = {role: NoisyState(robot, sensors) for role, robot in imperfect.items()}

    def shown(self, role: str) -> RobotState:
        """The robot's state as a client gets it, with the scene's noise and latency."""
        return self.noisy[role].update() if self.noisy else self.robots[role].state

    def _safety_controllers(self) -> dict[str, SafetyController]:
        """One for each robot. The robots of a mobile rig share one emergency stop."""
        entries, spheres, system = read_safety(self._config)
        controllers = {}
        for role, robot in self.robots.items():
            own = [(each.position, each.radius) for each in spheres.get(role, ())]
            points = Points(robot, own) if isinstance(robot, Arm) else None
            site = Site(robot, points, self._plant, LIDARS)
            rules = [each.kind(each.name, each.while_open, each.setting, site) for each in entries if each.role == role]
            supplied = self.tools.get(role) if points else self.lift
            controllers[role] = SafetyController(robot, supplied, points, rules, system, self._journal)
        for controller in controllers.values() if self.lift else ():
            controller.circuit = list(controllers.values())
        return controllers

    def _add_base(self) -> None:
        base, urdf = self._description.base, self._description.urdf
        assert base and self._plant.chassis
        inertia = []
        for name in WHEEL_JOINTS:
            axis = np.array(urdf.joints[name].axis)
            moving = (urdf.links[link].inertial.inertia for link, _ in urdf.subtree(urdf.joints[name].child))
            inertia.append(self._drives.armatures[name] + sum(axis @ each @ axis for each in moving))
        data = BaseData(modules=base.modules, radius=base.wheel_radius, inertia=inertia)
        mechanics = (data, _GRAVITY, self._plant.joints(WHEEL_JOINTS), self._plant.chassis.pose)
        limits = self._config.scene.limits
        model = base_urdf(self._description)
        figures = (limits.base, self._config.scene.base)
        self.robots[base.role] = Base(base.role, model, self.policy, self._journal, *mechanics, *figures)
        lower, upper, speed = (base.lift.limits[name] for name in ("lower", "upper", "velocity"))
        carriage = self._plant.joints([LIFT_JOINT])
        weight = self._description.lifted_mass * GRAVITY
        self.lift = Lift(lower, upper, speed, limits.lift.acceleration, weight, carriage, self._journal, self._on_lift)

    def _on_lift(self) -> list[str]:
        """The arms' payloads, and all that touches or pushes a robot, for a stall's explanation."""
        masses = {role: self._plant.payload_mass(role) for role in self._description.arms}
        loads = [f"{role} carries a load of {mass:g} kg" for role, mass in masses.items() if mass]
        return [*loads, *dict.fromkeys(line for role in self.robots for line in self._touching(role))]

    def _add_arm(self, role: str) -> None:
        model = arm_model(self._description, role, self._drives.arms[role], not self._drives.real_sensors)
        joints = self._plant.drives.arm_joints(role)
        urdfs = {version: self._robot_model_urdf(role, model, version) for version in _PROTOCOLS_WITH_URDF}
        accelerometers = self._plant.accelerometers(role)
        contacts = functools.partial(self._touching, role)
        self.robots[role] = arm = Arm(role, urdfs, self.policy, self._journal, model, joints, accelerometers, contacts)
        thresholds = self._config.scene.thresholds
        arm.settings.set_thresholds(thresholds.torque, thresholds.force)

    def _touching(self, role: str) -> list[str]:
        return [*self._plant.contact_log.describe(role, self.robots[role].time), *self._pushes_on(role)]

    def _robot_model_urdf(self, role: str, model: ArmModel, version: int) -> str:
        if self._config.robot_model_urdf:
            return read_robot_model(self._config.robot_model_urdf)
        limits = limit_set(model.limits, model.is_panda, version)
        return arm_urdf(self._description, role, [{name: limits[name][i] for name in ARM_LIMITS} for i in range(7)])


def arm_model(description: Description, role: str, dynamics: ArmDynamics, ideal_sensors: bool) -> ArmModel:
    """What an arm's controller knows of it. As on the robot, its gravity is that of its mounting on a level base."""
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
