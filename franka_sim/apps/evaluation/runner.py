"""Runs episodes on one rig, and scores them."""

import os
import threading
import time
from dataclasses import replace
from typing import NamedTuple

from franka_sim._util.errors import SetupError
from franka_sim.api.answers import Margins, Scene, TaskStatus
from franka_sim.api.margins import above
from franka_sim.apps.evaluation.episode import Episode, Job, Outcome, Run, Trial, Unfinished
from franka_sim.apps.evaluation.evidence.keeper import Keeper
from franka_sim.apps.evaluation.hangs import Standstill, activity
from franka_sim.apps.evaluation.program import Actor, start_actor
from franka_sim.apps.evaluation.secrecy import Secrets
from franka_sim.apps.testing.aftermath import discard_episode, events_since
from franka_sim.apps.testing.launcher import FrankaSimProcess, FrankaSimStartupError, Standby, stop_server
from franka_sim.client import SimClient, SimError

_SETTLING = 1000  # ticks after the program's end, for what it has just let go of
_WATCH_EVERY = 0.2  # s
_NO_STATE = "libfranka: UDP receive: Timeout"  # after 1 s of wall time, for which a busy host can hold a server up
_MOST_ATTEMPTS = 3
_UNDONE: tuple[Outcome, str] = ("error", "the program reset the rig, which undid --vary; leave the reset to eval")
_Standing = tuple[TaskStatus | None, Margins, int]
"""What a run is scored on: the task's status, the margins, and the last event's id."""


class Ending(NamedTuple):
    """How a program has ended: by itself with `code`, or else by a limit."""

    code: int | None
    overrun: str = ""
    """The reason for a timeout that counts whatever the task's status."""
    standing: _Standing | None = None
    """The standing before the program was killed, because the kill would add a reflex."""


class Runner:
    """Runs episodes one after another on a server of its own, which it resets for each."""

    def __init__(self, job: Job, standby: Standby | None = None) -> None:
        self._job = job
        self._standby = standby
        """The process that is starting, or that is to become the next server."""
        self._secrets = Secrets([job.command, job.server_args], os.environ)
        self._server: FrankaSimProcess | None = None
        self._program: Actor | None = None
        self._trial: Trial | None = None
        self._keeper = Keeper(job, self._secrets)
        self._output = ""
        self._rate: float | None = None
        """The server's target rate, or None in lockstep."""
        self._lock = threading.Lock()
        self._closed = False

    def start(self) -> None:
        self._check_open()
        if self._server is None or self._server.process.poll() is not None:
            self._stop_server()
            try:
                os.chdir(self._job.folder)  # on a cluster's node
                with self._lock:
                    self._check_open()
                    standby = self._standby = self._standby or Standby()
                self._server = standby.start([*self._job.server_args, *self._keeper.server_args()])
            except (FrankaSimStartupError, OSError) as error:
                raise SetupError(f"cannot start a rig: {self._secrets.hide(str(error))}") from None
            finally:
                self._standby = None
            self._rate = self._server.api.health()["target_rate"]

    def run(self, trial: Trial) -> Run:
        """In lockstep, a run that a stall of the host may have ended is made again. A program's own fault repeats."""
        for _ in range(_MOST_ATTEMPTS):
            run = self._attempt(trial)
            if self._rate or not (run.episode.exit_code and _NO_STATE in run.output):
                break
        return run

    def _attempt(self, trial: Trial) -> Run:
        seed = trial.seed
        probe = trial.probe[0] if trial.probe else None
        self.start()
        assert self._server
        server = self._server
        api = server.api
        for role in server.hosts:
            api.link(role, False)  # no setting of the last program may outlast the reset
        last_event = api.events(2**52)["last_id"]
        scene = self._reset(api, trial)
        has_task = scene["task"] is not None
        if self._rate:
            api.set_rate(self._rate)
        self._keeper.begin()
        api.time_limit(self._most_ticks)
        first = api.resume()["time"]
        began = time.monotonic()
        end = self._watch(self._launch(server, trial), server, has_task)
        wall = round(time.monotonic() - began, 3)
        self._kill_program()
        output = self._output
        try:
            robot_s = round(api.pause()["time"] - first, 3)
            if discard_episode(api):
                output += "\nfranka-sim eval: the program did not stop its dataset episode, which is discarded\n"
            api.time_limit(None)
            if not end.standing:
                api.step(_SETTLING)
            task, margins, newest = end.standing or (api.task_status() if has_task else None, api.margins(), 2**52)
            events = [event for event in events_since(api, last_event) if event["id"] <= newest]
            undone = bool(self._job.vary) and api.scene()["varied"] != scene["varied"]
        except SimError:
            reason = f"the server stopped: {self._secrets.hide(server.log_path.read_text(errors='replace'))[-500:]}"
            episode = Episode(seed, "error", reason, end.code, wall, 0.0, [], None, values=scene["varied"], probe=probe)
            run = self._keeper.end(server, Run(episode, output))
            self._stop_server()
        else:
            reflexes, incidents = (
                [f"{event['role']}: {event['message']}" for event in events if event["kind"] == kind]
                for kind in ("reflex", "incident")
            )
            outcome = _UNDONE if undone else verdict(end, task, margins, self._job)
            episode = Episode(seed, *outcome, end.code, wall, robot_s, reflexes, task, margins, incidents)
            breach = next((event["breach"] for event in events if event["kind"] == "reflex"), None)
            episode = replace(episode, values=scene["varied"], probe=probe, breach=breach)
            episode = episode.judged(self._job.allow_reflexes)
            run = self._keeper.end(server, Run(episode, output))
        with self._lock:
            self._check_open()  # or else the verdict could be that of a program that we have killed
            self._trial = None
        return run

    def interrupt(self) -> Unfinished | None:
        """Stops the program for good. It may be called while another thread runs an episode, which it returns."""
        with self._lock:
            self._closed = True
        self._kill_program()
        return None if self._trial is None else Unfinished(self._trial, self._output)

    def close(self) -> None:
        self.interrupt()
        if standby := self._standby:
            standby.discard()
        self._stop_server()
        self._keeper.close()

    @property
    def _most_ticks(self) -> int | None:
        return self._job.robot_time or (None if self._rate else round(self._job.timeout * 1000))

    def _reset(self, api: SimClient, trial: Trial) -> Scene:
        try:
            return api.reset(trial.seed, vary=trial.ranges(self._job.vary) or None)
        except SimError as error:
            if error.status == 400 and str(error).startswith("vary"):
                raise SetupError(f"--vary {str(error).removeprefix('vary').lstrip('.: ')}") from None
            raise

    def _launch(self, server: FrankaSimProcess, trial: Trial) -> Actor:
        with self._lock:
            self._check_open()
            try:
                self._program = start_actor(self._job, server, trial.seed)
            except SetupError as error:
                raise SetupError(self._secrets.hide(str(error))) from None
            self._trial = trial
            return self._program

    def _check_open(self) -> None:
        if self._closed:
            raise SetupError("the evaluation has ended")

    def _watch(self, program: Actor, server: FrankaSimProcess, has_task: bool) -> Ending:
        """Waits for the program's end or a limit. In lockstep, a slow host brings no limit nearer."""
        job = self._job
        api = server.api
        ticks_left = self._most_ticks
        late = f"the program was still running after {job.timeout:g} s"
        began = time.monotonic()
        standstill = Standstill(job.timeout)
        moving = True  # so that a short program never pays for a look at its processes
        while True:
            overrun = ""
            code = program.wait(_WATCH_EVERY)
            if code is None and self._rate:
                overrun = late if time.monotonic() - began >= job.timeout else ""
            elif code is None and not moving:  # before the call below, which wakes the server
                overrun = standstill.look(time.monotonic(), activity([program.pid, server.process.pid]))
            try:
                if ticks_left:
                    left = api.health()["time_left"]
                    if left is None:  # the program has lifted the limit
                        api.time_limit(ticks_left)
                    elif left == 0:
                        return Ending(None, "" if job.robot_time else f"{late} of robot time", _standing(api, has_task))
                    elif moving := round(1000 * left) != ticks_left:
                        ticks_left = round(1000 * left)
                        standstill = Standstill(job.timeout)
                if overrun:
                    return Ending(None, overrun, _standing(api, has_task))
            except SimError:
                if overrun or server.process.poll() is not None:  # scoring finds the server gone, and says so
                    return Ending(code, overrun or "the server stopped")
            if code is not None:
                return Ending(code)

    def _kill_program(self) -> None:
        with self._lock:
            program, self._program = self._program, None
            if program:
                self._output = self._secrets.hide(program.kill())

    def _stop_server(self) -> None:
        server, self._server = self._server, None
        if server:
            stop_server(server)
            server.log_path.unlink(missing_ok=True)


def _standing(api: SimClient, has_task: bool) -> _Standing:
    return api.task_status() if has_task else None, api.margins(), api.events(2**52)["last_id"]


def verdict(end: Ending, task: TaskStatus | None, margins: Margins, job: Job) -> tuple[Outcome, str]:
    """A run's outcome and its reason, but for its reflexes and incidents."""
    from franka_sim.world.scene.tasks.task import unmet  # with NumPy and LLVM, which the first rig does not wait for

    if end.overrun:
        return "timeout", end.overrun
    if end.standing and not (task and task["success"]):
        why = f": {unmet(task)}" if task else ""
        return "timeout", f"{(job.robot_time or 0) / 1000:g} s of robot time have passed{why}"
    if end.code:
        return "error", f"the program exited with {end.code}"
    if task is not None and not task["success"]:
        return "failure", unmet(task)
    if task is not None and (placed := task["placed_props"]):
        return "failure", f"the program placed {', '.join(placed)} through the control API, which changes the task"
    if job.max_share is not None and (over := above(margins, job.max_share)):
        return "failure", f"above --max-share {job.max_share:g}: {over[0]}"
    return "success", ""
