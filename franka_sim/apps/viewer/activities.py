"""Teleoperation and episodes on the console. Their requests may take minutes, so it shows what is under way."""

import contextlib
import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

from franka_sim.api.answers import RecordStatus, TeleopStatus
from franka_sim.api.errors import Refused
from franka_sim.apps.viewer.view import Progress
from franka_sim.apps.viewer.words import LEADERS, in_page_words

SAVING = "Saving the episode"
_ASK_EVERY = 0.125  # s
_OLD = 5.0  # s after which a status that could not be renewed is no longer shown as the present one
_MOVABLE = ("Idle", "Move", "Reflex")
_Status = TypeVar("_Status", TeleopStatus, RecordStatus)


class Activity(Generic[_Status]):
    """The last status of teleoperation or of the episode, and the one request that is under way for it."""

    def __init__(self, ask: Callable[[], _Status] | None) -> None:
        """`ask` fetches the status. It runs on a thread of its own, so slow HTTP does not hold the picture up."""
        self.status: _Status | None = None
        self.doing = ""
        """That request in words, such as "Saving the episode"."""
        self._began = 0.0
        self._asked: float | None = None  # since when the status has been asked for in vain
        self._finished = 0  # requests so far
        self._turn = threading.Lock()
        self._shown = threading.Event()
        if ask:
            threading.Thread(target=self._watch, args=[ask], daemon=True).start()

    @property
    def why_not(self) -> str:
        return self.doing and f"{self.doing}. Wait until that is done."

    def run(self, doing: str, request: Callable[[], _Status]) -> None:
        """Raises Refused while another request is under way, whichever visitor has made it."""
        with self._turn:
            if self.doing:
                raise Refused(409, "Busy", self.why_not)
            self._began = time.monotonic()
            self.doing = doing
        try:
            status = request()
            with self._turn:
                self.status = status
                self._finished += 1
        finally:
            self.doing = ""

    def progress(self, in_words: Callable[[_Status], str]) -> Progress:
        self._shown.set()
        now = time.monotonic()
        if doing := self.doing:
            return Progress(text=f"{doing}… {now - self._began:.0f} s", busy=True, share=None)
        if (asked := self._asked) and now > asked + _OLD:
            return Progress(text=f"Waiting for the server… {now - asked:.0f} s", busy=True, share=None)
        return Progress(text=in_words(self.status) if self.status else "", busy=False, share=None)

    def _watch(self, ask: Callable[[], _Status]) -> None:
        """Renews the status while a page shows it. An answer that a request has overtaken is dropped."""
        while self._shown.wait():
            self._shown.clear()
            finished = self._finished
            self._asked = self._asked or time.monotonic()
            with contextlib.suppress(Refused):
                status = ask()
                self._asked = None
                with self._turn:
                    if finished == self._finished:
                        self.status = status
            time.sleep(_ASK_EVERY)


def teleop_progress(teleop: Activity[TeleopStatus], paused: bool) -> Progress:
    def in_words(status: TeleopStatus) -> str:
        if not status["running"]:
            return f"Ended: {in_page_words(status['error'])}" if status["error"] else ""
        source = str(status["source"])
        followers = status["followers"]
        leader = LEADERS.get(source, "A dataset" if source == "replay" else "Another arm")
        halted = [f"{role} cannot move in the mode {mode}" for role, mode in followers.items() if mode not in _MOVABLE]
        state = "waiting, because time is paused" if paused else "; ".join(halted) or status["state"]
        return f"{leader}, leading {', '.join(followers)}: {state}"

    return teleop.progress(in_words)


def episode_progress(episode: Activity[RecordStatus], paused: bool) -> Progress:
    """While an episode is saved, its share is that of the frames which are drawn."""

    def in_words(status: RecordStatus) -> str:
        if not status["repo_id"]:
            return ""
        if status["error"]:
            state = in_page_words(status["error"])
        elif status["recording"]:
            state = f"recording, {status['frames'] + status['backlog']} frames{'; time is paused' * paused}"
        elif status["unsaved"]:
            state = f"ended{f' by the {end}' if (end := status['ended_by']) else ''}; save or discard it"
        else:
            state = f"saved in {status['root']}" if status["saved"] else "discarded"
        return f"Episode {status['episode_index']} of {status['repo_id']}: {state}"

    progress = episode.progress(in_words)
    if (status := episode.status) and status["saving"]:
        drawn = status["frames"]
        total = drawn + status["backlog"]
        text = f"{progress['text'] if episode.doing else SAVING + '…'}, {drawn} of {total} frames drawn"
        return Progress(text=text, busy=True, share=drawn / total if drawn < total else None)
    return progress
