"""Runs a policy's episodes on a rig in this process, as the DROID clients of openpi and GR00T run them on a robot.

A run ends as a success when the task is solved. It ends as a failure at a broken constraint, or after the mapping's
`steps`, which in a scene with no task is a success. A reflex, an incident or one of Polymetis's limits ends it as a
failure too; with --allow-reflexes, the next action recovers the arm instead. At --robot-time, or after --timeout of
robot time, it ends as a timeout.
"""

import contextlib
import os
import time
from dataclasses import replace

from franka_sim._util.compiled.program import every, sequence
from franka_sim._util.compiled.structs import field
from franka_sim._util.errors import ReflexError, SetupError
from franka_sim._util.schema import Invalid
from franka_sim.api.answers import Event
from franka_sim.apps.actions import TUNING
from franka_sim.apps.evaluation.episode import Episode, Job, Outcome, Run, Trial
from franka_sim.apps.evaluation.evidence.film import VIDEO_SIZE
from franka_sim.apps.evaluation.evidence.keeper import Keeper
from franka_sim.apps.evaluation.policy.groot import Groot
from franka_sim.apps.evaluation.policy.inputs import Inputs
from franka_sim.apps.evaluation.policy.mapping import PROMPT
from franka_sim.apps.evaluation.policy.openpi import OpenPi
from franka_sim.apps.evaluation.policy.outputs import Outputs
from franka_sim.apps.evaluation.policy.remote import Chunks, Remote
from franka_sim.apps.evaluation.policy.settings import Policy
from franka_sim.apps.evaluation.runner import Ending, verdict
from franka_sim.apps.evaluation.secrecy import Secrets
from franka_sim.server.ipc.messages.sensors import DrawFilm
from franka_sim.server.ipc.spool import Spool
from franka_sim.server.realtime.feed import Feed
from franka_sim.server.renderer import SensorRenderer
from franka_sim.server.rig import report
from franka_sim.server.rig.controls import Controls
from franka_sim.server.rig.film import PERIOD, FilmStrip
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.world.scene.export import export_rig
from franka_sim.world.scene.loader import blaming


class Rollouts:
    """One rig, which it resets for each run. A fault of the policy's server raises SetupError, and gives no verdict."""

    def __init__(self, job: Job, policy: Policy) -> None:
        self._job = job
        self._policy = policy
        mapping = policy.mapping
        self._connect().close()  # first, because the rig takes seconds
        self._rig = rig = SimulatedRig(policy.rig, has_clients=False)
        self._sensors = SensorRenderer(export_rig(policy.rig))
        self._keeper = Keeper(job, Secrets([job.command, job.server_args], os.environ))
        paths = self._keeper.new_spool()
        self._feed = feed = Feed(rig, None, Spool(paths)) if paths else None
        self._keeper.begin()
        self._film = film = FilmStrip(rig)
        filming = every(PERIOD, field(rig.ticks, "elapsed"), film.take) if job.camera else ()
        rig.steps = sequence(rig.steps, feed.steps if feed else (), filming)
        self._controls = Controls(rig, replace(TUNING, gains=mapping.gains or TUNING.gains), allow_incidents=True)
        self._prompt = policy.prompt or (rig.referee.description if rig.referee else "")
        with blaming(policy.mapping_file or "without --mapping, the rig must be a DROID station as in --scene droid"):
            self._inputs = Inputs(rig, self._sensors, mapping, self._prompt)
            self._outputs = Outputs(rig, self._controls, mapping)
        is_sent = policy.address.protocol == "groot" or [PROMPT] in self._inputs.keys.values()
        if policy.prompt and not is_sent:
            raise SetupError('--prompt would not be sent; add prompt = "prompt" to [observation] in the mapping')
        if is_sent and not self._prompt:
            raise SetupError(f"{policy.rig.scene_name} has no task's description to send; give --prompt")
        self._mishaps: list[Event] = []
        self._lines: list[str] = []
        self._first = self._last = 0
        """The robot times at which the run began, and at which it must end, in ms."""
        rig.journal.listeners.append(self._hear)

    def run(self, trial: Trial) -> Run:
        job = self._job
        rig = self._rig
        self._reset(trial)
        began = time.monotonic()
        with contextlib.closing(self._connect()) as remote:
            self._lines = [f"{self._policy.address}: {remote.about}", f"prompt: {self._prompt}"]
            is_time_up = self._roll(remote)
        wall = round(time.monotonic() - began, 3)
        task = rig.referee.status() if rig.referee else None
        margins = report.margins(rig)
        reflexes, incidents = (
            [f"{event['role']}: {event['message']}" for event in self._mishaps if event["kind"] == kind]
            for kind in ("reflex", "incident")
        )
        outcome: tuple[Outcome, str] = ("success", "")  # of a run that a mishap has ended, until that is judged
        if not self._is_stopped:
            is_late = is_time_up and not job.robot_time and not (task and task["success"])
            overrun = f"the policy was still running after {job.timeout:g} s of robot time" * is_late
            outcome = verdict(Ending(None, overrun, (task, margins, 0) if is_time_up else None), task, margins, job)
        robot_s = (rig.time - self._first) / 1000
        episode = Episode(trial.seed, *outcome, None, wall, robot_s, reflexes, task, margins, incidents)
        breach = next((event["breach"] for event in self._mishaps if event["kind"] == "reflex"), None)
        probe = trial.probe[0] if trial.probe else None
        episode = replace(episode, values=dict(rig.layout.varied), probe=probe, breach=breach)
        return self._keeper.keep(Run(episode.judged(job.allow_reflexes), "\n".join([*self._lines, ""])), self._video)

    def _connect(self) -> Remote:
        policy = self._policy
        return (OpenPi if policy.address.protocol == "openpi" else Groot)(policy.address, policy.patience)

    def _reset(self, trial: Trial) -> None:
        job = self._job
        rig = self._rig
        try:
            rig.reset(trial.seed, vary={key: (low, high) for key, (low, high) in trial.ranges(job.vary).items()})
        except Invalid as error:
            raise SetupError(f"--vary {str(error).removeprefix('vary').lstrip('.: ')}") from None
        self._controls.clear()
        self._mishaps.clear()
        self._keeper.begin()
        if self._feed:
            self._feed.publish(ticked=False)  # so that the shortest run's recording has a pose
        self._film.take()
        self._first = rig.time
        self._last = rig.time + (job.robot_time or round(job.timeout * 1000))

    def _roll(self, remote: Remote) -> bool:
        """Runs the steps until the run is decided. Returns whether the limit in robot time has ended it.

        As in those clients, a step lasts one period or, if it infers for longer than that, ends with its action.
        """
        rig = self._rig
        mapping = self._policy.mapping
        self._inputs.begin(remote.wanted(self._inputs.keys))
        chunks: Chunks = {}
        due = float(rig.time)
        for step in range(mapping.steps):
            self._inputs.note()
            if not (row := step % mapping.horizon):
                chunks = self._infer(remote, step)
                self._run_until(rig.time + self._policy.latency)
            if rig.time < self._last and not self._is_stopped:
                self._outputs.apply(chunks, row)
            due = max(due + 1000 / mapping.hz, rig.time)
            self._run_until(round(due))
            if self._is_stopped or (rig.referee and (rig.referee.success or rig.referee.failure)):
                break
            if rig.time >= self._last and (step + 1 < mapping.steps or rig.time < round(due)):
                return True
        self._note(f"ended after {step + 1} of {mapping.steps} steps")
        return False

    def _infer(self, remote: Remote, step: int) -> Chunks:
        observation = self._inputs.observation()
        began = time.monotonic()
        chunks = remote.infer(observation, self._prompt, self._outputs.widths, self._policy.mapping.horizon)
        self._note(f"step {step}: the server answered in {1000 * (time.monotonic() - began):.0f} ms")
        return chunks

    def _run_until(self, end: int) -> None:
        """Ticks up to that robot time in ms, or to the run's limit. After a reflex, the next action recovers."""
        rig = self._rig
        while (left := min(end, self._last) - rig.time) > 0 and not self._is_stopped:
            known = len(self._mishaps)
            try:
                self._controls.tick(left)
            except ReflexError as error:
                if len(self._mishaps) == known:  # DROID's controller has its own limits, of which no robot tells
                    role, _, cause = str(error).partition(": ")
                    self._hear(rig.journal.add("fault", role, cause) | {"kind": "reflex"})

    @property
    def _is_stopped(self) -> bool:
        return bool(self._mishaps) and not self._job.allow_reflexes

    def _hear(self, event: Event) -> None:
        if event["kind"] in ("reflex", "incident"):
            self._mishaps.append(event)
            self._note(f"{event['role']}: {event['kind']}: {event['message'].splitlines()[0]}")

    def _note(self, text: str) -> None:
        self._lines.append(f"{self._rig.time / 1000:.3f} s: {text}")

    def _video(self, camera: str) -> bytes:
        return self._sensors.film(DrawFilm(self._film.film(), camera, VIDEO_SIZE))
