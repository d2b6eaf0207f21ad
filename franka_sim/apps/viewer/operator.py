"""The console's buttons and keys on a running server: which can act now, and what they do."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from franka_sim.api import requests
from franka_sim.api.answers import RecordStatus, TeleopStatus
from franka_sim.api.errors import Refused
from franka_sim.apps.viewer.view import Button, Key, Operation, Request, Row
from franka_sim.client import SimClient, SimError
from franka_sim.server.ipc.caller import ServerCaller
from franka_sim.server.ipc.messages.control import route_call
from franka_sim.server.ipc.messages.drive import DRIVE_KEYS, GetGizmoRoles, GizmoKeys
from franka_sim.server.ipc.messages.startup import ViewerSetup
from franka_sim.server.ipc.messages.view import Overview, RecoverAll
from franka_sim.world.sensors.scenery import Scenery

_NO_API = "This needs the control API, and this server has none. Start it without --no-api, on a free --api-port."
_ASK_EVERY = 0.125  # s
_T = TypeVar("_T")


class Operator:
    """Acts on the console's requests. It reaches teleoperation, episodes and cameras through the control API."""

    def __init__(self, server: ServerCaller, setup: ViewerSetup, scenery: Scenery, task: str | None) -> None:
        self._server = server
        self._description = scenery.description
        self._task = task or ""
        self._api = SimClient(setup.api, setup.token, timeout=60) if setup.api else None
        self._base = scenery.config.preset.base
        usual = [*scenery.config.scene.cameras, scenery.config.preset.camera]
        self._cameras = sorted(scenery.camera_links, key=[*usual, *scenery.camera_links].index)
        self._leaders = {"gizmo": "Handles and keys"} | ({"vr": "A VR headset"} if setup.has_vr else {})
        if len(arms := self._description.arms) > 1:
            self._leaders |= {f"arm {role}": f"The arm {role}" for role in arms}
        self._teleop: TeleopStatus | None = None
        self._episode: RecordStatus | None = None
        self._overview = Overview(0, {}, None)
        self._paused = False
        self._watched = threading.Event()
        self.movable: list[str] = []
        """The robots that follow the page's handles and keys, and can move now."""
        if self._api:
            threading.Thread(target=self._watch, args=[self._api], daemon=True).start()

    def note(self, overview: Overview, paused: bool) -> None:
        self._overview = overview
        self._paused = paused
        self.movable = [] if paused else self._server.call(GetGizmoRoles())
        self._watched.set()

    def buttons(self) -> list[Button]:
        robots = self._overview.robots.values()
        teleop = self._teleop
        episode = self._episode
        stopped = [robot.stop_pressed for robot in robots]
        leading = bool(teleop and teleop["running"])
        recording = bool(episode and episode["recording"])
        unsaved = bool(episode and episode["unsaved"])
        no_api = _NO_API * (not self._api)
        no_episode = "No episode is open." * (not unsaved)
        tripped = any(robot.mode == "Reflex" for robot in robots)
        no_reflex = "Release the stop first." if any(stopped) else "No robot is in Reflex."
        table = [
            ("stop", "User stop", "Every stop button is pressed already." * all(stopped)),
            ("release", "Release the stop", "No stop button is pressed." * (not any(stopped))),
            ("recover", "Recover", "" if tripped else no_reflex),
            ("resume", "Resume", "") if self._paused else ("pause", "Pause", ""),
            ("reset", "Reset", ""),
            ("reset_objects", "Reset the objects", ""),
            ("lead", "Start teleoperation", no_api or "Teleoperation is running." * leading),
            ("end_lead", "Stop teleoperation", no_api or "Teleoperation is not running." * (not leading)),
            ("record", "Record", no_api or "Save or discard the open episode first." * (recording or unsaved)),
            ("save", "Save", no_api or no_episode),
            ("discard", "Discard", no_api or no_episode),
        ]
        return [Button(do=do, label=label, why_not=why_not) for do, label, why_not in table]

    def rows(self) -> Iterator[Row]:
        if (teleop := self._teleop) and teleop["running"]:
            yield "teleoperation", f"{teleop['source']} leads {', '.join(teleop['followers'])}: {teleop['state']}"
        elif teleop and teleop["error"]:
            yield "teleoperation", f"ended: {teleop['error']}"
        if (episode := self._episode) and episode["repo_id"]:
            yield "episode", f"{episode['episode_index']} of {episode['repo_id']}: {_progress(episode)}"

    def operation(self) -> Operation:
        hands = [role for role, arm in self._description.arms.items() if arm.tool]
        keys = [
            Key(code=f"Digit{number}", meaning=f"{role}: grip or let go", drives="", role=role)
            for number, role in enumerate(hands[:9], 1)
            if role in self.movable
        ]
        if len(hands) == 1 and keys:
            keys.append(keys[0] | {"code": "KeyG"})
        if self._base in self.movable:
            keys += (
                Key(code=f"Key{key.upper()}", meaning=name, drives=name, role="")
                for name, (key, _) in DRIVE_KEYS.items()
            )
        return Operation(leaders=self._leaders, keys=keys, cameras=self._cameras, task=self._task)

    def act(self, request: Request) -> None:
        call = self._server.call
        match request.do:
            case "keys" if not self._paused:
                call(GizmoKeys(request.held, request.role))
            case "stop" | "release":
                for role in self._overview.robots:
                    call(route_call(requests.USER_STOP, requests.Button(pressed=request.do == "stop"), role))
            case "recover":
                call(RecoverAll())
            case "pause" | "resume":
                call(route_call(requests.PAUSE if request.do == "pause" else requests.RESUME, requests.Empty()))
            case "reset" | "reset_objects":
                call(route_call(requests.RESET, requests.Reset(randomize=True, objects_only=request.do != "reset")))
            case "lead":
                source, _, arm = request.name.partition(" ")
                self._ask(lambda api: api.teleop_start({"source": source, "arm_name": arm or None}))
            case "end_lead":
                self._ask(lambda api: api.teleop_stop())
            case "record":
                self._ask(lambda api: api.record_start(request.name, request.task or None))
            case "save" | "discard":
                self._ask(lambda api: api.record_stop(save=request.do == "save"))

    def frame(self, camera: str) -> bytes:
        return self._ask(lambda api: api.frame(camera, requests.USUAL_SIZE[0]))

    def _ask(self, call: Callable[[SimClient], _T]) -> _T:
        if not self._api:
            raise Refused(409, "NoApi", _NO_API)
        try:
            return call(self._api)
        except SimError as error:
            raise Refused(error.status or 503, "Refused", str(error)) from None

    def _watch(self, api: SimClient) -> None:
        """Polls teleoperation and the episode on a thread of its own, so slow HTTP does not hold the picture up."""
        while self._watched.wait():
            self._watched.clear()
            with contextlib.suppress(SimError):
                self._teleop, self._episode = api.teleop_status(), api.record_status()
            time.sleep(_ASK_EVERY)


def _progress(episode: RecordStatus) -> str:
    if episode["error"]:
        return episode["error"]
    if episode["recording"]:
        return f"recording, {episode['frames']} frames"
    if episode["unsaved"]:
        return f"ended by the {episode['ended_by']}; save or discard it"
    return f"saved in {episode['root']}" if episode["saved"] else "discarded"
