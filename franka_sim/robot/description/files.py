"""How a scene names a file of geometry: its kinds, its scale and mass, and its place as a tool."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Interval

from franka_sim._util.schema import Strict, Triple

MESH_SUFFIXES = (".stl", ".obj")
MJCF_SUFFIXES = (".xml", ".mjcf")
DESK_SUFFIX = ".json"
Scale = Annotated[float, Interval(ge=1e-6, le=1000)]
Mass = Annotated[float, Interval(ge=0.001, le=1000)]


@dataclass(frozen=True)
class OwnTool(Strict):
    """A user's tool: a mesh, a URDF, an MJCF file or Desk's end effector. Both poses are in the flange's frame."""

    file: str
    scale: Scale = 1.0
    mass: Mass | None = None
    position: Triple = (0.0, 0.0, 0.0)
    rpy: Triple = (0.0, 0.0, 0.0)
    tcp: Triple | None = None
    tcp_rpy: Triple = (0.0, 0.0, 0.0)
    gripper: str | None = None
    """The kind of gripper that Desk's file describes. Without one, the tool is rigid."""
