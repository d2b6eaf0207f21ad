"""The leaders of teleoperation: another arm, the viewer's handles, VR controllers, and a recorded episode."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from franka_sim._util.extras import require
from franka_sim._util.rigid import Matrix, rotation_of
from franka_sim.apps.teleop.ik import Ik
from franka_sim.robot.description.robots import Description
from franka_sim.server.ipc.messages.drive import DRIVE_KEYS, Observation
from franka_sim.server.ipc.messages.teleop import VrController

_DRIVE = 0.4  # m/s of the base at a full stick or a held key
_TURN = 0.5  # rad/s
_LIFT_LEAD = 0.03  # m by which the lift's target leads it
_DEAD_ZONE = 0.15  # of a stick's travel
_ARRIVED = 0.01  # rad from its target at which a replayed arm counts as there
_BEHIND = 0.25  # rad of lag at which a replay waits for its arms
_PATIENCE = 2000  # ticks that it waits at most
_LONGEST_STEP = 200  # ticks by which it advances in one cycle at most
_FROM_XR = np.array([[0, 0, -1], [-1, 0, 0], [0, 1, 0]], float)  # x right, y up, z back; to x ahead, y left, z up


@dataclass
class Goals:
    """What a leader asks for in one cycle. Each table is by role."""

    poses: dict[str, Matrix] = field(default_factory=dict)
    """4x4 end-effector poses, in each arm's base frame."""
    joints: dict[str, Sequence[float]] = field(default_factory=dict)
    tools: dict[str, float] = field(default_factory=dict)
    twist: Sequence[float] | None = None
    """The base's vx and vy in m/s, and wz in rad/s."""
    lift: float | None = None
    """The lift's height in m."""
    state: str = "following"


def _drive(goals: Goals, description: Description, observation: Observation, push: Sequence[float]) -> None:
    """`push` has the shares, from -1 to 1, of the speeds ahead, to the left, about z, and of the lift."""
    ahead, left, turn, up = push
    if base := description.base:
        goals.twist = (_DRIVE * ahead, _DRIVE * left, _TURN * turn)
        goals.lift = observation.joints[base.lift.name][0] + _LIFT_LEAD * up if up else None


@dataclass
class ArmLeader:
    """Follows another arm of the scene, joint for joint. A gripper of another kind closes by the same share."""

    description: Description
    leader: str
    roles: Sequence[str]

    def goals(self, observation: Observation, controllers: Mapping[str, VrController]) -> Goals:
        goals = Goals(joints=dict.fromkeys(self.roles, observation.robots[self.leader].q))
        if own := self.description.tools.get(self.leader):
            value = observation.tools[self.leader]
            share = (value - own.closed) / (own.open - own.closed)
            for role in self.roles:
                if tool := self.description.tools.get(role):
                    scaled = tool.closed + share * (tool.open - tool.closed)
                    goals.tools[role] = value if tool.kind == own.kind else scaled
        return goals


@dataclass
class GizmoLeader:
    """Follows the browser viewer's handles for the arms, and its keys for the base and the lift."""

    description: Description
    roles: Sequence[str]

    def goals(self, observation: Observation, controllers: Mapping[str, VrController]) -> Goals:
        if not (gizmo := observation.gizmo):  # a reset has ended teleoperation, and these targets will be refused
            return Goals()
        goals = Goals({role: np.array(pose) for role, pose in gizmo.poses.items() if role in self.roles and pose})
        if gizmo.held:
            push = np.sum([DRIVE_KEYS[name][1] for name in set(gizmo.held)], axis=0)
            _drive(goals, self.description, observation, push.tolist())
        return goals


class VrLeader:
    """Follows two VR controllers. While one's grip is squeezed, the end effector copies its motion.

    The triggers close the grippers. The left stick drives the base, and the right one turns it and moves the lift.
    A single arm is the right one. In a cell, the first two followers are the right and the left.
    """

    def __init__(self, ik: Ik, roles: Sequence[str]) -> None:
        self._ik = ik
        self._roles = roles
        self._description = ik.scenery.description
        preset = ik.scenery.config.preset
        free = (side for side in ("right", "left") if side not in map(preset.side, roles))
        self._sides = {role: preset.side(role) or next(free, "") for role in roles}
        self._anchors: dict[str, tuple[Matrix, Matrix, Matrix]] = {}
        self._triggers: dict[str, bool] = {}

    def goals(self, observation: Observation, controllers: Mapping[str, VrController]) -> Goals:
        goals = Goals(state="following" if controllers else "waiting for the headset")
        for role in self._roles:
            hand = controllers.get(self._sides[role])
            if hand and hand.trigger != self._triggers.get(role, False):
                self._triggers[role] = hand.trigger
                if tool := self._description.arms[role].tool:
                    goals.tools[role] = tool.closed if hand.trigger else tool.open
            if not (hand and hand.squeeze):
                self._anchors.pop(role, None)
                continue
            to_arm = self._description.arms[role].mounting[:3, :3].T @ _FROM_XR
            position, axes = to_arm @ hand.position, to_arm @ rotation_of(np.roll(hand.orientation, 1))
            if role not in self._anchors:
                self._anchors[role] = (position, axes, self._ik.tcp(role, observation))
            origin, first_axes, start = self._anchors[role]
            goals.poses[role] = pose = start.copy()
            pose[:3, 3] = start[:3, 3] + position - origin
            pose[:3, :3] = axes @ first_axes.T @ start[:3, :3]
        sticks = np.array([controllers[side].stick if side in controllers else (0, 0) for side in ("left", "right")])
        (left, ahead), (turn, up) = np.where(np.abs(sticks) > _DEAD_ZONE, -sticks, 0).tolist()
        _drive(goals, self._description, observation, (ahead, left, turn, up))
        return goals


class ReplayLeader:
    """Takes the arms to an episode's first action, and then plays its actions by robot time."""

    def __init__(self, description: Description, roles: Sequence[str], path: str, episode: int) -> None:
        self._base = description.base
        self._arms = {role: description.arms[role] for role in roles}
        require("datasets", "replaying an episode")
        from franka_sim.apps.recording.datasets.actions import read_actions

        self._fps, self._actions = read_actions(Path(os.path.expanduser(path)), episode, self._arms)
        self._clock: int | None = None
        self._seen = self._waited = 0
        self._tools: dict[str, float] = {}

    def goals(self, observation: Observation, controllers: Mapping[str, VrController]) -> Goals:
        passed = min(_LONGEST_STEP, observation.elapsed - self._seen)
        self._seen = observation.elapsed
        frame = int((self._clock or 0) * self._fps // 1000)
        arms = self._arms
        action = self._actions[min(frame, len(self._actions) - 1)]
        goals = Goals(joints={role: [action[joint.name] for joint in arm.joints[:7]] for role, arm in arms.items()})
        gaps = [np.abs(np.subtract(goal, observation.robots[role].q_d)).max() for role, goal in goals.joints.items()]
        behind = max(gaps, default=0.0)
        if self._clock is None:
            goals.state = "homing"
            self._clock = 0 if behind < _ARRIVED else None
            return goals
        tools = {role: action[arm.tool.column] for role, arm in arms.items() if arm.tool and arm.tool.column in action}
        twist = [action.get(f"base.{name}", 0.0) for name in ("vx", "vy", "wz")]
        # The episode waits for arms that lag, above all before a grip changes. A moving base cannot wait.
        if behind > (_BEHIND if tools == self._tools else _ARRIVED) and not any(twist) and self._waited < _PATIENCE:
            self._waited += passed
            return goals
        self._clock += passed
        self._waited = 0
        goals.tools = self._tools = tools
        if frame >= len(self._actions):
            goals.state = "finished"
        elif self._base:
            goals.twist = twist
            goals.lift = action.get(self._base.lift.name)
        return goals


Leader = ArmLeader | GizmoLeader | VrLeader | ReplayLeader
"""A source of goals, which is asked once in each cycle of teleoperation."""
