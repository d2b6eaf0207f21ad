"""Finds joint angles and a gripper among a LeRobot dataset's actions, whose names and units LeRobot leaves open."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from franka_sim.robot.description.end_effectors.tool import ToolDescription
from franka_sim.robot.description.robots import ArmDescription

_RATES = {"vel", "velocity", "velocities", "speed", "dq", "delta", "rel", "relative"}
_NO_POSITION = _RATES | {"torque", "torques", "effort", "tau", "force"}
_CARTESIAN = {"cartesian", "ee", "eef", "tcp", "pose"}
_JOINTS = {"joint", "joints", "j", "q", "qpos"}
_GRIPPER = {"gripper", "grip", "finger", "fingers", "width"}
_SIDES = {"left", "right"}
# rad: what a Panda or an FR3 can reach, and the most by which a target may lie beyond that
_LOWEST = np.array([-2.91, -1.84, -2.91, -3.08, -2.9, -0.02, -3.06])
_HIGHEST = np.array([2.91, 1.84, 2.91, -0.06, 2.9, 4.63, 3.06])
_BEYOND = 0.3
_WIDEST = 0.087  # m, the widest opening of a gripper that is given as a width
_HANDS_STROKE = 0.08  # m


class Unmapped(Exception):
    """The actions are whole, but do not say where the arms are to go. The message says why."""


@dataclass(frozen=True)
class Series:
    """One number of an action, over an episode."""

    feature: str
    name: str  # or its place in the vector, if it has none
    values: NDArray[np.float64]

    @property
    def label(self) -> str:
        return f"{self.feature}.{self.name}"

    @property
    def words(self) -> set[str]:
        return _words(self.label)


@dataclass(frozen=True)
class _Arm:
    joints: Sequence[Series]
    after: Sequence[Series]  # further numbers that are counted with the joints, such as the last of motor_0 to motor_7


def set_points(
    actions: Sequence[Series], arms: Mapping[str, ArmDescription], is_ours: bool
) -> dict[str, NDArray[np.float64]]:
    """The arms' joint angles and their grippers' values, by this rig's names. `arms` is by role.

    Only in a dataset that `is_ours` are a joint's values sure to be its angles.
    """
    by_name = {each.name: each for each in reversed(actions)}
    found: dict[str, NDArray[np.float64]] = {}
    for role, arm in arms.items():
        names = [joint.name for joint in arm.joints[:7]]
        own = [_Arm([by_name[name] for name in names], ())] if by_name.keys() >= set(names) else []
        theirs = own[0] if own and is_ours else _choose(own or _for_role(actions, role, len(arms)))
        found |= {name: joint.values for name, joint in zip(names, theirs.joints, strict=True)}
        if arm.tool and arm.tool.column in by_name:
            found[arm.tool.column] = by_name[arm.tool.column].values
        elif arm.tool and (gripper := _gripper(actions, theirs, role if len(arms) > 1 else None)):
            found[arm.tool.column] = _tool_values(gripper, arm.tool)
    return found


def are_angles(values: NDArray[np.float64]) -> bool:
    """Whether (frames, 7) values are joint angles: unlike velocities and deltas, joints 4 and 6 are far from zero."""
    is_within = ((values > _LOWEST - _BEYOND) & (values < _HIGHEST + _BEYOND)).all()
    return bool(is_within and np.median(values[:, 3]) < -0.1 and np.median(values[:, 5]) > 0.2)


def _words(text: str) -> set[str]:
    return set(re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", text).lower()))


def _numbered(actions: Sequence[Series]) -> list[_Arm]:
    """Each set of seven to nine names that differ only in their last number, which counts from 0 or 1."""
    groups: dict[str, dict[int, Series]] = defaultdict(dict)
    for each in actions:
        is_other = each.words & (_NO_POSITION | _CARTESIAN) or _words(each.name) & _GRIPPER
        if not is_other and (parts := re.fullmatch(r"(.*\D)(\d{1,3})(\D*)", each.label)):
            groups[parts[1] + parts[3]][int(parts[2])] = each
    counted = (group for group in groups.values() if min(group) < 2 and max(group) - min(group) + 1 == len(group))
    rows = ([group[number] for number in sorted(group)] for group in counted if 7 <= len(group) <= 9)
    return [_Arm(row[:7], row[7:]) for row in rows]


def _for_role(actions: Sequence[Series], role: str, roles: int) -> Sequence[_Arm]:
    found = _numbered(actions)
    if named := [arm for arm in found if _is_of(arm.joints[0], role)]:
        return named
    features = [arm.joints[0].feature for arm in found]
    are_several = len(set(features)) < len(features) or len({frozenset(a.joints[0].words & _SIDES) for a in found}) > 1
    if found and roles == 1 and not are_several:
        return found
    labels = ", ".join(each.label for each in actions[:32]) + ", ..." * (len(actions) > 32)
    if not found:
        problem = "have no seven numbered joint angles, and poses, deltas, velocities and torques cannot be replayed"
    elif are_several:
        problem = f"are of several arms, of which none is named {role}; replay them on a rig with those roles"
    else:
        problem = f"are of one arm, and {roles} are to follow them; name one as the follower"
    raise Unmapped(f"its actions {problem}. They are {labels}")


def _is_of(series: Series, role: str) -> bool:
    """Whether its label names that role. A role called `arm` names no arm in particular."""
    return role != "arm" and bool(re.search(rf"(?<![a-z\d]){re.escape(role.lower())}(?![a-z\d])", series.label.lower()))


def _choose(arms: Sequence[_Arm]) -> _Arm:
    doubts = [_doubt(arm) for arm in arms]
    if all(doubts):
        raise Unmapped(f"{arms[0].joints[0].label} to {arms[0].joints[-1].label} {doubts[0]}")
    return arms[doubts.index("")]


def _doubt(arm: _Arm) -> str:
    values = np.transpose([joint.values for joint in arm.joints])
    if not are_angles(values):
        kind = "degrees or percentages" if np.abs(values).max() > 10 else "velocities, deltas or poses"
        fourth = f"joint 4 is from {values[:, 3].min():.3g} to {values[:, 3].max():.3g}"
        return f"are not a Franka arm's joint angles in rad ({fourth}). They may be {kind}, which cannot be replayed"
    is_pose = not arm.after or np.allclose(np.linalg.norm(values[:, 3:], axis=1), 1, atol=1e-3)
    if is_pose and not arm.joints[0].words & _JOINTS:
        return "could be a pose, which cannot be replayed. If they are joint angles, name them joint1 to joint7"
    return ""


def _gripper(actions: Sequence[Series], arm: _Arm, role: str | None) -> Series | None:
    """The action that moves this arm's gripper. `role` is given where several arms' must be told apart."""
    joint = arm.joints[0]
    named = [each for each in actions if each.words & _GRIPPER and not each.words & _NO_POSITION]
    named = [each for each in named if (each.words >= joint.words & _SIDES) and (not role or _is_of(each, role))]
    beside = [each for each in named if each.feature == joint.feature]
    if not beside and len(arm.after) == 2:
        return Series(joint.feature, f"{arm.after[0].name} (a finger)", arm.after[0].values)
    return next(iter((*beside, *arm.after, *named)), None)


def _tool_values(gripper: Series, tool: ToolDescription) -> NDArray[np.float64]:
    """The action in the tool's own unit. It is a width, or a share of the stroke at which 1 is open or closed.

    Values up to 0.087 are a width in m, if they reach 0.03 or the name has `width`. A `width` above 10 is in mm, and a
    `finger` is half a width. A share goes from 0 or -1 to 1, and `open` or `closed` in the name says what 1 is. Without
    either word, we guess that the episode starts open.
    """
    values = gripper.values
    words = gripper.words
    least, most = values.min(), values.max()
    scale = 2 if "finger" in words and most <= _WIDEST / 2 else 1e-3 if "width" in words and most > 10 else 1
    has_ends = words & {"open", "opening", "openness", "close", "closed", "closedness"}
    if not has_ends and least > -0.002 and (-1 if "width" in words else 0.03) < most * scale <= _WIDEST:
        stroke = tool.open - tool.closed if tool.open > tool.closed else _HANDS_STROKE
        opening = values * scale / stroke
    else:
        opening = (values + 1) / 2 if least < -0.1 else values
        if max(-least, most) > 1.1 or not (has_ends or "width" in words or abs(opening[0] - 0.5) > 0.2):
            span = f"{gripper.label} starts at {values[0]:.3g}, and goes from {least:.3g} to {most:.3g}"
            known = "a width in m, or a share from 0 or -1 to 1 that starts open or has `open` or `closed` in its name"
            raise Unmapped(f"its gripper's unit is unknown: {span}. It must be {known}")
        is_open_at_1 = any(w.startswith("open") for w in has_ends) if has_ends else "width" in words or opening[0] > 0.5
        opening = opening if is_open_at_1 else 1 - opening
    return np.asarray(tool.closed + np.clip(opening, 0, 1) * (tool.open - tool.closed))
