"""Spreads runs over rigs, on this machine or on a Ray cluster."""

import contextlib
import queue
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TYPE_CHECKING, TypeAlias, cast

import psutil

from franka_sim._util.errors import SetupError
from franka_sim._util.extras import require
from franka_sim.apps import cores
from franka_sim.apps.evaluation.episode import Job, Run, Trial, Unfinished
from franka_sim.apps.evaluation.policy.runner import PolicyRunner
from franka_sim.apps.evaluation.policy.settings import Policy
from franka_sim.apps.evaluation.runner import Runner
from franka_sim.apps.testing.launcher import Standby

if TYPE_CHECKING:
    from ray import ObjectRef

_RIG_MEMORY = 500 << 20  # bytes for a rig, which takes half of that, and its program
EpisodeRunner: TypeAlias = "Runner | PolicyRunner | _RayRunner"
"""A runner of episodes, in this process or on a cluster."""


def run_all(
    workers: Sequence[EpisodeRunner],
    rounds: Iterable[Iterable[Trial]],
    keep: Callable[[Run | Unfinished], None],
    report: Callable[[Run], None],
) -> None:
    """Keeps and reports each run as it ends. After an exception it stops the programs, and keeps what there is.

    A trial is taken from its round only when a worker is free, and a round only when the last one's runs are kept.
    """
    waiting: queue.SimpleQueue[Trial | None] = queue.SimpleQueue()
    ended: deque[Run | Exception] = deque()
    news = threading.Semaphore(0)

    def work(worker: EpisodeRunner) -> None:
        try:
            worker.start()  # before it takes a trial, because a full cluster may never find room for it
            while trial := waiting.get():
                ended.append(worker.run(trial))
                news.release()
        except Exception as error:
            ended.append(error)
            news.release()

    def hand_out(trials: Iterator[Trial], most: int) -> int:
        taken = list(islice(trials, most))
        for trial in taken:
            waiting.put(trial)
        return len(taken)

    try:
        for worker in workers:
            threading.Thread(target=work, args=(worker,), daemon=True).start()
        for trials in map(iter, rounds):
            running = hand_out(trials, len(workers))
            while running:
                news.acquire()
                if isinstance(result := ended[0], Exception):
                    raise result
                keep(result)
                ended.popleft()  # only now, so that Ctrl-C cannot lose it
                running += hand_out(trials, 1) - 1  # before the report, which writes files
                report(result)
    finally:
        with ThreadPoolExecutor(len(workers)) as pool:
            for unfinished in filter(None, pool.map(lambda worker: worker.interrupt(), workers)):
                keep(unfinished)
            for worker in workers:
                waiting.put(None)
                pool.submit(worker.close)
        for result in list(ended):
            if isinstance(result, Run):
                keep(result)


def local_workers(
    job: Job, count: int | None, most: int, standby: Standby | None = None, policy: Policy | None = None
) -> list[EpisodeRunner]:
    """Up to `most` runners: by default, one for each CPU that this process may use, as far as the memory goes."""
    room = [cores.usable_cores(), psutil.virtual_memory().available // _RIG_MEMORY]
    with contextlib.suppress(OSError, ValueError):
        room.append(int((cores.CGROUP / "memory.max").read_text()) // _RIG_MEMORY)
    others = range(1, min(count or min(room), most))
    if policy:
        return [PolicyRunner(job, policy) for _ in (0, *others)]
    return [Runner(job, standby), *(Runner(job) for _ in others)]


class _RayRunner:
    def __init__(self, job: Job, policy: Policy | None) -> None:
        import ray

        # A second thread lets `interrupt` in while an episode runs. If a node dies, its episode runs again elsewhere.
        self._ray = ray
        remote = ray.remote(num_cpus=1, max_concurrency=2, max_restarts=3, max_task_retries=3)
        self._actor = remote(PolicyRunner).remote(job, policy) if policy else remote(Runner).remote(job)

    def start(self) -> None:
        self._get(self._actor.start.remote())

    def run(self, trial: Trial) -> Run:
        return cast(Run, self._get(self._actor.run.remote(trial)))

    def interrupt(self) -> Unfinished | None:
        with contextlib.suppress(self._ray.exceptions.RayError):
            return cast(Unfinished | None, self._ray.get(self._actor.interrupt.remote(), timeout=2))
        return None

    def close(self) -> None:
        with contextlib.suppress(self._ray.exceptions.RayError):
            self._ray.get(self._actor.close.remote(), timeout=2)
        self._ray.kill(self._actor)

    def _get(self, future: "ObjectRef") -> object:
        try:
            return self._ray.get(future)
        except self._ray.exceptions.RayError as error:
            hint = "each node needs franka-rig-sim, and the program and the scene at the same paths"
            raise SetupError(f"on the cluster: {getattr(error, 'cause', error)}\n({hint})") from None


def ray_workers(
    address: str, job: Job, count: int | None, most: int, policy: Policy | None = None
) -> list[EpisodeRunner]:
    """Connects to a Ray cluster, and returns up to `most` runners: by default, one for each of the cluster's CPUs."""
    require("ray", "--ray")
    import ray

    try:
        ray.init(address=address, logging_level="ERROR", log_to_driver=False)
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise SetupError(f"cannot reach a Ray cluster at {address}: {error}") from None
    count = count or max(1, int(ray.cluster_resources().get("CPU", 1)))
    return [_RayRunner(job, policy) for _ in range(min(count, most))]
