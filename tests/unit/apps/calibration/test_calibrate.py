"""`franka-sim calibrate` on a short log of an arm whose figures are known."""

import numpy as np
import pytest
from support.rigs import client, run, smooth

from franka_sim.apps.calibration import job
from franka_sim.cli.main import main
from franka_sim.robot.fci.enums import Generator
from franka_sim.world.scene.dynamics import read_dynamics, shipped_dynamics

FRICTION = [1.2, 0.2, 0.9, 1.0, 0.1, 0.7]
FIELDS = ("q", "dq", "theta", "tau_J", "tau_J_d")


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    """Joints 1 to 6 swing under a PD. Joint 7 gets no torque."""
    folder = tmp_path_factory.mktemp("log")
    (truth := folder / "truth.toml").write_text(
        f'version = 1\nrobot = "fr3"\nmotor_friction = {[*FRICTION, 2]}\nstiffness = {[11000] * 7}'
    )
    arm = client(dynamics={"arm": truth})
    start, state, moved = arm.state["q"].copy(), arm.state, np.arange(7) < 6

    def law(t):
        target = start + 0.1 * smooth(t, 0.5) * np.sin((3 + 0.4 * np.arange(7)) * t)
        return moved * (100 * (target - state["q"]) - 8 * state["dq"])

    states = run(arm, Generator.NoGenerator, law, 3)
    header = ",".join(["time", *(f"{name}_{joint}" for name in FIELDS for joint in range(1, 8))])
    rows = np.column_stack([states["message_id"], *(states[name] for name in FIELDS)])
    np.savetxt(folder / "log.csv", rows, "%.12g", ",", header=header, comments="")
    return folder / "log.csv"


def test_it_recovers_what_the_log_shows_and_says_what_it_does_not(log, tmp_path, capsys, caplog):
    out = tmp_path / "arm.toml"
    assert main(["calibrate", str(log), "-o", str(out), "--only", "stiffness,motor_friction,tracking_lag"]) == 0
    found, shipped, report = read_dynamics(out), shipped_dynamics("fr3"), capsys.readouterr().out
    assert found.motor_friction[:6] == pytest.approx(FRICTION, abs=0.03)
    assert found.stiffness == (11000,) * 7
    assert (found.motor_friction[6], found.tracking_lag) == (shipped.motor_friction[6], shipped.tracking_lag)
    assert "cannot determine: motor_friction (joint 7), tracking_lag" in report
    assert found.sources["motor_friction"].startswith("fitted to log.csv; not determined for joint 7")
    [held_out] = [line.split() for line in report.splitlines() if "held out" in line]
    assert float(held_out[5]) < float(held_out[3]) / 10
    assert "round 3 of 3" in caplog.text
    assert "taking --end-effector hand" in caplog.text
    assert out.with_suffix(".png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--only", "frictoin"], "--only: "),
        (["--kp", "100"], "--kp and --kd go together"),
        (["--low-pass", "other.csv=50"], "other.csv is none of the logs"),
        (["--role", "left"], "--role is for recordings"),
        (["--plot", "plot.doc"], "must end in .png"),
        (["-o", "no/such/folder.toml"], "is not a folder"),
        (["-o", "same.png", "--plot", "same.png"], "would overwrite"),
        (["--end-effector", "2,0,0,0.1"], "and not 2 kg, as given"),
        (["-o", __file__], "is never overwritten"),
    ],
)
def test_bad_flags_are_refused_before_the_fit(log, tmp_path, capsys, flags, message):
    assert main(["calibrate", str(log), "-o", str(tmp_path / "arm.toml"), *flags]) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_only_its_own_picture_is_replaced(log, tmp_path, capsys):
    def calibrate(name):
        return main(["calibrate", str(log), "-o", str(tmp_path / name), "--plot", str(picture), "--only", "stiffness"])

    (picture := tmp_path / "arm.png").write_text("my photo")
    assert calibrate("a.toml") == 2 and picture.read_text() == "my photo"
    picture.unlink()
    assert (calibrate("a.toml"), calibrate("b.toml")) == (0, 0)


@pytest.mark.parametrize("name", ["arm.toml", "arm.png"])
def test_a_file_that_appears_during_the_fit_is_kept_and_so_is_the_result(log, tmp_path, capsys, monkeypatch, name):
    def interrupted(*arguments, real=job.fit):
        (tmp_path / name).write_text("mine")
        return real(*arguments)

    monkeypatch.setattr(job, "fit", interrupted)
    assert main(["calibrate", str(log), "-o", str(tmp_path / "arm.toml"), "--only", "stiffness"]) == 2
    assert (tmp_path / name).read_text() == "mine"
    assert "stiffness = [11000.0" in capsys.readouterr().out + (tmp_path / "arm.toml").read_text()
