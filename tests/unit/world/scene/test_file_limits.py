"""Files that are too large or too deep, and names that are more than text."""

import pytest

from franka_sim import SetupError
from franka_sim.cli.server.console import Console
from franka_sim.robot.description.urdf import Urdf
from franka_sim.world.scene.loader import load_scene

HEAD = 'version = 1\nrig = "single"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#" * 1_000_001, "1 MB at most"),
        (HEAD + "".join(f"[lights.l{each}]\nposition = [0, 0, 2]\n" for each in range(501)), "500 entries at most"),
        (HEAD + "start = " + "[" * 5000, "TOML"),
        ("PK\3\4", "workbook"),
    ],
    ids=["size", "entries", "nesting", "zip"],
)
def test_a_scene_past_a_limit_is_refused(tmp_path, text, message):
    (tmp_path / "scene.toml").write_text(text)
    with pytest.raises(SetupError, match=message):
        load_scene(tmp_path / "scene.toml")


@pytest.mark.parametrize(("links", "message"), [(102, "100 joints deep"), (1001, "2000 elements at most")])
def test_a_urdf_past_a_limit_is_refused(links, message):
    joint = '<joint name="{0}" type="fixed"><parent link="{0}"/><child link="{1}"/></joint><link name="{1}"/>'
    with pytest.raises(SetupError, match=message):
        Urdf(
            f'<robot><link name="0"/>{"".join(joint.format(each, each + 1) for each in range(links - 1))}</robot>'
        ).root()


def test_a_number_that_would_overflow_on_the_wire_is_refused_unless_it_is_a_limit():
    text = '<robot><link name="a"/><joint name="j"><parent link="a"/><child link="b"/>{}</joint></robot>'
    with pytest.raises(SetupError, match=r"joint j: xyz=.* is beyond"):
        Urdf(text.format('<origin xyz="0 0 1e308"/>'))
    assert Urdf(text.format('<limit upper="1e308"/>')).joints["j"].limits == {"upper": 1e6}


def test_a_name_cannot_steer_the_terminal(capfd, monkeypatch):
    monkeypatch.setattr("logging.Logger.addHandler", lambda *_: None)
    console = Console()
    console.say("a\x1b[2Jb\rc")
    console.finish()
    assert capfd.readouterr().out == "a\\x1b[2Jb\\rc\n"
