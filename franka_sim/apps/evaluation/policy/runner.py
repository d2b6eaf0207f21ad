"""Runs a policy's episodes in a child process with a rig of its own. This module is also that child's program.

The child steps the rig as an environment does, draws the cameras and asks the policy's server. It writes the same files
as the server does for a program.
"""

import os
import queue
import tempfile
import threading

from franka_sim._util.channel import Channel, expect
from franka_sim._util.child import Child, parent
from franka_sim._util.errors import SetupError
from franka_sim.apps.evaluation.episode import Job, Run, Trial, Unfinished
from franka_sim.apps.evaluation.policy.settings import Policy
from franka_sim.apps.evaluation.secrecy import Secrets
from franka_sim.world.sensors.gl import choose_backend

_LAST_WORDS = 2000  # characters, from the end of the output of a child that has died


class PolicyRunner:
    """What a `Runner` is for a program. Its methods raise SetupError if the policy's server or the rig fails."""

    def __init__(self, job: Job, policy: Policy) -> None:
        self._job = job
        self._policy = policy
        self._secrets = Secrets([job.command, job.server_args], os.environ)
        self._child: Child | None = None
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        self._unfinished: Unfinished | None = None
        self._lock = threading.Lock()
        self._closed = False

    def start(self) -> None:
        with self._lock:
            if self._closed:
                raise SetupError("the evaluation has ended")
            if self._child:
                return
            variables = {"FRANKA_SIM_USERS_GL": os.environ.get("MUJOCO_GL", "")} | os.environ
            try:
                self._child = Child(
                    __name__, cwd=self._job.folder, env=variables, stdout=self._output, stderr=self._output
                )
            except OSError as error:
                raise SetupError(f"cannot start a rig: {error}") from None
        self._call((self._job, self._policy))

    def run(self, trial: Trial) -> Run:
        self.start()  # anew, if a cluster has moved this runner
        self._unfinished = Unfinished(trial, "")
        try:
            run = expect(Run, self._call(trial))
        except SetupError as error:
            if not self._closed:
                self._unfinished = Unfinished(trial, f"error: {error}\n")
            raise SetupError(f"{error}\nseed {trial.seed} has no score; add --resume to go on from it") from None
        self._unfinished = None
        return run

    def interrupt(self) -> Unfinished | None:
        """Stops the rig for good. It may be called while another thread runs an episode, which it returns."""
        with self._lock:
            self._closed = True
        if self._child:
            self._child.kill()
        return self._unfinished

    def close(self) -> None:
        self.interrupt()
        if self._child:
            self._child.stop()
        self._output.close()

    def _call(self, request: object) -> object:
        assert self._child
        try:
            self._child.channel.send(request)
            answer = self._child.channel.receive()
        except OSError:
            answer = SetupError("the evaluation has ended" if self._closed else f"a rig has died: {self._last_words()}")
        if isinstance(answer, SetupError):
            raise SetupError(self._secrets.hide(str(answer)))
        return answer

    def _last_words(self) -> str:
        assert self._child
        status = self._child.wait()
        self._output.seek(0)
        said = self._secrets.hide(self._output.read().decode(errors="replace"))
        return f"its process ended with {status}\n{said[-_LAST_WORDS:]}".strip()


def _serve(channel: Channel) -> None:
    """The child gets the job and the policy, and then answers each trial with its run, or with a SetupError."""
    choose_backend()  # before the first frame, whose classes may import MuJoCo
    job, policy = expect(tuple, channel.receive())
    trials: queue.SimpleQueue[Trial] = queue.SimpleQueue()

    def listen() -> None:
        try:
            while True:
                trials.put(expect(Trial, channel.receive()))
        finally:
            os._exit(0)  # the parent has gone, perhaps in the middle of a run

    (listener := threading.Thread(target=listen, daemon=True)).start()
    from franka_sim.apps.evaluation.policy.rollout import Rollouts

    try:
        rollouts = Rollouts(job, policy)
        channel.send(None)
        while True:
            channel.send(rollouts.run(trials.get()))
    except SetupError as error:
        channel.send(SetupError(str(error)))
        listener.join()


if __name__ == "__main__":
    with parent() as _channel:
        _serve(_channel)
