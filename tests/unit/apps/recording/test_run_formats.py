"""Every format gives the same `Run`, and a command says what a file lacks."""

import shutil

import numpy as np
import pytest
from support.process import ROOT

from franka_sim._util.errors import SetupError
from franka_sim.apps.recording.logs.columns import COMMANDS, LOGGED_STATES, RATE
from franka_sim.apps.recording.plot import outlines
from franka_sim.apps.recording.readers import open_run
from franka_sim.apps.recording.run import Wanted
from franka_sim.apps.viewer.replay import ReplaySource
from franka_sim.apps.viewer.view import Request
from franka_sim.cli.main import main
from franka_sim.world.scene.export import import_rig

RELEASES = sorted(ROOT.glob("tests/released/*/files"))
RECORDING = RELEASES[0] / "run.mcap"


def rows(run, kind):
    parts = [getattr(piece, kind)["arm"] for piece in run.pieces()]
    return [np.concatenate(each) for each in zip(*parts, strict=True)]


@pytest.fixture(scope="module")
def motion():
    """The states and commands of the recording's motion."""
    (ticks, states), (taken, commands) = (rows(open_run(RECORDING), kind) for kind in ("states", "commands"))
    return states[np.isin(ticks, taken)], commands


def write(path, columns):
    header = [name if values.ndim == 1 else f"{name}[{i}]" for name, values in columns.items() for i in width(values)]
    np.savetxt(path, np.column_stack([*columns.values()]), "%.17g", ",", header=",".join(header), comments="")
    return path


def width(values):
    return range(values[0].size)


@pytest.fixture
def log(motion, tmp_path):
    states, commands = motion
    columns = {"time": states["message_id"], "success_rate": states[RATE]}
    columns |= {f"state.{name}": states[name] for name in LOGGED_STATES}
    return write(tmp_path / "log.csv", columns | {name: commands[field] for field, (name, *_) in COMMANDS.items()})


@pytest.fixture
def table(motion, tmp_path):
    states, _ = motion
    return write(tmp_path / "table.csv", {"t": states["message_id"] / 1000, "q": states["q"], "tau": states["tau_J"]})


def test_a_log_gives_the_recordings_states_and_commands(motion, log):
    run, recording = open_run(log, Wanted(commands=True)), open_run(RECORDING)
    robot, whole = run.robots["arm"], recording.robots["arm"]
    assert set(robot.state_fields) == {"message_id", RATE, *LOGGED_STATES, "tau_J_d"} < set(whole.state_fields)
    assert set(robot.command_fields) == set(COMMANDS) < set(whole.command_fields)
    for kind, fields, recorded in zip(("states", "commands"), robot, motion, strict=False):
        ticks, values = rows(run, kind)
        assert ticks.tolist() == list(range(81)) and all((values[name] == recorded[name]).all() for name in fields)
    assert (run.has_events, run.world, robot.limits) == (False, None, None)
    assert recording.has_events and recording.world and whole.limits


def test_a_table_names_its_fields_and_keeps_its_own_time(motion, table):
    run = open_run(table, Wanted(10, 20))
    assert run.robots["arm"].state_fields == ["message_id", "q", "tau_J"]
    assert (run.first, run.last, run.timeline.stamp(10)) == (10, 20, "0.111 s")
    assert outlines(run)["arm"]["q"][::2] == pytest.approx(motion[0]["q"][10:21])


def test_two_tables_in_one_file_have_a_reset_between_them(table):
    table.write_text(2 * table.read_text())
    timeline = open_run(table).timeline
    assert [timeline.stamp(at) for at in (80, 81)] == ["0.181 s", "0.101 s (after reset 1)"]


def test_a_plot_of_a_log_has_its_units_and_says_what_it_lacks(log, tmp_path):
    assert main(["plot", str(log), "-o", str(tmp_path / "log.svg")]) == 0
    drawn = (tmp_path / "log.svg").read_text()
    assert "(rad/s)" in drawn and "the file lacks ddq_d" in drawn and "lacks q" not in drawn


@pytest.mark.parametrize(
    ("words", "problem"),
    [
        (["replay"], "a CSV log lacks the scene and its poses"),
        (["explain"], "success_rate: no such column"),
        (["plot", "--from", "1s"], "holds no ticks"),
    ],
)
def test_a_command_says_what_a_table_lacks(table, capsys, words, problem):
    assert main([*words, str(table)]) == 2 and problem in capsys.readouterr().err


def test_a_recording_is_known_by_its_content(tmp_path, capsys):
    assert main(["explain", str(shutil.copy(RECORDING, tmp_path / "run.rec"))]) == 0
    assert "reflexes in this recording: 1" in capsys.readouterr().out
    with pytest.raises(SetupError, match="cannot read"):
        open_run(tmp_path / "missing", Wanted(poses=True))


@pytest.mark.parametrize("files", RELEASES, ids=lambda path: path.parent.name)
def test_a_releases_replay_shows_the_reflex_that_a_snapshot_brought_back(files):
    source = ReplaySource(run := open_run(files / "snapshot.mcap"))
    source.act(Request("pause"))
    shown = []
    for at in (25, 35, 45):
        source.act(Request("seek", value=at))
        source.moment()
        shown.append((reflex := source.reflex("arm")) and reflex.event["errors"])
    assert shown == [["joint_reflex"], None, ["joint_reflex"]] and len(run.reflexes) == 1
    assert not run.losses and import_rig(run.world.rig).preset.name == "single"
