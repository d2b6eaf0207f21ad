"""Whether a late client may be waiting for a core, on a made-up /proc and /sys."""

import psutil
import pytest

from franka_sim.server.realtime.time.host import Load

CORES = 64


@pytest.fixture(autouse=True)
def made_up_proc(request, tmp_path, monkeypatch):
    if "without_proc" not in request.node.name:
        monkeypatch.setattr(psutil, "PROCFS_PATH", str(tmp_path / "proc"))


class Machine:
    def __init__(self, root, cores=range(CORES), group="0::/job", stat="sys/fs/cgroup/job/cpu.stat"):
        self._root, self._stat, self._busy, self._idle, self._throttled, self._now = root, stat, 0, 0, 0, 0.0
        self._write("proc/self/cgroup", group)
        self._show(1)
        self._load = Load(0.0, root, set(cores))

    def crowded(self, runnable, idle=False, throttled=False):
        """After a quarter of a second in which cores 0 and 1 were busy or idle."""
        self._now, self._throttled = self._now + 0.25, self._throttled + throttled
        self._busy, self._idle = self._busy + 25 * (not idle), self._idle + 25 * idle
        self._show(runnable)
        return self._load.crowded(self._now)

    def _show(self, runnable):
        others = (0, self._busy + self._idle)
        times = [(self._busy, self._idle) if core < 2 else others for core in range(CORES)]
        rows = [f"cpu{core} {busy} 0 0 {idle} 0 0 0 0 0 0" for core, (busy, idle) in enumerate(times)]
        self._write("proc/stat", "\n".join(["cpu  1 0 0 1 0 0 0 0 0 0", *rows, "intr 5", "ctxt 7"]))
        self._write("proc/loadavg", f"1.0 1.0 1.0 {runnable}/900 4242")
        self._write(self._stat, f"nr_periods 9\nnr_throttled {self._throttled}\n")

    def _write(self, name, text):
        (self._root / name).parent.mkdir(parents=True, exist_ok=True)
        (self._root / name).write_text(text)


def test_a_whole_machine_is_crowded_by_more_tasks_than_cores(tmp_path):
    machine = Machine(tmp_path)
    assert [machine.crowded(runnable) for runnable in (2, CORES, CORES + 1)] == [False, False, True]


def test_two_allowed_cores_are_crowded_by_their_own_tasks_and_not_by_the_hosts(tmp_path):
    machine = Machine(tmp_path, cores=[0, 1])
    assert [machine.crowded(5), machine.crowded(30, idle=True), machine.crowded(2)] == [True, False, False]


@pytest.mark.parametrize(
    ("group", "stat"),
    [
        ("0::/", "sys/fs/cgroup/cpu.stat"),
        ("0::/pod/job", "sys/fs/cgroup/pod/cpu.stat"),
        ("4:cpu,cpuacct:/docker/1f", "sys/fs/cgroup/cpu/cpu.stat"),
    ],
)
def test_a_quota_that_runs_out_crowds_an_idle_machine(tmp_path, group, stat):
    machine = Machine(tmp_path, group=group, stat=stat)
    assert [machine.crowded(1, throttled=throttled) for throttled in (False, True, False)] == [False, True, False]


def test_without_proc_nothing_is_crowded(tmp_path):
    assert not Load(0.0, tmp_path).crowded(5.0)
