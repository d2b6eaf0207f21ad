"""franka-sim explain, on the logs that the real libfranka keeps. The server's own explanation is the right answer."""

import csv
import io
import re
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from support.libfranka import CppRobot, FrankaError, last_log
from support.own_network import in_own_network
from support.process import ROOT, Server
from support.rigs import matrix, shifted, smooth, unit
from support.tcpdump import needs_tcpdump, tcpdump

from franka_sim._util.rigid import transform
from franka_sim.apps.postmortem.reflexes import explain_reflexes
from franka_sim.apps.recording.readers import open_run
from franka_sim.cli.main import main
from franka_sim.robot.fci.enums import Controller, Generator

pytestmark = pytest.mark.slow

ZERO = np.zeros(7)


@pytest.fixture(scope="module")
def server():
    with Server("--lockstep") as server:
        yield server


def stop(server, generator, command, seconds=1.0, during=lambda t: None):
    """Runs `command(t, start)` into a reflex. Returns the server's event."""
    server.api.reset()
    seen = server.api.events(2**52)["last_id"]
    with CppRobot(server.hosts["arm"]) as robot, pytest.raises(FrankaError):
        start = robot.read()
        torque = generator is Generator.NoGenerator

        def step(t, state):
            during(round(t * 1000))
            return (ZERO, command(t, start)) if torque else (command(t, start), ZERO)

        robot.control(generator, Controller.ExternalController if torque else 0, step, seconds, cutoff=1000)
    (event,) = (each for each in server.api.events(seen)["events"] if each["kind"] == "reflex")
    return event


@pytest.fixture
def explain(tmp_path, capsys):
    def explain(text, *flags, encoding="utf-8"):
        (tmp_path / "log.csv").write_bytes(text.encode(encoding))
        capsys.readouterr()
        assert main(["explain", str(tmp_path / "log.csv"), *map(str, flags)]) == 0
        return capsys.readouterr().out

    return explain


def assert_same(output, event, tolerance=1e-3, skipped=0):
    """The errors, the row, the quantity, the limit, and a value whose bounds hold the true one."""
    breach = event["breach"]
    last_line = int(re.search(r"(\d+) rows", output)[1]) + 1 + skipped
    assert re.search(rf"\n{', '.join(event['errors'])} at \S+ s \(line {last_line}\)", output), (
        output + event["message"]
    )
    pattern = rf"{re.escape(breach['quantity'])} is (\S+)(?: ± (\S+))? \S+; the limit is (\S+)"
    value, error, limit = (float(number or 0) for number in re.search(pattern, output).groups())
    assert value == pytest.approx(breach["value"], abs=1.05 * error + tolerance * abs(value))
    assert limit == pytest.approx(breach["limit"], rel=0.02)


def turned(pose, angle):
    return (matrix(pose) @ transform(rpy=(angle, 0, 0))).T.ravel()


def late(t):
    return t > 0.3


STOPS = {
    "position step": (Generator.JointPosition, lambda t, s: s["q_d"] + unit(3) * (0.2 * smooth(t) + 0.001 * late(t))),
    "far start": (Generator.JointPosition, lambda t, s: s["q_d"] + 0.1 * unit(5)),
    "velocity step": (Generator.JointVelocity, lambda t, s: unit(0) * t * (not late(t))),
    "velocity from rest": (Generator.JointVelocity, lambda t, s: unit(6) * 0.5),
    "velocity kink": (Generator.JointVelocity, lambda t, s: unit(1) * 7 * max(0, t - 0.3)),
    "too fast": (Generator.JointVelocity, lambda t, s: unit(0) * 4.1 * t),
    "end of the range": (Generator.JointVelocity, lambda t, s: unit(0) * min(4 * t, 2)),
    "pose step": (
        Generator.CartesianPosition,
        lambda t, s: shifted(s["O_T_EE_d"], [0.05 * smooth(t), 0.001 * late(t), 0]),
    ),
    "pose turn": (Generator.CartesianPosition, lambda t, s: turned(s["O_T_EE_d"], 0.2 * smooth(t) + 0.001 * late(t))),
    "twist step": (Generator.CartesianVelocity, lambda t, s: unit(2, 6) * (0.1 * t + 0.05 * late(t))),
    "twist for the joints": (
        Generator.CartesianVelocity,
        lambda t, s: unit(0, 6) * 3.5 * max(0, t - 0.3) + unit(3, 6) * t,
    ),
    "torque step": (Generator.NoGenerator, lambda t, s: unit(3) * (t + 1.5 * late(t))),
    "torque from rest": (Generator.NoGenerator, lambda t, s: unit(1) * 3),
}


@pytest.mark.parametrize("name", STOPS)
def test_each_kind_of_motion_gets_the_servers_own_explanation(server, explain, name):
    event = stop(server, *STOPS[name], seconds=3)
    for exact in (False, True):
        output = explain(last_log(exact))
        assert_same(output, event, 0.02 if "inverse" in event["breach"]["quantity"] else 1e-3)
        assert re.search("likely cause: (.*)", event["message"])[1][-30:] in output and "Lost cycles: none" in output


def test_what_rounding_hides_is_only_possible_and_full_precision_decides_it(server, explain):
    event = stop(server, Generator.JointPosition, lambda t, s: s["q_d"] + unit(3) * (0.2 * smooth(t) + 6e-6 * late(t)))
    rounded = explain(last_log(False))
    assert "No rule is broken for certain" in rounded and f"possibly {event['errors'][0]}" in rounded
    assert "full precision" in rounded and "with 6 significant digits" in rounded
    assert_same(explain(last_log(True)), event)


@pytest.mark.parametrize(
    ("generator", "command"),
    [
        (Generator.JointPosition, lambda t, s: s["q_d"] + 0.4 * smooth(t, 0.55)),
        (Generator.JointVelocity, lambda t, s: np.ones(7) * smooth(t, 0.21)),
        (Generator.CartesianPosition, lambda t, s: turned(shifted(s["O_T_EE_d"], 0.1 * smooth(t)), 0.5 * smooth(t))),
        (Generator.CartesianVelocity, lambda t, s: np.ones(6) * 0.2 * smooth(t, 0.3)),
        (Generator.NoGenerator, lambda t, s: unit(3) * 0.999 * (round(t * 1000) % 2)),
    ],
    ids=lambda each: getattr(each, "name", ""),
)
@pytest.mark.parametrize("faults", [{}, {"drop": 0.1}, {"drop_states": 0.1}], ids=["", "commands lost", "states lost"])
def test_a_sound_motion_that_something_else_stopped_breaks_no_rule(server, explain, generator, command, faults):
    def during(tick):
        if tick == 120:
            server.api.reflex("arm", "joint_move_in_wrong_direction")

    def limited(t, start):
        return command(0 if faults else t, start) if generator is not Generator.NoGenerator else command(t, start)

    stop(
        server,
        generator,
        limited,
        during=lambda tick: during(tick) or (tick == 1 and server.api.packets("arm", **faults)),
    )
    for text in (last_log(False), last_log(True), saved(last_log(False), lambda cell: f"{float(cell):.3f}")):
        output = explain(text)
        assert "No rule is broken for certain" in output and "went on after" not in output, output
        assert ("Lost cycles: none" in output) == (not faults)


@pytest.mark.parametrize("fault", ["drop", "drop_states"])
@pytest.mark.parametrize(
    ("generator", "command"),
    [
        (Generator.JointPosition, lambda t, s: s["q_d"] + unit(0) * 0.5 * smooth(t)),
        (Generator.CartesianVelocity, lambda t, s: unit(1, 6) * 0.3 * smooth(t, 0.04) * late(t + 0.3)),
    ],
    ids=["positions", "twist"],
)
def test_lost_cycles_are_named_as_the_cause(server, explain, fault, generator, command):
    if fault == "drop" and generator is Generator.JointPosition:  # the robot's guess is good, so lose them all
        duration, cause = 0.05, "the control loop takes longer than 1 ms"
    else:
        duration, cause = 0.008, "late just before"
    at = 300 if generator is Generator.JointPosition else 8
    lose = lambda tick: tick == at and server.api.packets("arm", **{fault: 1}, duration=duration)  # noqa: E731
    event = stop(server, generator, command, during=lose)
    output = explain(last_log(False))
    assert cause in event["message"] and cause in output and f"\n{event['errors'][0]}" in output, (
        output + event["message"]
    )
    assert "Lost cycles: none" not in output


def test_a_collision_needs_the_programs_thresholds_to_be_certain(server, explain):
    push = lambda tick: tick == 100 and server.api.push("arm", (0, 0, 35), duration=1)  # noqa: E731
    event = stop(server, Generator.JointVelocity, lambda t, s: unit(0) * 0.1 * smooth(t), during=push)
    output = explain(last_log(False))
    assert re.search(
        r"likeliest first:\npossibly cartesian_reflex.*\n.*along z of the base frame has risen to -?30", output
    )
    assert_same(explain(last_log(False), "--force-thresholds", "30,30,30,25,25,25"), event)


def test_a_finish_at_speed_is_a_suspect(server, explain):
    event = stop(server, Generator.JointVelocity, lambda t, s: unit(2) * t, seconds=0.3)
    assert "final velocity of joint 3" in event["message"]
    assert re.search(r"likeliest first:\n.*\n    the final velocity of joint 3 is 0.[23]", explain(last_log(False)))


def test_a_far_first_pose_is_a_suspect_because_the_log_lacks_the_end_effectors_frame(server, explain):
    stop(server, Generator.CartesianPosition, lambda t, s: shifted(s["O_T_EE_d"], [0.05, 0, 0]))
    assert re.search(r"first:\npossibly \w+start_pose_invalid.*\n.* offset is 0.0(5|4999)", explain(last_log(False)))


def test_the_flags_choose_the_limits(server, explain):
    stop(server, Generator.JointVelocity, lambda t, s: unit(5) * 7 * max(0, t - 0.3))
    assert "the limit is 5000 rad/s^3" in explain(last_log(False))
    assert "No rule is broken for certain" in explain(last_log(False), "--robot", "panda")
    assert "--robot panda --protocol 4" in explain(last_log(False), "--protocol", "4")


def saved(text, number=str, delimiter=",", **options):
    header, *rows = csv.reader(text.splitlines())
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter, **options).writerows([header, *([t, *map(number, row)] for t, *row in rows)])
    return file.getvalue()


def as_excel(cell):
    return f"{float(cell):.2E}" if "e" in cell else cell


def test_a_spreadsheets_file_gives_the_same_and_a_broken_one_says_why(server, explain, tmp_path, capsys):
    event, log = stop(server, *STOPS["position step"]), last_log(False)
    clean = explain(log, "--plot")
    assert (np.array(Image.open(tmp_path / "log.png").convert("RGB")) == (220, 20, 60)).all(axis=2).sum() > 100
    for text, encoding in (
        (saved(log, lambda cell: cell.replace(".", ","), ";"), "utf-8-sig"),
        (saved(log, lambda cell: cell.replace(".", ","), quoting=csv.QUOTE_ALL), "cp1252"),
        (saved(log, delimiter="\t"), "utf-16"),
        (log.replace("\n", ",,\r\n") + ",,,\r\n\r\n", "utf-8"),
        (log.replace("\n", "\r").replace(",", ", "), "utf-8"),
    ):
        assert clean.startswith(explain(text, encoding=encoding))
    assert_same(explain("sep=,\n" + saved(log, as_excel)), event, skipped=1)
    assert_same(explain(saved(last_log(True), lambda cell: as_excel(f"{float(cell):.9g}"))), event)

    header, *rows = log.splitlines(keepends=True)
    for text, problem in (
        ("", "keeps a log only in Robot::control"),
        (header, "two rows at least"),
        (log[:-200], "line 51: the row: it is cut short"),
        (header + "".join(rows[::-1]), "line 3: time: it must rise"),
        (log + log, "line 53: time: it must rise"),
        (log.replace("state.dq_d[2]", "x"), "state.dq_d[2]: no such column"),
        (saved(log, lambda cell: cell.replace(".", ""), ";"), "thousands separator"),
        (saved(log, lambda cell: "#####"), "'#####' is not a plain number"),
        (saved(log, lambda cell: "1e999"), "is too large"),
    ):
        (tmp_path / "bad.csv").write_text(text)
        assert main(["explain", str(tmp_path / "bad.csv")]) == 2 and problem in capsys.readouterr().err, problem


def test_pythons_own_log_and_a_recording_tell_the_same_as_the_server(franka, explain, tmp_path, capsys):
    recording = tmp_path / "run.mcap"
    with Server("--lockstep", "--record", recording) as server:
        server.api.step(500)
        server.api.reset()
        example = [sys.executable, ROOT / "examples/exception_log.py", server.hosts["arm"]]
        subprocess.run(example, cwd=tmp_path, check=True, timeout=60)
        (event,) = (each for each in server.api.events()["events"] if each["kind"] == "reflex")
    assert_same(explain((tmp_path / "log.csv").read_text()), event)
    assert main(["explain", str(recording), "--plot", str(tmp_path / "run.svg")]) == 0
    assert f"arm at {event['time']:.3f} s (after reset 1): reflex: {event['message']}" in capsys.readouterr().out
    assert f"{event['time']:.3f} s: joint_motion" in (tmp_path / "run.svg").read_text()
    assert main(["explain", str(recording), "--robot", "fr3"]) == 2 and "for CSV logs" in capsys.readouterr().err


@needs_tcpdump
@in_own_network
def test_a_capture_decides_all_that_a_log_does_and_what_it_leaves_open(tmp_path):
    path = tmp_path / "run.pcap"
    with Server("--lockstep") as server, tcpdump(path, "lo", [server.hosts["arm"]]):

        def at(when, action):
            return lambda tick: tick == when and action()

        def lose(when, **fault):
            return at(when, lambda: server.api.packets("arm", **fault))

        ramp = (Generator.JointPosition, lambda t, s: s["q_d"] + unit(0) * 0.5 * smooth(t))
        twist = (Generator.CartesianVelocity, lambda t, s: unit(1, 6) * 0.3 * smooth(t, 0.04))
        truth = [stop(server, *each, seconds=3) for each in STOPS.values()]
        truth += [
            stop(server, Generator.JointPosition, lambda t, s: s["q_d"] + unit(3) * (0.2 * smooth(t) + 6e-6 * late(t))),
            stop(server, Generator.JointVelocity, lambda t, s: unit(2) * t, seconds=0.3),
            stop(server, Generator.CartesianPosition, lambda t, s: shifted(s["O_T_EE_d"], [0.05, 0, 0])),
            stop(server, *twist, during=lose(8, drop=1, duration=0.008)),
            stop(server, *twist, during=lose(8, drop_states=1, duration=0.008)),
        ]
        stop(server, *ramp, during=lose(300, drop=1, duration=0.05))
        stop(server, *ramp, during=at(100, lambda: server.api.push("arm", (0, 0, 35), duration=1)))
        stop(server, *ramp, during=at(100, lambda: server.api.reflex("arm", "joint_velocity_violation")))
    explain_reflexes(run := open_run(path), None)
    *found, lost, pushed, injected = (event for _, event in run.reflexes)
    for own, true in zip(found, truth, strict=True):
        tolerance = 0.1 if "inverse" in true["breach"]["quantity"] else 0.02  # states are in single precision
        numbers = {name: pytest.approx(true["breach"][name], rel=tolerance) for name in ("value", "limit")}
        assert own["breach"] == true["breach"] | numbers, own["message"] + true["message"]
        assert re.search("likely cause: (.*)", true["message"])[1][-30:] in own["message"]
    assert "lost in a row is 20" in lost["message"] and "likely cause:" in lost["message"]
    assert re.search(r"along z of the base frame is -?30.* lacks the call that set its threshold", pushed["message"])
    assert re.search(r"no rule of ours raises this.*\n +closest, at \d+% .* velocity of joint 1", injected["message"])
