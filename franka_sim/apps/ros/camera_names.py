"""The cameras' names in ROS: their topics and their optical frames."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from franka_sim.world.scene.config import RigConfig

Part = Literal["image_raw", "depth", "camera_info"]


class CameraTopic(NamedTuple):
    """A topic's full name, and the camera and the part of its output that the topic carries."""

    name: str
    camera: str
    part: Part


def optical_frame(config: RigConfig, camera: str) -> str:
    own = config.scene.cameras.get(camera)
    return (own and own.frame) or f"{camera}_optical_frame"


def camera_topics(config: RigConfig, cameras: Iterable[str], namespace: str, station: bool) -> list[CameraTopic]:
    """Every camera's topics; with `station`, also under the names of Franka's station. No name is used twice."""
    found: dict[str, CameraTopic] = {}
    for camera in sorted(cameras, key=lambda name: name not in config.scene.cameras):
        for part, name in _names(config, camera, station):
            full = name if name.startswith("/") else f"{namespace}/{name}"
            found.setdefault(full, CameraTopic(full, camera, part))
    return list(found.values())


def _names(config: RigConfig, camera: str, station: bool) -> Iterator[tuple[Part, str]]:
    own = config.scene.cameras.get(camera)
    folder = f"cameras/{camera.replace('-', '_')}"
    image = (own and own.image_topic) or f"{folder}/image_raw"
    yield "image_raw", image
    yield "depth", (own and own.depth_topic) or f"{folder}/depth"
    yield "camera_info", (own and own.info_topic) or _info_beside(image)
    if station and camera in config.preset.station_topics:
        yield "image_raw", config.preset.station_topics[camera]
        yield "camera_info", _info_beside(config.preset.station_topics[camera])


def _info_beside(image: str) -> str:
    """The camera_info topic that image_transport pairs with an image topic."""
    return "".join(image.rpartition("/")[:2]) + "camera_info"
