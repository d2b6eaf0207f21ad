"""Scene files, and the scoring of their tasks."""

import numpy as np
import pytest
from support.process import PHYSICS

import franka_sim
from franka_sim._util.paths import SCENES

SCENE = """version = 1
rig = "single"
[task]
place = { cube = "tray" }
[furniture.tray]
shape = "box"
size = [0.2, 0.1, 0.02]
position = [0.6, 0.3, 0.01]
rpy = [0, 0, 1.5707963]
[objects.cube]
shape = "box"
size = [0.04, 0.04, 0.04]
position = [0.6, 0.3, 0.04]
"""
MUG = """<mujoco><compiler angle="degree"/><option timestep="0.002"/>
<asset><material name="red" rgba="1 0 0 1"/><mesh name="lump" vertex="0 0 0 .01 0 0 0 .01 0 0 0 .01"/></asset>
<worldbody><light pos="0 0 3"/><geom type="plane" size="1 1 1"/>
<body name="mug" pos="0 0 1"><freejoint/>
  <geom type="box" size="0.03 0.02 0.01" euler="90 0 0" mass="0.25" material="red"/>
  <geom type="mesh" mesh="lump" mass="0"/>
</body></worldbody><keyframe><key qpos="0 0 1 1 0 0 0"/></keyframe></mujoco>"""


@pytest.fixture
def build(tmp_path):
    def build(text, encoding="utf-8"):
        (tmp_path / "scene.toml").write_bytes(text.encode(encoding))
        return franka_sim.Rig(tmp_path / "scene.toml", physics=PHYSICS)

    return build


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version = 1\n", "", "version: the file must start with `version = 1`"),
        ("version = 1", "version = 2", "version: .*not 2; upgrade"),
        ('"single"', '"triple"', "rig: 'triple' is unknown; valid: single, duo, mobile-duo, cell"),
        ('"single"', "\u201csingle\u201d", "not TOML.*line 2.*word processor"),
        ("rpy =", "rpi =", r"furniture.tray.rpi: there is no such key; did you mean rpy\? valid: position, rpy"),
        ("[task]", "[tasks]", r"tasks: there is no such key; did you mean task\?"),
        ("place =", "plase =", r"task.plase: .*valid: place, inside, near, joint, touch, handover"),
        ("[0.04, 0.04, 0.04]", "[0.04]", r"objects.cube.size: a box needs \[x, y, z\]"),
        ("[0.04, 0.04, 0.04]", "[0.04, -1, 0.04]", r"objects.cube.size\[1\]: it must be greater"),
        ("[0.6, 0.3, 0.04]", "[0.6, nan, 0.04]", r"objects.cube.position\[1\]: "),
        ("position = [0.6, 0.3, 0.04]", "", "objects.cube.position: it is missing"),
        ('cube = "tray"', 'cube = "bin"', "task.place.cube: 'bin' is unknown; valid: tray"),
        ("objects.cube", "objects.tray", "objects.tray: the name is taken"),
        ("[task]", "[task]\nhandover = true", "task.handover: it needs two arms"),
        ("[task]", 'start = "up"\n[task]', "start: 'up' is unknown; valid: home"),
        ("[task]", "keyframes.up.arms.left = [0, 0, 0, -1, 0, 1, 0]\n[task]", "keyframes.up.arms: .*valid: arm"),
        ("[task]", "keyframes.up.arms.arm = [0, 0, 0, 0, 0, 1, 0]\n[task]", r"arms.arm\[3\]: it is 0, outside its"),
        ("[task]", "keyframes.up.lift = 0.1\n[task]", "keyframes.up.lift: it needs rig"),
        ("[task]", "randomize.cube.x = [1, 0]\n[task]", r"randomize.cube.x: a range is \[lowest, highest\]"),
        ("[task]", "sensors.noise.tau = 1\n[task]", "sensors.noise: 'tau' is unknown; did you mean tau_J"),
        ("[task]", 'cameras.a = {position=[0,0,0], look_at=[0,0,1], link="x"}\n[task]', "cameras.a.link: .*fr3_hand"),
        ("[task]", 'objects.mug = {position=[0,0,0], mjcf="mug.xml"}\n[task]', "objects.mug.mjcf: there is no file"),
        ("[task]", 'objects.mug = {position=[0,0,0], mjcf="scene.toml"}\n[task]', "objects.mug.mjcf: MuJoCo cannot"),
    ],
)
def test_an_error_names_the_key_and_the_valid_values(build, old, new, message):
    with pytest.raises(franka_sim.SetupError, match=message):
        build(SCENE.replace(old, new))


def test_an_unknown_name_lists_the_scenes():
    with pytest.raises(franka_sim.SetupError, match="fetch, handover, mobile-duo-robotiq, peg-insertion, pick-place"):
        franka_sim.Rig("pick_place")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_from_windows_gives_the_same_scene(build, encoding):
    assert build(f"# W\u00fcrfel\n{SCENE}".replace("\n", "\r\n"), encoding).scene() == build(SCENE).scene()


@pytest.mark.conformance
def test_an_mjcf_object_keeps_its_units_mass_and_colour(build, tmp_path):
    (tmp_path / "mug.xml").write_text(MUG)
    rig = build(f'{SCENE}[objects.mug]\nmjcf = "mug.xml"\nposition = [0.5, -0.3, 0.03]\n')
    rig.tick(ticks=500)
    mug = rig.scene()["objects"]["mug"]
    assert mug["position"] == pytest.approx([0.5, -0.3, 0.02], abs=1e-3)
    assert (mug["mass"], mug["colour"], rig.state()["objects"]["mug"]["touching"]) == (0.25, [1, 0, 0], ["floor"])


@pytest.mark.conformance
def test_keyframes_place_the_base_the_lift_the_hands_and_objects(build):
    frame = "[keyframes.away]\nbase = [-1, 2, 0.5]\nlift = 0.3\nhands.left = 0.02\nobjects.cube.position = [1, 1, 0.02]"
    rig = build(SCENE.replace('"single"', '"mobile-duo"\ntool = "hand"').replace("0.6, 0.3", "3, 0") + frame)
    rig.reset(keyframe="away")
    state = rig.state()
    assert state["robots"]["base"]["base"]["position"] == pytest.approx([-1, 2, 0], abs=1e-4)
    assert rig.read("base")["O_T_EE"][[0, 12, 13]] == pytest.approx([np.cos(0.5), -1, 2], abs=1e-4)
    assert (state["spine"]["position"], state["robots"]["left"]["hand_width"]) == pytest.approx((0.3, 0.02), abs=1e-4)
    assert state["objects"]["cube"]["position"] == pytest.approx([1, 1, 0.02], abs=1e-4)


def test_a_camera_rides_on_its_link(build):
    rig = build(f'{SCENE}[cameras.wrist]\nlink = "fr3_hand_tcp"\nposition = [0, 0, 0]\nlook_at = [0, 0, 1]')
    camera = rig.scene()["cameras"]["wrist"]
    assert camera["position"] == pytest.approx(rig.state()["robots"]["arm"]["end_effector"]["position"])
    assert abs(camera["rpy"][0]) == pytest.approx(np.pi, abs=1e-3)  # its z axis points down


def test_random_objects_never_start_inside_each_other(build):
    box = 'shape = "box"\nsize = [0.04, 0.04, 0.04]\nposition = [0.5, -0.3, 0.02]\n'
    rig = build(SCENE + "".join(f"[objects.{n}]\n{box}[randomize.{n}]\nx = [-0.05, 0.05]\n" for n in "ab"))
    for seed in range(20):
        objects = rig.reset(seed)["objects"]
        assert abs(objects["a"]["position"][0] - objects["b"]["position"][0]) > 0.038


def test_noise_and_latency_reach_the_client_and_not_the_robot(build):
    exact, rig = build(SCENE), build(f"{SCENE}[sensors]\nlatency = 0.005\nnoise = {{ dq = 0.01, O_T_EE = 0.001 }}")
    true, read = [], []
    for _ in range(500):
        for each, states in ((exact, true), (rig, read)):
            each.tick({"fr3_joint1": 1.0})
            states.append(each.read("arm"))
    true, read = ({name: np.array([state[name] for state in states]) for name in states[0]} for states in (true, read))
    assert rig.state() == exact.state()
    assert read["q"][5:] == pytest.approx(true["q"][:-5], abs=1e-12) and (read["q_d"] == true["q_d"]).all()
    assert np.std(read["dq"][5:] - true["dq"][:-5]) == pytest.approx(0.01, rel=0.05)
    assert np.std(read["O_T_EE"][5:] - true["O_T_EE"][:-5], axis=0) == pytest.approx(
        [0] * 12 + [0.001] * 3 + [0], abs=2e-4
    )


@pytest.mark.conformance
def test_success_takes_half_a_second_and_a_reset_clears_it(build):
    rig = build(SCENE)
    rig.tick(ticks=499)
    assert (rig.task_status()["success"], rig.task_status()["held_s"]) == (False, 0.499)
    rig.tick()
    assert rig.task_status()["success"]
    rig.reset()
    assert (rig.task_status()["success"], rig.task_status()["held_s"]) == (False, 0)


@pytest.mark.parametrize(
    ("position", "unmet"),
    [
        ("0.639, 0.389, 0.04", []),
        ("0.641, 0.3, 0.04", ["inside"]),
        ("0.6, 0.391, 0.04", ["inside"]),
        ("0.6, 0.3, 9", ["touches_zone", "at_rest"]),
    ],
)
@pytest.mark.conformance
def test_an_object_must_rest_a_centimetre_inside_the_turned_zone(build, position, unmet):
    rig = build(SCENE.replace("0.6, 0.3, 0.04", position))
    rig.tick(ticks=600)
    cube = rig.task_status()["objects"]["cube"]
    assert [name for name in ("touches_zone", "inside", "at_rest", "released") if not cube[name]] == unmet
    assert rig.task_status()["success"] == (not unmet)


@pytest.mark.conformance
def test_an_object_that_the_robot_holds_is_not_placed(build):
    text = SCENE.replace("0.6, 0.3, 0.01", "0.307, 0, 0.45").replace("0.6, 0.3, 0.04", "0.307, 0, 0.48")
    rig = build(text)
    rig.tick({"fr3_finger_joint1": 0}, 1500)
    cube = rig.task_status()["objects"]["cube"]
    assert (cube["inside"], cube["at_rest"], cube["released"], cube["held_s"]) == (True, True, False, 0)
    rig.tick({"fr3_finger_joint1": 0.04}, 580 + 700)
    assert rig.task_status()["success"]


def test_a_bar_that_was_never_handed_over_does_not_count(build):
    text = (SCENES / "handover.toml").read_text().replace("[0.52, -0.27, -0.005]", "[0.52, 0.27, 0.001]")
    rig = build(text)
    rig.reset(randomize=False)
    rig.tick(ticks=600)
    bar = rig.task_status()["objects"]["bar"]
    assert (bar["inside"], bar["touches_zone"], bar["handed_over"], bar["placed"]) == (True, True, False, False)
