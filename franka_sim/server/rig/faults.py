"""Fault injection: the control API's pushes, payloads, buttons, reflexes and bad networks, and its homing move.

Each function acts on one robot. It checks its request first, so a refused one changes nothing.
"""

import contextlib
import math
import random
from collections.abc import Callable, Iterator

import numpy as np

from franka_sim._util.rigid import Inertial
from franka_sim._util.schema import Invalid, one_of
from franka_sim.api import requests
from franka_sim.api.errors import DeviceError, Refused
from franka_sim.robot.fci.enums import Error, RobotMode
from franka_sim.robot.firmware.arm.arm import Arm
from franka_sim.robot.firmware.packet_faults import PacketFaults
from franka_sim.robot.firmware.robot import Robot
from franka_sim.server.rig.drivers.owners import HOMING
from franka_sim.server.rig.rig import SimulatedRig


def push(rig: SimulatedRig, robot: Robot, request: requests.Push) -> None:
    rig.pushes.start(robot, request.force, request.torque, round(request.duration * 1000))


def payload(rig: SimulatedRig, robot: Robot, request: requests.Payload) -> None:
    _arm(robot, "a flange")
    if any(request.inertia) and not request.mass:
        raise Invalid("inertia", "it needs a mass")
    rig.plant.attach_payload(robot.role, Inertial(request.mass, np.array(request.centre), np.diag(request.inertia)))


def user_stop(rig: SimulatedRig, robot: Robot, request: requests.Button) -> None:
    robot.press_stop(request.pressed)


def emergency_stop(rig: SimulatedRig, robot: Robot, request: requests.Button) -> None:
    rig.safety[robot.role].press(request.pressed)


def safe_input(rig: SimulatedRig, robot: Robot, request: requests.SafeInput) -> None:
    _arm(robot, "safe inputs")
    rig.safety[robot.role].set_input(request.name, request.open)


def tool_power(rig: SimulatedRig, robot: Robot, request: requests.Power) -> None:
    if robot.role not in rig.tools:
        raise Invalid("role", f"{robot.role} has no gripper")
    safety = rig.safety[robot.role]
    with _not_ready(robot):
        safety.set_power(True) if request.on else safety.cut_power()


def recover_safety(rig: SimulatedRig, robot: Robot, on_end: Callable[[bool], None]) -> None:
    with _not_ready(robot):
        rig.safety[robot.role].recover(on_end)


def guide(rig: SimulatedRig, robot: Robot, request: requests.Button) -> None:
    arm = _arm(robot, "guiding buttons")
    if request.pressed and (obstacle := arm.guiding_obstacle(has_desk=arm.role in rig.desks)):
        raise Refused(409, "NotIdle", f"pressed: {arm.role} cannot be guided: {obstacle}")
    arm.guide(request.pressed)


def reflex(rig: SimulatedRig, robot: Robot, request: requests.Reflex) -> None:
    one_of("error", request.error, Error.__members__)
    robot.trip([Error[request.error]], f"{request.error}\n    raised through the control API")


def packets(rig: SimulatedRig, robot: Robot, request: requests.BadNetwork) -> None:
    delay = round(request.delay * 1000)
    if abs(delay - request.delay * 1000) > 1e-6:
        raise Invalid("delay", "it must be whole milliseconds, in seconds, such as 0.003")
    until = rig.time + round(request.duration * 1000) if request.duration else math.inf
    dice = random.Random(request.seed)
    robot.timing.inject(PacketFaults(request.drop, request.drop_states, delay, request.delay_share, dice, until))


def home(rig: SimulatedRig, robot: Robot, request: requests.Home) -> None:
    arm = _arm(robot, "a home pose")
    scene = rig.config.scene
    one_of("keyframe", name := scene.start if request.keyframe is None else request.keyframe, scene.all_keyframes)
    if arm.mode not in (RobotMode.Idle, RobotMode.Move):
        raise Refused(409, "NotReady", f"role: {arm.role} is in {arm.mode.name}")
    rig.owners.claim(HOMING, [arm.role])
    rig.owners.aim(arm.role, [rig.keyframes[name][joint.name] for joint in rig.description.arms[arm.role].joints[:7]])


def link(rig: SimulatedRig, robot: Robot, request: requests.LinkState) -> None:
    """Aborts a 1 kHz motion when its link is cut. The server closes the ports."""
    if not request.connected and robot.motion and robot.motion.is_cyclic:
        error = Error.communication_constraints_violation
        robot.trip([error], f"{error.name}\n    the link was cut through the control API")


@contextlib.contextmanager
def _not_ready(robot: Robot) -> Iterator[None]:
    try:
        yield
    except DeviceError as error:
        raise Refused(409, error.code, f"{robot.role}: {error}") from None


def _arm(robot: Robot, part: str) -> Arm:
    if not isinstance(robot, Arm):
        raise Invalid("role", f"only an arm has {part}")
    return robot
