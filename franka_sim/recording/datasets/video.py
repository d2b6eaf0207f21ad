"""One camera's video, as LeRobot reads it."""

import contextlib
from typing import IO

import av
import numpy as np
from numpy.typing import NDArray

from franka_sim.recording.datasets import statistics
from franka_sim.recording.datasets.info import Feature

_SAMPLED = 8  # every so many rows and columns count towards the statistics


def video_feature(width: int, height: int, fps: int) -> Feature:
    info: dict[str, object] = {
        "height": height,
        "width": width,
        "codec": "h264",
        "pix_fmt": "yuv420p",
        "is_depth_map": False,
        "fps": fps,
        "channels": 3,
    }
    return {
        "dtype": "video",
        "shape": [height, width, 3],
        "names": ["height", "width", "channels"],
        "info": {f"video.{name}": value for name, value in info.items()} | {"has_audio": False},
    }


class Video:
    """Encodes RGB images of shape (height, width, 3) to H.264 in an open file, and keeps their statistics."""

    def __init__(self, file: IO[bytes], width: int, height: int, fps: int) -> None:
        self._target, self._file = file, av.open(f"/dev/fd/{file.fileno()}", "w", "mp4")
        # A keyframe every two frames, because training reads single frames at random.
        self._stream = self._file.add_stream(
            "libx264", fps, {"g": "2", "crf": "23", "preset": "ultrafast", "threads": "1"}
        )
        self._stream.width, self._stream.height, self._stream.pix_fmt = width, height, "yuv420p"
        self._histogram, self._frames = np.zeros((3, 256), np.int64), 0

    def add(self, image: NDArray[np.uint8]) -> None:
        self._file.mux(self._stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        self._histogram += [
            np.bincount(channel, minlength=256) for channel in image[::_SAMPLED, ::_SAMPLED].reshape(-1, 3).T
        ]
        self._frames += 1

    def finish(self) -> tuple[IO[bytes], statistics.Stats]:
        self._file.mux(self._stream.encode())
        self._file.close()
        return self._target, statistics.of_pixels(self._histogram, self._frames)

    def close(self) -> None:
        with self._target, contextlib.suppress(OSError):  # a full disk
            self._file.close()
