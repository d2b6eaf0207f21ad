"""Films kept recordings, for an evaluation that is asked for videos after its runs."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, cast

from franka_sim._util.channel import expect
from franka_sim._util.child import Child
from franka_sim._util.errors import SetupError
from franka_sim.api.errors import CallError
from franka_sim.apps.evaluation.episode import Episode
from franka_sim.server.ipc.dispatcher import Call, Message, R, Reply
from franka_sim.server.ipc.messages.sensors import DrawFilm, OpenSensors
from franka_sim.server.ipc.messages.view import Film

if TYPE_CHECKING:
    from franka_sim.apps.recording.run import Run

VIDEO_SIZE = (480, 360)
_WORKER = "franka_sim.cli.server.worker"  # it draws, in a process that can still choose its OpenGL
_PERIOD = 40  # ticks between frames, in all but a long film
_MOST_FRAMES = 2000


def video_path(episode: Episode) -> str:
    return f"videos/{episode.trial.name}.mp4"


def film_kept(folder: Path, episodes: Iterable[Episode], camera: str) -> Iterator[tuple[Episode, bytes | str]]:
    """Each run with its MP4 file's content, or with the reason why there is none. All must be of one scene."""
    from franka_sim.apps.recording.readers import open_run
    from franka_sim.apps.recording.run import Wanted

    with contextlib.ExitStack() as cleanup:
        worker = None
        for episode in episodes:
            try:
                run = open_run(folder / episode.kept["recording"], Wanted(poses=True), warn=False)
                assert run.world
                if not worker:
                    users = {"FRANKA_SIM_USERS_GL": os.environ.get("MUJOCO_GL", "")}
                    cleanup.callback((started := Child(_WORKER, env=users | os.environ)).stop)
                    _call(started, OpenSensors(run.world.rig))
                    worker = started
                seed = None if run.world.rig.get("has_ideal_sensors") else episode.seed
                yield episode, _call(worker, DrawFilm(_film(run, seed), camera, VIDEO_SIZE))
            except (SetupError, CallError) as error:
                yield episode, str(error)
                if not worker:  # it could not open the scene
                    cleanup.close()
            except ConnectionError:
                yield episode, "the process that draws has died"
                cleanup.close()
                worker = None


def _film(run: "Run", seed: int | None) -> Film:
    """Each frame has all of the scene's looks, in the place of only its furniture."""
    period = _PERIOD * (1 + (run.last - run.first) // (_PERIOD * _MOST_FRAMES))
    poses = (run.pose(at) for at in [*range(run.first, run.last, period), run.last])
    frames = [
        b"".join(pose[name].tobytes() for name in ("positions", "looks") if name in (pose.dtype.names or ()))
        for pose in poses
    ]
    return Film(frames, period, [], seed)


def _call(worker: Child, message: Message[R]) -> R:
    worker.channel.send(Call(0, message))
    if isinstance(value := expect(Reply, worker.channel.receive()).value, CallError):
        raise value
    return cast(R, value)
