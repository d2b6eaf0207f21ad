"""Flight recordings, read by rosbags and by the reference MCAP reader."""

import json
import os
import resource
import signal
import subprocess
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from mcap.reader import make_reader
from PIL import Image
from rosbags.highlevel import AnyReader
from support.process import SERVER, Server, free_block, wait_until

from franka_sim.apps.recording.readers import open_run
from franka_sim.apps.testing.evidence import keep
from franka_sim.cli.main import main

pytestmark = pytest.mark.slow


def messages(path):
    found = defaultdict(list)
    with AnyReader([path]) as bag:
        for connection, _, data in bag.messages():
            found[connection.topic].append(bag.deserialize(data, connection.msgtype))
    return found | {"events": [json.loads(message.data) for message in found["/sim/events"]]}


def states(flight):
    return np.concatenate([*flight.states("arm")])


def recorded(server, ticks):
    wait_until(lambda: (status := server.api.health()["recording"]) and status["ticks"] + status["dropped"] >= ticks)
    return server.api.health()["recording"]


def test_every_command_state_and_event_is_kept(tmp_path, franka, connect):
    path, sent, read = tmp_path / "run.mcap", [], []
    with Server("--duo", "--hands", "--lockstep", "--record", path) as server:
        robot = connect(server.hosts["left"])
        robot.set_joint_impedance([1234.0] * 7)
        for finish in (True, False):
            control = robot.start_torque_control()
            for cycle in range(300):
                read.append(control.readOnce()[0].q)
                sent.append([0, 0, 0, cycle / 1000 + 5 * (not finish and cycle == 299), 0, 0, 0])
                command = franka.Torques(sent[-1])
                command.motion_finished = finish and cycle == 299
                control.writeOnce(command)
        franka.Gripper(server.hosts["right"]).move(0.07, 0.1)
        ticks = round(server.api.state()["time"] * 1000) - 100
        server.api.reset()
    found = messages(path)
    assert not open_run(path).losses
    assert [message.tau_j_d.tolist() for message in found["/left/command"]] == sent
    assert [message.message_id for message in found["/left/state"]] == list(range(101, 101 + ticks))
    assert (np.float32([message.q for message in found["/left/state"][:299]]) == np.float32(read[1:300])).all()
    assert len(found["/right/state"]) == ticks and not found.get("/right/command")
    assert [event["id"] for event in found["events"]] == list(range(1, len(found["events"]) + 1))
    told = "\n".join(event["message"] for event in found["events"])
    assert all(text in told for text in ("K_theta=[1234.0", "torque rate of joint 4", "Move(width=0.07, speed=0.1)"))
    assert found["events"][-1]["kind"] == "reset"
    with path.open("rb") as file:
        summary = make_reader(file).get_summary()
    assert summary.statistics.message_count > 3 * ticks
    assert [channel.metadata for channel in summary.channels.values()] == [{"offered_qos_profiles": ""}] * 6

    assert main(["plot", str(path)]) == 0
    picture = np.array(Image.open(path.with_suffix(".png")).convert("RGB"))
    assert (picture == (220, 20, 60)).all(axis=2).sum() > 1000  # limits and the reflex, in crimson


@pytest.mark.parametrize("victims", [["server"], ["recorder", "server"]])
def test_a_kill_leaves_a_file_that_opens(tmp_path, victims):
    path = tmp_path / "run.mcap"
    with Server("--lockstep", "--record", path) as server:
        for ticks in (750, 1500):
            server.api.step(750)
            recorded(server, ticks)
        recorder = server.child("observer")
        for victim in victims:
            (recorder if victim == "recorder" else server.process).kill()
        wait_until(lambda: not recorder.is_running() or recorder.status() == "zombie")
    assert len(messages(path)["/arm/state"]) == 1500
    (loss,) = open_run(path).losses
    assert "cut short at 1.600 s" in loss and ("the server was killed" in loss) == (victims == ["server"])
    path.write_bytes(path.read_bytes()[:-5000])  # as if the power had gone during a write
    assert len(states(open_run(path))) >= 750


def test_a_full_disk_stops_the_recording_and_not_the_robot(tmp_path):
    path = tmp_path / "run.mcap"
    with Server("--lockstep", "--record", path) as server:
        server.api.step(500)
        recorded(server, 500)
        server.child("observer").rlimit(resource.RLIMIT_FSIZE, [path.stat().st_size + 1000] * 2)
        server.api.step(500)
        server.expect("the recording has stopped, and keeps its first")
        assert "cannot write" in server.api.health()["recording"]["error"]
        assert server.api.step(100)["time"] == 1.2
    assert len(messages(path)["/arm/state"]) >= 500 and "cut short" in open_run(path).losses[0]


def test_the_recorder_keeps_the_servers_share_of_a_crowded_machine(tmp_path):
    with Server("--lockstep", "--record", tmp_path / "run.mcap") as server:
        assert server.child("observer").nice() == os.nice(0)
    assert not server.process.returncode


def test_a_stalled_recorder_counts_what_it_dropped(tmp_path):
    path = tmp_path / "run.mcap"
    with Server("--lockstep", "--record", path) as server:
        server.api.step()
        recorded(server, 1)
        server.child("observer").send_signal(signal.SIGSTOP)
        server.api.step(9999)
        server.child("observer").send_signal(signal.SIGCONT)
        status = recorded(server, 10_000)
        server.expect(f"dropped {status['dropped']} samples")
    flight = open_run(path)
    assert flight.dropped == status["dropped"] == 10_000 - len(states(flight)) > 5000
    assert [gap.missing for gap in flight.gaps] == [flight.dropped] and "fell behind" in flight.losses[-1]


def test_no_file_is_overwritten_and_a_strange_one_is_refused(tmp_path, capsys):
    path = tmp_path / "old.mcap"
    path.write_text("precious")
    result = subprocess.run(
        [*SERVER, "--address-block", free_block(), "--record", path], capture_output=True, text=True
    )
    assert (result.returncode, path.read_text()) == (2, "precious") and "never overwritten" in result.stderr
    assert main(["plot", str(path)]) == 2 and "is not a recording" in capsys.readouterr().err


def test_a_failed_tests_copy_says_that_the_recorder_had_stopped(tmp_path):
    path = tmp_path / "run.mcap"
    with Server("--lockstep", "--record", path) as server:
        server.api.reset()
        server.api.step(500)
        recorded(server, 500)
        server.child("observer").rlimit(resource.RLIMIT_FSIZE, [path.stat().st_size] * 2)
        server.api.step(500)
        server.expect("the recording has stopped")
        for _ in range(2):  # the second replaces the first
            copy, loss, plot = keep(server.api, tmp_path / "kept", "test_x", 1, 0)
    assert "cut short at 0.600 s" in loss and plot.startswith("plot: ")
    assert open_run(Path(copy.removeprefix("recording: "))).losses == [loss.strip()]
