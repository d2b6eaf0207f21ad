"""What the HTTP service asks of the worker that draws cameras and lidars."""

from franka_sim.api import answers
from franka_sim.server.ipc.dispatcher import Message
from franka_sim.server.ipc.messages.view import Capture, Film, Instant

Size = tuple[int | None, int | None]
"""An image's width and height in pixels, as far as they are asked for."""


class OpenSensors(Message[None]):
    """A new worker's first call, with the exported rig."""

    rig: dict[str, object]


class ListCameras(Message[answers.Cameras]):
    """Asks for every camera's pose at that instant, and its intrinsics at that image size."""

    instant: Instant
    size: Size


class GetIntrinsics(Message[answers.Intrinsics]):
    """Asks for one camera's intrinsics at that image size."""

    name: str
    size: Size


class DrawFrame(Message[bytes]):
    """Asks for a camera's image: a JPEG file or, for depth or a segmentation, a PNG file."""

    capture: Capture
    name: str
    size: Size
    depth: bool = False
    segmentation: bool = False


class DrawFilm(Message[bytes]):
    """Asks for a camera's video of that film, as an MP4 file."""

    film: Film
    name: str
    size: Size


class ListLidars(Message[answers.Lidars]):
    """Asks for the lidars, with their poses at that instant."""

    instant: Instant


class ScanLidar(Message[answers.Scan]):
    """Asks for one lidar's scan."""

    capture: Capture
    name: str
