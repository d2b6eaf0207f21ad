"""A capture gives the run that was on the wire, however it was taken, and says what it lacks."""

import gzip
import os
import random

import numpy as np
import pytest
from support.captures import BEGAN, LINKS, Packet, Wire, pcap, pcapng, session

from franka_sim._util.errors import SetupError
from franka_sim.apps.recording.capture import container, survey
from franka_sim.apps.recording.readers import open_run
from franka_sim.apps.recording.run import Gap, Wanted
from franka_sim.robot.fci.enums import Command, Error, MoveStatus
from franka_sim.robot.fci.robot import PROTOCOLS

MOTION = "JointPosition motion with JointImpedance"
STORY = [
    (1, "command", "arm", f"SetJointImpedance(K_theta={[1000.0] * 7})"),
    (2, "motion_started", "arm", MOTION),
    (34, "motion_ended", "arm", f"{MOTION} finished after 0.031 s; 0 of 31 answers were late, 0 lost"),
    (34, "command", "arm hand", "Move(width=0.05, speed=0.1)"),
    (36, "motion_started", "arm", MOTION),
    (40, "reflex", "arm", "joint_reflex"),
    (40, "motion_ended", "arm", f"{MOTION} aborted by a reflex after 0.003 s; 0 of 3 answers were late, 0 lost"),
    (40, "command", "arm", "AutomaticErrorRecovery()"),
    (41, "recovered", "arm", "recovered"),
]


@pytest.fixture
def read(tmp_path):
    def read(parts, name="run.pcap", wanted=Wanted()):  # noqa: B008
        (tmp_path / name).write_bytes(parts if isinstance(parts, bytes) else b"".join(parts))
        return open_run(tmp_path / name, wanted, warn=False)

    return read


def rows(run, kind="states", role="arm"):
    parts = [getattr(piece, kind)[role] for piece in run.pieces()]
    return [np.concatenate(each) for each in zip(*parts, strict=True)]


def story(run):
    return [(at, event["kind"], event["role"], event["message"]) for at, event in run.events]


def without(packets, what, numbers):
    return [each for each in packets if not (each.what in what and each.number in numbers)]


def assert_whole(run):
    assert (run.losses, run.gaps) == ([], [])
    assert story(run) == STORY
    ticks, states = rows(run)
    assert ticks.tolist() == list(range(42))
    assert states["q"][:, 0] == pytest.approx(5 + ticks / 1000)
    assert states["arrived"] == pytest.approx((ticks + 1) / 1000)
    assert states["errors"].sum(axis=0).tolist() == [bit == Error.joint_reflex for bit in Error]
    ticks, commands = rows(run, "commands")
    assert ticks.tolist() == [*range(4, 35), *range(38, 41)]
    assert commands["q_c"][:, 0] == pytest.approx(5 + (ticks - 1) / 1000)
    assert np.flatnonzero(np.isfinite(states["answered"])).tolist() == (ticks - 1).tolist()
    assert (states["answered"] - states["arrived"])[ticks - 1] == pytest.approx(0.0002)
    assert rows(run, "tools", "arm hand")[1]["width"].tolist() == [0.08, 0.05]


@pytest.mark.parametrize("version", PROTOCOLS)
def test_every_protocol_gives_the_same_run(read, version):
    run = read(pcap(session(version).packets))
    assert_whole(run)
    robot = run.robots["arm"]
    assert (robot.protocol, robot.model) == (version, "panda" if version <= 5 else "fr3")
    assert ("accelerometer_top" in robot.state_fields) == (version == 10)
    assert ("torque_command_finished" in robot.command_fields) == (version >= 7)
    assert (run.capture.began, run.timeline.robot_time(40)) == (BEGAN, 5040)
    assert [(call.command.name, call.ended, call.status) for call in run.capture.calls] == [
        *(("SetJointImpedance", 2, "Success"), ("Move", 34, "Success"), ("Move", 36, "Success")),
        *(("Move", 40, "ReflexAborted"), ("AutomaticErrorRecovery", 41, "Success")),
    ]


@pytest.mark.parametrize("link", LINKS)
def test_every_link_layer(read, link):
    assert_whole(read(pcap(session(9).packets, link)))


@pytest.mark.parametrize("order", "<>")
def test_every_container_is_known_by_its_content(read, order):
    packets = session(5).packets
    several = b"".join(pcapng(packets, ("ethernet", "vlan"), order))
    sections = b"".join([*pcapng(packets[:50], order=order), *pcapng(packets[50:], order=order)])
    for data in (b"".join(pcap(packets, order=order, per_second=10**9)), several, sections, gzip.compress(several)):
        assert_whole(read(data, "no suffix"))


def test_a_rotated_capture_is_read_on_but_not_into_what_an_earlier_one_has_left(read, tmp_path, caplog):
    packets = session(5).packets
    for number, part in enumerate((packets[41:90], packets[90:], session(5, first_id=1, time=-60).packets), 1):
        (tmp_path / f"run.pcap{number}").write_bytes(b"".join(pcap(part)))
    assert_whole(read(pcap(packets[:41])))
    assert "is read on up to run.pcap2" in caplog.text
    assert not open_run(tmp_path / "run.pcap1").reflexes


def test_packets_that_show_on_two_interfaces_count_once_also_behind_nat(read):
    translated = bytes([172, 17, 0, 5])
    packets = session(9).packets
    twice = [copy for each in packets for copy in (each, each)]
    natted = [c for p in packets for c in (p, p._replace(data=p.data.replace(bytes([172, 16, 0, 1]), translated, 1)))]
    assert_whole(read(pcap(twice, "sll2")))
    assert_whole(read(pcap(natted, "sll2")))


def test_fragments_and_segments_in_any_order_and_repeated(read):
    wire = Wire(9)
    wire.link.mtu = 100
    wire.idle()
    wire.call(Command.SetEEToK, EE_T_K=list(range(16)))
    wire.call(Command.SetLoad, m_load=1, F_x_Cload=[0, 0, 1], I_load=[0] * 9)
    expected = read(pcap(wire.packets))
    dice = random.Random(1)
    groups = {}
    for packet in wire.packets:
        groups.setdefault((packet.what, packet.number), []).append(packet)
    mixed = [each for group in groups.values() for each in dice.sample(group + group[:1], len(group) + 1)]
    run = read(pcap([*mixed, *groups["request", 1]]), "mixed.pcap")
    assert [event["message"][:8] for _, event in run.events] == ["SetEEToK", "SetLoad("]
    assert (story(run), run.losses) == (story(expected), [])
    assert all((rows(run)[1][name] == rows(expected)[1][name]).all() for name in ("message_id", "q", "robot_mode"))


def test_three_robots_with_their_own_clocks(read):
    wires = [
        session(host="10.0.0.7", first_id=900, time=0.1),
        session(host="10.0.0.9", first_id=7_000_000, q=[0.1] * 4 + [0] * 3),
        session(host="10.0.0.3", first_id=33, time=0.2),
    ]
    run = read(pcap(sorted((each for wire in wires for each in wire.packets), key=lambda each: each.time)))
    assert {role: run.capture.addresses[role] for role in run.robots} == {
        "left": "10.0.0.3",
        "right": "10.0.0.7",
        "base": "10.0.0.9",
    }
    assert [role for role, robot in run.robots.items() if robot.is_base] == ["base"]
    assert [rows(run, role=role)[0][0] for role in ("base", "right", "left")] == pytest.approx([0, 100, 200], abs=2)
    assert all((np.diff(rows(run, role=role)[0]) == 1).all() for role in run.robots)
    assert (run.timeline.robot_time(0), len(run.reflexes), run.losses) == (7_000_000, 3, [])


def test_the_urdf_names_the_model_even_with_a_segment_missing(read):
    wire = Wire()
    wire.idle()
    wire.call(Command.GetRobotModel, tail=b'<?xml version="1.0"?><robot name="fr3v2">' + b" " * 6000)
    wire.call(Command.SetJointImpedance, 1, K_theta=[1.0] * 7)
    third = [each for each in wire.packets if each.what == "response" and each.number == 1][2]
    run = read(pcap(each for each in wire.packets if each is not third))
    assert (run.robots["arm"].model, run.losses) == ("fr3v2", [])
    assert story(run)[-1] == (2, "rejected", "arm", "SetJointImpedance rejected (CommandNotPossibleRejected)")


def test_reconnections_keep_robot_time_and_a_restart_is_a_jump(read):
    wires = [session(), session(first_id=8000, time=3, client_port=41_000), session(first_id=10, time=60)]
    run = read(pcap(each for wire in wires for each in wire.packets))
    ticks, states = rows(run)
    assert len(ticks) == 3 * 42 and ticks[[42, 84]] == pytest.approx([3000, 60_000], abs=1)
    assert [run.timeline.robot_time(at) for at in ticks] == states["message_id"].tolist()
    assert [event[1:] for event in story(run)] == 3 * [event[1:] for event in STORY]
    assert ["no client was connected" in loss for loss in run.losses] == [True]


@pytest.mark.parametrize("pause", [0.001, 0.1])
def test_a_new_client_just_after_an_emulator_s_reset(read, pause):
    first = session()
    first.link.close(first.time)
    run = read(pcap(first.packets + session(time=first.time + pause, client_port=41_000).packets))
    assert [event[1:] for event in story(run)] == 2 * [event[1:] for event in STORY]
    assert rows(run)[1]["message_id"].tolist() == 2 * list(range(5000, 5042))


def test_time_stands_with_an_emulator_s_and_runs_on_once_the_client_has_left(read):
    wire = session()
    wire.time += 5
    wire.hand_state(0.04)
    wire.call(Command.SetJointImpedance, K_theta=[1.0] * 7)
    wire.link.close(wire.time)
    wire.time += 2
    wire.hand_state(0.03)
    run = read(pcap(wire.packets))
    assert run.capture.calls[-1].tick == 41
    assert rows(run, "tools", "arm hand")[0][2:] == pytest.approx([41, 2042], abs=1)


def test_a_client_that_only_reads_changes_nothing(read):
    reader = Wire(9, client_port=41_000, time=0.0001)
    reader.idle(42)
    run = read(pcap(sorted(session().packets + reader.packets, key=lambda each: each.time)))
    assert_whole(run)
    assert run.robots["arm"].protocol == 10


def test_refusals(read):
    wire = Wire(5)
    wire.idle()
    wire.link.answer(wire.time, wire.ask_to_move(), MoveStatus.CommandNotPossibleRejected)
    assert story(read(pcap(wire.packets))) == [
        (0, "rejected", "arm", f"{MOTION} rejected (CommandNotPossibleRejected)")
    ]
    wire.packets.clear()
    wire.link.connect(0, status=1)
    assert story(read(pcap(wire.packets))) == [(0, "rejected", "arm", "Connect rejected (IncompatibleLibraryVersion)")]


@pytest.mark.parametrize(
    ("version", "found", "doubt"), [(4, 4, ""), (5, 5, ""), (6, 6, ""), (8, 9, "7, 8 and 9"), (10, 10, "")]
)
def test_a_capture_that_begins_and_ends_in_a_motion(read, version, found, doubt):
    wire = session(version)
    wire.start()
    wire.cycle(3)
    run = read(pcap(each for each in wire.packets if each.time > 0.0105))
    assert run.robots["arm"].protocol == found
    late, early = run.losses
    assert late.startswith("it lacks the start of arm's connection, and any setting made before 5.010 s")
    assert late.endswith(doubt or f"protocol {found}")
    assert early == "it ends during a motion of arm, and lacks how that ended"
    assert story(run)[1][3] == f"{MOTION} finished after 0.024 s; 0 of 24 answers were late, 0 lost"
    assert story(run)[2:-1] == [(at - 10, *rest) for at, *rest in STORY[3:]]


@pytest.mark.parametrize("what", [["state"], ["state", "command"]])
@pytest.mark.parametrize("count", [3, 150])
def test_the_capture_s_drops_are_not_the_robot_s_losses(read, what, count):
    run = read(pcap(without(session(cycles=200).packets, what, range(5010, 5010 + count))))
    assert run.gaps == [Gap(9, 10 + count, False)]
    assert run.losses[0].startswith(f"it lacks {count} of arm's states, after 5.009 s: the capture dropped them")
    lacking = [f"it lacks {count} of arm's commands, which the robot took by its success rate"]
    assert run.losses[1:] == (lacking if "command" in what else [])
    assert story(run)[2][3].endswith("0 of 201 answers were late, 0 lost")
    assert not rows(run)[1]["lost_in_a_row"].any()


def test_the_network_s_losses(read):
    wire = Wire()
    wire.start()
    wire.cycle(10)
    wire.cycle(3, answers=False, is_lost=True)  # their states are lost
    wire.cycle(97)
    wire.cycle(2, is_lost=True)  # lost beyond the capture, just as the first losses leave the success rate
    wire.cycle(answers=False, is_lost=True)
    wire.answer(0.0001, lag=1)
    wire.cycle(5)
    wire.end()
    run = read(pcap(without(wire.packets, ["state"], range(5010, 5013))))
    ticks, states = rows(run)
    assert {int(at): int(n) for at, n in zip(ticks, states["lost_in_a_row"], strict=True) if n} == {
        13: 3,
        111: 1,
        112: 2,
        113: 3,
    }
    assert set(range(1, 120)) - set(rows(run, "commands")[0].tolist()) == {11, 12, 13, 111, 112, 113}
    assert (states["answered"] - states["arrived"])[ticks == 112] == pytest.approx([0.0011])
    assert story(run)[1][3].endswith("1 of 119 answers were late, 6 lost")
    assert ["3 of arm's states, after 5.009 s: the network lost them" in loss for loss in run.losses] == [True]


def test_a_client_that_works_off_a_backlog_is_late_once(read):
    wire = Wire()
    wire.start()
    wire.cycle(3)
    wire.cycle(5, answers=False, is_lost=True)
    for lag in range(5, 0, -1):
        wire.answer(lag=lag)
    wire.cycle(2)
    wire.end()
    assert story(read(pcap(wire.packets)))[1][3].endswith("1 of 11 answers were late, 5 lost")


def test_a_pulled_cable(read):
    wire = Wire()
    wire.start()
    wire.cycle(10)
    wire.cycle(19, answers=False, is_lost=True)
    wire.end(Error.communication_constraints_violation, answers=False)
    wire.idle(200)
    assert story(read(pcap(wire.packets)))[-1][3].endswith("after 0.030 s; 0 of 30 answers were late, 20 lost")
    run = read(pcap(without(wire.packets, ["state"], range(5011, 5200))))
    assert "the network lost them" in run.losses[0]
    assert story(run)[-1][3].endswith(" 20 lost")


def test_an_async_motion_owes_no_answers(read):
    wire = Wire()
    wire.start(is_async=True)
    for _ in range(3):
        wire.cycle()
        wire.cycle(10, answers=False)
    wire.end()
    run = read(pcap(wire.packets))
    assert (story(run)[1][3], run.losses) == (f"async {MOTION} finished after 0.034 s", [])
    assert rows(run, "commands")[0].tolist() == [1, 12, 23, 34]


def test_a_gap_that_hides_the_change_from_one_motion_to_the_next(read):
    run = read(pcap(without(session().packets, ["state", "command"], range(5030, 5038))))
    assert [kind for _, kind, *_ in story(run)].count("motion_started") == 2
    assert rows(run, "commands")[0][-2:].tolist() == [39, 40]


def test_a_dropped_request_costs_only_itself(read):
    run = read(pcap(without(session().packets, ["request"], [3])))
    assert story(run) == STORY
    assert run.losses == ["it lacks the arguments of arm's Move"]


@pytest.mark.parametrize(
    ("version", "snap", "lacking", "reflex"), [(10, 700, "dq_d", "snap length"), (5, 1500, "ddq_d", "joint_reflex")]
)
def test_a_short_snap_length_gives_the_fields_before_it(read, version, snap, lacking, reflex):
    run = read(pcap(session(version).packets, snap=snap))
    assert "q" in run.robots["arm"].state_fields and lacking not in run.robots["arm"].state_fields
    assert rows(run)[1]["q"][:, 0] == pytest.approx(5 + np.arange(42) / 1000)
    assert len(rows(run, "commands")[0]) == 34
    assert [(at, reflex in event["message"]) for at, event in run.reflexes] == [(40, True)]
    assert [loss.startswith(f"its packets are cut to {snap} bytes, so arm's states lack") for loss in run.losses] == [1]


@pytest.mark.parametrize("form", [pcap, pcapng])
def test_cuts_and_damage_cost_what_follows(read, form):
    data = b"".join(form(session().packets))
    for cut in (data[:30_000], gzip.compress(data, 0)[:30_000]):
        run = read(cut)
        assert 10 < run.last < 20 and run.losses[0].startswith(f"it was cut short at {run.timeline.stamp(run.last)}")
    for filler in (bytes(4096), random.Random(1).randbytes(4096), b""):
        run = read(data[:20_000] + filler + data[24_096:])
        ticks, states = rows(run)
        assert 5 < run.last < 14 and states["q"][:, 0] == pytest.approx(5 + ticks / 1000)
        assert run.losses[0].startswith(("it is damaged after 5.0", "it was cut short"))


def test_a_late_start_is_told_of_even_if_a_whole_connection_follows(read):
    late = [each for each in session(7).packets if each.time > 0.0105]
    run = read(pcap(late + session(7, first_id=8000, time=3, client_port=41_000).packets))
    start, pause = run.losses
    assert start.endswith("before 5.010 s; its packets fit protocol 7") and "no client" in pause


def test_filters_that_leave_too_little(read):
    packets = session(5).packets
    run = read(pcap(each for each in packets if each.what in ("request", "response")))
    assert not run.robots and run.losses[0].startswith("it has arm's requests, but none of its states; filter by")
    run = read(pcap(each for each in packets if each.what != "command"))
    assert run.losses == [
        "it has none of the commands of arm's motions; capture both directions, on the client's computer"
    ]


def test_other_traffic_of_the_same_sizes_is_not_taken_for_fci(read):
    other = Wire(host="10.1.1.1")
    other.packets.clear()
    dice = random.Random(1)
    for size in 20 * (1377, 2373, 371, 23, 16):
        other.link.datagram(0.001, False, dice.choice([dice.randbytes, bytes])(size), 0)
    assert_whole(read(pcap([*other.packets, Packet(0, dice.randbytes(80), "", 0), *session().packets])))
    with pytest.raises(SetupError, match="holds no FCI in its 120 packets"):
        read(pcap(other.packets))


def test_files_without_a_run_are_refused_with_the_cause(read, tmp_path, monkeypatch):
    packets = session(5).packets
    whole = b"".join(pcap(packets))
    packed = gzip.compress(whole)
    causes = {
        "is empty": b"",
        "does not begin as a pcap": b"12:00:00.0 IP 172.16.0.2.1337 > ...",
        "no packets: it is cut short": whole[:10],
        "holds no packets": whole[:24],
        "compressed with zstd": b"\x28\xb5\x2f\xfd" + bytes(40),
        "damaged gzip": packed[:-8] + bytes(8),
        "link type 127": whole[:20] + b"\x7f" + whole[21:],
        "mixes unlike interfaces": pcapng(packets, ("ethernet", "sll2")),
        "before the place where it is cut short": whole[:120],
        "cut to 48 bytes": pcap(packets, snap=48),
        "only the first fragment": pcap(each for each in packets if each.data[6] == 0x20),
    }
    for cause, data in causes.items():
        with pytest.raises(SetupError, match=cause):
            read(data)
    os.mkfifo(tmp_path / "pipe.pcap")
    for name, cause in (("pipe.pcap", "not a regular file"), ("none.pcap", "No such file")):
        with pytest.raises(SetupError, match=cause):
            open_run(tmp_path / name)
    monkeypatch.setattr(container, "MOST_BYTES", 50_000)
    for data in (whole, packed):
        with pytest.raises(SetupError, match="split it with editcap"):
            read(data)


def test_requests_beyond_the_limit_are_skipped_and_told_of(read, monkeypatch):
    monkeypatch.setattr(survey, "MOST_KEPT", 2)
    run = read(pcap(session().packets))
    assert [call.role for call in run.capture.calls] == ["arm", "arm hand"]
    assert ["the later ones were skipped" in loss for loss in run.losses] == [True]


def test_a_span_across_pieces_and_a_file_that_is_emptied_meanwhile(read):
    run = read(pcap(session(cycles=2100).packets), wanted=Wanted(990, 2010))
    assert (run.starts.tolist(), run.events, run.timeline.robot_time(990)) == ([990, 1000, 2000], [], 5990)
    assert rows(run)[0].tolist() == rows(run, "commands")[0].tolist() == list(range(990, 2011))
    assert np.isfinite(rows(run)[1]["answered"]).all()
    assert run.trace("arm", 1005, 10)["message_id"].tolist() == list(range(5996, 6006))
    os.truncate(run.path, 0)
    assert len(rows(run)[0]) == 1021
