"""An environment's saved state."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from franka_sim.api.variations import Span
from franka_sim.apps.learning.settings import Settings

_OBSERVING = {"time_limit", "cameras", "width", "height", "depth", "segmentation", "camera_quality", "lidars", "imu"}
_OBSERVING |= {"object_poses", "vary", "dataset_dir", "render_mode"}
"""The arguments that do not change what a start and its actions lead to."""


class Start(NamedTuple):
    """All that an episode's reset depends on."""

    seed: int
    randomize: bool | None
    keyframe: str | None
    vary: Mapping[str, Span]


@dataclass(frozen=True, eq=False)
class SavedState:
    """An instant of an episode, from `save_state`. It can be restored any number of times, and pickled.

    The environment that has saved it copies its memory back. Any other runs the episode's actions again.
    """

    settings: Settings = field(repr=False)
    start: Start
    actions: bytes = field(repr=False)
    """The episode's actions so far, as float64."""
    dice: Mapping[str, Any] = field(repr=False)
    """The state of the generator that seeds later episodes."""
    shortcuts: Mapping[object, Callable[[], None]] = field(repr=False)
    """For the rig that it was saved from, the function that copies the memory back."""

    def misfit(self, settings: Settings) -> str:
        """Why an environment with these arguments cannot take it, if it cannot."""
        for name in (each.name for each in fields(Settings) if each.name not in _OBSERVING):
            if (saved := getattr(self.settings, name)) != (given := getattr(settings, name)):
                return f"it was saved with {name}={saved!r}, and this environment has {name}={given!r}"
        return ""

    def __reduce__(self) -> tuple[Any, ...]:
        return SavedState, (self.settings, self.start, self.actions, self.dice, {})

    def __deepcopy__(self, _: object) -> "SavedState":
        return self
