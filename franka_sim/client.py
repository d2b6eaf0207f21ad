"""A client of the control API. Answers are plain dictionaries; docs/control-api.md describes the routes."""

import json
import os
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Mapping, Sequence
from typing import TypeVar, cast

from franka_sim.api import answers, requests
from franka_sim.api.requests import PORT, Route
from franka_sim.api.variations import Vary

__all__ = ["SimClient", "SimError"]

_LENGTHY = (
    requests.RECOVER_SAFETY,
    requests.STEP,
    requests.ADVANCE,
    requests.VIDEO,
    requests.RECORD_START,
    requests.RECORD_STOP,
)
_Request = TypeVar("_Request")
_Answer = TypeVar("_Answer")
_ZERO = (0.0, 0.0, 0.0)


class SimError(Exception):
    """A failed call. `status` is the HTTP status, or None with no answer. `field` names what was wrong, if known."""

    def __init__(self, message: str, status: int | None = None, field: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.field = field


class SimClient:
    """The control API, with a method for each route. A refusal, or no answer in `timeout` seconds, raises SimError."""

    def __init__(self, url: str | None = None, token: str | None = None, timeout: float = 60.0) -> None:
        """The defaults are $FRANKA_SIM_API, or else the usual address, and $FRANKA_SIM_API_TOKEN."""
        url = url or os.environ.get("FRANKA_SIM_API") or f"127.0.0.1:{PORT}"
        self.url = (url if "://" in url else f"http://{url}").rstrip("/")
        self._token = token or os.environ.get("FRANKA_SIM_API_TOKEN")
        self._timeout = timeout
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))  # a lab's proxy cannot reach it

    def state(self) -> answers.State:
        return self._call(requests.STATE)

    def events(self, since: int = 0) -> answers.Events:
        return self._call(requests.EVENTS, since=since)

    def contacts(self) -> answers.Contacts:
        return self._call(requests.CONTACTS)

    def margins(self) -> answers.Margins:
        return self._call(requests.MARGINS)

    def deadline(self) -> answers.Deadlines:
        return self._call(requests.DEADLINE)

    def health(self) -> answers.Health:
        return self._call(requests.HEALTH)

    def scene(self) -> answers.Scene:
        return self._call(requests.SCENE)

    def task_status(self) -> answers.TaskStatus:
        return self._call(requests.TASK_STATUS)

    def pause(self) -> answers.Done:
        return self._call(requests.PAUSE)

    def resume(self) -> answers.Done:
        return self._call(requests.RESUME)

    def step(self, ticks: int = 1) -> answers.Done:
        return self._call(requests.STEP, ticks=ticks)

    def advance(
        self,
        ticks: int,
        *,
        roles: Sequence[str] = (),
        commands: int = 0,
        grippers: Mapping[str, float] | None = None,
        lift: float | None = None,
    ) -> answers.Done:
        """Pauses, runs exactly `ticks` ms, and returns when every controller has answered the last state.

        It first waits until the robots in `roles` are in a motion, and until other threads have sent `commands`
        commands to grippers and the lift since the last advance. After 30 s of waiting it fails, and no time passes.

        `grippers`, such as {"arm": 0.0}, and `lift` are set-points in place of such commands. A width of 0 grasps.
        pylibfranka holds the GIL while it waits, so its gripper needs these set-points or a process of its own.
        """
        return self._call(requests.ADVANCE, ticks=ticks, roles=roles, commands=commands, grippers=grippers, lift=lift)

    def time_limit(self, ticks: int | None) -> answers.Done:
        return self._call(requests.TIME_LIMIT, ticks=ticks)

    def set_rate(self, rate: float) -> answers.Done:
        return self._call(requests.SET_RATE, rate=rate)

    def start_together(self, roles: Sequence[str]) -> answers.Done:
        return self._call(requests.START_TOGETHER, roles=roles)

    def reset(
        self,
        seed: int | None = None,
        *,
        randomize: bool | None = None,
        home_arms: bool = True,
        keyframe: str | None = None,
        objects_only: bool = False,
        vary: Vary | None = None,
    ) -> answers.Scene:
        layout = {"seed": seed, "randomize": randomize, "keyframe": keyframe, "vary": vary}
        return self._call(requests.RESET, **layout, home_arms=home_arms, objects_only=objects_only or None)

    def snapshots(self) -> answers.Snapshots:
        return self._call(requests.SNAPSHOTS)

    def save_snapshot(self, name: str = "default") -> answers.Snapshots:
        return self._call(requests.SAVE_SNAPSHOT, name=name)

    def restore_snapshot(self, name: str = "default") -> answers.Scene:
        return self._call(requests.RESTORE_SNAPSHOT, name=name)

    def delete_snapshot(self, name: str = "default") -> answers.Snapshots:
        return self._call(requests.DELETE_SNAPSHOT, name=name)

    def place(
        self,
        name: str,
        position: Sequence[float],
        rpy: Sequence[float] | None = None,
        *,
        quaternion: Sequence[float] | None = None,
    ) -> answers.Done:
        return self._call(requests.PLACE, name, position=position, rpy=rpy, quaternion=quaternion)

    def move_obstacle(
        self,
        name: str,
        waypoints: Sequence[Mapping[str, object]],
        *,
        speed: float | None = None,
        loop: bool = False,
        max_force: float | None = None,
    ) -> answers.Done:
        """A waypoint has a `position`, and may have `rpy` or `quaternion`, and a `duration`."""
        return self._call(
            requests.MOVE_OBSTACLE, name, waypoints=waypoints, speed=speed, loop=loop, max_force=max_force
        )

    def stop_obstacle(self, name: str) -> answers.Done:
        return self._call(requests.STOP_OBSTACLE, name)

    def push(
        self, role: str, force: Sequence[float] = _ZERO, torque: Sequence[float] = _ZERO, *, duration: float
    ) -> answers.Done:
        return self._call(requests.PUSH, role, force=force, torque=torque, duration=duration)

    def payload(
        self, role: str, mass: float, centre: Sequence[float] | None = None, inertia: Sequence[float] | None = None
    ) -> answers.Done:
        return self._call(requests.PAYLOAD, role, mass=mass, centre=centre, inertia=inertia)

    def user_stop(self, role: str, pressed: bool = True) -> answers.Done:
        return self._call(requests.USER_STOP, role, pressed=pressed)

    def emergency_stop(self, role: str, pressed: bool = True) -> answers.Done:
        return self._call(requests.EMERGENCY_STOP, role, pressed=pressed)

    def safe_input(self, role: str, name: str, open: bool = True) -> answers.Done:
        return self._call(requests.SAFE_INPUT, role, name=name, open=open)

    def tool_power(self, role: str, on: bool) -> answers.Done:
        return self._call(requests.TOOL_POWER, role, on=on)

    def recover_safety(self, role: str) -> answers.Done:
        """Guides the arm back if need be, confirms, unlocks and restores the power. It returns when that is done."""
        return self._call(requests.RECOVER_SAFETY, role)

    def guide(self, role: str, pressed: bool = True) -> answers.Done:
        return self._call(requests.GUIDE, role, pressed=pressed)

    def reflex(self, role: str, error: str) -> answers.Done:
        return self._call(requests.REFLEX, role, error=error)

    def packets(
        self,
        role: str,
        *,
        drop: float = 0.0,
        drop_states: float = 0.0,
        delay: float = 0.0,
        delay_share: float = 1.0,
        duration: float | None = None,
        seed: int = 0,
    ) -> answers.Done:
        shares = {"drop": drop, "drop_states": drop_states, "delay_share": delay_share}
        return self._call(requests.PACKETS, role, **shares, delay=delay, duration=duration, seed=seed)

    def link(self, role: str, connected: bool) -> answers.Done:
        return self._call(requests.LINK, role, connected=connected)

    def spine_fault(self) -> answers.Done:
        return self._call(requests.SPINE_FAULT)

    def home(self, role: str, keyframe: str | None = None) -> answers.Done:
        return self._call(requests.HOME, role, keyframe=keyframe)

    def teleop_start(
        self,
        leader: Mapping[str, object],
        follower: str = "all",
        hz: float = 60,
        *,
        control: str | None = None,
        gains: Mapping[str, Sequence[float]] | None = None,
    ) -> answers.TeleopStatus:
        following = {"follower": follower, "hz": hz, "control": control, "gains": gains}
        return self._call(requests.TELEOP_START, leader=dict(leader), **following)

    def teleop_stop(self) -> answers.TeleopStatus:
        return self._call(requests.TELEOP_STOP)

    def teleop_status(self) -> answers.TeleopStatus:
        return self._call(requests.TELEOP_STATUS)

    def cameras(self, width: int | None = None, height: int | None = None) -> answers.Cameras:
        return self._call(requests.CAMERAS, width=width, height=height)

    def frame(
        self,
        name: str,
        width: int | None = None,
        height: int | None = None,
        *,
        depth: bool = False,
        segmentation: bool = False,
    ) -> bytes:
        """A JPEG file's bytes or, for depth or a segmentation, a PNG's. In lockstep it waits as long as it takes."""
        while True:
            try:
                return self._call(
                    requests.FRAME, name, width=width, height=height, depth=depth, segmentation=segmentation or None
                )
            except SimError as error:
                if not (isinstance(error.__context__, TimeoutError) and self.health()["lockstep"]):
                    raise

    def video(self, name: str, width: int | None = None, height: int | None = None) -> bytes:
        """An MP4 file's bytes."""
        return self._call(requests.VIDEO, name, width=width, height=height)

    def intrinsics(self, name: str, width: int | None = None, height: int | None = None) -> answers.Intrinsics:
        return self._call(requests.INTRINSICS, name, width=width, height=height)

    def lidars(self) -> answers.Lidars:
        return self._call(requests.LIDARS)

    def lidar(self, name: str) -> answers.Scan:
        return self._call(requests.LIDAR, name)

    def imu(self) -> answers.Imu:
        return self._call(requests.IMU)

    def record_start(
        self,
        repo_id: str,
        task: str | None = None,
        *,
        cameras: Sequence[str] | None = None,
        fps: int | None = None,
        width: int | None = None,
        height: int | None = None,
        end_effector: bool | None = None,
        depth: bool | None = None,
        action_names: Sequence[str] | None = None,
    ) -> answers.RecordStatus:
        video = {"cameras": cameras, "fps": fps, "width": width, "height": height}
        more = {"end_effector": end_effector, "depth": depth, "action_names": action_names}
        return self._call(requests.RECORD_START, repo_id=repo_id, task=task, **video, **more)

    def record_action(self, values: Sequence[float]) -> answers.Done:
        return self._call(requests.RECORD_ACTION, values=values)

    def record_stop(self, save: bool = True) -> answers.RecordStatus:
        """Waits, without a timeout, until every frame is drawn."""
        return self._call(requests.RECORD_STOP, save=save)

    def record_status(self) -> answers.RecordStatus:
        return self._call(requests.RECORD_STATUS)

    def _call(self, route: Route[_Request, _Answer], subject: str = "", /, **body: object) -> _Answer:
        """Fields that are None are left out, so the server's defaults hold."""
        subject = urllib.parse.quote(subject, safe="")
        path = route.path.format(role=subject, name=subject)
        body = {key: value for key, value in body.items() if value is not None}
        if route.method == "GET":
            request = urllib.request.Request(f"{self.url}{path}?{urllib.parse.urlencode(body)}")
        else:
            data = json.dumps(body, default=lambda value: value.tolist()).encode()  # NumPy's arrays and numbers
            request = urllib.request.Request(self.url + path, data, {"Content-Type": "application/json"})
        if self._token:
            request.add_unredirected_header("Authorization", f"Bearer {self._token}")
        try:
            with self._opener.open(request, timeout=None if route in _LENGTHY else self._timeout) as response:
                return cast(_Answer, response.read() if route.media else json.load(response))
        except urllib.error.HTTPError as error:
            with error:
                text = error.read().decode(errors="replace")
            refusal = json.loads(text) if error.headers.get_content_type() == "application/json" else {}
            raise SimError(refusal.get("message", text), error.code, refusal.get("field")) from None
        except TimeoutError:  # it has taken the connection, so it is there
            problem = "The server is running, but is busy or frozen; a longer timeout may help"
            raise SimError(f"no answer from {self.url} in {self._timeout:g} s. {problem}") from None
        except OSError as error:
            raise SimError(f"no answer from {self.url}: {error}. Is the server running, with its API there?") from None
