"""The vector environment: many rigs in the caller's process, stepped on threads."""

import contextlib
import math
import os
from collections.abc import Callable, Sequence, Sized
from dataclasses import dataclass
from typing import Annotated, Any

import gymnasium
import numpy as np
from annotated_types import Interval
from gymnasium.error import ClosedEnvironmentError, ResetNeeded
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from numpy.typing import ArrayLike, NDArray

from franka_sim._util.schema import Invalid, Strict, parse
from franka_sim.apps.cores import usable_cores
from franka_sim.apps.learning.crew import Crew
from franka_sim.apps.learning.env import FrankaEnv, SaveTruncated
from franka_sim.apps.learning.keys import Keyed

_Arrays = dict[str, NDArray[Any]]
_Info = dict[str, Any]
_USUAL_INFO = {"is_success", "score", "time"}


@dataclass(frozen=True)
class _Settings(Strict):
    """The arguments that a vector environment takes beside its rigs' own."""

    num_envs: Annotated[int, Interval(ge=1, le=4096)] = 1
    threads: Annotated[int, Interval(ge=1, le=1024)] | None = None
    autoreset_mode: AutoresetMode = AutoresetMode.NEXT_STEP
    max_episode_steps: Annotated[int, Interval(ge=1)] | None = None
    copy: bool = True  # Gymnasium's, which only permits reuse of the arrays
    disable_env_checker: bool | None = None  # `gymnasium.make`'s; these rigs have no checker


class FrankaVectorEnv(SyncVectorEnv):
    """Gives what `SyncVectorEnv` gives, bit for bit, but steps its rigs on `threads` threads.

    A rig's ticks run without the GIL. It takes the keyword arguments of `FrankaEnv`, and also `num_envs` (up to 4096),
    `threads`, Gymnasium's `autoreset_mode`, and `max_episode_steps`. An automatic reset has no options. After an error
    in a rig, or Ctrl-C, the next step needs a `reset`.

    With `record`, or with cameras on another OpenGL than EGL or OSMesa, it uses one thread. Gymnasium's "async" mode
    then uses more cores. OpenGL does not survive a fork, so that mode draws in an extra process if the program has
    drawn before or uses OSMesa, unless it is given `vector_kwargs={"context": "spawn"}`.
    """

    def __init__(self, **arguments: Any) -> None:
        # These come first, because Gymnasium 1.1 also closes an environment whose arguments were refused.
        self._rigs: list[FrankaEnv] = []
        self._crew = Crew(1)
        own = {name: arguments.pop(name) for name in _Settings.__dataclass_fields__ if name in arguments}
        own = {name: value.value if isinstance(value, AutoresetMode) else value for name, value in own.items()}
        settings = parse(_Settings, own)

        def build() -> gymnasium.Env[Any, Any]:
            self._rigs.append(rig := FrankaEnv(self._rigs[0] if self._rigs else None, **arguments))
            steps = settings.max_episode_steps
            return SaveTruncated(gymnasium.wrappers.TimeLimit(rig, steps)) if steps else rig

        try:
            super().__init__([build] * settings.num_envs, autoreset_mode=settings.autoreset_mode)
        except BaseException:
            self.close_extras()
            raise
        if (reason := _needs_one_thread(arguments)) and (settings.threads or 1) > 1:
            self.close_extras()
            raise Invalid("threads", f'it must be 1, because {reason}; vectorization_mode="async" uses more cores')
        self.threads = 1 if reason else min(settings.threads or usable_cores(), self.num_envs)
        self._crew = Crew(self.threads)
        self._seen: list[_Arrays] = [{}] * self.num_envs
        """Each rig's newest observation."""
        self._has_ended = [False] * self.num_envs
        self._unready = set(range(self.num_envs))
        """The rigs that need a reset: all at first, and those of a call that has failed."""

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[_Arrays, _Info]:
        """Starts episodes. One seed stands for `seed`, `seed + 1`, and so on. The option `reset_mask` chooses rigs."""
        count = self.num_envs
        if isinstance(seed, int | np.integer):
            seed = range(int(seed), int(seed) + count)
        seeds = [None] * count if seed is None else seed
        if not isinstance(seeds, Sized) or len(seeds) != count:
            raise Invalid("seed", f"it must be a whole number, or a list of {count}; got {seed!r}")
        options = dict(options or {})
        mask = np.asarray(options.pop("reset_mask", [True] * count))
        if mask.shape != (count,) or mask.dtype != bool or not mask.any():
            raise Invalid("reset_mask", f"it must be {count} bools, of which one at least is true; got {mask}")
        chosen: list[int] = np.flatnonzero(mask).tolist()
        infos: list[_Info] = [{}] * count

        def reset(index: int) -> None:
            each = seeds[index]
            each = int(each) if isinstance(each, np.integer) else each
            self._seen[index], infos[index] = self.envs[index].reset(seed=each, options=options)
            self._has_ended[index] = False

        self._check_ready(self._unready.difference(chosen))
        if not self._seen[0]:  # the first image starts OpenGL, which two threads must not do at once
            self._run(reset, [chosen.pop(0)])
        self._run(reset, chosen)
        return self._observation(), self._merged(infos)

    def step(self, actions: ArrayLike) -> tuple[_Arrays, NDArray[Any], NDArray[np.bool], NDArray[np.bool], _Info]:
        """Steps each rig with its row of `actions`. If a row is bad, no rig moves."""
        self._check_ready(self._unready)
        count = self.num_envs
        ended = self._has_ended
        if self.autoreset_mode is AutoresetMode.DISABLED and any(ended):
            raise ResetNeeded(f"the episode of rig {ended.index(True)} has ended; reset it with the option reset_mask")
        rows = self._checked(actions)
        outcomes: list[tuple[Any, bool, bool]] = [(0.0, False, False)] * count
        infos: list[_Info] = [{}] * count
        resets_at_once = self.autoreset_mode is AutoresetMode.SAME_STEP

        def step(index: int) -> None:
            env = self.envs[index]
            if ended[index]:
                self._seen[index], infos[index] = env.reset()
                ended[index] = False
                return
            seen, reward, terminated, truncated, info = env.step(rows[index])
            outcomes[index] = (reward, terminated, truncated)
            if (terminated or truncated) and resets_at_once:
                final = {"final_obs": seen, "final_info": info}
                seen, info = env.reset()
                info = final | info
            else:
                ended[index] = terminated or truncated
            self._seen[index], infos[index] = seen, info

        # A reset takes longest, so those go first, and no thread is left with one at the end.
        self._run(step, sorted(range(count), key=ended.__getitem__, reverse=True))
        rewards, terminated, truncated = map(np.array, zip(*outcomes, strict=True))
        return self._observation(), rewards, terminated, truncated, self._merged(infos)

    def close_extras(self, **_: Any) -> None:
        """Ends the threads, and closes every rig even if one raises."""
        self._crew.close()
        with contextlib.ExitStack() as stack:
            for rig in reversed(self._rigs):
                stack.callback(rig.close)

    def _check_ready(self, unready: set[int]) -> None:
        if self.closed:
            raise ClosedEnvironmentError("this vector environment is closed")
        if unready:
            raise ResetNeeded("reset all rigs first: they have not started, or a call has failed or was interrupted")

    def _checked(self, actions: ArrayLike) -> NDArray[np.float32]:
        from franka_sim.apps.actions import single_precision  # it imports MuJoCo, which the first rig has set up

        shape = (self.num_envs, len(names := self._rigs[0].action_names))
        if (rows := single_precision(actions)).shape != shape:
            raise Invalid("actions", f"it must be {shape[0]} rows of {', '.join(names)}; got {actions!s:.200}")
        for index, row in enumerate(rows.tolist()):
            if not (math.isfinite(sum(row)) or self._has_ended[index]):
                raise Invalid(f"actions[{index}]", f"it must be finite numbers; got {rows[index]}")
        return rows

    def _run(self, job: Callable[[int], None], indices: list[int]) -> None:
        def naming(index: int) -> None:
            try:
                job(index)
            except Exception as error:
                error.add_note(f"in rig {index} of the vector environment")
                raise

        self._unready.update(indices)
        self._crew.run(naming, indices)
        self._unready.difference_update(indices)

    def _observation(self) -> _Arrays:
        return Keyed({key: np.array([seen[key] for seen in self._seen]) for key in self.single_observation_space})  # type: ignore[attr-defined]

    def _merged(self, infos: list[_Info]) -> _Info:
        """Gymnasium's form: an array for each key, and under `_KEY` whether each rig has it."""
        merged: _Info = {}
        if all(info.keys() == _USUAL_INFO for info in infos):  # the other threads are idle meanwhile
            for key, first in infos[0].items():
                merged[key] = np.array([info[key] for info in infos], type(first))
                merged[f"_{key}"] = np.ones(len(infos), bool)
            return merged
        for index, info in enumerate(infos):
            merged = self._add_info(merged, info, index)
        return merged


def _needs_one_thread(arguments: dict[str, Any]) -> str:
    """Why rigs with these arguments cannot be stepped on other threads than the caller's, if they cannot."""
    if arguments.get("record") is not None:
        return "recorded episodes are numbered in the order in which they end"
    if arguments.get("cameras") and os.environ.get("MUJOCO_GL", "").lower() not in ("egl", "osmesa"):
        return "only EGL and OSMesa draw on other threads, and MUJOCO_GL names neither"
    return ""
