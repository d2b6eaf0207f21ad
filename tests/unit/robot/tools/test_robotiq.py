"""The 2F-85 through its Modbus frames, on a rig in memory."""

import struct
from typing import NamedTuple

import numpy as np
import pytest
from crccheck.crc import Crc16Modbus
from hypothesis import given
from hypothesis import strategies as st
from support.process import PHYSICS
from support.rigs import client, cube, errors, idle, move_by, move_joints, scene_file, scene_with

import franka_sim
from franka_sim.robot.tools.robotiq.modbus import PAUSE, Modbus
from franka_sim.server.rig import episode_sampler
from franka_sim.world.scene.config import SINGLE
from franka_sim.world.scene.loader import load_scene

pytestmark = pytest.mark.conformance

POLL, WRITTEN = "09 04 07D0 0001 300F", "09 10 03E8 0003 0130"
ACT, GO, RELEASE, OPENS = 0x01, 0x09, 0x11, 0x20


class Status(NamedTuple):
    gSTA: int
    gOBJ: int
    gFLT: int
    gPR: int
    gPO: int
    gCU: int


def framed(text):
    body = bytes.fromhex(text)
    return body + struct.pack("<H", Crc16Modbus.calc(body))


class Master:
    """The client's side of the line. Its wall clock stands still unless a test moves it."""

    def __init__(self, arm=None, **config):
        self.arm = arm or client(tool="robotiq-2f85", **config)
        self.rig, self.now, self.notes = self.arm.rig, 0.0, []
        self.tool = self.rig.tools["arm"]
        self.line = Modbus(self.tool, self.notes.append, lambda: self.now)

    def send(self, frame, owner=""):
        return self.line.feed(bytes.fromhex(frame) if isinstance(frame, str) else frame, owner)

    def write(self, action, position=0, speed=255, force=255, owner=""):
        return self.send(framed(f"09 10 03E8 0003 06 {action:02x}00 00{position:02x} {speed:02x}{force:02x}"), owner)

    def status(self):
        first, _, *rest = self.send("09 04 07D0 0003 B1CE")[3:9]
        return Status(first >> 4 & 3, first >> 6, *rest)

    def until(self, done):
        """Polls at 200 Hz, and returns the ticks that it took."""
        began = self.rig.time
        while not done(self.status()):
            assert self.rig.time - began < 6000
            idle(self.rig, 5)
        return self.rig.time - began

    def activate(self):
        self.write(0)
        self.write(ACT)
        self.until(lambda status: status.gSTA != 1)
        return self

    def go(self, position, speed=255, force=255):
        self.write(GO, position, speed, force)
        return self.until(lambda status: status.gOBJ)


@pytest.fixture
def around_cube(tmp_path):
    urdf = scene_with(tmp_path, SINGLE, cube("fr3_link0", "0.45 0.003 0.02"))
    master = Master(scene_urdf=urdf).activate()
    move_by(master.arm, [0.45, 0, 0.1] - master.arm.state["O_T_EE"][12:15], 2)
    move_by(master.arm, [0, 0, -0.072])
    return master


def test_the_manuals_frames_get_the_manuals_answers():
    master = Master(gripper_object_width=0.0154)

    def assert_answer(request, answer):
        assert master.send(request).hex() == bytes.fromhex(answer).hex()

    assert_answer("09 10 03E8 0003 06 0000 0000 0000 7330", WRITTEN)
    assert_answer("09 10 03E8 0003 06 0100 0000 0000 72E1", WRITTEN)
    assert_answer(POLL, "09 04 02 1100 54A1")
    assert master.until(lambda status: status.gSTA == 3) < 5000
    assert_answer(POLL, "09 04 02 3100 4D61")
    assert_answer("09 03 07D0 0001 85CF", "09 03 02 3100 4C15")
    assert_answer("09 10 03E8 0003 06 0900 00FF FFFF 4229", WRITTEN)
    master.until(lambda status: status.gOBJ)
    assert_answer("09 04 07D0 0003 B1CE", "09 04 06 B900 00FF BD00 5C9A")
    assert_answer("09 10 03E8 0003 06 0900 0000 FFFF 7219", WRITTEN)
    idle(master.rig, 5)
    assert master.status()[:4] == (3, 0, 0, 0) and master.status().gCU > 0
    master.until(lambda status: status.gOBJ)
    assert master.status() == (3, 3, 0, 0, 3, 0)


def test_single_writes_and_write_with_read():
    master = Master()
    assert master.send(activate := framed("09 06 03E8 0100")) == activate
    master.until(lambda status: status.gSTA == 3)
    master.send(framed("09 06 03E8 0900"))
    assert master.send(framed("09 17 07D0 0002 03E9 0002 04 0080 FF00")) == framed("09 17 04 3900 0080")
    master.until(lambda status: status.gOBJ)
    assert master.status().gPO == 128
    assert master.send(framed("09 03 03E8 0003")) == framed("09 03 06 0900 0080 FF00")
    assert master.notes[-1] == "action 0x09, rPR 128, rSP 255, rFR 0"


@pytest.mark.parametrize(("count", "speed"), [(0, 0.02), (128, 0.0853), (255, 0.15)])
def test_it_moves_at_the_documented_speeds_and_detects_nothing_in_the_air(count, speed):
    master = Master().activate()
    master.write(GO, 255, count)
    idle(master.rig, 100)
    before = master.tool.width
    idle(master.rig, 300)
    assert (before - master.tool.width) / 0.3 == pytest.approx(speed, rel=0.02)
    master.until(lambda status: status.gOBJ)
    assert master.status() == (3, 3, 0, 255, 230, 0)


def test_clearing_rgto_stops_the_fingers():
    master = Master().activate()
    master.write(GO, 255)
    idle(master.rig, 200)
    master.write(ACT, 255)
    idle(master.rig, 400)
    assert master.tool.width == pytest.approx(0.055, abs=1e-3)


def test_minor_faults_clear_by_themselves():
    master = Master()
    master.write(0x08, 255)
    idle(master.rig, 100)
    assert (master.status().gFLT, master.status().gPO) == (0x07, 3)
    master.write(GO, 100)
    assert master.status().gFLT == 0x05
    master.until(lambda status: status.gOBJ)
    assert master.status()[2:5] == (0, 100, 100)
    idle(master.rig, 999)
    assert master.status().gFLT == 0
    idle(master.rig, 1000)
    assert [master.status().gFLT, master.status().gFLT] == [0x09, 0]


@pytest.mark.parametrize(("direction", "end"), [(OPENS, 3), (0, 230)])
def test_an_automatic_release_needs_a_new_activation(direction, end):
    master = Master().activate()
    master.go(120)
    master.write(RELEASE | direction)
    assert master.status()[:3] == (0, 0, 0x0B)
    master.until(lambda status: status.gFLT == 0x0F)
    master.write(GO, 120)
    idle(master.rig, 200)
    assert (master.status().gFLT, master.status().gPO) == (0x0F, end)
    assert master.activate().status()[:3] == (3, 0, 0)


def test_an_obstacle_spoils_the_activation(around_cube, caplog):
    assert around_cube.activate().status().gFLT == 0x0D
    assert "blocked at 40 mm while activating" in caplog.text


@pytest.mark.parametrize(("count", "force"), [(0, 20), (128, 128), (255, 235)])
def test_it_stops_on_an_object_with_the_documented_force_and_locks(around_cube, count, force):
    master = around_cube
    master.go(255, 64, count)
    assert (master.status().gOBJ, master.tool.width) == (2, pytest.approx(0.04, abs=1.5e-3))
    master.write(GO, 255, 0, 0)
    idle(master.rig, 200)
    assert master.tool.telemetry()[1] == pytest.approx(force, rel=0.1)
    assert master.status().gOBJ == 2 and master.tool.is_grasped


def test_it_holds_a_cube_through_a_fast_move(around_cube):
    master, arm = around_cube, around_cube.arm
    master.go(255, 128, 60)
    move_by(arm, [0, 0, 0.3])

    def in_hand():
        return np.linalg.solve(arm.rig.plant.pose("fr3_link8"), arm.rig.plant.pose("cube"))[:3, 3]

    held, start = in_hand(), arm.state["q_d"].copy()
    for goal in (start + np.array([1.0, 0, 0, 0.4, 1.2, 0.5, 1.2]), start):
        assert np.abs(move_joints(arm, goal, 1.0)["dq"]).max() > 2
    assert not errors(arm) and master.status().gOBJ == 2
    assert in_hand() == pytest.approx(held, abs=1e-3 if PHYSICS == "mujoco" else 0.01)  # docs/genesis.md


@pytest.mark.parametrize(("force", "detection", "count"), [(0, 2, 123), (40, 3, 230)])
def test_it_follows_a_lost_object_unless_rfr_is_zero(tmp_path, force, detection, count):
    bar = 'furniture.bar = { shape = "box", size = [0.04, 0.04, 0.04], position = [0.307, 0, 0.44] }'
    master = Master(scene=load_scene(scene_file(tmp_path, bar)).scene)
    master.tool.go_to(0.085)
    master.go(255, 64, force)
    assert master.status().gOBJ == 2
    master.rig.plant.stage.place("bar", np.eye(4) + np.outer([2, 0, 0, 0], [0, 0, 0, 1]))
    idle(master.rig, 2500)
    assert (master.status().gOBJ, master.status().gPO) == (detection, pytest.approx(count, abs=3))


@pytest.mark.parametrize(
    ("frame", "reason"),
    [
        (bytes.fromhex("09 04 07D0 0001 0F30"), "CRC is wrong"),
        (framed("01 04 07D0 0001"), "for slave 1"),
        (framed("09 04 07D0 0009"), "reads 9 registers from 2000"),
        (framed("09 04 07D0 0000"), "reads 0 registers"),
        (framed("09 06 07D0 0100"), "writes 1 registers from 2000"),
        (framed("09 10 03E8 0003 02 0100"), "count of bytes"),
        (framed("09 2B 0E01 00"), "no whole RTU frame"),
        (bytes.fromhex("09 10 03E8 0003 06 01"), "no whole RTU frame"),
    ],
)
@pytest.mark.parametrize("pause", [0, 2 * PAUSE])
def test_a_bad_frame_gets_no_answer_and_spoils_no_other(caplog, frame, reason, pause):
    master = Master()
    assert master.send(frame) == b""
    master.now += pause
    assert master.send(POLL) == framed("09 04 02 0000")
    assert reason in caplog.text


def test_frames_are_found_wherever_the_bytes_are_cut_and_whatever_precedes_them():
    master = Master()

    @given(st.binary(max_size=600), st.integers(0, 16))
    def check(noise, cut):
        master.now += 1
        frames = bytes.fromhex(POLL) * 2
        assert master.send(noise + frames[:cut]) + master.send(frames[cut:]) == framed("09 04 02 0000") * 2

    check()


def test_an_owner_or_desk_keeps_commands_from_acting():
    master = Master()
    assert master.write(ACT, owner="teleoperation") == bytes.fromhex(WRITTEN)
    assert master.status().gSTA == 0
    master.activate().tool.set_power(False)
    assert master.send(POLL) == b""
    master.tool.set_power(True)
    assert master.status().gSTA == 0


def test_a_snapshot_resumes_a_move_and_a_reset_is_a_power_cycle():
    master = Master().activate()
    master.write(GO, 200, 100)
    idle(master.rig, 100)
    restore, runs = master.rig.snapshot(), []
    for _ in range(2):
        idle(master.rig, 300)
        runs.append((master.status(), master.tool.width))
        restore()
    assert runs[0] == runs[1] and runs[0][0].gOBJ == 0
    master.rig.reset()
    assert master.status() == (0, 0, 0, 0, 3, 0)


def test_its_mass_is_the_arms_end_effector():
    arm = client(tool="robotiq-2f85")
    idle(arm.rig, 300)
    assert (arm.state["m_ee"], arm.state["F_T_EE"][14]) == pytest.approx((0.925, 0.1442), abs=5e-3)
    assert arm.state["tau_ext_hat_filtered"] == pytest.approx(0, abs=0.01)


def test_rig_and_datasets_have_its_opening():
    rig = franka_sim.Rig("droid", physics=PHYSICS)
    rig.tick({"arm.gripper": 0.03}, ticks=600)
    assert rig.state()["robots"]["arm"]["hand_width"] == pytest.approx(0.03, abs=2e-4)
    assert episode_sampler.columns(rig._rig)["action"][-1] == "arm.gripper"
    assert episode_sampler.vectors(rig._rig)[2][-1] == 0.03
