"""Spreads seeds over rigs, on this machine or on a Ray cluster."""

import contextlib
import queue
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeAlias, cast

from franka_sim._util.errors import SetupError
from franka_sim._util.extras import require
from franka_sim.apps.evaluation.episode import Job, Run, Trial, Unfinished
from franka_sim.apps.evaluation.runner import Runner

if TYPE_CHECKING:
    from ray import ObjectRef


EpisodeRunner: TypeAlias = "Runner | _RayRunner"
"""A runner of episodes, in this process or on a cluster."""


def run_all(
    workers: Sequence[EpisodeRunner],
    seeds: Sequence[int],
    report: Callable[[Run], None],
    keep: Callable[[Run | Unfinished], None],
) -> None:
    """Reports each run as it ends. After an exception it stops the programs, and `keep` gets what is unreported."""
    waiting = iter(list(seeds))
    ended: queue.SimpleQueue[Run | Exception] = queue.SimpleQueue()

    def work(worker: EpisodeRunner) -> None:
        try:
            worker.start()  # before it takes a seed, because a full cluster may never find room for it
            for seed in waiting:
                ended.put(worker.run(Trial(seed)))
        except Exception as error:
            ended.put(error)

    try:
        for worker in workers:
            threading.Thread(target=work, args=(worker,), daemon=True).start()
        for _ in seeds:
            if isinstance(result := ended.get(), Exception):
                raise result
            report(result)
    finally:
        for result in [ended.get() for _ in range(ended.qsize())]:  # any later one is of a program that we killed
            if isinstance(result, Run):
                keep(result)
        for unfinished in filter(None, [worker.interrupt() for worker in workers]):
            keep(unfinished)
        for worker in workers:
            worker.close()


class _RayRunner:
    def __init__(self, job: Job) -> None:
        import ray

        # A second thread lets `interrupt` in while an episode runs. If a node dies, its episode runs again elsewhere.
        self._ray = ray
        self._actor = ray.remote(num_cpus=1, max_concurrency=2, max_restarts=3, max_task_retries=3)(Runner).remote(job)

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


def ray_workers(address: str, job: Job, count: int | None, most: int) -> list[EpisodeRunner]:
    """Connects to a Ray cluster, and returns up to `most` runners: by default, one for each of the cluster's CPUs."""
    require("ray", "--ray")
    import ray

    try:
        ray.init(address=address, logging_level="ERROR", log_to_driver=False)
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise SetupError(f"cannot reach a Ray cluster at {address}: {error}") from None
    count = count or max(1, int(ray.cluster_resources().get("CPU", 1)))
    return [_RayRunner(job) for _ in range(min(count, most))]
