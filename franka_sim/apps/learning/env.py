"""The environment: a rig in the caller's process, stepped at a policy's rate."""

import contextlib
import math
from array import array
from collections import deque
from dataclasses import replace
from typing import Any, SupportsFloat, cast

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded
from numpy.typing import NDArray

from franka_sim._util.compiled.structs import Array
from franka_sim._util.errors import IncidentError, ReflexError
from franka_sim._util.rigid import Matrix
from franka_sim._util.schema import Invalid, one_of, parse
from franka_sim.api import requests
from franka_sim.api.answers import Margins
from franka_sim.api.control import DROID_HZ, check_gains
from franka_sim.apps.learning.quiet import filter_robots_logs, quietly
from franka_sim.apps.learning.settings import Settings
from franka_sim.apps.learning.state import SavedState, Start
from franka_sim.robot.firmware.arm.arm import Arm
from franka_sim.world.sensors.gl import choose_backend_here


class Calibration(tuple[Matrix, Matrix]):
    """A camera's 3x3 matrix and its 4x4 pose. The distortion is beside the pair, so that it unpacks as two."""

    distortion: Matrix
    """In OpenCV's order: k1, k2, p1, p2 and k3, and then k4 to k6 if the camera has those."""


class FrankaEnv(gymnasium.Env[dict[str, NDArray[Any]], NDArray[np.float32]]):
    """A Gymnasium environment around one scene's rig. A step is 1 / `hz` s of robot time.

    Its keyword arguments are these. A bad one raises ValueError, and a bad file SetupError.

    scene: A built-in scene's name, or a scene file.
    control, gains: The kind of action, and the gains of DROID's controller for the kinds that use it.
    hz: Steps in a second of robot time, from 1 to 1000.
    latency: Seconds from a step's start until its action arrives, in whole milliseconds and up to 1 s.
    time_limit: Seconds of robot time after which an episode is truncated.
    cameras, width, height: The cameras to observe, and their images' size.
    depth, segmentation: Whether to observe those images of each camera too.
    camera_quality, sensors: As the server's flags. The defaults are the scene's.
    camera_delay, camera_jitter: The images' age in s. A delay given here has no jitter unless that is given too.
    lidars, imu: The mobile rig's lidars to observe (`front`, `rear`), and whether to observe its IMU.
        A beam reads 40 m if it meets nothing, and 0 if it ends too near.
    object_poses: Whether to observe the props' true poses and joints.
    dynamics: A file from `franka-sim calibrate` for all arms, or a dictionary of such files by role.
    vary: Variations to draw for each episode. The reset's info has the drawn values as `varied`.
    torque_threshold, force_threshold: The collision thresholds of all joints, and of all Cartesian axes.
    record, dataset_dir: The `repo_id` of a LeRobot dataset to save each episode to, and its parent folder.
        The info of an episode's last step then has `episode_index`. A save that fails raises SetupError.
    render_mode: With "rgb_array", `render` draws the first camera.

    Reflexes and hints are logged only after `logging.getLogger("franka_sim").setLevel("DEBUG")`.
    """

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": Settings.hz}  # noqa: RUF012

    def __init__(self, twin: "FrankaEnv | None" = None, /, **arguments: object) -> None:
        """A `twin` has the same arguments, and shares its means of drawing."""
        defaults = {"hz": DROID_HZ} if arguments.get("control") == "droid" else {}
        self._settings = settings = parse(Settings, defaults | arguments)
        check_gains(settings.gains, settings.control)
        if abs(settings.latency * 1000 - round(settings.latency * 1000)) > 1e-6:
            raise Invalid("latency", "it must be whole milliseconds, in seconds, such as 0.05")
        if (settings.depth or settings.segmentation) and not settings.cameras:
            raise Invalid("cameras", "depth and segmentation need at least one")
        choose_backend_here()
        from franka_sim.apps.actions import TUNING, Actions
        from franka_sim.apps.learning.observations import Observer
        from franka_sim.apps.learning.recorder import Recorder
        from franka_sim.server.rig.controls import Controls
        from franka_sim.server.rig.episode_sampler import columns
        from franka_sim.server.rig.rig import SimulatedRig
        from franka_sim.world.scene.loader import load_scene, with_arms

        filter_robots_logs()
        config = with_arms(load_scene(settings.scene), settings.sensors, settings.dynamics)
        scene = replace(config.scene, camera_quality=settings.camera_quality or config.scene.camera_quality)
        if settings.camera_delay is not None or settings.camera_jitter is not None:
            delay = scene.sensors.camera_delay if settings.camera_delay is None else settings.camera_delay
            jitter = settings.camera_jitter or 0.0
            sensors = replace(scene.sensors, kind=config.sensors, camera_delay=delay, camera_jitter=jitter)
            scene = replace(scene, sensors=sensors)
        self._rig = rig = SimulatedRig(replace(config, scene=scene), has_clients=False)
        rig.plant.skip_accelerometers()  # nothing here observes them
        rig.variations.drawn(rig.layout, settings.vary)  # refuses now what the first reset would
        self._controls = Controls(rig, replace(TUNING, gains=settings.gains or TUNING.gains))
        self._actions = Actions(rig, self._controls, settings.control)
        self._observer: Observer = Observer(rig, settings, twin._observer.studio if twin else None)
        is_recorded = settings.record is not None
        self._recorder = Recorder(rig, settings, self._actions.names, self._observer) if is_recorded else None
        self._waiting: deque[tuple[int, Array]] = deque()
        """Actions that are on their way, each with the tick of the episode at which it arrives."""
        self._steps = 0
        self._score = 0.0
        self._start: Start | None = None
        self._given = array("d")
        """The episode's actions so far, one after another."""

        self.action_names = self._actions.names
        self.state_names = columns(rig)["state"]
        self.task_description = rig.referee.description if rig.referee else ""
        low, high = (bound.astype(np.float32) for bound in (self._actions.low, self._actions.high))
        self.action_space = gymnasium.spaces.Box(low, high)
        self.observation_space = self._observer.space
        self.render_mode = settings.render_mode
        self.metadata = self.metadata | {"render_fps": settings.hz}
        self._max_episode_steps = math.ceil(settings.time_limit * settings.hz - 1e-9)  # LeRobot asks by this name

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, NDArray[Any]], dict[str, Any]]:
        """Starts an episode, in the server's layout for that seed. `options` has `keyframe`, `randomize` or `vary`."""
        for name in options or ():
            one_of("options", name, ["keyframe", "randomize", "vary"])
        layout = parse(requests.Reset, {**(options or {}), "seed": seed})
        if self._recorder:
            self._recorder.end("reset")
        super().reset(seed=seed)
        seed = int(self.np_random.integers(2**31)) if seed is None else seed
        vary = layout.vary if "vary" in (options or ()) else self._settings.vary
        self._begin(Start(seed, layout.randomize, layout.keyframe, dict(vary)))
        if self._recorder:
            self._recorder.begin()
        return self._observer.observe(), self._info() | {"seed": seed, "varied": dict(self._rig.layout.varied)}

    def step(self, action: NDArray[np.float32]) -> tuple[dict[str, NDArray[Any]], float, bool, bool, dict[str, Any]]:
        """Runs one period of the policy. The reward is the task's score that this step has gained."""
        given = self._actions.checked(action)
        causes = self._advance(given)
        if (referee := self._rig.referee) and referee.failure:
            causes["failure"] = referee.failure
        info = self._info() | causes
        terminated = info["is_success"] or bool(causes)
        truncated = not terminated and self._steps >= self._max_episode_steps
        reward = info["score"] - self._score
        self._score = info["score"]
        if self._recorder:
            self._recorder.add(given.tolist())
        info |= self.end_episode() if terminated or truncated else {}
        return self._observer.observe(), reward, terminated, truncated, info

    def save_state(self) -> SavedState:
        """Saves this instant for `restore_state`, with its motions, delayed actions, noise and the task's progress.

        The first save runs the episode once more if a Hand or a vacuum gripper is at work. Wrappers' state is not
        saved, so use `time_limit` in place of `max_episode_steps`. It does not work with `record`.
        """
        from franka_sim.apps.learning.memory_image import Image, follow_commands

        if not self._start:
            raise ResetNeeded("reset the environment before you save its state")
        self._refuse_to_jump_in_a_recording()
        actions = self._given.tobytes()
        if follow_commands(self._rig.tools.values()):
            self._repeat(self._start, actions)
        image = Image(self._rig, self._controls, self._actions, self._waiting)
        dice = self.np_random.bit_generator.state
        return SavedState(self._settings, self._start, actions, dice, {self._rig: image.restore})

    def restore_state(self, state: SavedState) -> tuple[dict[str, NDArray[Any]], dict[str, Any]]:
        """Returns to a saved instant, and gives its observation and info. Later steps then repeat bit for bit.

        A state can be pickled, and restored in another environment whose arguments differ only in what it observes.
        That environment replays the episode's actions, which takes as long as they did without cameras.
        """
        if not isinstance(state, SavedState):
            raise Invalid("state", f"it must be a result of save_state; got {state!r:.80}")
        self._refuse_to_jump_in_a_recording()
        if problem := state.misfit(self._settings):
            raise Invalid("state", problem)
        if shortcut := state.shortcuts.get(self._rig):
            with quietly():
                shortcut()
            self._start = state.start
            self._given = array("d", state.actions)
            self._steps = len(self._given) // len(self.action_names)
        else:
            self._repeat(state.start, state.actions)
        self.np_random.bit_generator.state = state.dice
        info = self._info()
        self._score = info["score"] if self._steps else 0.0
        return self._observer.observe(), info

    def end_episode(self) -> dict[str, int]:
        """Saves the episode that is being recorded, if any. Returns its `episode_index`, for a step's info."""
        index = self._recorder.end() if self._recorder else None
        return {} if index is None else {"episode_index": index}

    def render(self) -> NDArray[np.uint8] | None:
        """An RGB image from the first of its cameras, or else of the scene's."""
        if not self.render_mode:
            return None
        config = self._rig.config
        settings = self._settings
        name = next(iter((*settings.cameras, *config.scene.cameras)), config.preset.camera)
        return self._observer.renderer.colour(name, settings.width, settings.height)

    def calibration(self, camera: str) -> Calibration:
        """A camera's 3x3 matrix at the images' size, and the 4x4 pose of its optical frame in the world."""
        scenery = self._observer.scenery
        one_of("camera", camera, scenery.camera_links)
        lens = self._observer.renderer.intrinsics(camera, self._settings.width, self._settings.height)
        projection = [[lens["fx"], 0, lens["cx"]], [0, lens["fy"], lens["cy"]], [0, 0, 1]]
        found = Calibration((np.array(projection), scenery.stage.camera(camera)[0]))
        found.distortion = np.array(lens["distortion"])
        return found

    @property
    def segments(self) -> list[str]:
        """What each value of a segmentation stands for."""
        return self._observer.renderer.segments

    def state(self) -> list[float]:
        """A dataset's `observation.state`, whose names are `state_names`."""
        from franka_sim.server.rig.episode_sampler import vectors

        return vectors(self._rig)[0]

    def margins(self) -> Margins:
        """How close each robot has come to each of its limits, as GET /sim/margins gives it."""
        from franka_sim.server.rig import report

        return report.margins(self._rig)

    def close(self) -> None:
        with contextlib.closing(self._observer):
            if self._recorder:
                self._recorder.close()

    def _begin(self, start: Start) -> None:
        with quietly():
            self._rig.reset(start.seed, start.randomize, True, start.keyframe, start.vary)
        self._controls.clear()
        for arm in self._rig.robots.values():
            if isinstance(arm, Arm):
                arm.settings.set_thresholds(self._settings.torque_threshold, self._settings.force_threshold)
        self._waiting.clear()
        self._steps = 0
        self._score = 0.0
        self._start = start
        self._given = array("d")

    def _advance(self, action: Array) -> dict[str, Any]:
        """Runs one step's ticks. Returns the explanation of a reflex or an incident, by that word."""
        first, end = (round(steps * 1000 / self._settings.hz) for steps in (self._steps, self._steps + 1))
        self._steps += 1
        self._given.frombytes(action.tobytes())
        self._waiting.append((first + round(self._settings.latency * 1000), action))
        try:
            with quietly():
                self._run(first, end)
        except IncidentError as error:
            return {"incident": str(error)}
        except ReflexError as error:
            return {"reflex": str(error)}
        return {}

    def _repeat(self, start: Start, actions: bytes) -> None:
        """Runs an episode again, without observing it."""
        score = self._score
        self._begin(start)
        for action in np.frombuffer(actions).reshape(-1, len(self.action_names)):
            self._advance(action)
        self._score = score

    def _refuse_to_jump_in_a_recording(self) -> None:
        if self._recorder:
            raise Invalid("record", "a recorded episode cannot jump; save and restore in an environment without it")

    def _run(self, now: int, end: int) -> None:
        """Ticks from `now` to `end`, in ms of the episode, and applies each action as it arrives."""
        waiting = self._waiting
        while now < end:
            while waiting and waiting[0][0] <= now:
                self._actions.apply(waiting.popleft()[1])
            until = min(end, waiting[0][0]) if waiting else end
            self._controls.tick(until - now)
            now = until

    def _info(self) -> dict[str, Any]:
        referee = self._rig.referee
        score = referee.score if referee else 0.0
        return {"is_success": bool(referee and referee.success), "score": score, "time": self._rig.time / 1000}


class SaveTruncated(gymnasium.Wrapper[Any, Any, Any, Any], gymnasium.utils.RecordConstructorArgs):
    """Saves an episode that `gymnasium.make`'s own time limit has ended, of which the environment cannot know."""

    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self)
        gymnasium.Wrapper.__init__(self, env)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        saved = cast(FrankaEnv, self.unwrapped).end_episode() if truncated else {}
        return observation, reward, terminated, truncated, info | saved
