"""franka-sim plant: its controls, its JSON lines and its CSV columns."""

import csv
import json

import pytest

from released.comparing import assert_kept, outline
from released.running import run

pytestmark = pytest.mark.slow

_LINES = [
    {"left_fr3v2_joint1": -0.28, "left_fr3v2_finger_joint1": 0.03, "base.vx": 0.01, "ticks": 400},
    {},
    {"no_such_joint": 1},
    {"reset": {"seed": 1, "randomize": True, "home_arms": True, "keyframe": "home"}},
]


def controls():
    return {
        scene: run("franka-sim plant", "--scene", scene, "--list").stdout.split() for scene in ("fetch", "vacuum.toml")
    }


def conversation():
    text = "".join(f"{json.dumps(line)}\n" for line in _LINES)
    output = run("franka-sim plant", "--stdio", "--scene", "fetch", "--seed", 2, input=text).stdout
    return list(map(json.loads, output.splitlines()))


def table(*flags):
    return list(csv.DictReader(run("franka-sim plant", "--csv", "-", *flags).stdout.splitlines()))


def described():
    """In the folder of the stored files."""
    return {"controls": controls(), "line": outline(conversation()[0]), "columns": list(table("--for", "1ms")[0])}


def test_json_lines(release):
    answers = conversation()
    for answer in answers:
        assert_kept(release.pinned("plant")["line"], outline(answer))
    assert [answer["time"] for answer in answers] == pytest.approx([0, 0.4, 0.401, 0.401, 0])
    assert ["error" in answer for answer in answers] == [False, False, False, True, False]
    assert answers[1]["left_fr3v2_joint1.position"] == pytest.approx(-0.28, abs=0.002)


def test_controls(release, files):
    assert_kept(release.pinned("plant")["controls"], controls())


def test_tables(release, files):
    columns, rows = release.pinned("plant")["columns"], table("--control", "controls.csv")
    assert [name for name in rows[0] if name in columns] == columns and len(rows) == 1001
    assert float(rows[-1]["fr3_joint1.position"]) == pytest.approx(-0.02, abs=0.002)
    flags = ("--keyframe", "home", "--physics", "mujoco", "--no-enforce-motion-limits")
    run("franka-sim plant", "--control", "controls.csv", "--csv", "out.csv", "--for", "2s", "--every", "500ms", *flags)
    rows = csv.DictReader((files / "out.csv").read_text().splitlines())
    assert [float(row["time"]) for row in rows] == [0, 0.5, 1, 1.5, 2]
