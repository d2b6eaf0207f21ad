"""The cameras and the lidars: their readings of a given tick, for the HTTP routes and for ROS."""

import io
from collections.abc import Iterable
from fractions import Fraction

import numpy as np
from PIL import Image

from franka_sim._util.extras import require
from franka_sim._util.schema import Invalid, one_of
from franka_sim.api import answers
from franka_sim.api.errors import Refused
from franka_sim.api.poses import pose_json
from franka_sim.robot.description.running_gear import BASE_LINK
from franka_sim.server.ipc.dispatcher import Handler
from franka_sim.server.ipc.messages import sensors
from franka_sim.server.ipc.messages.view import Capture, Instant
from franka_sim.world.scene.export import import_rig
from franka_sim.world.sensors.cameras import CameraRenderer
from franka_sim.world.sensors.lidar import as_scan, measure
from franka_sim.world.sensors.mounts import LIDARS
from franka_sim.world.sensors.scenery import Scenery, Shot

_JPEG_QUALITY = 85


class SensorRenderer:
    """Poses its own copy of the model as each request's instant has it, and then draws or casts rays in it."""

    def __init__(self, rig: dict[str, object]) -> None:
        self.scenery = Scenery(import_rig(rig), textured=True)
        self.renderer = CameraRenderer(self.scenery)
        self._last_frame: tuple[sensors.DrawFrame | None, bytes] = (None, b"")

    def handlers(self) -> list[Handler]:
        return [
            sensors.ListCameras.handled_by(self.cameras),
            sensors.GetIntrinsics.handled_by(lambda request: self._intrinsics(request.name, request.size)),
            sensors.DrawFrame.handled_by(self.frame),
            sensors.DrawFilm.handled_by(self.film),
            sensors.ListLidars.handled_by(self.lidars),
            sensors.ScanLidar.handled_by(lambda request: self.scan(request.capture, request.name)),
        ]

    def cameras(self, request: sensors.ListCameras) -> answers.Cameras:
        scenery = self.at(request.instant)
        listed = {}
        for name, link in scenery.camera_links.items():
            frame, fovy = scenery.stage.camera(name)
            intrinsics = self._intrinsics(name, request.size)
            listed[name] = answers.CameraInfo(**pose_json(frame), fovy=fovy, link=link, intrinsics=intrinsics)
        return answers.Cameras(cameras=listed, segments=self.renderer.segments)

    def _intrinsics(self, name: str, size: sensors.Size) -> answers.Intrinsics:
        _find(name, self.scenery.camera_links)
        return self.renderer.intrinsics(name, *self.renderer.size(name, *size))

    def frame(self, request: sensors.DrawFrame) -> bytes:
        _find(request.name, self.scenery.camera_links)
        if request != self._last_frame[0]:  # a stream goes on while time stands
            self.at(request.capture)
            view = (request.name, *self.renderer.size(request.name, *request.size))
            file = io.BytesIO()
            if request.depth or request.segmentation:
                draw = self.renderer.depth if request.depth else self.renderer.segmentation
                Image.fromarray(draw(*view)).save(file, "PNG", compress_level=1)
            else:
                Image.fromarray(self.renderer.colour(*view)).save(file, "JPEG", quality=_JPEG_QUALITY)
            self._last_frame = (request, file.getvalue())
        return self._last_frame[1]

    def film(self, request: sensors.DrawFilm) -> bytes:
        _find(request.name, self.scenery.camera_links)
        require("datasets", "a video")
        import av

        film = request.film
        file = io.BytesIO()
        width, height = (side // 2 * 2 for side in self.renderer.size(request.name, *request.size))
        with av.open(file, "w", "mp4") as video:
            stream = video.add_stream("libx264", Fraction(1000, film.period), {"preset": "veryfast", "threads": "1"})
            stream.width, stream.height, stream.pix_fmt = width, height, "yuv420p"
            for count, frame in enumerate(film.frames):
                positions, furniture = np.split(np.frombuffer(frame), [self.scenery.model.nq])
                shot = Shot(count * film.period / 1000, film.seed)
                self.scenery.show(positions, [*furniture, *film.appearance[len(furniture) :]], shot)
                image = self.renderer.colour(request.name, width, height)
                video.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
            video.mux(stream.encode())
        return file.getvalue()

    def lidars(self, request: sensors.ListLidars) -> answers.Lidars:
        mounts = LIDARS if self.scenery.description.base else {}
        poses = {name: pose_json(self.at(request.instant).pose(BASE_LINK) @ mount) for name, mount in mounts.items()}
        return answers.Lidars(lidars=poses)

    def scan(self, capture: Capture, name: str, infinite: bool = False) -> answers.Scan:
        """A lidar's scan. A range outside its limits is None, unless it may be `infinite`."""
        _find(name, LIDARS)
        return as_scan(measure(self.at(capture), name, capture.time, capture.seed), capture.time, infinite)

    def at(self, instant: Instant | Capture) -> Scenery:
        """The scenery, posed as at that instant."""
        seed = instant.seed if isinstance(instant, Capture) else None
        self.scenery.show(instant.positions, instant.appearance, Shot(instant.time, seed))
        return self.scenery


def _find(name: str, valid: Iterable[str]) -> None:
    try:
        one_of("name", name, valid)
    except Invalid as invalid:
        raise Refused(404, "NotFound", str(invalid), "name") from None
