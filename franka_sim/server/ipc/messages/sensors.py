"""What the HTTP service asks of the worker that draws cameras, lidars and the IMU."""

from dataclasses import dataclass

from franka_sim.api import answers
from franka_sim.server.ipc.dispatcher import Message
from franka_sim.server.ipc.messages.view import Film, Instant


@dataclass(frozen=True)
class OpenSensors(Message[None]):
    """A new worker's first call."""

    rig: dict[str, object]


@dataclass(frozen=True)
class ListCameras(Message[answers.Cameras]):
    instant: Instant
    width: int | None
    height: int | None


@dataclass(frozen=True)
class GetIntrinsics(Message[answers.Intrinsics]):
    name: str
    width: int | None
    height: int | None


@dataclass(frozen=True)
class DrawFrame(Message[bytes]):
    """A JPEG file or, for depth or a segmentation, a PNG file."""

    instant: Instant
    name: str
    width: int | None
    height: int | None
    depth: bool = False
    segmentation: bool = False


@dataclass(frozen=True)
class DrawFilm(Message[bytes]):
    """An MP4 file."""

    film: Film
    name: str
    width: int | None
    height: int | None


@dataclass(frozen=True)
class ListLidars(Message[answers.Lidars]):
    instant: Instant


@dataclass(frozen=True)
class ScanLidar(Message[answers.Scan]):
    instant: Instant
    name: str


@dataclass(frozen=True)
class ReadImu(Message[answers.Imu]):
    instant: Instant
