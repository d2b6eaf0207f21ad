"""The console's buttons and keys on a running server: which can act now, and what they do."""

import functools
from collections.abc import Callable
from typing import TypeVar

from franka_sim.api import requests
from franka_sim.api.errors import Refused
from franka_sim.apps.viewer.activities import SAVING, Activity, episode_progress, teleop_progress
from franka_sim.apps.viewer.view import Button, DeskLink, Key, Operation, Request
from franka_sim.apps.viewer.words import LEADERS, in_page_words
from franka_sim.client import SimClient, SimError
from franka_sim.server.ipc.caller import ServerCaller
from franka_sim.server.ipc.messages.control import route_call
from franka_sim.server.ipc.messages.drive import DRIVE_KEYS, GetGizmoRoles, GizmoKeys
from franka_sim.server.ipc.messages.startup import ViewerSetup
from franka_sim.server.ipc.messages.view import FCI_OFF, Overview, RecoverAll, RobotOverview
from franka_sim.world.sensors.scenery import Scenery

_NO_API = "This needs the control API, and this server has none. Start it without --no-api, on a free --api-port."
_NO_ANSWER = "The server's control API has not answered. It restarts by itself if it has failed, so try again."
_PATIENCE = 3600.0  # s; a busy host may take minutes, and the server itself ends a process that has frozen
_T = TypeVar("_T")


class Operator:
    """Acts on the console's requests. It reaches teleoperation, episodes and cameras through the control API."""

    def __init__(self, server: ServerCaller, setup: ViewerSetup, scenery: Scenery, task: str | None) -> None:
        self._server = server
        self._description = scenery.description
        self._task = task or ""
        self._api = SimClient(setup.api, setup.token, _PATIENCE) if setup.api else None
        self._desks = setup.desks
        self._base = scenery.config.preset.base
        usual = [*scenery.config.scene.cameras, scenery.config.preset.camera]
        self._cameras = sorted(scenery.camera_links, key=[*usual, *scenery.camera_links].index)
        self._leaders = {source: label for source, label in LEADERS.items() if source != "vr" or setup.has_vr}
        if len(arms := self._description.arms) > 1:
            self._leaders |= {f"arm {role}": f"The arm {role}" for role in arms}
        self._teleop = Activity(functools.partial(self._ask, SimClient.teleop_status) if self._api else None)
        self._episode = Activity(functools.partial(self._ask, SimClient.record_status) if self._api else None)
        self._overview = Overview(0, {}, None)
        self._paused = False
        self.movable: list[str] = []
        """The robots that follow the page's handles and keys, and can move now."""

    def note(self, overview: Overview, paused: bool) -> None:
        self._overview = overview
        self._paused = paused
        self.movable = [] if paused else self._server.call(GetGizmoRoles())

    def buttons(self) -> list[Button]:
        robots = self._overview.robots.values()
        teleop = self._teleop.status
        episode = self._episode.status
        stopped = [robot.stop_pressed for robot in robots]
        leading = bool(teleop and teleop["running"])
        unsaved = bool(episode and episode["unsaved"])
        no_api = _NO_API * (not self._api)
        no_teleop = no_api or self._teleop.why_not
        no_episodes = no_api or self._episode.why_not or self._why_not_while_saving()
        none_open = "No episode is open." * (not unsaved)
        table = [
            ("stop", "User stop", "Every stop button is pressed already." * all(stopped)),
            ("release", "Release the stop", "No stop button is pressed." * (not any(stopped))),
            ("recover", "Recover", self._why_not_recover()),
            ("resume", "Resume", "") if self._paused else ("pause", "Pause", ""),
            ("reset", "Reset", ""),
            ("reset_objects", "Reset the objects", ""),
            ("lead", "Start teleoperation", no_teleop or "Teleoperation is running." * leading),
            ("end_lead", "Stop teleoperation", no_teleop or "Teleoperation is not running." * (not leading)),
            ("record", "Record", no_episodes or "Save or discard the open episode first." * unsaved),
            ("save", "Save", no_episodes or none_open),
            ("discard", "Discard", no_episodes or none_open),
        ]
        return [Button(do=do, label=label, why_not=why_not) for do, label, why_not in table]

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
        return Operation(
            leaders=self._leaders,
            keys=keys,
            cameras=self._cameras,
            task=self._task,
            teleop=teleop_progress(self._teleop, self._paused),
            episode=episode_progress(self._episode, self._paused),
            desks=self._desk_links(),
        )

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
                leader = {"source": source, "arm_name": arm or None}
                self._teleop.run("Starting teleoperation", lambda: self._ask(lambda api: api.teleop_start(leader)))
            case "end_lead":
                self._teleop.run("Stopping teleoperation", lambda: self._ask(SimClient.teleop_stop))
            case "record":
                start = functools.partial(SimClient.record_start, repo_id=request.name, task=request.task or None)
                self._episode.run("Preparing the dataset and the cameras", lambda: self._ask(start))
            case "save" | "discard":
                stop = functools.partial(SimClient.record_stop, save=request.do == "save")
                self._episode.run(SAVING if request.do == "save" else "Discarding the episode", lambda: self._ask(stop))

    def frame(self, camera: str) -> bytes:
        return self._ask(lambda api: api.frame(camera, requests.USUAL_SIZE[0]))

    def _why_not_recover(self) -> str:
        robots = self._overview.robots
        tripped = [robot for robot in robots.values() if robot.mode == "Reflex" and not robot.stop_pressed]
        # Without a Desk, this button stands in for its recovery from a safety stop.
        held = [role for role, robot in robots.items() if robot.safety_stop or robot.brakes_locked]
        if not (tripped or set(held) - self._desks.keys()):
            if any(robot.needs_desk for robot in robots.values()):
                return "A safety stop needs Desk. Follow the link to its page."
            if any(robot.stop_pressed for robot in robots.values()):
                return "Release the stop first."
            return "No robot is in Reflex or in a safety stop."
        return "Resume first: a recovery takes robot time." * self._paused

    def _why_not_while_saving(self) -> str:
        """A script or a headset may have begun the save."""
        return f"{SAVING}. Wait until that is done." * bool((status := self._episode.status) and status["saving"])

    def _desk_links(self) -> list[DeskLink]:
        return [
            DeskLink(text=f"{role}: {need}", address=self._desks[role])
            for role, robot in self._overview.robots.items()
            if role in self._desks and (need := _need_of_desk(robot))
        ]

    def _ask(self, call: Callable[[SimClient], _T]) -> _T:
        if not self._api:
            raise Refused(409, "NoApi", _NO_API)
        try:
            return call(self._api)
        except SimError as error:
            text = in_page_words(str(error)) if error.status else _NO_ANSWER
            raise Refused(error.status or 503, "Refused", text) from None


def _need_of_desk(robot: RobotOverview) -> str:
    if robot.needs_desk:
        return "a safety stop holds it. Recover"
    if robot.brakes_locked:
        return "the brakes are locked. Unlock them"
    return "FCI is off. Activate it" if FCI_OFF in robot.faults else ""
