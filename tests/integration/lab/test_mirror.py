"""A second emulator stands in for the real rig."""

import subprocess

import pytest
from support.process import SERVER, Server, free_block, wait_until
from support.rigs import scene_file

pytestmark = pytest.mark.slow


def q(server, role):
    return server.api.state()["robots"][role]["q"]


@pytest.mark.parametrize("mode", ["kinematic", "physics"])
def test_it_follows_over_fci_and_never_commands_the_source(mode, franka, connect):
    with Server("--duo", "--hands") as real:
        real.api.guide("left")
        real.api.push("left", [0, 0, 8], duration=0.3)
        with Server("--duo", "--hands", "--mirror", f"fci:left={real.hosts['left']}", "--mirror-mode", mode) as twin:
            wait_until(lambda: q(twin, "left") == pytest.approx(q(real, "left"), abs=2e-3))
            assert q(twin, "left") != pytest.approx(q(twin, "right"), abs=0.02)
            status = twin.api.health()["mirror"]
            assert not status["stale"] and status["rate"] > 0 and status["lag"] > 0
            assert not [each for each in real.api.events()["events"] if each["kind"] not in ("reset", "fault")]
            with pytest.raises(franka.ControlException):
                connect(twin.hosts["left"]).start_torque_control()
            twin.expect("left is owned by the mirror")

            twin.api.teleop_start({"source": "mirror", "arm_name": "left"}, "right")
            wait_until(lambda: q(twin, "right") == pytest.approx(q(real, "left"), abs=5e-3))
            real.api.link("left", False)
            twin.expect("no data from .* for 1 s; the rig holds still")
            wait_until(lambda: twin.api.health()["mirror"]["stale"])
            real.api.reset()
            wait_until(lambda: q(twin, "left") == pytest.approx(q(real, "left"), abs=2e-3))


def test_it_follows_a_recording_through_a_joint_table(tmp_path):
    with Server("--lockstep", "--record", tmp_path / "run.mcap", "--initial-q", "0.4,-0.5,0,-2,0,1.5,0") as real:
        real.api.step(1000)
    table = 'version = 1\r\n[joints]\r\nfr3_joint1 = { to = "right_fr3v2_joint1", scale = -0.5, offset = 0.1 }\r\n'
    (tmp_path / "map.toml").write_text(table, encoding="utf-8-sig")
    flags = ("--duo", "--mirror", tmp_path / "run.mcap", "--mirror-map", tmp_path / "map.toml")
    with Server(*flags) as twin:
        twin.expect("no data")
        assert q(twin, "right")[0] == pytest.approx(-0.1, abs=1e-3)
        assert twin.log.count("unknown joint 'fr3_joint2'") == 1
    (tmp_path / "map.toml").write_text(table.replace("right_", "rihgt_"))
    result = subprocess.run([*SERVER, "--address-block", free_block(), *flags], capture_output=True, text=True)
    assert result.returncode == 2 and "joints.fr3_joint1.to" in result.stderr and "did you mean right_" in result.stderr


def test_it_follows_a_recorded_base_onto_a_ramp_and_knows_all_its_joints(tmp_path):
    ramp = 'furniture.ramp = { shape = "box", size = [3, 3, 0.02], position = [3, 0, 0.13], rpy = [0, -0.08, 0] }'
    scene = scene_file(tmp_path, f"{ramp}\nkeyframes.up.base = [3, 0.2, 2.5]", "mobile-duo")

    def pose(server):
        base = server.api.state()["robots"]["base"]["base"]
        return base["position"] + base["rpy"]

    with Server("--scene", scene, "--lockstep", "--record", tmp_path / "run.mcap") as real:
        real.api.step(100)
        real.api.reset(keyframe="up")
        real.api.step(200)
        there = pose(real)
    with Server("--scene", scene, "--mirror", tmp_path / "run.mcap") as twin:
        wait_until(lambda: pose(twin) == pytest.approx(there, abs=0.002))
        assert there[2] > 0.1 and not twin.api.health()["mirror"]["unknown"]
        assert not [each for each in twin.api.events()["events"] if each["kind"] in ("reflex", "incident")]
