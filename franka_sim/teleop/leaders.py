"""What a follower is asked to do, by each kind of leader."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from franka_sim._util.extras import require
from franka_sim._util.rigid import Matrix, rotation_of
from franka_sim._util.schema import Invalid
from franka_sim.teleop.ik import Ik

_OPEN, _VACUUM = 0.08, 600.0
_DRIVE, _TURN, _LIFT_LEAD = 0.4, 0.5, 0.03  # m/s, rad/s, and m by which the lift's target leads it
_DEAD_ZONE = 0.15
_KEY_LASTS = 300  # ticks; a held key repeats
_ARRIVED, _BEHIND = 0.01, 0.25  # rad
_LONGEST_STEP, _PATIENCE = 200, 2000  # ticks
_FROM_XR = np.array([[0, 0, -1], [-1, 0, 0], [0, 1, 0]], float)  # x right, y up, z back; to x ahead, y left, z up
KEYS = {
    "w": (1, 0, 0, 0),
    "s": (-1, 0, 0, 0),
    "a": (0, 1, 0, 0),
    "d": (0, -1, 0, 0),
    "q": (0, 0, 1, 0),
    "e": (0, 0, -1, 0),
    "r": (0, 0, 0, 1),
    "f": (0, 0, 0, -1),
}


@dataclass
class Wish:
    poses: dict[str, Matrix] = field(default_factory=dict)
    """In each arm's base frame."""
    joints: dict[str, Sequence[float]] = field(default_factory=dict)
    tools: dict[str, float] = field(default_factory=dict)
    twist: Sequence[float] | None = None
    lift: float | None = None
    state: str = "following"


class Leader(Protocol):
    def wish(self, look: Any, controllers: Any) -> Wish: ...


def _squeezed(ik: Ik, role: str, closed: bool) -> float:
    return _VACUUM * closed if ik.scenery.description.arms[role].cup else _OPEN * (not closed)


def _drive(wish: Wish, ik: Ik, look: Any, ahead: float, left: float, turn: float, up: float) -> None:
    if base := ik.scenery.description.base:
        wish.twist = (_DRIVE * ahead, _DRIVE * left, _TURN * turn)
        wish.lift = look["joints"][base.lift.name][0] + _LIFT_LEAD * up if up else None


class ArmLeader:
    """Another arm of the scene, joint for joint."""

    def __init__(self, leader: str, roles: Sequence[str]) -> None:
        self._leader, self._roles = leader, roles

    def wish(self, look: Any, controllers: Any) -> Wish:
        wish = Wish(joints=dict.fromkeys(self._roles, look["robots"][self._leader]["q"]))
        wish.tools = dict.fromkeys(self._roles, look["tools"][self._leader]) if look["tools"] else {}
        return wish


class GizmoLeader:
    def __init__(self, ik: Ik, roles: Sequence[str]) -> None:
        self._ik, self._roles = ik, roles
        self._presses, self._until, self._closed = 0, 0, False

    def wish(self, look: Any, controllers: Any) -> Wish:
        gizmo, wish = look["gizmo"], Wish()
        wish.poses = {role: np.array(pose) for role, pose in gizmo["poses"].items() if role in self._roles and pose}
        presses, key = gizmo["keys"]
        if presses != self._presses:
            self._presses, self._until = presses, look["elapsed"] + _KEY_LASTS
            self._closed ^= key == "g"
            wish.tools = {role: _squeezed(self._ik, role, self._closed) for role in self._roles if key == "g"}
        if key in KEYS and look["elapsed"] < self._until:
            _drive(wish, self._ik, look, *KEYS[key])
        return wish


class VrLeader:
    """While its grip is squeezed, a controller's motion since then is the end effector's."""

    def __init__(self, ik: Ik, roles: Sequence[str]) -> None:
        self._ik, self._roles = ik, roles
        self._anchors: dict[str, tuple[Matrix, Matrix, Matrix]] = {}
        self._triggers: dict[str, bool] = {}

    def wish(self, look: Any, controllers: Any) -> Wish:
        wish = Wish(state="following" if controllers else "waiting for the headset")
        for role in self._roles:
            hand = (controllers or {}).get("right" if role == "arm" else role)
            if hand and hand["trigger"] != self._triggers.get(role, False):
                self._triggers[role] = hand["trigger"]
                wish.tools[role] = _squeezed(self._ik, role, hand["trigger"])
            if not (hand and hand["squeeze"]):
                self._anchors.pop(role, None)
                continue
            to_arm = self._ik.scenery.description.arms[role].mounting[:3, :3].T @ _FROM_XR
            position, axes = to_arm @ hand["position"], to_arm @ rotation_of(np.roll(hand["orientation"], 1))
            if role not in self._anchors:
                self._anchors[role] = (position, axes, self._ik.tcp(role, look))
            origin, first_axes, start = self._anchors[role]
            wish.poses[role] = pose = start.copy()
            pose[:3, 3], pose[:3, :3] = start[:3, 3] + position - origin, axes @ first_axes.T @ start[:3, :3]
        sticks = np.array([((controllers or {}).get(side) or {"stick": (0, 0)})["stick"] for side in ("left", "right")])
        (left, ahead), (turn, up) = np.where(np.abs(sticks) > _DEAD_ZONE, -sticks, 0).tolist()
        _drive(wish, self._ik, look, ahead, left, turn, up)
        return wish


class ReplayLeader:
    """An episode's actions, by robot time, once the arms have reached its first."""

    def __init__(self, ik: Ik, roles: Sequence[str], path: str, episode: int) -> None:
        self._description, self._roles = ik.scenery.description, roles
        self._fps, self._actions = _read_actions(Path(os.path.expanduser(path)), episode)
        for role in roles:
            if missing := [
                joint.name for joint in self._description.arms[role].joints[:7] if joint.name not in self._actions[0]
            ]:
                raise Invalid(
                    "leader.dataset_path", f"its actions lack {missing[0]}; they have {', '.join(self._actions[0])}"
                )
        self._clock: int | None = None
        self._seen = self._waited = 0
        self._tools: dict[str, float] = {}

    def wish(self, look: Any, controllers: Any) -> Wish:
        passed, self._seen = min(_LONGEST_STEP, look["elapsed"] - self._seen), look["elapsed"]
        frame, description = (self._clock or 0) * self._fps // 1000, self._description
        action = self._actions[min(frame, len(self._actions) - 1)]
        wish = Wish(
            joints={role: [action[joint.name] for joint in description.arms[role].joints[:7]] for role in self._roles}
        )
        gaps = [np.abs(np.subtract(goal, look["robots"][role]["q_d"])).max() for role, goal in wish.joints.items()]
        behind = max(gaps, default=0.0)
        if self._clock is None:
            wish.state, self._clock = "homing", 0 if behind < _ARRIVED else None
            return wish
        tools = {
            role: action[name]
            for role in self._roles
            for name in (f"{role}.gripper", f"{role}.vacuum")
            if name in action
        }
        twist = [action.get(f"base.{name}", 0.0) for name in ("vx", "vy", "wz")]
        # The episode waits for arms that lag, above all before a grip changes. A moving base cannot wait.
        if behind > (_BEHIND if tools == self._tools else _ARRIVED) and not any(twist) and self._waited < _PATIENCE:
            self._waited += passed
            return wish
        self._clock, self._waited = self._clock + passed, 0
        wish.tools = self._tools = tools
        if frame >= len(self._actions):
            wish.state = "finished"
        elif description.base:
            wish.twist, wish.lift = twist, action.get(description.base.lift.name)
        return wish


def _read_actions(root: Path, episode: int) -> tuple[int, list[dict[str, float]]]:
    require("datasets", "replaying an episode")
    from franka_sim.recording.datasets.actions import read_actions

    return read_actions(root, episode)
