"""One camera's video, as LeRobot reads it."""

import contextlib
from pathlib import Path
from typing import IO, Self

import av
import numpy as np
from numpy.typing import NDArray

from franka_sim.apps.recording.datasets.info import Feature

_SAMPLED = 8  # every so many rows and columns count towards the statistics
_DEPTH_FORMAT = "gray12le"
_DEEPEST = 4095  # mm, so that each of the format's levels is 1 mm
_LOSSLESS = "lossless=1:log-level=error:pools=none:bframes=0:open-gop=0"
HISTOGRAM_SHAPES = _COLOUR_LEVELS, _DEPTH_LEVELS = (3, 256), (1, _DEEPEST + 1)


def video_feature(width: int, height: int, fps: int, depth: bool = False) -> Feature:
    video: dict[str, object] = {"height": height, "width": width, "fps": fps}
    info: dict[str, object] = {"has_audio": False}
    if depth:
        video |= {"codec": "hevc", "pix_fmt": _DEPTH_FORMAT, "channels": 1, "use_log": False}
        video |= {"depth_min": 0.0, "depth_max": _DEEPEST / 1000, "shift": 0.0}
        info |= {"is_depth_map": True, "depth_unit": "mm"}
    else:
        video |= {"codec": "h264", "pix_fmt": "yuv420p", "channels": 3, "is_depth_map": False}
    info |= {f"video.{name}": value for name, value in video.items()}
    shape = [height, width, 1 if depth else 3]
    return Feature(dtype="video", shape=shape, names=["height", "width", "channels"], info=info)


class Video:
    """Encodes RGB images of shape (height, width, 3) to H.264 in an open file, and counts their levels.

    Images of `depth`, in mm, go to HEVC without loss. A pixel that is empty, or deeper than 4.095 m, is 0.
    """

    def __init__(self, file: IO[bytes], width: int, height: int, fps: int, depth: bool = False) -> None:
        self.file = file
        self._depth = depth
        self._container = av.open(f"/dev/fd/{file.fileno()}", "w", "mp4")
        quality = {"x265-params": _LOSSLESS} if depth else {"crf": "23"}
        # A keyframe every two frames, because training reads single frames at random.
        options = {"g": "2", "preset": "ultrafast", "threads": "1", **quality}
        self._stream = self._container.add_stream("libx265" if depth else "libx264", fps, options)
        self._stream.width, self._stream.height = width, height
        self._stream.pix_fmt = _DEPTH_FORMAT if depth else "yuv420p"
        self.histogram = np.zeros(_DEPTH_LEVELS if depth else _COLOUR_LEVELS, np.int64)  # of each channel's levels
        self.frames = 0

    def add(self, image: NDArray[np.uint8] | NDArray[np.uint16]) -> None:
        pixels = image * (image <= _DEEPEST) if self._depth else image
        frame = av.VideoFrame.from_ndarray(pixels, _DEPTH_FORMAT if self._depth else "rgb24")
        self._container.mux(self._stream.encode(frame))
        self.histogram += _histogram(pixels)
        self.frames += 1

    def finish(self) -> Self:
        self._container.mux(self._stream.encode())
        self._container.close()
        return self

    def close(self) -> None:
        with self.file, contextlib.suppress(OSError):  # a full disk
            self._container.close()


def sampled_histogram(path: Path, frames: int, most: int) -> NDArray[np.int64]:
    """The histogram of a stored video of so many frames, from at most `most` keyframes, evenly spread."""
    with av.open(str(path), format="mp4") as file:
        stream = file.streams.video[0]
        stream.thread_count = 1
        wanted = list((np.arange(most) + 0.5) * frames / most)
        decoded = []
        kind = _DEPTH_FORMAT if stream.pix_fmt == _DEPTH_FORMAT else "rgb24"
        for index, packet in enumerate(file.demux(stream)):
            is_due = packet.is_keyframe and bool(wanted) and wanted[0] < index + 2
            if is_due:
                wanted = [each for each in wanted if each >= index + 2]
            if is_due or not packet.size:  # the last, empty packet flushes the decoder
                decoded += [_histogram(frame.to_ndarray(format=kind)) for frame in stream.decode(packet)]
    return np.asarray(np.rint(np.sum(decoded, axis=0) * frames / len(decoded)), np.int64)


def _histogram(image: NDArray[np.generic]) -> NDArray[np.int64]:
    channels, levels = _COLOUR_LEVELS if image.ndim == 3 else _DEPTH_LEVELS
    sampled = image[::_SAMPLED, ::_SAMPLED].reshape(-1, channels).astype(np.int64)
    return np.array([np.bincount(each, minlength=levels) for each in sampled.T])
