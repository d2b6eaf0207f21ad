"""Which links may touch. Everything collides, except pairs that overlap by construction or cannot reach."""

from franka_sim.physics.description.robots import BASE_LINK, WHEEL_JOINTS, Description

FLOOR, FURNITURE, OBJECTS = "floor", "furniture", "objects"
_ARM_SECTIONS = ("root", "root", "shoulder", "elbow", "elbow", "wrist", "wrist", "wrist")


def collision_masks(description: Description) -> tuple[dict[str, tuple[int, int]], dict[str, tuple[int, int]]]:
    """For each link, and for each group: the bit of its group, and the bits of the groups that it meets."""
    urdf = description.urdf
    groups = dict.fromkeys(urdf.links, "surroundings" if description.base else "structure")

    def assign(link: str, group: str) -> None:
        groups.update((name, group) for name, _ in urdf.subtree(link))

    apart = {("structure", "structure"), ("structure", FLOOR), ("structure", "wheels"), ("wheels", FLOOR)}
    apart |= {(FURNITURE, other) for other in (FURNITURE, FLOOR, "surroundings")}
    if not description.base:  # a fixed robot may stand on its table
        apart |= {(FURNITURE, other) for other in ("structure", *(f"{role} root" for role in description.arms))}
    else:
        assign(BASE_LINK, "structure")
        for name in WHEEL_JOINTS:
            assign(urdf.joints[name].child, "wheels")
    for role, arm in description.arms.items():
        for number, section in enumerate(_ARM_SECTIONS):
            assign(arm.link(number), f"{role} {section}")
        # As in Franka's SRDF: within an arm, only links 0 to 2 can meet links 5 to 7 and the tool.
        apart |= {(f"{role} {section}", f"{role} {other}") for section in _ARM_SECTIONS for other in (section, "elbow")}
        apart |= {(f"{role} root", other) for other in (f"{role} shoulder", "structure", FLOOR)}
    apart.add(("left root", "right root"))
    for joint in urdf.joints.values():
        if joint.kind == "floating":
            assign(joint.child, OBJECTS)

    bits = {group: 1 << index for index, group in enumerate(sorted({FLOOR, FURNITURE, OBJECTS, *groups.values()}))}
    masks = {
        group: (bit, sum(bits[other] for other in bits if (group, other) not in apart and (other, group) not in apart))
        for group, bit in bits.items()
    }
    return {link: masks[group] for link, group in groups.items()}, masks
