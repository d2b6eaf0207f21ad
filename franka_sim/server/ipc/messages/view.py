"""What viewers, cameras and recorders ask of the real-time process."""

from dataclasses import dataclass, field
from typing import NotRequired, TypedDict

from franka_sim.api.answers import EpisodeEnd, Imu, Margin, Recording, Scene, SpineState, Thresholds
from franka_sim.api.control import Control
from franka_sim.server.ipc.dispatcher import Message

FCI_OFF = "FCI was deactivated"
"""Among a robot's faults while Desk keeps its FCI port closed."""


@dataclass(frozen=True)
class Instant:
    """All that is needed to draw the rig at one tick."""

    time: float
    """Robot time in s."""
    positions: list[float]
    """Every joint's and object's position, as in `Plant.positions`."""
    appearance: list[float]
    """Furniture, colours and lights, as a recording's `looks`."""
    base_motion: list[float] | None
    """A mobile base's twist, as `Chassis` gives it."""


class GetInstant(Message[Instant]):
    """Asks for the rig's present instant."""


@dataclass(frozen=True)
class Capture:
    """The rig at the tick that a sensor shows, which may be an earlier one. The first fields are an `Instant`'s."""

    time: float
    positions: list[float]
    appearance: list[float]
    elapsed: int
    """That tick, counted since the server started. It is never before the last reset or restored snapshot."""
    seed: int | None
    """The seed of the sensor's errors, or None if it has none."""


class GetCameraCapture(Message[Capture]):
    """Asks for what the cameras show now."""


class GetLidarCapture(Message[Capture]):
    """Asks for what the lidars show now."""


class ReadImu(Message[tuple[int, Imu]]):
    """Asks for the ticks since the server started, and the IMU's reading now."""


@dataclass(frozen=True)
class Film:
    """The rig since it was last laid out. Each frame is an instant's positions and then its furniture, as doubles."""

    frames: list[bytes]
    period: int
    """Ticks from one frame to the next."""
    appearance: list[float]
    seed: int | None
    """The seed of the camera's errors, or None if it has none."""


class GetFilm(Message[Film]):
    """Asks for the film of the rig since it was last laid out."""


class Pull(Message[None]):
    """Draws a point of a body, given in its frame, towards a point of the world. No target lets go."""

    body: str
    point: list[float]
    target: list[float] | None


class RecoverAll(Message[None]):
    """Runs automaticErrorRecovery on every robot that is in a reflex. It is refused if one cannot recover."""


@dataclass(frozen=True)
class RobotOverview:
    """One robot, for the viewer's console. `width`, in m, and `is_grasped` are None without a gripper."""

    mode: str
    owner: str
    motion: str | None
    stop_pressed: bool
    brakes_locked: bool
    width: float | None
    is_grasped: bool | None
    faults: list[str]
    """The injected faults that act on it now, in words."""
    margins: list[Margin]
    """The few margins that are closest to their limits."""
    safety_stop: str = ""
    """The cause of its present safety stop."""
    needs_desk: bool = False
    """Whether it is in a safety stop, and has a Desk in which to recover."""


@dataclass(frozen=True)
class Overview:
    """What the viewer's console shows beyond the robots' states."""

    seed: int
    robots: dict[str, RobotOverview]
    lift: SpineState | None


class GetOverview(Message[Overview]):
    """Asks for what the viewer's console shows."""


class Warn(Message[None]):
    """A warning for the server's log."""

    text: str


class Say(Message[None]):
    """A line for the server's log."""

    text: str


class ReportRecording(Message[None]):
    """The flight recorder's status, for /sim/health."""

    status: Recording
    read: int
    """How many of the ring's samples the recorder is done with."""


class GetColumns(Message[dict[str, list[str]]]):
    """Asks for the names of the elements of a row's `state`, `effort`, `action` and `end_effectors`."""


@dataclass(frozen=True)
class EpisodeRow:
    """What a dataset keeps of one frame's tick."""

    instant: Instant
    state: list[float]
    effort: list[float]
    action: list[float]
    success: bool | None
    end_effectors: list[float]
    callers_action: list[float]
    pictured: Capture | None = None
    """What the cameras show, if that is an earlier tick than `instant`."""
    sensed: dict[str, list[float]] = field(default_factory=dict)
    """The readings of an environment's lidars and IMU, by their keys in its observation."""
    seed: int | None = None
    """The seed of the cameras' errors, or None if they have none."""


class EpisodeAbout(TypedDict):
    """The scene and the task's thresholds at an episode's start. Its notes store this as it is."""

    scene: Scene
    thresholds: Thresholds | None
    control: NotRequired[Control]
    """An environment's kind of action, which its names do not always tell."""


class StartEpisode(Message[None]):
    """Starts sampling an episode. `action_size` is the length of the action that the caller will give."""

    fps: int
    action_size: int = 0


@dataclass(frozen=True)
class EpisodeProgress:
    """What has ended an episode, and whether a reset or a restored snapshot has come since its start."""

    ended_by: EpisodeEnd | None
    jumped: bool


class GetEpisodeProgress(Message[EpisodeProgress]):
    """Asks whether the episode has ended."""


class StopEpisode(Message[None]):
    """Ends the sampling. Without `keep`, it also drops the rows that have not been taken."""

    keep: bool


@dataclass(frozen=True)
class RowBatch:
    """The oldest few rows of an episode, and how many are `left` in the real-time process."""

    about: EpisodeAbout | None
    """Set when the episode begins, or begins anew, with these rows."""
    rows: list[EpisodeRow]
    left: int
    ended: bool
    ended_by: EpisodeEnd | None


class TakeRows(Message[RowBatch]):
    """Takes the oldest few rows of the episode."""


class AwaitStop(Message[None]):
    """A call that is answered when the server is stopped. The server then waits for a `Finishing` that is done."""


class Finishing(Message[None]):
    """Says that nothing would be lost if the service ended now, and whether it is done. `text` is for the log."""

    is_done: bool
    text: str = ""
