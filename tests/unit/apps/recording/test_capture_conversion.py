"""`franka-sim convert`, and the rig that a capture is shown on, with made-up traffic."""

import gzip
import os
import tracemalloc

import pytest
from mcap.reader import make_reader
from support.captures import Wire, pcap, session

from franka_sim._util.errors import SetupError
from franka_sim.apps.calibration.client import Client
from franka_sim.apps.comparison.bench import rig_of
from franka_sim.apps.comparison.sources import open_source
from franka_sim.apps.recording.converted import write_converted
from franka_sim.apps.recording.readers import open_run
from franka_sim.apps.recording.run import Wanted
from franka_sim.apps.viewer.replay import ReplaySource
from franka_sim.cli.main import main
from franka_sim.world.scene.loader import load_scene

BASE = (0.1, 0.2, 0.3, 0.4, 0, 0, 0)


def saved(path, *wires, **options):
    packets = sorted((packet for wire in wires for packet in wire.packets), key=lambda packet: packet.time)
    path.write_bytes(b"".join(pcap(packets, **options)))
    return path


def idle(host, count=30, **where):
    wire = Wire(host=host, client_port=40_000 + 10 * int(host.split(".")[-1]), **where)
    wire.idle(count)
    return wire


def converted(path):
    assert main(["convert", str(path)]) == 0
    return path.with_suffix(".mcap")


def contents(run):
    tables = {}
    for piece in run.pieces():
        for part in ("states", "commands", "tools"):
            for role, (ticks, values) in getattr(piece, part).items():
                for name, column in (("ticks", ticks), *((name, values[name]) for name in values.dtype.names)):
                    tables[part, role, name] = tables.get((part, role, name), b"") + column.tobytes()
    times = [run.timeline.stamp(at) for at in (run.first, run.last)]
    return tables, run.robots, run.events, run.capture, [*run.gaps], [*run.losses], run.first, run.last, times


@pytest.mark.parametrize(("version", "snap"), [(4, 9999), (9, 9999), (10, 9999), (10, 900), (10, 100)])
def test_a_conversion_reads_as_its_capture_in_any_span(tmp_path, version, snap):
    first = session(version, cycles=1500)
    first.packets = [each for each in first.packets if not (each.what == "state" and each.number == 5700)]
    restarted = session(version, first_id=100, time=2.5, client_port=41_000)
    path = saved(tmp_path / "run.pcap", first, restarted, session(host="172.16.0.3", time=1.2), snap=snap)
    copy = converted(path)
    for wanted in (Wanted(), Wanted(990, 1300), Wanted(2400)):
        assert contents(open_run(copy, wanted)) == contents(open_run(path, wanted))
    with pytest.raises(SetupError, match="no ticks in that span"):
        open_run(copy, Wanted(10_000))


def test_other_programs_read_it(tmp_path):
    highlevel = pytest.importorskip("rosbags.highlevel")
    copy = converted(saved(tmp_path / "run.pcap", session()))
    with copy.open("rb") as file:
        topics = {each.topic for each in make_reader(file, validate_crcs=True).get_summary().channels.values()}
    assert topics == {"/arm/state", "/arm/command", "/arm/hand/state", "/sim/events"}
    with highlevel.AnyReader([copy]) as reader:
        last = {each.topic: reader.deserialize(data, each.msgtype) for each, _, data in reader.messages()}
    assert last["/arm/hand/state"].width == 0.05 and last["/arm/hand/state"].temperature == 30
    assert last["/arm/state"].q[0] == pytest.approx(last["/arm/state"].message_id / 1000)
    assert last["/arm/state"].arrived > last["/arm/command"].arrived > 0


def test_it_replaces_only_its_own_file_and_leaves_nothing_when_it_fails(tmp_path, capsys, monkeypatch):
    path = saved(tmp_path / "run.pcap", session())
    (tmp_path / "notes.mcap").write_text("mine")
    (tmp_path / "bad.pcap").write_text("no capture")
    os.mkfifo(tmp_path / "pipe")
    good = converted(converted(path).with_suffix(".pcap")).read_bytes()
    before = set(tmp_path.iterdir())
    for arguments, problem in (
        ((path, "-o", tmp_path / "notes.mcap"), "is not as this command wrote it"),
        ((path, "-o", path), "would overwrite"),
        ((path, "-o", tmp_path / "pipe"), "not a plain file"),
        ((tmp_path / "run.mcap",), "it is not a capture"),
        ((tmp_path / "nothing",), "no such file"),
        ((tmp_path / "bad.pcap", "-o", tmp_path / "run.mcap"), "bad.pcap"),
    ):
        assert main(["convert", *map(str, arguments)]) == 2 and problem in capsys.readouterr().err, problem

    def fill_the_disk(_, file):
        file.write(b"some")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("franka_sim.apps.recording.converted.write_converted", fill_the_disk)
    assert main(["convert", str(path)]) == 2 and "No space left" in capsys.readouterr().err
    assert set(tmp_path.iterdir()) == before and (tmp_path / "run.mcap").read_bytes() == good
    assert (tmp_path / "notes.mcap").read_text() == "mine"


@pytest.mark.parametrize(("name", "out"), [("a.pcap.gz", "a.mcap"), ("a.pcap1", "a.pcap1.mcap"), ("a", "a.mcap")])
def test_its_default_name(tmp_path, name, out):
    data = b"".join(pcap(session().packets))
    (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    assert main(["convert", str(tmp_path / name)]) == 0 and open_run(tmp_path / out).reflexes


def test_a_damaged_or_cut_conversion_gives_the_rest_and_says_so(tmp_path):
    copy = converted(saved(tmp_path / "run.pcap", idle("172.16.0.2", 3000)))
    whole = copy.read_bytes()
    middle = len(whole) // 2
    for data, states in ((whole[: middle - 9] + bytes(9) + whole[middle:], 2000), (whole[:middle], 1000)):
        copy.write_bytes(data)
        run = open_run(copy)
        assert sum(map(len, run.states("arm"))) == pytest.approx(states, abs=2)
        assert "damaged or cut short" in run.losses[-1] and run.gaps[0].is_damaged
    copy.write_bytes(whole[:500])
    with pytest.raises(SetupError, match="convert the capture again"):
        open_run(copy)


def test_its_memory_does_not_grow_with_the_length(tmp_path):
    def peak(seconds):
        run = open_run(saved(tmp_path / "run.pcap", idle("172.16.0.2", 1000 * seconds)))
        tracemalloc.start()
        with (tmp_path / "run.mcap").open("wb") as file:
            write_converted(run, file)
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(6) < 1.2 * peak(3)


def position(run, at, joint):
    sizes = [*run.world.joints.values()]
    start = sum(sizes[: [*run.world.joints].index(joint)])
    return run.pose(at)["positions"][start : start + run.world.joints[joint]]


def test_one_arm_is_shown_with_its_hand_and_keeps_its_pose_without_states(tmp_path):
    later = Wire(5, first_id=9000, time=4.0, client_port=41_000)
    later.idle(50)
    run = open_run(saved(tmp_path / "run.pcap", first := session(5), later), Wanted(poses=True))
    assert (run.world.rig["rig"], run.world.rig["robot"]) == ("single", "panda")
    assert position(run, 20, "panda_joint1") == pytest.approx(5.02, abs=0.002)
    assert position(run, 2000, "panda_joint1") == pytest.approx(first.id / 1000)
    assert [position(run, at, "panda_finger_joint2").item() for at in (0, run.last)] == [0.04, 0.025]


def test_upright_arms_stand_in_a_row_and_tilted_ones_are_a_duo(tmp_path):
    arms = [idle("172.16.0.2"), idle("172.16.0.3", version=5)]
    run = open_run(saved(tmp_path / "run.pcap", *arms), Wanted(poses=True))
    assert run.world.rig["rig"] == "cell" and {"left_fr3_joint1", "right_panda_joint7"} <= run.world.joints.keys()
    assert not any("finger" in name for name in run.world.joints)
    assert rig_of(open_source(run.path, Client(), needs_commands=False), None, None).preset.name == "cell"
    tilted = Wire(host="172.16.16.12")
    tilted.state["O_ddP_O"] = (5, 5, -6.8)
    tilted.idle(30)
    assert open_run(saved(tmp_path / "duo.pcap", tilted), Wanted(poses=True)).world.rig["rig"] == "duo"


def test_a_base_is_shown_by_its_odometry_and_an_arm_that_comes_later_has_no_client_before(tmp_path):
    base = Wire(host="172.16.16.10", q=BASE)
    base.state["O_T_EE"][[0, 1, 4, 5, 12, 13]] = (0, 1, -1, 0, 2, 3)
    base.idle(600)
    path = saved(tmp_path / "run.pcap", base, idle("172.16.16.12", time=0.5))
    run = open_run(path, Wanted(poses=True))
    assert position(run, 100, "chassis")[[0, 1, 3, 6]] == pytest.approx([2, 3, 0.5**0.5, 0.5**0.5], abs=1e-6)
    assert position(run, 100, "right_fr3_joint1") == pytest.approx(5.0)
    replay = ReplaySource(run)
    assert [bool(replay.history(role, 1, 1)["connected"][-1]) for role in ("base", "right")] == [True, False]
    with pytest.raises(SetupError, match=r"has base, right, and .* has arm; give a --scene with all"):
        open_run(path, Wanted(poses=True), scene=load_scene("pick-place"))


def test_a_scene_is_shown_around_the_arm_and_only_a_capture_takes_one(tmp_path):
    scene = load_scene("pick-place")
    run = open_run(converted(saved(tmp_path / "run.pcap", session())), Wanted(poses=True), scene=scene)
    name, cube = next(iter(scene.scene.objects.items()))
    (joint,) = (each for each, size in run.world.joints.items() if size == 7)
    assert position(run, 5, joint)[:3] == pytest.approx(cube.position), name
    (tmp_path / "log.csv").write_text(
        "time," + ",".join(f"q{n}" for n in range(7)) + "".join(f"\n0.00{t}" + ",0.1" * 7 for t in range(9))
    )
    with pytest.raises(SetupError, match="--scene is for captures"):
        open_run(tmp_path / "log.csv", scene=scene)


def test_plot_draws_the_robots_of_its_span_and_refuses_a_capture_without_states(tmp_path, capsys):
    pytest.importorskip("matplotlib")
    path = saved(tmp_path / "run.pcap", idle("172.16.0.2"), idle("172.16.0.3", time=2.0))
    assert main(["plot", str(path), "--from", "1s", "-o", str(tmp_path / "run.svg")]) == 0
    assert "<!-- right -->" in (text := (tmp_path / "run.svg").read_text()) and "<!-- left -->" not in text
    wire = session()
    wire.packets = [each for each in wire.packets if each.what in ("request", "response")]
    path = saved(tmp_path / "tcp.pcap", wire)
    assert main(["explain", str(path)]) == 0 and "none of its states" in capsys.readouterr().out
    assert main(["plot", str(converted(path))]) == 2 and "no robot's states" in capsys.readouterr().err
    with pytest.raises(SetupError, match="no robot's joint positions"):
        open_run(path, Wanted(poses=True))
