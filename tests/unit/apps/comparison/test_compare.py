"""`franka-sim compare` on runs of a rig in memory, each with one planted cause or with none."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from construct import Container
from support import rigs
from support.local_client import LocalClient
from support.process import DATA, needs_data
from support.recorded import call, recording

from franka_sim._util.rigid import Inertial
from franka_sim.api import requests
from franka_sim.apps.calibration.client import Client
from franka_sim.apps.comparison.bench import Bench, rig_of
from franka_sim.apps.comparison.compare import against_emulator
from franka_sim.apps.comparison.replay import Replay
from franka_sim.apps.comparison.report import report_of
from franka_sim.apps.comparison.sources import open_source
from franka_sim.apps.comparison.tally import KINDS, POINTS, Signal
from franka_sim.apps.recording.readers import open_run
from franka_sim.apps.recording.run import NO_POSES, Piece, Rows
from franka_sim.cli.main import main
from franka_sim.robot.fci.enums import Command, Controller, Generator
from franka_sim.robot.fci.framing import Request
from franka_sim.robot.fci.gripper import GripperCommand
from franka_sim.robot.fci.robot import ROBOT, STATE
from franka_sim.server.rig import faults
from franka_sim.world.scene.config import DUO, MOBILE_DUO
from franka_sim.world.scene.dynamics import shipped_dynamics
from franka_sim.world.scene.loader import load_scene

pytestmark = pytest.mark.slow
OWN = 3e-4  # rad: the most that the emulator may differ from itself
SWING = np.array([0.2, 0.2, -0.2, 0.2, 0.25, -0.2, 0.25])
SECONDS = 2.0


def bump(t):
    """From 0 to 1 and back."""
    return rigs.smooth(t, SECONDS / 2) - rigs.smooth(t - SECONDS / 2, SECONDS / 2)


def rate(t):
    return (bump(t + 0.001) - bump(t)) / 0.001 * (t < SECONDS)


def positions(arm, controller=None, during=lambda t: None, swing=SWING):
    start = arm.state.q_d.copy()
    return rigs.run(arm, Generator.JointPosition, lambda t: during(t) or start + bump(t) * swing, SECONDS, controller)


def velocities(arm):
    rigs.run(arm, Generator.JointVelocity, lambda t: rate(t) * SWING, SECONDS)


def poses(arm):
    start = arm.state.O_T_EE_c.copy()
    path = lambda t: rigs.shifted(start, bump(t) * np.array([0.08, 0.08, -0.05]))  # noqa: E731
    rigs.run(arm, Generator.CartesianPosition, path, SECONDS, Controller.CartesianImpedance)


def twists(arm):
    rigs.run(arm, Generator.CartesianVelocity, lambda t: rate(t) * np.array([0.05, 0.05, 0, 0, 0, 0.1]), SECONDS)


def torques(arm, during=lambda t: None):
    start, state = arm.state.q.copy(), arm.state

    def command(t):
        during(t)
        wanted = rigs.KP * (start + bump(t) * SWING - state.q) + rigs.KD * (rate(t) * SWING - state.dq)
        return state.tau_J_d + np.clip(0.39 * (wanted - state.tau_J_d), -0.9, 0.9)

    rigs.run(arm, Generator.NoGenerator, command, SECONDS)


def soft(arm):
    call(arm, Command.SetJointImpedance, K_theta=[300.0] * 7)
    positions(arm)


def limp(arm):
    call(arm, Command.SetCartesianImpedance, K_x=[300.0] * 3 + [30.0] * 3)
    poses(arm)


def asynchronous(arm):
    arm.start(Generator.JointPosition, use_async_motion_generator=True, maximum_velocity=[0.5] * 7)
    arm.step(q_c=arm.state.q_d + SWING)
    rigs.idle(arm.rig, 1000)


def jump(arm):
    rigs.run(arm, Generator.JointVelocity, lambda t: rigs.unit(2) * 0.3 * (t > 0.2), 0.3)


def record(path, program, sensors="real", dropped=(), **config):
    arm = rigs.client(sensors=sensors, **config)
    with recording(arm.rig, path, dropped):
        program(arm)
    return path


def compared(folder, *arguments, status=0):
    assert main(["compare", *map(str, arguments), "--out", str(folder / "out")]) == status
    return json.loads((folder / "out" / "comparison.json").read_text())


def kinds(report):
    return [each["kind"] for each in report["causes"]]


def dynamics(folder, **figures):
    lines = (f"{name} = {np.asarray(value).tolist()}\n" for name, value in figures.items())
    (path := folder / "arm.toml").write_text('version = 1\nrobot = "fr3"\n' + "".join(lines))
    return path


def as_log(path, source, role="arm", **columns):
    """A recording's motion as a CSV file with six decimals. A column is a field's name, or a function of states."""
    states = np.concatenate([*open_run(source).states(role)])
    states = states[states["robot_mode"] == 2]
    values = [each(states) if callable(each) else states[each] for each in columns.values()]
    names = (f"{name}_{i + 1}" for name, each in zip(columns, values, strict=True) for i in range(each.shape[1]))
    header = ",".join(["time", *names])
    np.savetxt(path, np.column_stack([states["message_id"] / 1000, *values]), "%.6f", ",", header=header, comments="")
    return path


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return record(tmp_path_factory.mktemp("clean") / "clean.mcap", positions)


@pytest.mark.parametrize(
    ("seed", "program"), [*enumerate([positions, velocities, poses, twists, torques, soft, asynchronous])]
)
def test_the_emulator_agrees_with_itself_and_gets_no_diagnosis(tmp_path, seed, program):
    report = compared(tmp_path, record(tmp_path / "run.mcap", program, seed=seed), "--max-error", OWN)
    assert list(report)[:2] == ["q_rms", "version"] and report["q_rms"] < OWN
    assert report["causes"] == [] and report["same_reflexes"] is True
    assert report["robots"]["arm"]["cycles"] >= 1000
    assert report["restart_interval"] == (0.05 if program is torques else None)
    assert ("restarts from" in (tmp_path / "out" / "comparison.html").read_text()) == (program is torques)


@pytest.mark.parametrize("program", [positions, poses, torques])
def test_a_file_with_holes_is_taken_up_in_mid_motion(tmp_path, program):
    run = record(tmp_path / "run.mcap", program, dropped=[*range(450), *range(1300, 1308), *range(1600, 1700)])
    report = compared(tmp_path, run, "--max-error", OWN)
    arm = report["robots"]["arm"]
    assert report["causes"] == [] and (arm["motions"], arm["lost_packets"]) == (1, 0) and arm["cycles"] > 1400
    assert arm["margins"][0]["share"] < 1


def without(path, *words):
    """A recording as a capture that began too late shows it: with no event that starts with one of these words."""
    source = open_source(path, Client(), True)
    events = [each for each in source.run.events if not each[1]["message"].startswith(words)]
    source = replace(source, run=replace(source.run, events=events))
    return report_of(against_emulator(source, Bench(rig_of(source, None, None), {"arm": "arm"})))


def stiffness(report):
    (shown,) = filter(None, (re.search(r"what its states show: ([\d.,e+]+)\. ", each) for each in report["notes"]))
    return [float(each) for each in shown[1].split(",")]


@pytest.mark.parametrize("seed", [2, 5])
def test_a_limp_arm_agrees_with_itself_without_its_seed_and_its_setter(tmp_path, seed):
    run = record(tmp_path / "run.mcap", limp, seed=seed)
    report = without(run, "seed") if seed == 2 else without(run, "seed", "Set")
    assert report["q_rms"] < OWN and report["causes"] == []
    assert seed == 2 or stiffness(report)[:3] == pytest.approx([300] * 3, rel=0.15)


def test_a_logs_stiffness_comes_from_a_flag_or_is_measured_as_its_offsets_are(tmp_path):
    log = as_log(tmp_path / "log.csv", record(tmp_path / "run.mcap", soft, seed=5), q="q", q_d="q_d", tau_J="tau_J")
    assert stiffness(compared(tmp_path, log, "--max-error", OWN)) == pytest.approx([300] * 7, rel=0.15)
    compared(tmp_path, log, "--max-error", OWN, "--joint-impedance", 3000, status=1)
    report = compared(tmp_path, log, "--max-error", OWN, "--joint-impedance", 300)
    assert report["causes"] == [] and any("in their place" in each for each in report["notes"])


def test_a_measured_stiffness_hides_no_friction(tmp_path):
    file = dynamics(tmp_path, motor_friction=shipped_dynamics("fr3").motor_friction + 0.8 * rigs.unit(3))
    report = without(record(tmp_path / "run.mcap", soft, dynamics={"arm": file}), "Set")
    assert stiffness(report) == pytest.approx([300] * 7, rel=0.15)
    assert kinds(report) == ["friction"] and report["causes"][0]["size"] == pytest.approx(0.8, abs=0.2)


def test_a_logs_tilt_end_effector_and_cartesian_impedance_come_from_flags(tmp_path):
    def loaded(arm):
        arm.rig.plant.attach_payload("left", Inertial(1.2, np.array([0, 0.02, 0.1])))
        call(arm, Command.SetLoad, m_load=1.2, F_x_Cload=[0, 0.02, 0.1], I_load=(1e-5 * np.eye(3)).ravel().tolist())
        call(arm, Command.SetCartesianImpedance, K_x=[1000.0] * 3 + [100.0] * 3)
        rigs.idle(arm.rig, 300)
        poses(arm)
        flags.append(f"--gravity={arm.state.O_ddP_O.tolist()}")

    flags = ["--robot=fr3v2", "--end-effector=1.2,0,0.02,0.1", "--cartesian-impedance=1000,1000,1000,100,100,100"]
    run = record(tmp_path / "run.mcap", loaded, preset=DUO, role="left")
    log = as_log(tmp_path / "log.csv", run, "left", q="q", q_d="q_d", tau_J="tau_J")
    assert compared(tmp_path, log, *flags, "--max-error", OWN)["causes"] == []
    (cause,) = compared(tmp_path, log, *flags, "--end-effector=0.7,0,0.02,0.1")["causes"]
    assert (cause["kind"], cause["size"]) == ("load", pytest.approx(0.5, abs=0.1))


@pytest.mark.parametrize("then", ["nothing", "a snapshot", "not randomized"])
def test_a_resets_variations_are_replayed(tmp_path, then):
    def varied(arm):
        tick = vars(arm.rig).pop("tick")  # a reset's own ticks are not recorded
        arm.rig.reset(3, vary={"payload": (0.5, 0.5), "joint_friction": (1.5, 1.5)})
        if then == "a snapshot":
            restore = arm.rig.snapshot()
            arm.rig.reset(3)
            restore()
        elif then == "not randomized":
            arm.rig.reset(3, randomize=False)
        arm.rig.tick = tick
        rigs.idle(arm.rig, 300)
        positions(arm)

    scene = load_scene(rigs.scene_file(tmp_path, "randomize = { payload = [1, 1.5], packet_loss = 0.001 }")).scene
    report = compared(tmp_path, record(tmp_path / "run.mcap", varied, scene=scene))
    assert report["q_rms"] < 5e-5 and report["causes"] == []


def test_a_mirrors_states_are_replayed_by_their_own_ids(clean):
    """A mirror's recording has no commands and no events of its source, and may show a state twice."""
    source = open_source(clean, Client(), True)
    states = np.concatenate([*source.run.states("arm")])
    states = states[np.sort([*range(len(states)), *range(300, 2000, 70)])]
    marked = np.zeros(len(states), [*((name, STATE[name]) for name in STATE.names), ("mirrored", "u4")])
    for name in STATE.names:
        marked[name] = states[name]
    marked["mirrored"] = 2
    piece = Piece({"arm": Rows(np.arange(len(marked)), marked)}, {}, NO_POSES)
    source = replace(source, run=replace(source.run, starts=np.zeros(1, int), read_piece=lambda _: piece, events=[]))
    report = report_of(against_emulator(source, Bench(rig_of(source, None, None), {"arm": "arm"})))
    assert report["q_rms"] < 1e-4 and report["robots"]["arm"]["cycles"] > 1990 and report["reflexes"] == []


def test_ideal_sensors_are_recognised(tmp_path):
    assert compared(tmp_path, record(tmp_path / "run.mcap", poses, "ideal"))["q_rms"] < 1e-5


@pytest.mark.parametrize("program", [positions, poses, torques])
def test_a_load_is_found_and_weighed(tmp_path, program):
    def loaded(arm):
        arm.rig.plant.attach_payload("arm", Inertial(0.5, np.array([0, 0, 0.1])))
        rigs.idle(arm.rig, 300)
        program(arm)

    report = compared(tmp_path, record(tmp_path / "run.mcap", loaded))
    assert kinds(report) == ["load"] and report["causes"][0]["size"] == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("is_carried", [True, False])
def test_a_configured_load_is_mounted_if_the_torques_show_it(tmp_path, is_carried):
    def loaded(arm):
        arm.rig.plant.attach_payload("arm", Inertial(1.0 * is_carried, np.array([0, 0, 0.1])))
        call(arm, Command.SetLoad, m_load=1.0, F_x_Cload=[0, 0, 0.1], I_load=(1e-4 * np.eye(3)).ravel().tolist())
        rigs.idle(arm.rig, 300)
        positions(arm)

    report = compared(tmp_path, record(tmp_path / "run.mcap", loaded), "--max-error", OWN)
    assert kinds(report) == [] and any("do not show" in each for each in report["notes"]) != is_carried


@pytest.mark.parametrize(
    ("figure", "program"), [("motor_friction", positions), ("link_friction", positions), ("motor_friction", torques)]
)
def test_friction_is_found_and_its_dynamics_file_removes_it(tmp_path, figure, program):
    file = dynamics(tmp_path, **{figure: getattr(shipped_dynamics("fr3"), figure) + 0.8 * rigs.unit(3)})
    run = record(tmp_path / "run.mcap", program, dynamics={"arm": file})
    before, after = compared(tmp_path, run), compared(tmp_path, run, "--dynamics", file)
    assert kinds(before) == ["friction"] and before["causes"][0]["joints"] == [4]
    assert before["causes"][0]["size"] == pytest.approx(0.8, abs=0.2) and "most on joint 4" in before["summary"][0]
    assert kinds(after) == [] and after["q_rms"] < min(OWN, before["q_rms"] / 2)


@pytest.mark.parametrize("program", [positions, torques])
def test_a_torque_sensors_offset_is_found(tmp_path, program):
    file = dynamics(tmp_path, torque_offset=-2.0 * rigs.unit(1))
    report = compared(tmp_path, record(tmp_path / "run.mcap", program, dynamics={"arm": file}))
    assert kinds(report) == ["offset"] and report["causes"][0]["joints"] == [2]
    assert report["causes"][0]["size"] == pytest.approx(-2.0, abs=0.3)


def test_an_angles_offset_is_found(tmp_path, clean):
    log = as_log(tmp_path / "log.csv", clean, q=lambda each: each["q"] + 0.005 * rigs.unit(2), q_d="q_d", tau_J="tau_J")
    (cause,) = compared(tmp_path, log)["causes"]
    assert (cause["kind"], cause["joints"], cause["unit"]) == ("offset", [3], "mrad")
    assert cause["size"] == pytest.approx(5, abs=0.3)


def pushed(program, newtons):
    def run(arm):
        push = requests.Push(0.3, (0.0, newtons, 0.0))
        program(arm, during=lambda t: faults.push(arm.rig, arm.robot, push) if t == 0.8 else None)

    return run


@pytest.mark.parametrize("program", [positions, torques])
def test_a_contact_is_found_with_its_time_and_force(tmp_path, program):
    report = compared(tmp_path, record(tmp_path / "run.mcap", pushed(program, 12.0)))
    assert kinds(report) == ["contact"] and report["causes"][0]["size"] == pytest.approx(12, abs=2)
    start = float(re.search(r"from ([\d.]+) s", report["causes"][0]["message"])[1])
    assert start == pytest.approx(0.94, abs=0.11) and "along (0, 1, 0)" in report["causes"][0]["message"]


def test_late_packets_are_found_and_replayed(tmp_path):
    def lossy(arm):
        faults.packets(arm.rig, arm.robot, requests.BadNetwork(drop=0.02, seed=1))
        torques(arm)

    report = compared(tmp_path, record(tmp_path / "run.mcap", lossy), "--max-error", OWN)
    assert kinds(report) == ["late_packets"] and 20 < report["robots"]["arm"]["lost_packets"] < 60


def starved(arm):
    rigs.run(arm, Generator.JointVelocity, lambda t: rate(t) * SWING, 0.3, finish=False)
    rigs.idle(arm.rig, 30)


@pytest.mark.parametrize(("program", "error"), [(jump, "discontinuity"), (starved, "communication")])
def test_the_same_reflex_comes_at_the_same_time_and_the_run_goes_on(tmp_path, program, error):
    def twice(arm):
        program(arm)
        call(arm, Command.AutomaticErrorRecovery)
        velocities(arm)

    report = compared(tmp_path, record(tmp_path / "run.mcap", twice), "--max-error", OWN)
    (pair,) = report["reflexes"]
    assert pair["same"] and pair["delay"] == 0 and error in pair["other"]["errors"][0]
    arm = report["robots"]["arm"]
    assert arm["motions"] == 2 and arm["margins"][0]["share"] > 1
    assert arm["margins"][0]["time"] == pytest.approx(pair["first"]["time"], abs=0.002)


def test_a_reflex_on_one_side_only_fails(tmp_path, capsys):
    report = compared(tmp_path, record(tmp_path / "hit.mcap", pushed(positions, 60.0)), "--max-error", 1, status=1)
    assert report["same_reflexes"] is False and "only the run has" in report["summary"][-1]
    assert "failed: the reflexes differ" in capsys.readouterr().err
    report = compared(tmp_path, record(tmp_path / "lax.mcap", jump, enforce_motion_limits=False))
    assert "only the emulator has" in report["summary"][-1]


def test_a_collision_before_a_motions_first_command_is_replayed(tmp_path):
    def touchy(arm):
        velocities(arm)
        fields = ROBOT.requests[Command.SetCollisionBehavior].subcons
        call(arm, Command.SetCollisionBehavior, **{each.name: [0.01] * each.count for each in fields})
        arm.start(Generator.JointVelocity)
        rigs.idle(arm.rig, 100)

    (pair,) = compared(tmp_path, record(tmp_path / "run.mcap", touchy), "--max-error", OWN)["reflexes"]
    assert pair["same"]


def test_a_reset_between_motions(tmp_path):
    def twice(arm):
        rigs.move_joints(arm, arm.state.q_d + SWING, 1.0)
        tick = vars(arm.rig).pop("tick")  # a reset's own ticks are not recorded
        arm.rig.reset()
        arm.rig.tick = tick
        rigs.idle(arm.rig, 50)
        velocities(arm)

    assert compared(tmp_path, record(tmp_path / "run.mcap", twice), "--max-error", OWN)["robots"]["arm"]["motions"] == 2


def test_the_hands_commands_are_replayed(tmp_path):
    def squeeze(arm):
        request = Request(GripperCommand.Move, 0, Container(width=0.02, speed=0.1))
        arm.rig.journal.add("command", "arm hand", str(request))
        arm.rig.tools["arm"].request(request.command, request.fields, lambda _: None)
        positions(arm)

    source = open_source(record(tmp_path / "run.mcap", squeeze), Client(), True)
    replay = Replay(source, Bench(rig_of(source, None, None), {"arm": "arm"}), {})
    assert len(list(replay.stretches())) > 30 and replay.rig.tools["arm"].width == pytest.approx(0.02, abs=0.001)


def test_a_base_and_an_arm_together(tmp_path):
    def both(arm):
        base = LocalClient(arm.rig, "base")
        base.start(Generator.CartesianVelocity)
        positions(arm, during=lambda t: base.write(O_dP_EE_c=bump(t) * np.array([0.15, 0, 0, 0, 0, 0.1])))
        base.step(motion_generation_finished=True)

    run = record(tmp_path / "run.mcap", both, preset=MOBILE_DUO, role="left")
    report = compared(tmp_path, run, "--max-error", OWN)
    assert {role: each["kind"] for role, each in report["robots"].items()} == {"left": "arm", "base": "base"}
    assert report["causes"] == [] and report["robots"]["base"]["cycles"] > 2000
    assert list(compared(tmp_path, run, "--role", "base")["robots"]) == ["base"]


@pytest.mark.parametrize("program", [positions, torques])
def test_a_rounded_log_agrees_too(tmp_path, program):
    run = record(tmp_path / "run.mcap", program, seed=3, tool="none")
    log = as_log(tmp_path / "log.csv", run, q="q", q_d="q_d", tau_J="tau_J", tau_J_d="tau_J_d")
    report = compared(tmp_path, log, "--max-error", OWN)
    assert report["causes"] == [] and report["same_reflexes"] is None and report["reflexes"] == []


@pytest.mark.parametrize("command", ["dq_d", "O_T_EE_c"])
def test_a_log_of_velocities_or_poses_is_replayed(tmp_path, command):
    run = record(tmp_path / "run.mcap", velocities if command == "dq_d" else twists)
    log = as_log(tmp_path / "log.csv", run, q="q", tau_J="tau_J", **{command: command})
    assert compared(tmp_path, log, "--max-error", OWN)["causes"] == []


def test_two_runs_are_paired_by_their_motions(tmp_path, clean):
    later = record(tmp_path / "later.mcap", lambda arm: (rigs.idle(arm.rig, 777), positions(arm)))
    assert compared(tmp_path, clean, clean)["q_rms"] == 0
    report = compared(tmp_path, clean, later, "--max-error", 1e-4)
    assert report["other"] == str(later) and report["causes"] == [] and report["robots"]["arm"]["other_margins"]


@pytest.mark.parametrize(
    ("program", "found"),
    [
        (lambda arm: positions(arm, swing=1.1 * SWING), "commands"),
        (soft, "settings"),
        (pushed(positions, 25.0), "contact"),
    ],
)
def test_two_runs_that_differ_fail_with_their_cause(tmp_path, clean, program, found):
    assert kinds(compared(tmp_path, clean, record(tmp_path / "run.mcap", program), "--max-error", 1e-4, status=1)) == [
        found
    ]


def test_a_further_motion_fails_however_small_the_error(tmp_path, clean):
    more = record(tmp_path / "run.mcap", lambda arm: (positions(arm), jump(arm)))
    report = compared(tmp_path, clean, more, "--max-error", 1, status=1)
    assert "number of motions is 1" in report["mismatches"][0] and "only the second run has" in report["summary"][-1]


@pytest.mark.parametrize("name", ["comparison.json", "comparison.html"])
def test_only_its_own_unchanged_files_are_replaced(tmp_path, clean, capsys, name):
    compared(tmp_path, clean, clean)
    compared(tmp_path, clean, clean)
    (path := tmp_path / "out" / name).write_text(edited := path.read_text().replace("arm", "mine"))
    assert main(["compare", str(clean), "--out", str(path.parent)]) == 2
    assert "is not as this command wrote it" in capsys.readouterr().err and path.read_text() == edited


def test_refusals_name_their_cause(tmp_path, clean, capsys):
    still = record(tmp_path / "still.mcap", lambda arm: None)
    bare = as_log(tmp_path / "comparison.json", clean, q="q")
    for arguments, cause in (
        ([still], "holds no motion"),
        ([bare], "holds no command"),
        ([bare, "--out", tmp_path], "would overwrite"),
        ([clean, "--out", still], "it is a file"),
        ([clean, "--role", "left"], "--role arm"),
        ([clean, "--scene", "duo"], "--role left or right"),
        ([clean, "--scene", "duo", "--role", "left", "--gravity=0,0,-9.81"], "a rig of one arm"),
        ([clean, "--kp", 1, "--kd", 1], "are for a CSV log"),
        ([clean, clean, "--dynamics", "x"], "is for a replay"),
        ([tmp_path / "none.csv"], "none.csv"),
    ):
        assert main(["compare", "--out", str(tmp_path / "out"), *map(str, arguments)]) == 2
        assert cause in capsys.readouterr().err


def test_a_files_name_stays_text_on_the_page(tmp_path, clean):
    (odd := tmp_path / "<img src=x>.mcap").symlink_to(clean)
    compared(tmp_path, odd)
    page = (tmp_path / "out" / "comparison.html").read_text()
    assert "&lt;img src=x&gt;" in page and not re.search("<img|<script|https?:", page)


def test_an_outline_has_a_bounded_size_and_keeps_a_peak_of_one_tick():
    signal = Signal(KINDS["q"], 5)
    for first in range(5, 3_600_005, 36_000):
        ticks = np.arange(first, first + 100)
        signal.add(ticks, np.outer(ticks == 72_010, np.ones(7)), np.zeros((100, 7)))
    assert len(signal.high) == POINTS and np.nanmax(signal.high[:, 2]) == 1 and signal.peak_ticks[0] == 72_010
    assert signal.rms[0] == pytest.approx(0.01)


@needs_data("real_panda")
def test_a_real_pandas_log(tmp_path):
    report = compared(tmp_path, DATA / "real_panda" / "joint_position_internal_b.csv.gz", "--robot", "panda")
    assert report["q_rms"] < OWN and not {"load", "contact"} & set(kinds(report))
