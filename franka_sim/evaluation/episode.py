"""One run of the user's program on one rig, and its score."""

import contextlib
import os
import re
import subprocess
import tempfile
import threading
import time
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from franka_sim._util.errors import SetupError
from franka_sim.api.answers import Margins, TaskStatus
from franka_sim.api.margins import above
from franka_sim.client import SimClient, SimError
from franka_sim.evaluation.program import Program
from franka_sim.scene.tasks.task import unmet
from franka_sim.testing import FrankaSimProcess, FrankaSimStartupError, start_server, stop_server
from franka_sim.testing.aftermath import discard_episode, events_since

_SETTLING = 1000  # ticks after the program's end, for what it has just let go of
_MOST_OUTPUT = 1 << 20  # bytes
_WATCH_EVERY = 0.1  # s
_VIDEO_SIZE = (480, 360)
_Standing = tuple[TaskStatus | None, Margins, int]
"""The task, the margins, and the last event's id."""
Outcome = Literal["success", "failure", "error", "timeout"]


@dataclass(frozen=True)
class Job:
    """What to run for each seed. `timeout` is in wall seconds, and `folder` is the working directory."""

    command: list[str]
    server_args: list[str]
    timeout: float
    folder: str
    max_share: float | None = None
    """Of a limit. A run that comes closer fails."""
    robot_time: int | None = None
    """The ticks that a run may take."""
    camera: str | None = None
    """For a video of each run that does not succeed."""


@dataclass(frozen=True)
class Episode:
    """The result of one seed, as results.json holds it. `exit_code` is None if the program was stopped."""

    seed: int
    outcome: Outcome
    reason: str
    exit_code: int | None
    wall_s: float
    robot_s: float
    reflexes: list[str]
    task: TaskStatus | None
    margins: Margins = field(default_factory=dict)


class Run(NamedTuple):
    episode: Episode
    output: str
    """The program's."""
    video: bytes = b""


class Runner:
    """Runs episodes one after another on a server of its own, which it resets for each."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._server: FrankaSimProcess | None = None
        self._program: Program | None = None
        self._rate: float | None = None
        self._lock, self._closed = threading.Lock(), False

    def start(self) -> None:
        if self._server is None or self._server.process.poll() is not None:
            self._stop_server()
            try:
                os.chdir(self._job.folder)  # on a cluster's node
                self._server = start_server(self._job.server_args)
            except (FrankaSimStartupError, OSError) as error:
                raise SetupError(f"cannot start a rig: {error}") from None
            self._rate = self._server.api.health()["target_rate"]

    def run(self, seed: int) -> Run:
        self.start()
        assert self._server
        server, api = self._server, self._server.api
        for role in server.hosts:
            api.link(role, False)  # no setting of the last program may outlast the reset
        last_event = api.events(2**52)["last_id"]
        has_task = api.reset(seed)["task"] is not None
        if self._rate:
            api.set_rate(self._rate)
        api.time_limit(self._job.robot_time)
        api.resume()
        first, began = api.health()["time"], time.monotonic()
        code, output, at_limit = self._execute(server, seed, has_task)
        wall = round(time.monotonic() - began, 3)
        try:
            robot_s = round(api.pause()["time"] - first, 3)
            if discard_episode(api):
                output += "\nfranka-sim eval: the program did not stop its dataset episode, which is discarded\n"
            api.time_limit(None)
            if not at_limit:
                api.step(_SETTLING)
            task, margins, newest = at_limit or _standing(api, has_task)
            events = [event for event in events_since(api, last_event) if event["id"] <= newest]
        except SimError:
            reason = f"the server stopped: {server.log_path.read_text(errors='replace')[-500:]}"
            self._stop_server()
            return Run(Episode(seed, "error", reason, code, wall, 0.0, [], None), output)
        reflexes = [f"{event['role']}: {event['message']}" for event in events if event["kind"] == "reflex"]
        verdict, video = _verdict(code, task, margins, self._job, bool(at_limit)), b""
        if self._job.camera and verdict[0] != "success":
            try:
                video = api.video(self._job.camera, *_VIDEO_SIZE)
            except SimError as error:
                output += f"\nfranka-sim eval: there is no video: {error}\n"
        return Run(Episode(seed, *verdict, code, wall, robot_s, reflexes, task, margins), output, video)

    def close(self) -> None:
        """Stops the program and the server. It may be called while another thread runs an episode."""
        with self._lock:
            self._closed = True
        self._kill_program()
        self._stop_server()

    def _execute(self, server: FrankaSimProcess, seed: int, has_task: bool) -> tuple[int | None, str, _Standing | None]:
        """Returns the exit code, the output, and how things stood if the limit in robot time came first."""
        facts = {f"{role}_desk": address for role, address in server.desks.items()}
        facts |= {f"{role}_serial": path for role, path in server.serial_ports.items()}
        facts |= {**server.hosts, "api": server.api.url, "seed": str(seed)}
        facts |= {"spine": server.spine} if server.spine else {}
        command = [
            re.sub(r"\{(\w+)\}", lambda match: facts.get(match[1], match[0]), word) for word in self._job.command
        ]
        environment = os.environ | {f"FRANKA_SIM_{name.upper()}": value for name, value in facts.items()}
        with tempfile.TemporaryFile() as log:
            try:
                with self._lock:
                    if self._closed:
                        raise SetupError("the evaluation has ended")
                    self._program = program = Program(command, environment, log)
            except OSError as error:
                raise SetupError(f"cannot run {command[0]}: {error.strerror}") from None
            deadline, code, at_limit = time.monotonic() + self._job.timeout, None, None
            while code is None and not at_limit and (left := deadline - time.monotonic()) > 0:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    code = program.process.wait(min(left, _WATCH_EVERY) if self._job.robot_time else left)
                with contextlib.suppress(SimError):  # before the kill, which would leave a reflex
                    if self._job.robot_time and server.api.health()["time_left"] == 0:
                        code, at_limit = None, _standing(server.api, has_task)
            self._kill_program()
            log.seek(max(0, log.seek(0, os.SEEK_END) - _MOST_OUTPUT))
            return code, log.read().decode(errors="replace"), at_limit

    def _kill_program(self) -> None:
        with self._lock:
            program, self._program = self._program, None
            if program:
                program.kill()

    def _stop_server(self) -> None:
        server, self._server = self._server, None
        if server:
            stop_server(server)
            server.log_path.unlink(missing_ok=True)


def _standing(api: SimClient, has_task: bool) -> _Standing:
    return api.task_status() if has_task else None, api.margins(), api.events(2**52)["last_id"]


def _verdict(
    code: int | None, task: TaskStatus | None, margins: Margins, job: Job, at_limit: bool
) -> tuple[Outcome, str]:
    if at_limit and not (task and task["success"]):
        return "timeout", f"{(job.robot_time or 0) / 1000:g} s of robot time have passed" + (
            f": {unmet(task)}" if task else ""
        )
    if code is None and not at_limit:
        return "timeout", f"the program was still running after {job.timeout:g} s"
    if code:
        return "error", f"the program exited with {code}"
    if task is not None and not task["success"]:
        return "failure", unmet(task)
    if job.max_share is not None and (over := above(margins, job.max_share)):
        return "failure", f"above --max-share {job.max_share:g}: {over[0]}"
    return "success", ""
