"""One camera's video, as LeRobot reads it."""

import contextlib
from typing import IO

import av
import numpy as np
from numpy.typing import NDArray

from franka_sim.recording.datasets import statistics
from franka_sim.recording.datasets.info import Feature

_SAMPLED = 8  # every so many rows and columns count towards the statistics
_DEPTH_FORMAT, _DEEPEST = "gray12le", 4095  # mm, so that each level is one


def video_feature(width: int, height: int, fps: int, depth: bool = False) -> Feature:
    info: dict[str, object] = {
        "height": height,
        "width": width,
        "codec": "h264",
        "pix_fmt": "yuv420p",
        "is_depth_map": False,
        "fps": fps,
        "channels": 3,
    }
    more: dict[str, object] = {"has_audio": False}
    if depth:
        del info["is_depth_map"]
        info |= {"codec": "hevc", "pix_fmt": _DEPTH_FORMAT, "channels": 1, "use_log": False}
        info |= {"depth_min": 0.0, "depth_max": _DEEPEST / 1000, "shift": 0.0}
        more |= {"is_depth_map": True, "depth_unit": "mm"}
    return {
        "dtype": "video",
        "shape": [height, width, 1 if depth else 3],
        "names": ["height", "width", "channels"],
        "info": {f"video.{name}": value for name, value in info.items()} | more,
    }


class Video:
    """Encodes RGB images of shape (height, width, 3) to H.264 in an open file, and keeps their statistics.

    Images of `depth`, in mm, go to HEVC without loss. What lies deeper than that can hold is 0, as is nothing.
    """

    def __init__(self, file: IO[bytes], width: int, height: int, fps: int, depth: bool = False) -> None:
        self._target, self._file = file, av.open(f"/dev/fd/{file.fileno()}", "w", "mp4")
        # A keyframe every two frames, because training reads single frames at random.
        options = {"g": "2", "preset": "ultrafast", "threads": "1"}
        options |= (
            {"x265-params": "lossless=1:log-level=error:pools=none:bframes=0:open-gop=0"} if depth else {"crf": "23"}
        )
        self._stream = self._file.add_stream("libx265" if depth else "libx264", fps, options)
        self._stream.width, self._stream.height, self._stream.pix_fmt = (
            width,
            height,
            _DEPTH_FORMAT if depth else "yuv420p",
        )
        self._histogram, self._frames = np.zeros((1, _DEEPEST + 1) if depth else (3, 256), np.int64), 0
        self._depth = depth

    def add(self, image: NDArray[np.uint8] | NDArray[np.uint16]) -> None:
        pixels = image * (image <= _DEEPEST) if self._depth else image
        self._file.mux(
            self._stream.encode(av.VideoFrame.from_ndarray(pixels, _DEPTH_FORMAT if self._depth else "rgb24"))
        )
        channels, levels = self._histogram.shape
        self._histogram += [
            np.bincount(each, minlength=levels) for each in pixels[::_SAMPLED, ::_SAMPLED].reshape(-1, channels).T
        ]
        self._frames += 1

    def finish(self) -> tuple[IO[bytes], statistics.Stats]:
        self._file.mux(self._stream.encode())
        self._file.close()
        return self._target, statistics.of_pixels(self._histogram, self._frames, 1 if self._depth else 255)

    def close(self) -> None:
        with self._target, contextlib.suppress(OSError):  # a full disk
            self._file.close()
