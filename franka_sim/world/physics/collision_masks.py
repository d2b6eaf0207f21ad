"""Which links may touch. Everything collides, except pairs that overlap by construction or cannot reach.

Two geoms collide if the `contype` of one shares a bit with the `conaffinity` of the other. Ten bits stand for groups
of links, which all arms share, and twenty tell the arms apart. Bit 30 is left for the capsules of teleop/ik.py.
"""

from itertools import combinations

from franka_sim.robot.description.robots import Description
from franka_sim.robot.description.running_gear import BASE_LINK

FLOOR, FURNITURE, OBJECTS = "floor", "furniture", "objects"
GROUND = (FLOOR, FURNITURE, "surroundings")
"""The groups that a mobile base's tyres roll on."""
_ARM_SECTIONS = ("root", "root", "shoulder", "elbow", "elbow", "wrist", "wrist", "wrist")
_GROUPS = (FLOOR, FURNITURE, OBJECTS, "structure", "surroundings", "wheels", *dict.fromkeys(_ARM_SECTIONS))
_APART = {
    ("structure", "structure"),
    # The running gear is inside the chassis, and meets the ground through its tyres.
    *(("wheels", other) for other in ("structure", "wheels", *GROUND)),
    *((FURNITURE, other) for other in (FURNITURE, FLOOR, "surroundings")),
    # As in Franka's SRDF: within an arm, only links 0 to 2 can meet links 5 to 7 and the tool.
    *((section, other) for section in _ARM_SECTIONS for other in (section, "elbow")),
    *(("root", other) for other in ("shoulder", "structure", FLOOR)),
}
_CODE_BITS = 10
_CODES = [sum(1 << bit for bit in bits) for bits in combinations(range(_CODE_BITS), _CODE_BITS // 2)]
"""One for each of 252 arms, which is more than the elements of a URDF allow."""

Mask = tuple[int, int]
"""MuJoCo's `contype` and `conaffinity`."""


def collision_masks(description: Description) -> tuple[dict[str, Mask], dict[str, Mask]]:
    """The masks of each link, and of each group of links."""
    urdf = description.urdf
    groups = dict.fromkeys(urdf.links, "surroundings" if description.base else "structure")
    arm_masks: dict[str, Mask] = {}

    def assign(link: str, group: str, between_arms: Mask = (0, 0)) -> None:
        for name, _ in urdf.subtree(link):
            groups[name], arm_masks[name] = group, between_arms

    apart = _APART
    if base := description.base:
        assign(BASE_LINK, "structure")
        for joint in (*(wheel.swivel for wheel in base.wheels), *base.passive_joints):
            assign(joint.child, "wheels")
    else:  # a fixed robot may stand on its table
        apart = apart | {(FLOOR, "structure"), (FURNITURE, "structure"), (FURNITURE, "root")}
    for index, arm in enumerate(description.arms.values()):
        for number, section in enumerate(_ARM_SECTIONS):
            assign(arm.link(number), section, _between_arms(_CODES[index], section == "root"))
    for joint in urdf.joints.values():
        if joint.kind == "floating":
            assign(joint.child, OBJECTS)

    bits = {group: 1 << index for index, group in enumerate(_GROUPS)}
    masks = {
        group: (bit, sum(bits[other] for other in bits if (group, other) not in apart and (other, group) not in apart))
        for group, bit in bits.items()
    }
    links = {}
    for link, group in groups.items():
        own, meets = arm_masks.get(link, (0, 0))
        links[link] = (masks[group][0] | own, masks[group][1] | meets)
    return links, masks


def _between_arms(code: int, is_root: bool) -> Mask:
    """The bits by which a link meets every other arm, and not its own.

    No arm's code contains another's, so a code meets the complement of every code but itself. Roots overlap on a
    shared mount and cannot move away, so they stay apart: they have their code in one field and the complement in a
    second, and the other links have both in both.
    """
    first, second = len(_GROUPS), len(_GROUPS) + _CODE_BITS
    others = code ^ (1 << _CODE_BITS) - 1
    if is_root:
        return code << first, others << second
    return code << first | code << second, others << first | others << second
