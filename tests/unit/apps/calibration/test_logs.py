"""Logs for `franka-sim calibrate`, as libfranka, users' programs and spreadsheets write them."""

import gzip

import numpy as np
import pytest

from franka_sim._util.errors import SetupError
from franka_sim.apps.calibration.inputs import Inputs
from franka_sim.apps.calibration.logs import WANTED, logs_of
from franka_sim.apps.recording.logs import reader
from franka_sim.apps.recording.readers import open_run

TICKS = np.arange(600)
Q = np.round(np.outer(np.sin(TICKS / 100), np.arange(1, 8) / 10), 6)
TORQUE = np.round(Q + 2, 6)


def table(q="q_{n}", torque="tau_J_d_{n}", time="time", times=TICKS / 1000):
    header = [time, *(name.format(n=i + 1, i=i) for name in (q, torque) for i in range(7))]
    rows = [[time, *rest] for time, rest in zip(times.tolist(), np.hstack([Q, TORQUE]).tolist(), strict=True)]
    return "\n".join(",".join(map(str, row)) for row in (header, *rows)) + "\n"


def read(folder, content, name="log.csv"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return logs_of(open_run(folder / name, WANTED), "arm")


def old_log():
    joints = [", ".join(f"{name}[{i}]" for i in range(7)) for name in ("q", "tau_J_d")]
    rows = ([654 + tick, 1, *Q[tick], "", *TORQUE[tick]] for tick in TICKS)
    header = ["duration", "success rate", joints[0], "sent commands", joints[1]]
    return "\n".join(", ".join(map(str, row)) for row in (header, *rows))


FORMS = {
    "logToCSV up to libfranka 0.9.0": old_log(),
    "plain": table(),
    "logToCSV": table("state.q[{i}]", "cmd.tau_J_d[{i}]", times=TICKS + 654),
    "counted from 0, with the wall clock": table("q{i}", "TAU_J_D{i}", "Timestamp", TICKS / 1000 + 1.7e9),
    "a unit in the header": table("q_actual_{n}", time="t (ms)", times=TICKS),
    "microseconds": table(times=TICKS * 1000),
    "nanoseconds since 1970": table(times=TICKS * 10**6 + 1_790_000_000_123_499_999),
    "a German spreadsheet": table().replace(",", ";").replace(".", ",").replace("\n", "\r\n").encode("utf-8-sig"),
    "Unicode text": table().replace(",", "\t").encode("utf-16"),
    "a title and blank rows": "Run 3\n\n" + table().replace("\n", "\n,,\n"),
    "each row twice": "".join(2 * line for line in table().splitlines(keepends=True)),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_log(tmp_path, form):
    [log] = read(tmp_path, FORMS[form])
    assert np.array_equal(log.ticks, TICKS)
    assert np.array_equal([log.signals["q"], log.signals["tau_J_d"]], [Q, TORQUE])


def test_an_old_header_makes_it_a_pandas_log(tmp_path):
    (path := tmp_path / "log.csv").write_text(old_log())
    assert Inputs.of_file(path).family == "panda"
    with pytest.raises(SetupError, match="one kind of arm, not of fr3 and panda"):
        Inputs.of_file(path, "fr3")


def test_packed_tables_that_were_pasted_together_are_two_logs(tmp_path):
    found = read(tmp_path, gzip.compress(2 * table().encode()), "log.csv.gz")
    assert [(log.name, len(log.ticks)) for log in found] == [("log.csv.gz (1)", 600), ("log.csv.gz (2)", 600)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no header"),
        (table("angle_{n}"), "line 1: q: the joint positions are missing"),
        (table().replace("q_7", "other"), "q: it needs seven columns"),
        (table().replace("q_7", "q_6"), "q_6: it has two columns"),
        (table().replace("0.0,0.0,", "0.0,nan,", 1), "line 2: q_1: 'nan' is not a plain number"),
        (table().replace("0.0,0.0,", "0.0,45,", 1), "line 2: q_1: 45 is too large; angles are in rad"),
        (table().replace(".", ","), "line 2: .*decimal commas need quotes"),
        (table()[:-40], "line 601: .*is not a plain number"),
        ("\n".join(table().splitlines()[:51]), "libfranka keeps only 50 rows unless Robot gets a log_size"),
        (table(times=TICKS / 10), "a row at least every 50 ms.*times in s, it spans 59.9 s in steps of 100 ms"),
        (table(times=np.full(600, "1.79E+18")), "its time does not rise. Has a spreadsheet rounded it"),
    ],
    ids=lambda value: value[-25:],
)
def test_a_bad_log_names_the_cause(tmp_path, text, message):
    with pytest.raises(SetupError, match=message):
        read(tmp_path, text)


def test_a_log_is_refused_at_the_row_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "MOST_ROWS", 100)
    with pytest.raises(SetupError, match=r"line 102: .*100 rows at most"):
        read(tmp_path, table())


def test_libfrankas_log_may_echo_a_command_far_outside_the_range(tmp_path):
    (path := tmp_path / "log.csv").write_text(table("state.q[{i}]", "state.q_d[{i}]").replace(",2.0\n", ",9.5\n", 1))
    assert open_run(path).robots["arm"].state_fields == ["message_id", "q", "q_d"]
    path.write_text(path.read_text().replace("state.", ""))
    with pytest.raises(SetupError, match=r"q_d\[6\]: 9.5 is too large"):
        open_run(path)
