"""Builds a rig's description: reads its file or puts a cell together, finds the robots, and mounts their tools."""

import contextlib
import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from franka_sim._util.errors import SetupError
from franka_sim._util.rigid import Matrix, combined
from franka_sim.robot.description import completion
from franka_sim.robot.description.chains import ArmHint, Chain, find_arms
from franka_sim.robot.description.elements import hung_on
from franka_sim.robot.description.end_effectors.desk_tool import add_desk_tool
from franka_sim.robot.description.end_effectors.grippers import aligned, is_gripper, opening_angle, turned
from franka_sim.robot.description.end_effectors.own_tool import read_own_tool
from franka_sim.robot.description.end_effectors.tool import NO_TOOL, ToolDescription, ToolSource
from franka_sim.robot.description.files import DESK_SUFFIX, OwnTool
from franka_sim.robot.description.meshes import resolve_meshes
from franka_sim.robot.description.packages import Packages
from franka_sim.robot.description.robots import LIFT_JOINT, ArmDescription, BaseDescription, Description
from franka_sim.robot.description.running_gear import use_reported_masses
from franka_sim.robot.description.sources import Variant, built_in_arm, built_in_tool, read_urdf
from franka_sim.robot.description.urdf import Urdf

log = logging.getLogger(__name__)

_CELL = "cell"
_TCP = re.compile(r"(.*_)?tcp", re.IGNORECASE)


@dataclass(frozen=True)
class ExpectedRobots:
    """What to look for in a description, and what to put on it."""

    arms: Mapping[str, ArmHint]
    """How to find the arm of each role."""
    base: str | None
    """The role of the mobile base, if there must be one."""
    kinds: Mapping[str, ToolSource]
    advice_for_base: str
    advice_for_arms: str
    """The fixes that errors name, for a description with an unexpected base, or with more arms than roles."""
    tools: Mapping[str, str | OwnTool] = field(default_factory=dict)
    """By role: a kind, NO_TOOL, or the user's own. An arm that is not here keeps what it has."""
    mesh_roots: Sequence[Path] = ()
    turns: Mapping[str, float] = field(default_factory=dict)
    """By kind: the angle in rad by which a built-in gripper is turned on the flange."""


def load_description(path: Path, expected: ExpectedRobots, variant: Variant) -> Description:
    """Reads a URDF or xacro file that must hold the expected robots."""
    with _blaming(path):
        packages = Packages(path, expected.mesh_roots)
        urdf = Urdf(read_urdf(path, packages, variant))
        if not expected.base and LIFT_JOINT in urdf.joints:
            raise SetupError(f"it describes the mobile rig; {expected.advice_for_base}")
        urdf.root()
        chains = find_arms(urdf, expected.arms, expected.advice_for_arms)
        fitter = _Fitter(urdf, chains, expected)
        base = fitter.fit_base(expected.base) if expected.base else None
        resolve_meshes(urdf, packages)
    description = fitter.describe(base)
    if fitter.filled:
        log.warning("%s lacks %s, so the built-in robot's are used", path, ", ".join(fitter.filled))
    return description


def compose_cell(arms: Mapping[str, tuple[str, Matrix]], expected: ExpectedRobots) -> Description:
    """Puts built-in arms together. `arms` has each role's type of robot and its pose in the world."""
    urdf = Urdf(f'<robot name="{_CELL}"><link name="{_CELL}"/></robot>')
    chains = {}
    for role, (robot, pose) in arms.items():
        prefix = f"{role}_{robot}_"
        urdf.graft(hung_on(_CELL, built_in_arm(robot, prefix).element, f"{prefix}link0", pose))
        chains[role] = Chain([urdf.joints[f"{prefix}joint{number}"] for number in range(1, 8)])
    return _Fitter(urdf, chains, expected).describe(None)


class _Fitter:
    """Completes the arms and takes off the tools that are not wanted. `describe` then mounts those that are."""

    def __init__(self, urdf: Urdf, chains: Mapping[str, Chain], expected: ExpectedRobots) -> None:
        self._urdf = urdf
        self._chains = chains
        self._expected = expected
        self.filled = dict.fromkeys(what for chain in chains.values() for what in completion.complete_arm(urdf, chain))
        """What was taken from the built-in robots."""
        self._flanges = {role: completion.flange_joint(urdf, chain) for role, chain in chains.items()}
        for link in urdf.links.values():
            if link.name.endswith("_sc"):  # franka_ros's inflated capsules, which are for its self-collision check
                link.collisions = []
        self._angles: dict[str, float | None] = {}
        """By role, how the jaws opened of an unknown gripper that was taken off."""
        self._turns: dict[str, float] = {}
        for role, wanted in expected.tools.items():
            self._clear(role, _kind(wanted))

    def fit_base(self, role: str) -> BaseDescription:
        urdf = self._urdf
        self.filled |= dict.fromkeys(completion.complete_base(urdf, BaseDescription.of(urdf, role)))
        use_reported_masses(urdf)
        return BaseDescription.of(urdf, role)

    def _clear(self, role: str, kind: str | None) -> None:
        """Takes off the description's gripper with all that shares its branch, unless it is of that kind.

        Anything else on the flange, such as a camera in a branch of its own, stays.
        """
        urdf = self._urdf
        flange = self._flanges[role]
        try:
            tool = self._find(role)
        except SetupError:  # it only has the names of one of our kinds
            tool = None
        if tool and tool.kind == kind:
            return
        on_wrist = [each for each in urdf.children(flange.parent) if each is not flange]
        branches = [*urdf.children(flange.child), *on_wrist]
        if tool:
            gone = [each for each in branches if tool.body in dict(urdf.subtree(each.child))]
        elif gone := [each for each in branches if is_gripper(urdf, each)]:
            self._angles[role] = opening_angle(urdf, flange.child, gone[0])
            names = ", ".join(each.child for each in gone)
            log.info("%s: the description's gripper is taken off: %s, with all that hangs on it", role, names)
        its_frames = [
            each for each in branches if gone and _TCP.fullmatch(each.child) and not urdf.children(each.child)
        ]
        for branch in {each.name: each for each in (*gone, *its_frames)}.values():
            urdf.prune(branch)

    def _mount(self, role: str, wanted: str | OwnTool) -> None:
        urdf = self._urdf
        flange = self._flanges[role].child
        if (kind := _kind(wanted)) and not self._find(role):
            source = self._expected.kinds[kind]
            gripper = built_in_tool(source.macro, self._chains[role].prefix, flange)
            angle = self._angles.get(role)
            found = source.find(gripper, role, flange)
            if kind in self._expected.turns:
                self._turns[role] = self._expected.turns[kind]
                gripper = turned(gripper, self._turns[role])
            elif angle is not None and not (found and found.is_franka_hand):  # which fits the flange in one way only
                gripper = aligned(gripper, angle)
            urdf.graft(gripper)
        elif kind and kind in self._expected.turns:
            log.warning("%s: the description has mounted its own %s, so the scene does not turn it", role, kind)
        self._complete_tool(role, is_asked_for=True)
        if isinstance(wanted, OwnTool):
            prefix = f"{role}_tool_"
            with _blaming(path := Path(wanted.file)):
                if path.suffix.lower() == DESK_SUFFIX:
                    add_desk_tool(urdf, self._flanges[role], path, self._find(role), prefix)
                else:
                    urdf.graft(read_own_tool(wanted, prefix, flange, self._expected.mesh_roots))

    def _complete_tool(self, role: str, is_asked_for: bool) -> None:
        if tool := self._find(role):
            kind = self._expected.kinds[tool.kind]
            self.filled |= dict.fromkeys(completion.complete_tool(self._urdf, tool, kind, is_asked_for))

    def describe(self, base: BaseDescription | None) -> Description:
        urdf = self._urdf
        for role in self._chains:
            if wanted := self._expected.tools.get(role):
                self._mount(role, wanted)
            else:
                self._complete_tool(role, is_asked_for=False)
        mountings = dict(urdf.subtree(urdf.root()))
        description = Description(urdf, {role: self._arm(role, mountings) for role in self._chains}, base)
        known = {*description.driven_joints(), *description.followers}
        known |= {joint.name for joint in base.passive_joints} if base else set()
        hinged = (joint.name for joint in urdf.joints.values() if joint.kind not in ("fixed", "floating"))
        if held := [name for name in hinged if name not in known]:
            on_flanges = {each.name for flange in self._flanges.values() for each in urdf.joints_below(flange.child)}
            advice = ". If they are a gripper's, --tool puts one that works in its place" * bool(on_flanges & {*held})
            log.warning("nothing drives these joints, so they are held at zero: %s%s", ", ".join(held), advice)
        return description

    def _find(self, role: str) -> ToolDescription | None:
        found = (kind.find(self._urdf, role, self._flanges[role].child) for kind in self._expected.kinds.values())
        return next(filter(None, found), None)

    def _arm(self, role: str, mountings: Mapping[str, Matrix]) -> ArmDescription:
        chain = self._chains[role]
        flange = self._flanges[role]
        tool = self._find(role)
        links = dict(self._urdf.subtree(flange.child, tool.positions(tool.travel) if tool else None))
        end_effector = combined(self._urdf.links[name].inertial.moved(pose) for name, pose in links.items())
        named = (pose for name, pose in links.items() if _TCP.fullmatch(name))
        tcp = next(named, links[tool.body] @ tool.frame if tool else np.eye(4))
        mounting = mountings[chain.joints[0].parent]
        joints = [*chain.joints, flange]
        turn = self._turns.get(role, 0.0)
        return ArmDescription(chain.prefix, chain.robot, joints, tool, end_effector, tcp, mounting, turn)


def _kind(wanted: str | OwnTool) -> str | None:
    """The kind of gripper that is asked for, if any."""
    return wanted.gripper if isinstance(wanted, OwnTool) else None if wanted == NO_TOOL else wanted


@contextlib.contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except SetupError as error:
        raise SetupError(str(error) if str(path) in str(error).partition(":")[0] else f"{path}: {error}") from None
