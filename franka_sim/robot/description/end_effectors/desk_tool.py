"""An end effector as Desk saves it: `endeffector-config.json`, or a profile of a newer system."""

import json
import math
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
from annotated_types import Interval, Len

from franka_sim._util.errors import SetupError
from franka_sim._util.files.text import MB, read_text
from franka_sim._util.rigid import Inertial, Matrix, combined, nearest_rotation, transform
from franka_sim._util.schema import Invalid, parse
from franka_sim.api.desk_json import SAVED_PROFILE, check_inertia, parse_tool
from franka_sim.api.errors import BadValue
from franka_sim.robot.description.elements import set_inertial, weld
from franka_sim.robot.description.end_effectors.tool import ToolDescription
from franka_sim.robot.description.urdf import Joint, Link, Shape, Urdf

_ROUNDING = 2e-3  # of a rotation that was typed with three digits
_SHARES = (1, 0.75, 0.5, 0.35, 0.25, 0.15, 0.1, 0.05)  # of the fingers' masses
_GREY = (0.55, 0.55, 0.58, 1.0)
_Length = Annotated[float, Interval(ge=-2, le=2)]
_Moment = Annotated[float, Interval(ge=-1, le=1)]
_Mass = Annotated[float, Interval(ge=0, le=3)]


@dataclass(frozen=True)
class _Capsules:
    """Desk's collision model: for each capsule, three numbers in each list of points and a radius, 0 if unused."""

    pointA: tuple[_Length, ...] = ()
    pointB: tuple[_Length, ...] = ()
    radius: Annotated[tuple[Annotated[float, Interval(ge=0, le=1)], ...], Len(0, 32)] = ()


@dataclass(frozen=True)
class _Config:
    """The file endeffector-config.json. Matrices go column by column. Other keys, such as `name`, change nothing.

    The inertia must be symmetric and positive semi-definite. With a gripper, the figures hold for open fingers.
    """

    mass: _Mass
    centerOfMass: tuple[_Length, _Length, _Length]
    inertia: Annotated[tuple[_Moment, ...], Len(9, 9)]
    transformation: Annotated[tuple[_Length, ...], Len(16, 16)]
    collisionModel: _Capsules | None = None


def _read(path: Path) -> tuple[Inertial, Matrix, list[Shape]]:
    """The file's inertial, F_T_NE and capsules, all in the flange's frame."""
    try:
        data = json.loads(read_text(path, MB), object_pairs_hook=_table)
        if not isinstance(data, dict) or not data.keys() & {"mass", "centerOfMass", "inertial"}:
            raise SetupError(
                "it is no end effector of Desk's, which has mass, centerOfMass, inertia and transformation"
            )
        return (*parse_tool(data, SAVED_PROFILE), []) if "inertial" in data else _from_config(parse(_Config, data))
    except (Invalid, BadValue) as error:
        units = "; the units are kg, m, kg m^2 and rad" if re.search("than or equal|a number from", str(error)) else ""
        raise SetupError(f"{error}{units}") from None
    except (ValueError, RecursionError) as error:
        raise SetupError(f"it is not JSON: {error}; download it from Desk again") from None


def add_desk_tool(urdf: Urdf, flange: Joint, path: Path, gripper: ToolDescription | None, prefix: str) -> None:
    """Gives all that hangs on the flange the file's inertial and frame. The new links' names start with `prefix`.

    An open gripper's moving parts keep their masses, or as much of them as the inertia leaves room for, and one new
    link takes the rest. Without a gripper, that link has the file's capsules as its shape.
    """
    inertial, F_T_NE, capsules = _read(path)
    poses = dict(urdf.subtree(flange.child, gripper.positions(gripper.travel) if gripper else None))
    carrier = gripper.body if gripper else flange.child
    hinges = [joint for joint in urdf.joints_below(carrier) if gripper and joint.kind != "fixed"]
    moving = {link for joint in hinges for link, _ in urdf.subtree(joint.child)}
    fingers = combined(urdf.links[link].inertial.moved(poses[link]) for link in sorted(moving))
    if fingers.mass and inertial.mass <= fingers.mass:
        raise SetupError(f"mass: it is less than the gripper's fingers weigh, {fingers.mass:.2f} kg; is it another's?")
    for share in _SHARES:
        rest = _without(inertial, fingers.scaled(share))
        # The engine has link 7 and the rest as one body, so only their sum must be a possible one.
        moments = np.linalg.eigvalsh(combined([urdf.links[flange.parent].inertial, rest.moved(flange.origin)]).inertia)
        if moments[0] + moments[1] >= moments[2]:
            break
    for link in poses:
        set_inertial(urdf, link, urdf.links[link].inertial.scaled(share * (link in moving)))
    shapes = [] if gripper else capsules
    weld(urdf, carrier, Link(f"{prefix}body", rest, shapes, shapes), np.asarray(np.linalg.inv(poses[carrier]), float))
    weld(urdf, flange.child, Link(f"{prefix}given_tcp"), F_T_NE)


def _without(whole: Inertial, part: Inertial) -> Inertial:
    """The body that makes up the whole together with the part."""
    if not part.mass:
        return whole
    mass = whole.mass - part.mass
    point = Inertial(mass, (whole.mass * whole.com - part.mass * part.com) / mass)
    return Inertial(mass, point.com, whole.inertia - combined([point, part]).inertia)


def _table(pairs: list[tuple[str, object]]) -> dict[str, object]:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise Invalid(key[:80], "it is given twice")
    return dict(pairs)


def _from_config(config: _Config) -> tuple[Inertial, Matrix, list[Shape]]:
    pose = np.reshape(config.transformation, (4, 4)).T
    if not np.allclose(pose[3], (0, 0, 0, 1)):
        raise Invalid("transformation", "it must go column by column, and so end with x, y, z and 1")
    rotation = nearest_rotation(pose[:3, :3])
    if np.linalg.det(rotation) < 0 or not np.allclose(rotation, pose[:3, :3], rtol=0, atol=_ROUNDING):
        raise Invalid("transformation", "its first three columns must be a rotation, to three digits at least")
    pose[:3, :3] = rotation
    inertial = Inertial(config.mass, np.array(config.centerOfMass), np.reshape(config.inertia, (3, 3)).T)
    check_inertia(inertial.inertia, _ROUNDING)
    return inertial, pose, _capsules(config.collisionModel or _Capsules())


def _capsules(model: _Capsules) -> list[Shape]:
    if not len(model.pointA) == len(model.pointB) == 3 * len(model.radius):
        raise Invalid("collisionModel", "pointA and pointB must each have three numbers for each radius")
    shapes = []
    starts, ends = np.reshape([model.pointA, model.pointB], (2, len(model.radius), 3))
    for a, b, radius in zip(starts, ends, model.radius, strict=True):
        x, y, z = b - a
        pose = transform((a + b) / 2, (0, math.atan2(math.hypot(x, y), z), math.atan2(y, x)))
        if radius and (length := math.hypot(x, y, z)) > 1e-6:
            shapes.append(Shape("capsule", (radius, length), pose, _GREY))
        elif radius:
            shapes.append(Shape("sphere", (radius,), pose, _GREY))
    return shapes
