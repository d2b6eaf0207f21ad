"""A client of the control API. Answers are plain dictionaries; docs/control-api.md describes the routes."""

import json
import os
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Mapping, Sequence
from typing import Any, cast

from franka_sim.api import answers
from franka_sim.api.requests import PORT, ROUTES

__all__ = ["SimClient", "SimError"]

_LENGTHY = ("step", "record_start", "record_stop")
_ZERO = (0.0, 0.0, 0.0)


class SimError(Exception):
    """`status` is None if no answer came. `field` names what was wrong in the request, if anything was."""

    def __init__(self, message: str, status: int | None = None, field: str | None = None) -> None:
        super().__init__(message)
        self.status, self.field = status, field


class SimClient:
    def __init__(self, url: str | None = None, token: str | None = None, timeout: float = 60.0) -> None:
        """The defaults are $FRANKA_SIM_API, or else the usual address, and $FRANKA_SIM_API_TOKEN."""
        url = url or os.environ.get("FRANKA_SIM_API") or f"127.0.0.1:{PORT}"
        self.url = (url if "://" in url else f"http://{url}").rstrip("/")
        self._token, self._timeout = token or os.environ.get("FRANKA_SIM_API_TOKEN"), timeout
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))  # a lab's proxy cannot reach it

    def state(self) -> answers.State:
        return cast(answers.State, self._call("state"))

    def events(self, since: int = 0) -> answers.Events:
        return cast(answers.Events, self._call("events", since=since))

    def health(self) -> answers.Health:
        return cast(answers.Health, self._call("health"))

    def scene(self) -> answers.Scene:
        return cast(answers.Scene, self._call("scene"))

    def task_status(self) -> answers.TaskStatus:
        return cast(answers.TaskStatus, self._call("task_status"))

    def pause(self) -> answers.Done:
        return self._do("pause")

    def resume(self) -> answers.Done:
        return self._do("resume")

    def step(self, ticks: int = 1) -> answers.Done:
        return self._do("step", ticks=ticks)

    def set_rate(self, rate: float) -> answers.Done:
        return self._do("set_rate", rate=rate)

    def start_together(self, roles: Sequence[str]) -> answers.Done:
        return self._do("start_together", roles=roles)

    def reset(
        self,
        seed: int | None = None,
        *,
        randomize: bool | None = None,
        home_arms: bool = True,
        keyframe: str | None = None,
    ) -> answers.Scene:
        scene = self._call("reset", seed=seed, randomize=randomize, home_arms=home_arms, keyframe=keyframe)
        return cast(answers.Scene, scene)

    def snapshots(self) -> answers.Snapshots:
        return cast(answers.Snapshots, self._call("snapshots"))

    def save_snapshot(self, name: str = "default") -> answers.Snapshots:
        return cast(answers.Snapshots, self._call("save_snapshot", name=name))

    def restore_snapshot(self, name: str = "default") -> answers.Scene:
        return cast(answers.Scene, self._call("restore_snapshot", name=name))

    def delete_snapshot(self, name: str = "default") -> answers.Snapshots:
        return cast(answers.Snapshots, self._call("delete_snapshot", name=name))

    def push(
        self, role: str, force: Sequence[float] = _ZERO, torque: Sequence[float] = _ZERO, *, duration: float
    ) -> answers.Done:
        return self._do("push", role, force=force, torque=torque, duration=duration)

    def payload(
        self, role: str, mass: float, centre: Sequence[float] | None = None, inertia: Sequence[float] | None = None
    ) -> answers.Done:
        return self._do("payload", role, mass=mass, centre=centre, inertia=inertia)

    def user_stop(self, role: str, pressed: bool = True) -> answers.Done:
        return self._do("user_stop", role, pressed=pressed)

    def guide(self, role: str, pressed: bool = True) -> answers.Done:
        return self._do("guide", role, pressed=pressed)

    def reflex(self, role: str, error: str) -> answers.Done:
        return self._do("reflex", role, error=error)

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
        return self._do("packets", role, **shares, delay=delay, duration=duration, seed=seed)

    def link(self, role: str, connected: bool) -> answers.Done:
        return self._do("link", role, connected=connected)

    def spine_fault(self) -> answers.Done:
        return self._do("spine_fault")

    def home(self, role: str, keyframe: str | None = None) -> answers.Done:
        return self._do("home", role, keyframe=keyframe)

    def teleop_start(self, leader: Mapping[str, Any], follower: str = "all", hz: float = 60) -> answers.TeleopStatus:
        return cast(answers.TeleopStatus, self._call("teleop_start", leader=dict(leader), follower=follower, hz=hz))

    def teleop_stop(self) -> answers.TeleopStatus:
        return cast(answers.TeleopStatus, self._call("teleop_stop"))

    def teleop_status(self) -> answers.TeleopStatus:
        return cast(answers.TeleopStatus, self._call("teleop_status"))

    def cameras(self, width: int | None = None, height: int | None = None) -> answers.Cameras:
        return cast(answers.Cameras, self._call("cameras", width=width, height=height))

    def frame(self, name: str, width: int | None = None, height: int | None = None, *, depth: bool = False) -> bytes:
        """A JPEG file's bytes or, for depth, a PNG's."""
        return cast(bytes, self._call("frame", name, width=width, height=height, depth=depth))

    def intrinsics(self, name: str, width: int | None = None, height: int | None = None) -> answers.Intrinsics:
        return cast(answers.Intrinsics, self._call("intrinsics", name, width=width, height=height))

    def lidars(self) -> answers.Lidars:
        return cast(answers.Lidars, self._call("lidars"))

    def lidar(self, name: str) -> answers.Scan:
        return cast(answers.Scan, self._call("lidar", name))

    def imu(self) -> answers.Imu:
        return cast(answers.Imu, self._call("imu"))

    def record_start(
        self,
        repo_id: str,
        task: str | None = None,
        *,
        cameras: Sequence[str] | None = None,
        fps: int | None = None,
        width: int | None = None,
        height: int | None = None,
    ) -> answers.RecordStatus:
        video = {"cameras": cameras, "fps": fps, "width": width, "height": height}
        return cast(answers.RecordStatus, self._call("record_start", repo_id=repo_id, task=task, **video))

    def record_stop(self, save: bool = True) -> answers.RecordStatus:
        """Waits, without a timeout, until every frame is drawn."""
        return cast(answers.RecordStatus, self._call("record_stop", save=save))

    def record_status(self) -> answers.RecordStatus:
        return cast(answers.RecordStatus, self._call("record_status"))

    def _do(self, route: str, role: str = "", /, **body: Any) -> answers.Done:
        return cast(answers.Done, self._call(route, role, **body))

    def _call(self, route: str, subject: str = "", /, **body: Any) -> object:
        subject = urllib.parse.quote(subject, safe="")
        method, path = ROUTES[route].method, ROUTES[route].path.format(role=subject, name=subject)
        body = {key: value for key, value in body.items() if value is not None}
        if method == "GET":
            request = urllib.request.Request(f"{self.url}{path}?{urllib.parse.urlencode(body)}")
        else:
            data = json.dumps(body, default=lambda value: value.tolist()).encode()  # NumPy's arrays and numbers
            request = urllib.request.Request(self.url + path, data, {"Content-Type": "application/json"})
        if self._token:
            request.add_unredirected_header("Authorization", f"Bearer {self._token}")
        try:
            with self._opener.open(request, timeout=None if route in _LENGTHY else self._timeout) as response:
                return response.read() if route == "frame" else json.load(response)
        except urllib.error.HTTPError as error:
            with error:
                text = error.read().decode(errors="replace")
            refusal = json.loads(text) if error.headers.get_content_type() == "application/json" else {}
            raise SimError(refusal.get("message", text), error.code, refusal.get("field")) from None
        except OSError as error:
            raise SimError(f"no answer from {self.url}: {error}. Is the server running, with its API there?") from None
