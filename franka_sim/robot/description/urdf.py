"""A URDF as plain data: reading it, and walking its tree."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from franka_sim._util.errors import SetupError
from franka_sim._util.rigid import Inertial, Matrix, transform

Colour = tuple[float, ...]
MOST_ELEMENTS, MOST_DEPTH = 2000, 100
_LARGEST = 1e6
SHAPE_SIZES = {
    "mesh": (("scale", 3),),
    "box": (("size", 3),),
    "sphere": (("radius", 1),),
    "cylinder": (("radius", 1), ("length", 1)),
    "capsule": (("radius", 1), ("length", 1)),
}
"""The attributes of each shape, with the count of their numbers."""


class Gear(NamedTuple):
    """A constraint between two joints: the position of `joint` is `offset` plus `ratio` times that of `other`."""

    joint: str
    other: str
    ratio: float = 1.0
    offset: float = 0.0


@dataclass(frozen=True)
class Shape:
    """A link's <visual> or <collision>. `origin` is its 4x4 pose in the link, and `texture` the path of a PNG file."""

    kind: str
    size: tuple[float, ...]
    """A box's edges, a radius and a length, or a mesh's scale."""
    origin: Matrix
    colour: Colour | None = None
    mesh: str = ""
    texture: str = ""


@dataclass
class Link:
    """A rigid body of a URDF, with its inertial and its shapes in its own frame."""

    name: str
    inertial: Inertial = field(default_factory=Inertial)
    collisions: list[Shape] = field(default_factory=list)
    visuals: list[Shape] = field(default_factory=list)


@dataclass(frozen=True)
class Joint:
    """A joint of a URDF. `origin` is the 4x4 pose of the child link in the parent link, with the joint at zero."""

    name: str
    kind: str
    parent: str
    child: str
    origin: Matrix
    axis: tuple[float, ...]
    limits: dict[str, float]
    """The attributes of <limit> and <position_based_velocity_limits>, and the soft limits of <safety_controller>."""
    mimic: Gear | None = None

    def require_limits(self, names: Sequence[str]) -> None:
        if missing := [name for name in names if name not in self.limits]:
            raise SetupError(f"joint {self.name} lacks these limits: {', '.join(missing)}")


class Urdf:
    """The links and joints of a URDF, by name. Lengths are in m, and poses are 4x4 matrices."""

    def __init__(self, text: str) -> None:
        try:
            robot = ElementTree.fromstring(text)
        except ElementTree.ParseError as error:
            raise SetupError(f"not well-formed XML ({error})") from None
        if robot.tag != "robot" or robot.find("link") is None:
            raise SetupError("not a URDF: expected a <robot> element with <link> elements in it")
        if len(robot) > MOST_ELEMENTS:
            raise SetupError(f"<robot> may have {MOST_ELEMENTS} elements at most")
        palette = {each.get("name", ""): colour for each in robot.iter("material") if (colour := _rgba(each))}
        self.name = robot.get("name", "robot")
        self.element = robot
        self._text = text
        self.links: dict[str, Link] = {}
        self.joints: dict[str, Joint] = {}
        for element in robot:
            name = element.get("name", "")
            if element.tag in ("link", "joint") and name in (self.links if element.tag == "link" else self.joints):
                raise SetupError(f"{element.tag} {name} is defined twice")
            try:
                if element.tag == "link":
                    self.links[name] = _link(element, palette)
                elif element.tag == "joint":
                    self.joints[name] = _joint(element)
            except ValueError as error:
                raise SetupError(f"{element.tag} {name}: {error}") from None

    @classmethod
    def of(cls, robot: Element) -> "Urdf":
        return cls(ElementTree.tostring(robot, encoding="unicode"))

    @property
    def text(self) -> str:
        """The URDF as it was read, with what has been grafted and pruned since."""
        return self._text or ElementTree.tostring(self.element, encoding="unicode")

    def graft(self, other: "Urdf") -> None:
        """Adds all that hangs on the other's root, which has the name of one of our links."""
        root = other.root()
        if taken := sorted(self.links.keys() & other.links.keys() - {root} | self.joints.keys() & other.joints.keys()):
            raise SetupError(f"the name {taken[0]} would be used twice; rename it in the description, or take it out")
        known = {("link", root), *(("material", each.get("name")) for each in self.element.iterfind("material"))}
        self.element.extend([each for each in other.element if (each.tag, each.get("name")) not in known])
        self.links |= {name: link for name, link in other.links.items() if name != root}
        self.joints |= other.joints
        self._text = ""

    def prune(self, joint: Joint) -> None:
        """Takes out that joint, and all that hangs on it."""
        links = {name for name, _ in self.subtree(joint.child)}
        joints = {each.name for each in (joint, *self.joints_below(joint.child))}
        gone = {"link": links, "joint": joints}
        self.element[:] = [each for each in self.element if each.get("name") not in gone.get(each.tag, ())]
        self.links = {name: link for name, link in self.links.items() if name not in links}
        self.joints = {name: each for name, each in self.joints.items() if name not in joints}
        self._text = ""

    def edit(self, link: str) -> Element | None:
        """The link's element, to be changed. A flange that was added has none."""
        self._text = ""
        return next((each for each in self.element.iterfind("link") if each.get("name") == link), None)

    def root(self) -> str:
        """The link that everything hangs on. Refuses anything but one tree."""
        parents: dict[str, str] = {}
        for joint in self.joints.values():
            for link in (joint.parent, joint.child):
                if link not in self.links:
                    raise SetupError(f"joint {joint.name} refers to link {link}, which is not defined")
            if parents.setdefault(joint.child, joint.name) != joint.name:
                raise SetupError(f"link {joint.child} is the child of both {parents[joint.child]} and {joint.name}")
        roots = [link for link in self.links if link not in parents]
        if len(roots) != 1 or len(dict(self.subtree(roots[0]))) != len(self.links):
            named = ", ".join(roots) or "none"
            raise SetupError(f"the joints must join all links into one tree; its roots are: {named}")
        level = roots
        for _ in range(MOST_DEPTH):
            level = [joint.child for link in level for joint in self.children(link)]
        if level:
            raise SetupError(f"link {level[0]} hangs {MOST_DEPTH} joints deep, which is too many; flatten the chain")
        return roots[0]

    def require(self, kinds: Mapping[str, str]) -> None:
        """Refuses a URDF that does not have these joints, each of that type."""
        if missing := [name for name in kinds if name not in self.joints]:
            raise SetupError(f"it lacks joints that this rig needs: {', '.join(missing)}")
        for name, kind in kinds.items():
            if self.joints[name].kind != kind:
                raise SetupError(f"joint {name} must be {kind}, not {self.joints[name].kind}")

    def children(self, link: str) -> list[Joint]:
        return [joint for joint in self.joints.values() if joint.parent == link]

    def joints_below(self, link: str) -> list[Joint]:
        """All joints that hang on that link, directly or not, in the order of the file."""
        links = dict(self.subtree(link))
        return [joint for joint in self.joints.values() if joint.parent in links]

    def subtree(self, link: str, slides: Mapping[str, float] | None = None) -> Iterator[tuple[str, Matrix]]:
        """The link and all below it, each with its pose in that link. Joints are at zero, unless in `slides`."""
        children = defaultdict(list)
        for joint in self.joints.values():
            children[joint.parent].append(joint)
        pending = [(link, np.eye(4))]
        while pending:
            name, pose = pending.pop()
            yield name, pose
            for joint in children[name]:
                child = pose @ joint.origin
                if travel := (slides or {}).get(joint.name, 0.0) * (joint.kind == "prismatic"):
                    child = child @ transform([travel * x for x in joint.axis])
                pending.append((joint.child, child))


def _numbers(element: Element | None, attribute: str, count: int, default: str | None = None) -> tuple[float, ...]:
    text = default if element is None else element.get(attribute, default)
    if text is None:
        raise ValueError(f"the attribute {attribute} is missing")
    try:
        numbers = tuple(float(word) for word in text.split())
    except ValueError:
        numbers = ()
    if len(numbers) != count or not all(map(math.isfinite, numbers)):
        wanted = "one number" if count == 1 else f"{count} numbers separated by spaces"
        raise ValueError(f'{attribute}="{text}" should be {wanted}, with decimal points')
    if element is not None and "limit" in element.tag + attribute:  # exporters write 1e16 for no limit
        return tuple(min(max(number, -_LARGEST), _LARGEST) for number in numbers)
    if max(map(abs, numbers)) > _LARGEST:
        raise ValueError(f'{attribute}="{text}" is beyond {_LARGEST:.0f}; the units are m, kg and rad')
    return numbers


def _origin(element: Element) -> Matrix:
    origin = element.find("origin")
    return transform(_numbers(origin, "xyz", 3, "0 0 0"), _numbers(origin, "rpy", 3, "0 0 0"))


def _rgba(material: Element) -> Colour | None:
    try:
        return _numbers(material.find("color"), "rgba", 4)
    except ValueError:
        return None


def _shape(element: Element, palette: Mapping[str, Colour]) -> Shape:
    form = element.find("geometry/*")
    if form is None or form.tag not in SHAPE_SIZES:
        raise ValueError(f"<{element.tag}> needs a <geometry> with one of {', '.join(SHAPE_SIZES)}")
    material = element.find("material")
    colour = None if material is None else _rgba(material) or palette.get(material.get("name", ""))
    if form.tag == "mesh":
        texture = next((each.get("filename", "") for each in element.iterfind("material/texture")), "")
        scale = _numbers(form, "scale", 3, "1 1 1")
        return Shape("mesh", scale, _origin(element), colour, form.get("filename", ""), texture)
    size = tuple(x for attribute, count in SHAPE_SIZES[form.tag] for x in _numbers(form, attribute, count))
    return Shape(form.tag, size, _origin(element), colour)


def _link(element: Element, palette: Mapping[str, Colour]) -> Link:
    inertial = Inertial()
    if (source := element.find("inertial")) is not None:
        xx, xy, xz, yy, yz, zz = (
            _numbers(source.find("inertia"), name, 1, "0")[0] for name in ("ixx", "ixy", "ixz", "iyy", "iyz", "izz")
        )
        mass = _numbers(source.find("mass"), "value", 1)[0]
        inertial = Inertial(mass, inertia=np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])).moved(_origin(source))
    collisions, visuals = ([_shape(each, palette) for each in element.findall(tag)] for tag in ("collision", "visual"))
    return Link(element.get("name", ""), inertial, collisions, visuals)


def _joint(element: Element) -> Joint:
    parent, child = element.find("parent"), element.find("child")
    if parent is None or child is None:
        raise ValueError("<parent> or <child> is missing")
    limits = {
        attribute: _numbers(found, attribute, 1)[0]
        for tag in ("limit", "position_based_velocity_limits", "safety_controller")
        for found in element.findall(tag)
        for attribute in found.attrib
        if not attribute.startswith("k_")
    }
    axis = _numbers(element.find("axis"), "xyz", 3, "1 0 0")
    name = element.get("name", "")
    kind = element.get("type", "")
    mimic = None
    if (source := element.find("mimic")) is not None and kind != "fixed":
        gearing = *_numbers(source, "multiplier", 1, "1"), *_numbers(source, "offset", 1, "0")
        mimic = Gear(name, source.get("joint", ""), *gearing)
    return Joint(name, kind, parent.get("link", ""), child.get("link", ""), _origin(element), axis, limits, mimic)
