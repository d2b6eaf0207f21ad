"""Writes links and joints as the elements of a URDF."""

from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement

from franka_sim._util.rigid import Inertial, Matrix, roll_pitch_yaw
from franka_sim.robot.description.urdf import SHAPE_SIZES, Joint, Link, Shape, Urdf

_LIMITS = {
    "limit": ("lower", "upper", "velocity", "effort"),
    "position_based_velocity_limits": ("velocity_offset", "deceleration_limit"),
}


def add_link(robot: Element, link: Link) -> None:
    element = SubElement(robot, "link", name=link.name)
    _add_inertial(element, link.inertial)
    for tag, shapes in (("visual", link.visuals), ("collision", link.collisions)):
        for shape in shapes:
            _add_shape(SubElement(element, tag), shape)


def set_inertial(urdf: Urdf, link: str, inertial: Inertial) -> None:
    """Gives a link that inertial, in the URDF's text too."""
    urdf.links[link].inertial = inertial
    if (element := urdf.edit(link)) is not None:
        element[:] = [each for each in element if each.tag != "inertial"]
        _add_inertial(element, inertial)


def _add_inertial(element: Element, inertial: Inertial) -> None:
    if inertial.mass > 0:
        inner = SubElement(element, "inertial")
        SubElement(inner, "origin", xyz=_words(inertial.com), rpy="0 0 0")
        SubElement(inner, "mass", value=str(inertial.mass))
        moments = {f"i{'xyz'[i]}{'xyz'[j]}": str(inertial.inertia[i, j]) for i in range(3) for j in range(i, 3)}
        SubElement(inner, "inertia", moments)


def add_joint(robot: Element, joint: Joint) -> None:
    element = SubElement(robot, "joint", name=joint.name, type=joint.kind)
    SubElement(element, "parent", link=joint.parent)
    SubElement(element, "child", link=joint.child)
    _add_origin(element, joint.origin)
    if joint.kind != "fixed":
        SubElement(element, "axis", xyz=_words(joint.axis))
    for tag, names in _LIMITS.items():
        if limits := {name: str(joint.limits[name]) for name in names if name in joint.limits}:
            SubElement(element, tag, limits)


def replace_joint(urdf: Urdf, name: str, joint: Joint) -> None:
    """Puts another joint in the place of that one, in the URDF's text too."""
    urdf.element[:] = [each for each in urdf.element if (each.tag, each.get("name")) != ("joint", name)]
    add_joint(urdf.element, joint)
    del urdf.joints[name]
    urdf.joints[joint.name] = joint
    urdf.edit(joint.child)


def attach(urdf: Urdf, joint: Joint, link: Link) -> None:
    """Adds a link, and the joint by which it hangs on one of the URDF's."""
    robot = Element("robot")
    add_link(robot, Link(joint.parent))
    add_link(robot, link)
    add_joint(robot, joint)
    urdf.graft(Urdf.of(robot))


def hung_on(parent: str, robot: Element, root: str, origin: Matrix) -> Urdf:
    """The robot, with its link `root` fixed at that pose on a new, empty link `parent`. It can be grafted there."""
    add_link(robot, Link(parent))
    add_joint(robot, Joint(f"{root}_fixed_joint", "fixed", parent, root, origin, (1, 0, 0), {}))
    return Urdf.of(robot)


def weld(urdf: Urdf, parent: str, link: Link, origin: Matrix) -> None:
    """Adds a link, and the fixed joint that holds it on `parent` at that pose."""
    attach(urdf, Joint(f"{link.name}_fixed_joint", "fixed", parent, link.name, origin, (1, 0, 0), {}), link)


def _add_shape(element: Element, shape: Shape) -> None:
    _add_origin(element, shape.origin)
    form = SubElement(SubElement(element, "geometry"), shape.kind)
    sizes = list(shape.size)
    for attribute, count in SHAPE_SIZES[shape.kind]:
        form.set(attribute, _words(sizes[:count]))
        del sizes[:count]
    if shape.mesh:
        form.set("filename", f"file://{shape.mesh}")
    if shape.colour and element.tag == "visual":
        material = SubElement(element, "material", name="")
        SubElement(material, "color", rgba=_words(shape.colour))
        if shape.texture:
            SubElement(material, "texture", filename=f"file://{shape.texture}")


def _add_origin(element: Element, origin: Matrix) -> None:
    SubElement(element, "origin", xyz=_words(origin[:3, 3]), rpy=_words(roll_pitch_yaw(origin)))


def _words(numbers: Iterable[float]) -> str:
    return " ".join(str(float(number) + 0.0) for number in numbers)
