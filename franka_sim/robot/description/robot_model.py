"""The URDFs that GetRobotModel returns, cut from the description that the physics runs on."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from franka_sim._util.errors import SetupError
from franka_sim._util.rigid import Inertial
from franka_sim.robot.description.elements import add_joint, add_link
from franka_sim.robot.description.packages import Packages
from franka_sim.robot.description.robots import ArmDescription, Description
from franka_sim.robot.description.running_gear import BASE_LINK
from franka_sim.robot.description.sources import Variant, read_urdf
from franka_sim.robot.description.urdf import Link, Urdf

_MOST_BYTES = 500_000


def arm_urdf(description: Description, role: str, limits: Sequence[Mapping[str, float]] | None = None) -> str:
    """An arm's bare chain. libfranka wants a link named exactly link8, and adds the end effector's mass itself."""
    arm = description.arms[role]
    if limits:
        limited = [replace(joint, limits=dict(each)) for joint, each in zip(arm.joints, limits, strict=False)]
        arm = replace(arm, joints=[*limited, arm.joints[7]])
    robot = Element("robot", name=arm.prefix.removeprefix(f"{role}_").rstrip("_") or description.urdf.name)
    _add_arm(robot, description, arm)
    return _text(robot)


def base_urdf(description: Description) -> str:
    """The running gear under a name that starts with tmr, which libfranka 0.21 takes for a mobile robot.

    libfranka 0.20 refuses any robot without joints 1 to 7, so a stand-in arm is attached.
    """
    robot = Element("robot", name="tmrv0_2")
    assert description.base is not None
    urdf = description.urdf
    lifted = dict(urdf.subtree(description.base.lift.child))
    links = [name for name, _ in urdf.subtree(BASE_LINK) if name not in lifted]
    for name in links:
        add_link(robot, Link(name, urdf.links[name].inertial))
    for joint in urdf.joints.values():
        if joint.parent in links and joint.child in links:
            add_joint(robot, joint)
    _add_arm(robot, description, next(iter(description.arms.values())))
    stand = SubElement(robot, "joint", name="stand_in_arm", type="fixed")
    SubElement(stand, "parent", link=BASE_LINK)
    SubElement(stand, "child", link="link0")
    return _text(robot)


def read_robot_model(path: Path) -> str:
    """The user's file, in place of an arm's own. Whether it suits a client is for that client to say."""
    try:
        text = read_urdf(path, Packages(path), Variant())
        Urdf(text).root()
        if len(text.encode()) > _MOST_BYTES:
            raise SetupError(f"it is larger than {_MOST_BYTES} bytes; a client needs only the arm's chain")
    except SetupError as error:
        raise SetupError(f"--urdf {path}: {error}") from None
    return text


def _add_arm(robot: Element, description: Description, arm: ArmDescription) -> None:
    for number in range(9):
        inertial = description.urdf.links[arm.link(number)].inertial if number < 8 else Inertial()
        add_link(robot, Link(f"link{number}", inertial))
    for number, joint in enumerate(arm.joints, 1):
        add_joint(robot, replace(joint, name=f"joint{number}", parent=f"link{number - 1}", child=f"link{number}"))


def _text(robot: Element) -> str:
    indent(robot)
    return f'<?xml version="1.0"?>\n{tostring(robot, encoding="unicode")}\n'
