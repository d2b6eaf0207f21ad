"""What the task solutions share. Robots move through their real clients, and the control API stands in for a camera.

Addresses come from the variables that `franka-sim eval` sets, and are otherwise the usual ones.
"""

import math
import os
from typing import Any, Protocol

import numpy as np
import requests
import urllib3
from numpy.typing import ArrayLike, NDArray
from pylibfranka import CartesianPose, CartesianVelocities, ControllerMode, Gripper, RealtimeConfig, Robot

Array = NDArray[np.float64]
Mount = dict[str, tuple[float, float, float]]  # a position and an rpy

_USUAL = {
    "arm": "127.0.0.1",
    "base": "127.0.0.10",
    "left": "127.0.0.11",
    "right": "127.0.0.12",
    "spine": "127.0.0.13",
    "api": "http://127.0.0.1:8337",
    "base_desk": "127.0.0.10",
    "left_desk": "127.0.0.11",
    "right_desk": "127.0.0.12",
}
# Of the base, on the norms and in SI units: within what franka_ros2 3.5 keeps to.
SPEED, ACCELERATION, TURNING_SPEED, TURNING_ACCELERATION = 0.45, 0.5, 0.48, 0.28
http = requests.Session()
http.verify = http.trust_env = False  # the certificates are self-signed, as the real ones are
urllib3.disable_warnings()


def address(name: str) -> str:
    return os.environ.get(f"FRANKA_SIM_{name.upper()}", _USUAL[name])


def look(what: str) -> Any:
    """`scene`, `state` or `health`."""
    response = http.get(f"{address('api')}/sim/{what}")
    response.raise_for_status()
    return response.json()


def turn(axis: ArrayLike, angle: float) -> Array:
    cross = np.cross(np.eye(3), np.asarray(axis, float))
    return np.asarray(np.eye(3) + math.sin(angle) * cross + (1 - math.cos(angle)) * cross @ cross)


def ease(share: float) -> float:
    """From 0 to 1, without speed or acceleration at either end."""
    return share - math.sin(math.tau * share) / math.tau


def rotation_vector(rotation: Array) -> Array:
    """Its axis, times its angle."""
    axis = (rotation - rotation.T)[(2, 0, 1), (1, 2, 0)]
    length = float(np.linalg.norm(axis))
    return axis / max(length, 1e-12) * math.atan2(length, np.trace(rotation) - 1)


def hand_down(role: str, position: ArrayLike, yaw: float, mount: Mount | None = None) -> tuple[Array, Array]:
    """In the arm's base frame: that point, and the rotation of a hand that points down.

    Both are given in the frame in which the arm's base is at `mount`, or else in the world.
    """
    mount = mount or look("state")["robots"][role]["base"]
    roll, pitch, heading = mount["rpy"]
    to_arm = (turn((0, 0, 1), heading) @ turn((0, 1, 0), pitch) @ turn((1, 0, 0), roll)).T
    return to_arm @ np.subtract(position, mount["position"]), to_arm @ turn((0, 0, 1), yaw) @ turn((1, 0, 0), math.pi)


class Fingers(Protocol):
    def grasp(self, width: float) -> bool: ...

    def open(self) -> None: ...


class FrankaHand:
    def __init__(self, role: str) -> None:
        self._gripper = Gripper(address(role))

    def grasp(self, width: float) -> bool:
        return bool(self._gripper.grasp(width, 0.1, 40.0))

    def open(self) -> None:
        self._gripper.move(0.08, 0.1)


class Arm:
    def __init__(self, role: str, hand: Fingers | None = None) -> None:
        self._role = role
        self.mount: Mount | None = None  # as for `hand_down`
        self.robot, self.hand = Robot(address(role), RealtimeConfig.kIgnore), hand or FrankaHand(role)
        self.robot.set_collision_behavior([40.0] * 7, [40.0] * 7, [50.0] * 6, [50.0] * 6)

    def move(self, position: ArrayLike, yaw: float, tilt: float = 0.0) -> None:
        """Takes the fingertips to a point in a straight line, pointing down or tilted about the line between them."""
        point, rotation = hand_down(self._role, position, yaw, self.mount)
        rotation = rotation @ turn((0, 1, 0), tilt)
        control = self.robot.start_cartesian_pose_control(ControllerMode.JointImpedance)
        state, _ = control.readOnce()
        start = np.reshape(state.O_T_EE_c, (4, 4)).T
        shift, change = point - start[:3, 3], rotation_vector(rotation @ start[:3, :3].T)
        angle = float(np.linalg.norm(change))
        axis = change / max(angle, 1e-12)
        pace = 1.5 if tilt else 1.0  # with the hand tilted, the same path asks more of joint 1
        seconds, elapsed, pose = pace * (0.6 + 3 * float(np.linalg.norm(shift)) + angle), 0.0, start.copy()
        while True:
            share = ease(elapsed / seconds)
            pose[:3, :3], pose[:3, 3] = turn(axis, share * angle) @ start[:3, :3], start[:3, 3] + share * shift
            command = CartesianPose(pose.T.ravel().tolist())
            command.motion_finished = elapsed == seconds
            control.writeOnce(command)
            if elapsed == seconds:
                return
            elapsed = min(seconds, elapsed + control.readOnce()[1].to_sec())

    def pick(self, position: ArrayLike, yaw: float, width: float) -> None:
        self.move(np.add(position, (0, 0, 0.1)), yaw)
        self.move(position, yaw)
        if not self.hand.grasp(width):
            raise SystemExit(f"{self._role}: the grasp has failed")

    def let_go(self, position: ArrayLike, yaw: float) -> None:
        self.hand.open()
        self.move(np.add(position, (0, 0, 0.1)), yaw)

    def place(self, position: ArrayLike, yaw: float) -> None:
        self.move(np.add(position, (0, 0, 0.1)), yaw)
        self.move(np.add(position, (0, 0, 0.002)), yaw)  # it drops the last 2 mm, so that the arm never presses
        self.let_go(position, yaw)


class Base:
    def __init__(self) -> None:
        self._robot = Robot(address("base"), RealtimeConfig.kIgnore)

    def drive(self, x: float, y: float, heading: float) -> None:
        """To a pose in the world, in a straight line."""
        start = look("state")["robots"]["base"]["base"]
        dx, dy, first = x - start["position"][0], y - start["position"][1], start["rpy"][2]
        way, angle = math.hypot(dx, dy), abs(heading - first)
        # `ease` peaks at twice its mean speed, and at 2 pi times its way over the time squared in acceleration. Turning
        # adds speed times turning rate to that, because the twist is in the base's own frame.
        seconds = max(
            1.0,
            2 * way / SPEED,
            2 * angle / TURNING_SPEED,
            math.sqrt(way * math.hypot(math.tau, 4 * angle) / ACCELERATION),
            math.sqrt(math.tau * angle / TURNING_ACCELERATION),
        )
        control, elapsed = self._robot.start_cartesian_velocity_control(ControllerMode.JointImpedance), 0.0
        while elapsed < seconds:
            elapsed = min(seconds, elapsed + control.readOnce()[1].to_sec())
            rate = (1 - math.cos(math.tau * elapsed / seconds)) / seconds
            now = first + ease(elapsed / seconds) * (heading - first)
            ahead, left = math.cos(now) * dx + math.sin(now) * dy, math.cos(now) * dy - math.sin(now) * dx
            command = CartesianVelocities([rate * ahead, rate * left, 0, 0, 0, rate * (heading - first)])
            command.motion_finished = elapsed == seconds
            control.writeOnce(command)


def lift(height: float, speed: float = 0.1) -> None:
    api = f"https://{address('spine')}/spine/api"
    http.post(f"{api}/spine:switch-on").raise_for_status()
    move = {"position": round(height * 1000), "velocity": round(speed * 1000), "acceleration": 300, "deceleration": 300}
    http.post(f"{api}/motion-mm:start", json=move).raise_for_status()  # blocks until the move ends
