"""Threads that share a list of jobs with their caller."""

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor


class Crew:
    """Runs jobs on `size` threads, of which the caller's is one. Each thread takes the next job when it is free."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._pool = ThreadPoolExecutor(size, "franka-sim")
        self._helping: list[Future[None]] = []

    def run(self, job: Callable[[int], None], numbers: Iterable[int]) -> None:
        """Calls `job` with each number. After an error or Ctrl-C no job starts, and it raises once all have stopped."""
        waiting = deque(numbers)

        def work() -> None:
            try:
                while True:
                    try:
                        number = waiting.popleft()
                    except IndexError:
                        return
                    job(number)
            finally:
                waiting.clear()

        self.wait()
        try:
            for _ in range(min(self._size, len(waiting)) - 1):
                self._helping.append(self._pool.submit(work))
            work()
        finally:
            waiting.clear()
            errors = self.wait()
        if errors:
            raise errors[0]

    def wait(self) -> list[BaseException]:
        """Returns the helpers' errors, once no job runs. One can outlast `run` only if Ctrl-C has ended its wait."""
        errors = [error for helper in self._helping if not helper.cancel() and (error := helper.exception())]
        self._helping.clear()
        return errors

    def close(self) -> None:
        self._pool.shutdown()
