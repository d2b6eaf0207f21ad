"""The in-process Rig, and franka-sim plant."""

import csv
import io
import json
import subprocess
import tracemalloc

import numpy as np
import pytest
from support.process import script

import franka_sim
from franka_sim.cli.control_csv import read_controls
from franka_sim.cli.main import main

CLEAN = "time,fr3_joint1,fr3_finger_joint1\n0,0.25,0.04\n0.05,,0.01\n0.1,-0.125,\n"


def test_every_device_takes_controls_by_name():
    rig = franka_sim.Rig("fetch")
    arms = {"left_fr3v2_joint1": 0.0, "right_fr3v2_joint7.velocity": 0.2, "left_fr3v2_finger_joint1": 0.01}
    rig.tick({**arms, "base.vx": 0.2, "franka_spine_vertical_joint": 0.1}, 1500)
    joints = rig.state()["joints"]
    assert joints["left_fr3v2_joint1"]["position"] == pytest.approx(0, abs=1e-3)
    assert joints["right_fr3v2_joint7"]["velocity"] == pytest.approx(0.2, abs=2e-3)
    assert joints["left_fr3v2_finger_joint2"]["position"] == pytest.approx(0.01, abs=2e-4)
    assert joints["franka_spine_vertical_joint"]["position"] == pytest.approx(0.1, abs=1e-3)
    assert rig.state()["robots"]["base"]["base"]["position"][0] == pytest.approx(0.22, abs=0.01)


def test_a_reflex_raises_with_its_explanation_and_new_controls_recover():
    rig = franka_sim.Rig()
    with pytest.raises(franka_sim.ReflexError, match=r"velocity of joint 7 is .* the limit is"):
        rig.tick({"fr3_joint7.torque": 5}, 1000)
    rig.tick({"fr3_joint7": 0.0}, 3000)
    assert rig.read("arm")["q"][6] == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize(
    ("controls", "message"),
    [
        ({"fr3_joint9": 0}, "did you mean fr3_joint"),
        ({"fr3_joint2": 45}, "fr3_joint2: it must be a number from -1.8"),
        ({"fr3_joint2": float("nan")}, "fr3_joint2: it must be a number"),
        ({"fr3_joint2.torque": 1}, "one kind of control at a time"),
    ],
)
def test_bad_controls_change_nothing(controls, message):
    rig = franka_sim.Rig()
    with pytest.raises(ValueError, match=message):
        rig.tick({"fr3_joint1": np.float32(0.5), **controls})
    rig.tick(ticks=100)
    assert rig.state()["robots"]["arm"]["motion"] is None


@pytest.fixture
def plant(tmp_path):
    def plant(content, *flags):
        (tmp_path / "in.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        code = main(["plant", "--control", str(tmp_path / "in.csv"), "--csv", str(tmp_path / "out.csv"), *flags])
        return (tmp_path / "out.csv").read_text() if code == 0 else code

    return plant


def test_a_table_drives_the_joints_that_its_columns_name(plant):
    rows = list(csv.DictReader(io.StringIO(plant(CLEAN, "--for", "2s", "--every", "500ms", "--keyframe", "home"))))
    assert [row["time"] for row in rows] == ["0.0", "0.5", "1.0", "1.5", "2.0"]
    assert float(rows[-1]["fr3_joint1.position"]) == pytest.approx(-0.125, abs=1e-3)
    assert float(rows[-1]["fr3_finger_joint1.position"]) == pytest.approx(0.01, abs=2e-4)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r"),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        ("Vers\u00fcch 3,,\n,,\n" + CLEAN.replace("\n", ",,\n") + ",,\n").encode("cp1252"),
        'fr3_finger_joint1.position , "Time (s)", fr3_joint1\n4E-2,0,"0,25"\n0.01, 0.05\n,0.1,\u22120.125',
        "TIME,FR3_JOINT1,Remarks,fr3_finger_joint1\n0,0.25,go,0.04\n# closing\n0.05,,,0.01\n0.1,-0.125,back,\n",
    ],
    ids=["windows", "utf-16", "mac", "european", "title", "typed", "remarks"],
)
def test_a_spreadsheets_file_gives_the_same_result(plant, saved):
    assert plant(saved, "--for", "0.2") == plant(CLEAN, "--for", "200ms") != 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,2\n", "has no header"),
        ("time,joint1\n0,1\n", "line 1: control: 'joint1' is unknown"),
        ("time,fr3_joint1\n0,0,5\n", "line 2: column 3: it has a value but no name"),
        ("time,fr3_joint1\n0,0\n\n1,#REF!\n", "line 4: fr3_joint1.position: '#REF!' is not a plain number"),
        ("time,fr3_joint1\n#REF!,0\n", "line 2: time: '#REF!'"),
        ("time,fr3_joint1\n1,0\n0,0\n", "line 3: time: "),
        ("time,fr3_joint1\n0,90\n", "line 2: fr3_joint1.position: it must be a number from"),
        ("time,fr3_joint1,joint2\n0,0,\n1,0,go\n2,0,1\n", "line 1: control: 'joint2' is unknown"),
        ("time,fr3_joint1,fr3_joint2.torque\n0,0,\n0,,1\n", "line 3: fr3_joint2.torque: an arm takes one kind"),
        ("time,fr3_joint1\n", "no row below its header"),
        pytest.param("time,fr3_joint1\n0,0" + "," * 1_000_000, "line 2: a line may have 1,000,000", id="long"),
        (b"PK\3\4...", "save it as CSV"),
    ],
)
def test_a_bad_table_is_refused_by_line_before_anything_is_written(plant, tmp_path, capsys, content, message):
    assert plant(content) == 2
    assert message in capsys.readouterr().err and not (tmp_path / "out.csv").exists()


@pytest.mark.parametrize("scene", ["single", "fetch", "drawer"])
def test_only_its_own_readings_are_replaced(tmp_path, capsys, scene):
    out = tmp_path / "out.csv"
    command = ["plant", "--scene", scene, "--for", "1ms", "--csv", str(out)]
    assert main(command) == main(command) == 0
    for mine in (CLEAN, out.read_text().replace("\n", ",my remarks\n")):
        out.write_text(mine)
        assert main(command) == 2 and "not as this command wrote it" in capsys.readouterr().err
        assert out.read_text() == mine


@pytest.mark.parametrize("flag", ["--scene", "--control"])
def test_an_input_is_never_the_output(tmp_path, capsys, flag):
    (mine := tmp_path / "mine.toml").write_text(CLEAN)
    (tmp_path / "link.csv").symlink_to(mine)
    assert main(["plant", flag, str(mine), "--for", "1ms", "--csv", str(tmp_path / "link.csv")]) == 2
    assert "would overwrite" in capsys.readouterr().err and mine.read_text() == CLEAN


def test_rows_act_at_their_tick_and_those_of_one_tick_are_merged(tmp_path):
    (tmp_path / "in.csv").write_text("time,a,b\n0.001,1,2\n0.0012,3,\n0.002,,\n0.004,,4")
    schedule = read_controls(tmp_path / "in.csv", str, dict)
    assert (list(schedule), schedule.last_tick) == ([(1, {"a": 3, "b": 2}), (2, {}), (4, {"b": 4})], 4)


def test_a_table_takes_a_few_times_its_size_in_memory(tmp_path):
    path = tmp_path / "in.csv"
    path.write_text("time,a\n0,0\n")
    read_controls(path, str, dict)  # the imports
    size = path.write_text("time,a,b,c\n" + "".join(f"{tick / 1000},0.123456,1.234567,-0.5\n" for tick in range(3000)))
    tracemalloc.start()
    try:
        schedule = read_controls(path, str, dict)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert schedule.last_tick == 2999 and peak < 6 * size


def test_a_json_line_past_the_limit_gets_one_answer(monkeypatch, capsys):
    lines = b'{"ticks": 2' + b" " * 2_500_000 + b'}\n\n{"ticks": 3}'
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(lines)))
    assert main(["plant", "--stdio"]) == 0
    _, refused, last = map(json.loads, capsys.readouterr().out.splitlines())
    assert "1,000,000 bytes at most" in refused["error"] and last["time"] == 0.003


def test_a_reflex_keeps_the_rows_before_it(plant, tmp_path, capsys):
    assert plant("time,fr3_joint7.torque\n0,5\n", "--for", "1s") == 1
    assert "joint_velocity_violation" in capsys.readouterr().err
    assert len((tmp_path / "out.csv").read_text().splitlines()) > 20


def test_stdio_answers_each_line_before_the_next_comes():
    command = [script("franka-sim"), "plant", "--stdio", "--scene", "pick-place"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as plant:

        def ask(line):
            print(line, file=plant.stdin, flush=True)
            return json.loads(plant.stdout.readline())

        first = json.loads(plant.stdout.readline())
        assert ask("{}")["time"] == 0.001
        assert ask('{"fr3_joint1": 0.1, "ticks": 999}')["fr3_joint1.position"] == pytest.approx(0.1, abs=1e-3)
        for bad in ("{", "[]", '{"ticks": 0.5}', '{"x": 1}', '{"reset": 1}', '{"reset": {"keyframe": "x"}}'):
            assert (answer := ask(bad))["error"] and answer["time"] == 1
        moved = ask('{"reset": {"seed": 2, "objects_only": true}}')
        assert moved["time"] == 1 and moved["cube.x"] != first["cube.x"]
        assert ask('{"reset": {"seed": 1}}')["cube.x"] != first["cube.x"]
        assert ask('{"reset": {"seed": 0}}') == first
    assert plant.returncode == 0
