"""The headers of `logToCSV`, in libfranka up to 0.9.0 and after it."""

import numpy as np
import pytest

from franka_sim._util.errors import SetupError
from franka_sim.apps.postmortem.log import WANTED, ExceptionLog
from franka_sim.apps.recording.readers import open_run

STATE = dict.fromkeys(("q", "q_d", "dq", "dq_d", "tau_J", "tau_ext_hat_filtered"), 7)
COMMAND = {"q_d": 7, "dq_d": 7, "O_T_EE_d": 16, "O_dP_EE_d": 6, "tau_J_d": 7}
VALUES = np.random.default_rng(0).uniform(-1, 1, (5, 85)).round(5)


def names(signals, prefix="", comma=","):
    return ",".join(comma.join(f"{prefix}{name}[{i}]" for i in range(width)) for name, width in signals.items())


def rows(gap="", unit=1):
    cells = [[*map(str, row)] for row in VALUES]
    return "".join(f"{(700 + i) * unit},1,{','.join(r[:42])},{gap}{','.join(r[42:])}\n" for i, r in enumerate(cells))


NEW = f"time,success_rate,{names(STATE, 'state.')},{names(COMMAND, 'cmd.')}\n"
OLD = f"duration, success rate, {names(STATE, comma=', ')},sent commands,{names(COMMAND, comma=', ')}\n"
FORMS = {
    "new": NEW + rows(),
    "new, in µs": NEW + rows(unit=1000),
    "new, with a unit": NEW.replace("time", "Time (ns)") + rows(unit=10**6),
    "old": OLD + rows(","),
    "old, with the command's id": OLD.replace("commands,", "commands,id,") + rows(",9,"),
    "old, without its empty column": OLD.replace("sent commands,", "") + rows(),
    "old, under a title": "duration,50 ms\n\n" + OLD.upper() + rows(","),
    "old, from a spreadsheet": (OLD + rows(",")).replace(",", ";").replace(".", ","),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_log(tmp_path, form):
    (tmp_path / "log.csv").write_text(FORMS[form])
    run = open_run(tmp_path / "log.csv", WANTED)
    log = ExceptionLog.of(run, "arm")
    assert (log.times.tolist(), run.robots["arm"].model == "panda") == (
        [700, 701, 702, 703, 704],
        form.startswith("old"),
    )
    signals = [*(f"state.{name}" for name in STATE), *(f"cmd.{name}" for name in COMMAND)]
    assert np.array_equal(np.hstack([log.signals[name].value for name in signals]), VALUES)


def test_an_old_log_with_its_columns_moved_is_refused(tmp_path):
    lines = (",".join(line.split(",")[::-1]) for line in FORMS["old"].splitlines())
    (tmp_path / "log.csv").write_text("\n".join(lines))
    with pytest.raises(SetupError, match="line 1: the columns have been moved"):
        open_run(tmp_path / "log.csv", WANTED)


def test_a_table_with_no_time_is_refused(tmp_path):
    (tmp_path / "log.csv").write_text(OLD.replace("duration", "run") + rows(","))
    with pytest.raises(SetupError, match="has no header"):
        open_run(tmp_path / "log.csv", WANTED)
