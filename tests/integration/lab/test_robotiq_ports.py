"""The 2F-85 on its serial port and over TCP. tests/matrix/ runs its other clients."""

import math
import os
import socket
import subprocess

import pytest
import serial
from pyrobotiqgripper import RobotiqGripper
from support.process import SERVER, Server, free_block, wait_until

from franka_sim.apps.recording.readers import open_run
from franka_sim.robot.tools.robotiq.linkage import opening_at
from franka_sim.world.scene.export import import_rig
from franka_sim.world.sensors.scenery import Scenery

POLL, RESET = bytes.fromhex("09 04 07D0 0001 300F"), bytes.fromhex("09 04 02 0000 58F1")
ROBOTIQ = ("--tool", "robotiq-2f85")


def width(server, role="arm"):
    return server.api.state()["robots"][role]["hand_width"]


def test_each_arm_has_a_port_and_a_recording_has_the_fingers(tmp_path):
    link, recording = tmp_path / "ttyUSB0", tmp_path / "run.mcap"
    with Server("--duo", *ROBOTIQ, "--robotiq-port", f"left={link}", "--lockstep", "--record", recording) as server:
        ports = server.api.health()["serial_ports"]
        assert ports["left"] == str(link) and server.expect(r"right robotiq +(\S+)")[1] == ports["right"]
        left = RobotiqGripper(com_port=str(link))
        right = RobotiqGripper(connection_type="RTU_VIA_TCP", tcp_host=server.hosts["right"])
        for gripper, position in ((left, 230), (right, 100)):
            gripper.activate()
            gripper.move(position)
            gripper.disconnect()
        widths = [width(server, role) for role in ports]
        assert widths == pytest.approx([0, 0.0487], abs=3e-4)
        assert any("rPR 100" in event["message"] for event in server.api.events()["events"])
        server.api.step(100)
    assert not os.path.lexists(link)
    flight = open_run(recording)
    scenery = Scenery(import_rig(flight.world.rig), flight.world.joints)
    scenery.show(flight.pose(math.inf)["positions"], [])
    knuckle = scenery.data.joint("right_fr3v2_robotiq_85_left_knuckle_joint").qpos
    assert opening_at(knuckle.item()) == pytest.approx(widths[1], abs=1e-4)


def test_a_client_may_reopen_the_port_and_gets_no_stale_bytes():
    with Server(*ROBOTIQ) as server:
        path = server.api.health()["serial_ports"]["arm"]
        for count in range(1, 4):
            with serial.Serial(path, 115200, timeout=10, exclusive=True) as port:
                port.write(POLL)
                assert port.read(len(RESET)) == RESET
                port.write(POLL + POLL[:5])  # an answer that it never reads, and half a frame
            wait_until(lambda count=count: server.log.count("the client has closed") == count)
        with socket.create_connection((server.hosts["arm"], 54321), timeout=10) as tcp:
            tcp.sendall(POLL[:-1] + b"\0" + POLL)
            assert tcp.recv(99) == RESET


@pytest.mark.slow
def test_a_link_replaces_only_that_of_a_killed_server(tmp_path):
    def refusal(path):
        command = [*SERVER, *ROBOTIQ, "--robotiq-port", path, "--address-block", free_block()]
        return subprocess.run(command, capture_output=True, text=True, timeout=100).stderr

    (own := tmp_path / "notes").write_text("mine")
    assert "never overwritten" in refusal(own) and own.read_text() == "mine"
    with Server(*ROBOTIQ, "--robotiq-port", link := tmp_path / "port") as server:
        assert "another gripper is served" in refusal(link)
        server.process.kill()
    with Server(*ROBOTIQ, "--robotiq-port", link), serial.Serial(str(link), timeout=10) as port:
        port.write(POLL)
        assert port.read(len(RESET)) == RESET


@pytest.mark.slow
def test_it_follows_a_leading_hand_by_the_same_share(franka):
    with Server("--duo", "--tool", "left=hand", "--tool", "right=robotiq-2f85") as server:
        server.api.teleop_start({"source": "arm", "arm_name": "left"}, "right")
        franka.Gripper(server.hosts["left"]).move(0.04, 0.1)
        wait_until(lambda: width(server, "right") == pytest.approx(0.0425, abs=5e-4))
