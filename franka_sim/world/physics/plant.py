"""What a physics engine offers to the rig."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from franka_sim._util.compiled.program import Step
from franka_sim._util.rigid import Inertial, Matrix
from franka_sim.robot.description.dynamics import ArmDynamics
from franka_sim.robot.joints import ArmJoints, Joints, Suction
from franka_sim.world.physics.contacts import ContactLog
from franka_sim.world.physics.terms import GRAVITY as GRAVITY
from franka_sim.world.physics.terms import TIMESTEP as TIMESTEP
from franka_sim.world.physics.terms import Boxes as Boxes
from franka_sim.world.physics.terms import Diverged as Diverged
from franka_sim.world.physics.terms import Frame as Frame
from franka_sim.world.physics.terms import Ids as Ids
from franka_sim.world.physics.terms import PropJoint as PropJoint

Pull = tuple[str, Sequence[float], Sequence[float]]
"""A body, a point in its frame, and the point of the world to which a spring draws it."""


@dataclass(frozen=True)
class Drives:
    """What moves a rig's joints."""

    armatures: Mapping[str, float]
    """For each joint that moves, the inertia that its drive adds in the engine."""
    arms: Mapping[str, ArmDynamics]
    """By role."""
    real_sensors: bool


class Stage(Protocol):
    """A scene's props, by name. Poses and velocities are in the world."""

    def place(self, name: str, pose: Matrix) -> None: ...

    @property
    def joints(self) -> Mapping[str, Mapping[str, PropJoint]]:
        """By prop, the joints of its MJCF file that slide or turn."""

    def joint_state(self, joint: PropJoint) -> tuple[float, float]:
        """Its position and velocity."""

    def move_joint(self, joint: PropJoint, position: float) -> None: ...

    def paint(self, name: str, colour: Sequence[float]) -> None: ...

    def set_light(self, name: str, position: Sequence[float], look_at: Sequence[float], intensity: float) -> None: ...

    def pose(self, name: str) -> Matrix: ...

    def motion(self, name: str) -> tuple[list[float], list[float], list[float]]:
        """An object's centre of mass, its velocity and its angular velocity, to within a step."""

    def frame(self, name: str) -> Frame: ...

    def live_motion(self, name: str) -> tuple[Matrix, Matrix, Matrix]:
        """Live views of the three vectors that `motion` copies."""

    def live_position(self, joint: PropJoint) -> Matrix:
        """A live view of the joint's position, with one element."""

    def boxes(self, name: str) -> Boxes:
        """The boxes around a prop's solid shapes. `Plant.posing` brings them up to date."""

    def touching(self, name: str) -> set[str]:
        """What it touches, to within a step: props, roles, "mount" (what carries fixed arms) and "floor"."""

    def overlaps(self) -> list[tuple[str, str]]:
        """The props that lie inside something else."""

    def appearance(self) -> list[float]:
        """All that a reset can change, other than positions of joints and objects.

        For each furniture, its position and quaternion. For each prop, the colour that it was painted, or -1 three
        times. For each light, its position, direction and intensity.
        """

    def bounds(self, name: str) -> Matrix:
        """The least and the greatest x, y and z of its solid shapes as they stand, in its own frame."""

    def friction(self, name: str) -> float: ...

    def colour(self, name: str) -> list[float]: ...

    def mass(self, name: str) -> float: ...

    def light(self, name: str) -> tuple[list[float], list[float], float]:
        """Position, direction and intensity."""

    def camera(self, name: str) -> tuple[Matrix, float]:
        """The optical frame (z ahead, y down), and the vertical field of view."""


class Plant(Protocol):
    """The simulated mechanics: joint torques go in, and positions, velocities and sensor readings come out."""

    @property
    def stage(self) -> Stage: ...

    @property
    def contact_log(self) -> ContactLog: ...

    @property
    def positions(self) -> Matrix:
        """A live view of the position of every joint, loose objects' included."""

    def position_names(self) -> dict[str, int]:
        """The joints in that order, each with the count of its numbers."""

    def base_motion(self) -> list[float]:
        """The rates of x, y and yaw, then their accelerations."""

    def pin(self, joints: Mapping[str, tuple[float, float]]) -> None:
        """Writes positions and velocities. A base's are named base.x, base.y and base.yaw."""

    def pull(self, pull: Pull | None) -> None:
        """It acts until it is replaced."""

    def joints(self, names: Sequence[str]) -> Joints:
        """Of an arm's joints, it shows the true link side, and `tau` is not to be written."""

    def arm_joints(self, role: str) -> ArmJoints: ...

    def accelerometers(self, role: str) -> Matrix:
        """A live view: x, y, z of an arm's six top sensors, then of its six bottom ones."""

    def suction(self, role: str) -> Suction: ...

    def preparing(self) -> Step:
        """May do ahead the part of the next step that no force can change, which brings contacts up to date."""

    def stepping(self, diverged: Callable[[Diverged], None]) -> Step:
        """Advances by TIMESTEP, or calls `diverged`."""

    def pose(self, link: str) -> Matrix:
        """The true pose of a link in the world."""

    def frame(self, link: str) -> Frame:
        """A link's frame. `posing` brings it up to date."""

    def posing(self) -> Step:
        """Works out where the links and the props' shapes are, for `frame` and `Stage.boxes`."""

    def push(self, link: str, force: Sequence[float], torque: Sequence[float] = (0, 0, 0)) -> None:
        """Applies a wrench, in world axes, at the link's origin until it is replaced."""

    def vary(self, name: str, mass: float | None, friction: float | None) -> None:
        """Gives a prop another mass and friction. None is what it was built with."""

    def rewind_props(self) -> None:
        """Puts the props at rest, and takes their paint off. The robots are not disturbed."""

    def payload_mass(self, role: str) -> float: ...

    def attach_payload(self, role: str, payload: Inertial) -> None:
        """Replaces the load on an arm's flange. Its inertia is diagonal."""

    def rewind(self, joints: Mapping[str, float], base: Sequence[float], seed: int) -> None:
        """Forgets all that has happened. The joints are at rest at these positions, and a base at x, y and yaw.

        The seed draws the errors of real sensors.
        """

    def remember(self) -> Callable[[], None]:
        """Returns a function that brings back this instant, bit for bit, but for the pushes."""
