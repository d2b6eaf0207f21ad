"""The mobile base's running gear in a URDF, by the names that franka_description gives it."""

import math
from dataclasses import dataclass

from franka_sim._util.errors import SetupError
from franka_sim._util.rigid import Matrix
from franka_sim.robot.description.urdf import Joint, Urdf

BASE_LINK = "base_link"
WHEEL_JOINTS = tuple(f"tmrv0_2_joint_{n}" for n in range(4))
"""Front steering, front wheel, rear steering, rear wheel."""
ROCKER_JOINT = "rocker_arm_joint"
_CASTERS = {"front left caster": "caster_front_left", "rear right caster": "caster_rear_right"}
_DRIVES = {"front drive wheel": WHEEL_JOINTS[:2], "rear drive wheel": WHEEL_JOINTS[2:]}
_SMALLEST_WHEEL = 0.01  # m

# In kg: franka_description's figure for one link, and the figure of Franka's manual R04245 for the whole part.
_CHASSIS_MASS, _BASE_MASS = 88.954183, 130.0
_COLUMN_MASS, _SPINE_MASS = 21.909124, 45.0
_GEAR_LINKS = ("argo_drive_", "caster_", "rocker_arm_")


@dataclass(frozen=True)
class Wheel:
    """A wheel that turns on its `axle`, and with that about the upright `swivel`."""

    name: str
    swivel: Joint
    axle: Joint
    hub: Matrix
    """Its centre in the base link, in m, with all joints at zero."""
    driven: bool
    on_rocker: bool

    @property
    def radius(self) -> float:
        """The hub's height, because the base link lies on the floor."""
        return float(self.hub[2])


def find_wheels(urdf: Urdf) -> list[Wheel]:
    """The two driven wheels, front first, and then the casters that the description has."""
    poses = dict(urdf.subtree(BASE_LINK))
    rocker = urdf.joints.get(ROCKER_JOINT)
    rocking = dict(urdf.subtree(rocker.child)) if rocker else {}
    joints = _DRIVES | {name: (f"{each}_steering_joint", f"{each}_joint") for name, each in _CASTERS.items()}
    wheels = []
    for name, pair in joints.items():
        if all(each in urdf.joints and urdf.joints[each].kind == "continuous" for each in pair):
            swivel, axle = (urdf.joints[each] for each in pair)
            if axle.child not in poses:
                raise SetupError(f"joint {axle.name} must hang on a link named {BASE_LINK}")
            wheels.append(Wheel(name, swivel, axle, poses[axle.child][:3, 3], name in _DRIVES, axle.child in rocking))
            if (height := wheels[-1].radius) < _SMALLEST_WHEEL:
                raise SetupError(
                    f"joint {axle.name} is {height:.3g} m above {BASE_LINK}, which must lie on the floor, so that this "
                    f"is the wheel's radius: at least {_SMALLEST_WHEEL:g} m"
                )
    return wheels


def use_reported_masses(urdf: Urdf) -> None:
    """Makes the chassis and the spine's column as heavy as Franka's manual says, which franka_description's are not.

    A mass that is not franka_description's is the user's own, and stays.
    """
    gear = sum(link.inertial.mass for link in urdf.links.values() if link.name.startswith(_GEAR_LINKS))
    for link in urdf.links.values():
        for described, reported in ((_CHASSIS_MASS, _BASE_MASS - gear), (_COLUMN_MASS, _SPINE_MASS)):
            if math.isclose(link.inertial.mass, described, rel_tol=1e-5) and reported > described:
                link.inertial = link.inertial.scaled(reported / link.inertial.mass)
