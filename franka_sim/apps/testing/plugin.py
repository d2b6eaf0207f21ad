"""The pytest plugin. It does nothing for a test that asks for none of its fixtures."""

import contextlib
import functools
import gc
import shutil
import sys
import tempfile
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from franka_sim._util.files.volumes import requires_volume
from franka_sim.api.margins import MOST_SHARE, above, slowest
from franka_sim.api.variations import describe
from franka_sim.apps.testing.aftermath import discard_episode, events_since
from franka_sim.apps.testing.launcher import FrankaSimProcess, start_server, stop_server
from franka_sim.client import SimError

if TYPE_CHECKING:
    from _pytest.terminal import TerminalReporter

_MOST_SERVERS = 4  # kept for later tests, in each worker
_GRAVE = ("reflex", "incident")
_TOLD = (*_GRAVE, "rejected", "limit_warning")
_MOST_TOLD = 20  # reflexes and incidents in a report, and as many of the other kinds
_DEADLINES = "franka_deadlines"  # the attribute of a test's report


@dataclass
class _Use:
    """One test's use of one server."""

    server: FrankaSimProcess
    last_event: int
    max_share: float | None
    fails_at_incidents: bool
    recorded_before: int
    """The ticks that the server had recorded before the test."""
    failed: bool = False


_USES = pytest.StashKey[list[_Use]]()
_FIRST = pytest.StashKey[dict[int, tuple[int, float | None]]]()
"""The seed and the rate with which each server has started, by its process id."""
_Pool = dict[tuple[str, ...], FrankaSimProcess]


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("franka-sim").addoption
    add("--franka-max-share", type=float, metavar="S", help="fail a test in which a robot passes this share of a limit")
    add("--franka-allow-incidents", action="store_true", help="let a lifted wheel, a tip or a hard contact pass")
    add("--franka-keep", type=Path, metavar="DIR", help="keep a recording and a plot of each failed test there")


def pytest_configure(config: pytest.Config) -> None:
    mark = "franka_sim(*flags, seed, randomize, keyframe, vary, max_share, allow_incidents)"
    text = "the flags of franka_rig's server, the reset before the test, and what makes the test fail"
    config.addinivalue_line("markers", f"{mark}: {text}")
    if problem := _share_problem(config.getoption("franka_max_share")):
        raise pytest.UsageError(f"--franka-max-share {problem}")


def _share_problem(share: object) -> str:
    if share is None or (isinstance(share, int | float) and 0 <= share <= MOST_SHARE):
        return ""
    return f"must be a number from 0 to {MOST_SHARE}, such as 0.8 for 80% of a limit; got {share!r}"


def _start(flags: Iterable[object], config: pytest.Config) -> FrankaSimProcess:
    """Starts a server. With --franka-keep it records every test, unless the flags have their own `--record`."""
    tell = functools.partial(_tell_progress, config)
    if not (kept := config.getoption("franka_keep")):
        return start_server(flags, on_progress=tell)
    parent = None
    if requires_volume():  # the server would refuse the container's own temporary folder
        (parent := config.invocation_params.dir / kept.expanduser()).mkdir(parents=True, exist_ok=True)
    folder = tempfile.mkdtemp(prefix="franka-sim-", dir=parent)
    config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))
    return start_server(["--record", Path(folder, "tests.mcap"), *flags], on_progress=tell)


def _tell_progress(config: pytest.Config, doing: str) -> None:
    """Writes past pytest's capture, so that a first start does not look like a hang. xdist passes stderr on."""
    capture = config.pluginmanager.getplugin("capturemanager")
    with capture.global_and_fixture_disabled() if capture else contextlib.nullcontext():
        print(f"franka-sim: waiting for the server: {doing}", file=sys.stderr, flush=True)


@pytest.fixture(scope="session")
def franka_sim_server_args() -> list[str]:
    """The flags of `franka_sim_server`. Override it in conftest.py."""
    return ["--no-gripper"]


@pytest.fixture(scope="session")
def franka_sim_server(franka_sim_server_args: list[str], pytestconfig: pytest.Config) -> Iterator[FrankaSimProcess]:
    """One server for the whole session, reset before each test that uses it."""
    server = _start(franka_sim_server_args, pytestconfig)
    yield server
    stop_server(server)


@pytest.fixture
def franka_rig(request: pytest.FixtureRequest, _franka_sim_pool: _Pool) -> Iterator[FrankaSimProcess]:
    """A freshly reset server, with the flags of the test's `franka_sim` marks."""
    marks = list(request.node.iter_markers("franka_sim"))[::-1]
    pool = _franka_sim_pool
    flags = tuple(str(flag) for mark in marks for flag in mark.args)
    server = pool.pop(flags, None)
    if server is None or server.process.poll() is not None:
        if len(pool) >= _MOST_SERVERS:
            stop_server(pool.pop(next(iter(pool))))
        server = _start(flags, request.config)
    pool[flags] = server
    with _fresh(server, request.node):
        yield server
    if server._api and server.process.poll() is None:
        server.api.pause()  # so that it costs nothing until its next test


@pytest.fixture(scope="session")
def _franka_sim_pool() -> Iterator[_Pool]:
    pool: _Pool = {}
    yield pool
    for server in pool.values():
        stop_server(server)


@pytest.fixture(autouse=True)
def _franka_sim_reset(request: pytest.FixtureRequest) -> Iterator[None]:
    server = request.getfixturevalue("franka_sim_server") if "franka_sim_server" in request.fixturenames else None
    if not isinstance(server, FrankaSimProcess):  # a project may have its own fixture of that name
        yield
        return
    if "franka_rig" not in request.fixturenames and any(mark.args for mark in request.node.iter_markers("franka_sim")):
        pytest.fail("the mark's flags are for franka_rig; franka_sim_server takes franka_sim_server_args", False)
    with _fresh(server, request.node):
        yield


@contextlib.contextmanager
def _fresh(server: FrankaSimProcess, item: pytest.Item) -> Iterator[None]:
    if not server._api:
        yield
        return
    api = server.api
    first = item.session.stash.setdefault(_FIRST, {})
    if server.process.pid not in first:
        first[server.process.pid] = (api.scene()["seed"], api.health()["target_rate"])
    seed, rate = first[server.process.pid]
    asked: dict[str, Any] = {"seed": seed, "max_share": item.config.getoption("franka_max_share")}
    for mark in list(item.iter_markers("franka_sim"))[::-1]:
        asked |= mark.kwargs
    if problem := _share_problem(max_share := asked.pop("max_share")):
        pytest.fail(f"the mark's max_share {problem}", False)
    allowed = asked.pop("allow_incidents", item.config.getoption("franka_allow_incidents"))
    if not isinstance(allowed, bool):
        pytest.fail(f"the mark's allow_incidents must be True or False; got {allowed!r}", False)
    last_event = api.events(since=2**52)["last_id"]
    recording = api.health()["recording"]
    api.time_limit(None)
    try:
        api.reset(**asked)
    except SimError as error:
        if error.status != 400:
            raise
        raise pytest.fail.Exception(f"the mark's {error}", pytrace=False) from None
    api.resume()
    if rate:
        api.set_rate(rate)
    lasting = _connected(server)  # those of fixtures with a wider scope
    lasting_episode = _unsaved_episode(server)
    is_mobile = api.state()["spine"] is not None
    use = _Use(server, last_event, max_share, is_mobile and not allowed, recording["ticks"] if recording else 0)
    item.stash.setdefault(_USES, []).append(use)
    yield
    if server.process.poll() is not None:
        return
    if _unsaved_episode(server) not in (None, lasting_episode):
        discard_episode(api)
    if _connected(server) - lasting:
        gc.collect()
    # A failed test's traceback keeps its Robot and Gripper alive.
    for role in (set(server.hosts) if use.failed else _connected(server)) - lasting:
        api.link(role, False)
        api.link(role, True)


def _connected(server: FrankaSimProcess) -> set[str]:
    return {role for role, robot in server.api.state()["robots"].items() if robot["connected"]}


def _unsaved_episode(server: FrankaSimProcess) -> tuple[object, ...] | None:
    status = server.api.record_status()
    return (status["repo_id"], status["task"], status["episode_index"]) if status["unsaved"] else None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    yield
    for use in item.stash.get(_USES, []):
        if use.fails_at_incidents and (incidents := _incidents(use)):
            fix = "if the test means to cause that, give its franka_sim mark allow_incidents=True"
            pytest.fail(f"the rig had an incident, for which a robot raises no error: {incidents}\n{fix}", False)
        if use.max_share is not None and (over := above(use.server.api.margins(), use.max_share)):
            pytest.fail("\n".join([f"a robot went above {use.max_share:.4g} of a limit", *over]), False)


def _incidents(use: _Use) -> str:
    """The names of the test's incidents, each with its role. A server that the test has stopped has none."""
    with contextlib.suppress(SimError):
        events = (event for event in events_since(use.server.api, use.last_event) if event["kind"] == "incident")
        return ", ".join(dict.fromkeys(f"{event['errors'][0]} of {event['role']}" for event in events))
    return ""


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    for use in item.stash.get(_USES, []) if call.when == "call" else ():
        with contextlib.suppress(SimError):  # xdist passes a report's attributes on
            vars(report).setdefault(_DEADLINES, {}).update(use.server.api.deadline())
    for number, use in enumerate(item.stash.get(_USES, []) if call.excinfo else ()):
        use.failed = True
        if report.failed and (text := _explanation(use)):
            if (folder := item.config.getoption("franka_keep")) and call.when != "teardown":
                from franka_sim.apps.testing.evidence import keep

                name = item.nodeid + "+" * number
                folder = item.config.invocation_params.dir / folder.expanduser()
                with contextlib.suppress(SimError):
                    kept = keep(use.server.api, folder, name, use.last_event + 1, use.recorded_before)
                    text = "\n".join([text, *kept])
            if add_section := getattr(report.longrepr, "addsection", None):
                add_section("franka-sim", text)  # so that it reaches JUnit files too
            else:
                report.sections.append(("franka-sim", text))
    return report


def pytest_terminal_summary(terminalreporter: "TerminalReporter") -> None:
    """Names the tests whose clients are too slow for a robot, or else the slowest one. No outcome depends on it."""
    reports = (report for group in terminalreporter.stats.values() for report in group)
    tests = {report.nodeid: own for report in reports if (own := getattr(report, _DEADLINES, None))}
    if lines := slowest(tests, _MOST_TOLD):
        terminalreporter.section("franka-sim", "-")
        for line in lines:
            terminalreporter.line(line)


def _explanation(use: _Use) -> str:
    try:
        told = [event for event in events_since(use.server.api, use.last_event) if event["kind"] in _TOLD]
        scene = use.server.api.scene()
    except SimError:
        return f"the server does not answer. Its log ends:\n{use.server.log_path.read_text(errors='replace')[-2000:]}"
    grave, others = ([event for event in told if (event["kind"] in _GRAVE) == wanted] for wanted in (True, False))
    shown = sorted(grave[:_MOST_TOLD] + others[:_MOST_TOLD], key=lambda event: event["id"])
    lines = [f"{event['role']} at {event['time']:.3f} s: {event['kind']}: {event['message']}" for event in shown]
    more = [f"and {len(told) - len(shown)} more"] if len(told) > len(shown) else []
    drawn = [f"seed {scene['seed']} drew {describe(scene['varied'])}"] if scene["varied"] else []
    return "\n".join([*drawn, *lines, *more, f"server log: {use.server.log_path}"])
