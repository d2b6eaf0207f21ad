"""A worker that waits for a core is not taken for a frozen one."""

import asyncio
import os
from types import SimpleNamespace

import psutil
import pytest

from franka_sim.server.services.worker import Worker, _charged, _demand


@pytest.mark.parametrize(
    ("wants_a_core", "used", "excused"), [(True, 0.0, 1.0), (True, 0.25, 0.75), (True, 1.0, 0.0), (False, 0.0, 0.0)]
)
def test_only_the_wait_for_a_core_is_excused(wants_a_core, used, excused):
    assert _charged(wants_a_core, used) == 1 - excused


def test_a_running_thread_is_seen_with_its_cpu_time():
    wants_a_core, used = _demand(SimpleNamespace(pid=os.getpid()))
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    assert wants_a_core and 0 < used <= sum(sum(each.cpu_times()[:4]) for each in family) + 0.05


def test_a_call_that_is_cancelled_while_the_worker_opens_does_not_make_it_open_twice():
    async def run():
        heard, began, may_answer, worker = [], asyncio.Event(), asyncio.Event(), Worker("", "open")

        async def call(message):
            heard.append(message)
            began.set()
            await may_answer.wait()

        worker._caller = SimpleNamespace(call=call)
        first = asyncio.create_task(worker.call("first"))
        await began.wait()
        first.cancel()
        may_answer.set()
        await worker.call("second")
        return heard

    assert asyncio.run(run()) == ["open", "second"]
