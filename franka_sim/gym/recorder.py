"""Records an environment's episodes into a LeRobot dataset, with the policy's own actions."""

from collections.abc import Sequence

from franka_sim._util.errors import SetupError
from franka_sim._util.schema import parse
from franka_sim.api.errors import Refused
from franka_sim.api.requests import RecordStart
from franka_sim.gym.settings import Settings
from franka_sim.ipc.messages.datasets import AddRows, BeginEpisode, PlanEpisode
from franka_sim.recording.datasets.episodes import EpisodeWriter
from franka_sim.rig.episode_sampler import EpisodeSampler, columns
from franka_sim.rig.rig import SimulatedRig
from franka_sim.scene.export import export_rig


class Recorder:
    """An episode is saved when it ends. One that a reset cuts short is not."""

    def __init__(self, rig: SimulatedRig, settings: Settings, action_names: Sequence[str]) -> None:
        self._rig, self._writer = rig, EpisodeWriter(export_rig(rig.config), settings.dataset_dir)
        request = {"repo_id": settings.record, "fps": settings.hz, "end_effector": True, "action_names": action_names}
        request |= {name: getattr(settings, name) for name in ("cameras", "width", "height", "depth")}
        request["task"] = rig.referee.description if rig.referee else f"Move {rig.config.preset.name}."
        self._plan = self._writer.plan(PlanEpisode(parse(RecordStart, request), columns(rig)))
        self._size = len(action_names)

    def begin(self) -> None:
        self._sampler = sampler = EpisodeSampler(self._rig, self._plan.fps, self._size)
        assert sampler.about
        self._writer.begin(BeginEpisode(self._plan, sampler.about))

    def add(self, action: list[float], ends: bool) -> int | None:
        """Call it after each step. Returns the episode's index, once that is saved."""
        sampler = self._sampler
        sampler.callers_action, waiting = action, len(sampler.rows)
        sampler.publish()
        if len(sampler.rows) == waiting:  # a reflex has cut the step short
            sampler.end()
        try:
            self._writer.add(AddRows([*sampler.rows]))
            sampler.rows.clear()
            if not ends:
                return None
            self._writer.finish()
            return self._writer.save().episode_index
        except Refused as refused:
            raise SetupError(f"record: {refused}") from None

    def close(self) -> None:
        self._writer.close()
