"""Users' text files give the same text in each encoding that we accept."""

import codecs

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from franka_sim import SetupError
from franka_sim._util.files.text import MB, read_text
from franka_sim._util.paths import SCENES
from franka_sim.robot.description.packages import Packages
from franka_sim.robot.description.robot_model import read_robot_model
from franka_sim.robot.description.sources import Variant, read_urdf
from franka_sim.robot.description.urdf import Urdf
from franka_sim.world.scene.loader import load_scene

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "file"

    def read(data):
        path.write_bytes(data)
        return read_text(path, 20 * MB)

    return read


@pytest.mark.parametrize("encoding", [*ENCODINGS, "utf-16-be"])
@pytest.mark.parametrize(
    "text",
    [
        "",
        "ü",
        "Würfel",
        "°±²³µ¼½¾§",
        "“5 €” … œ",
        "# coding: cp1252\né",
        "0.125,-1.5\n" * 9000 + "90°\n" + "1,2\n" * 999,
    ],
    ids=["empty", "letter", "word", "symbols", "windows", "declared", "digits"],
)
def test_short_and_odd_text_is_read_right(read, text, encoding):
    assert read((codecs.BOM_UTF16_BE if encoding == "utf-16-be" else b"") + text.encode(encoding)) == text


@given(st.text([*map(chr, range(1, 0x500)), *"€→░把🦾"]))
@example("Ã¼ \x1b\x07 ░▒▓ 把方块放进托盘 Ωж")
@example("+/v8-")  # UTF-7's mark
def test_unicode_is_never_misread(read, text):
    assert [read(text.encode(encoding)) for encoding in ENCODINGS[:3]] == [text] * 3


def test_only_a_guessed_encoding_is_logged(read, caplog):
    read("Würfel".encode())
    read("Würfel".encode("utf-16"))
    assert not caplog.messages
    read("кубик".encode("cp1251"))
    (message,) = caplog.messages
    assert "read as Windows-1252" in message and "save it as UTF-8" in message


@pytest.mark.parametrize(
    "data",
    ["a = 1".encode("utf-16-le"), "a = 1".encode("utf-32"), "a = 1".encode("utf-16")[:-1], "箱、".encode("shift-jis")],
    ids=["no-mark", "utf-32", "cut", "shift-jis"],
)
def test_what_cannot_be_decoded_is_refused(read, data):
    with pytest.raises(SetupError, match=r"is not text in UTF-8.*save it as UTF-8"):
        read(data)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_scene_keeps_its_task(tmp_path, encoding):
    text = (SCENES / "pick-place.toml").read_text().replace('description = "', 'description = "Würfel: ')
    (tmp_path / "scene.toml").write_text(text, encoding)
    assert load_scene(tmp_path / "scene.toml").scene.task["description"].startswith("Würfel: ")


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_what_xacro_includes_is_utf_8_or_is_refused_by_name(tmp_path, encoding):
    robot = '<robot xmlns:xacro="http://www.ros.org/wiki/xacro">{}</robot>'
    includes = '<xacro:include filename="part.xacro"/><xacro:include filename="absent.xacro" optional="true"/>'
    link = """<link name="Träger ${xacro.load_yaml('names.yaml')['side']}"/>"""
    (tmp_path / "rig.xacro").write_text(robot.format(includes), encoding)
    for name, text in (parts := {"part.xacro": robot.format(link), "names.yaml": "side: außen"}).items():
        (tmp_path / name).write_text(text, "utf-8-sig" if encoding == "utf-8-sig" else "utf-8")
    assert list(Urdf(read_urdf(tmp_path / "rig.xacro", Packages(tmp_path), Variant())).links) == ["Träger außen"]
    for name in reversed(parts):
        (tmp_path / name).write_text(parts[name], "utf-32" if "utf-8" in encoding else encoding)
        with pytest.raises(SetupError, match=f"{name} is not UTF-8.*save it as UTF-8"):
            read_urdf(tmp_path / "rig.xacro", Packages(tmp_path), Variant())


@pytest.mark.parametrize(
    "use",
    ['<xacro:include filename="big"/>', '<xacro:include filename="b*" optional="true"/>', "${xacro.load_yaml('big')}"],
)
def test_a_file_that_xacro_includes_is_refused_unread_beyond_10_mb(tmp_path, use):
    robot = '<robot xmlns:xacro="http://www.ros.org/wiki/xacro">{}</robot>'
    (tmp_path / "rig.xacro").write_text(robot.format('<xacro:include filename="part.xacro"/>'))
    (tmp_path / "part.xacro").write_text(robot.format(use))
    (tmp_path / "big").write_bytes(b"\xff" * (10 * MB + 1))  # if it were read, it would be refused as not UTF-8
    with pytest.raises(SetupError, match="big is too large: it may have 10 MB at most"):
        read_urdf(tmp_path / "rig.xacro", Packages(tmp_path), Variant())


@pytest.mark.parametrize("encoding", ["ISO-8859-1", "UTF-16", "UTF-8"])
def test_a_served_urdf_declares_no_encoding_that_it_no_longer_has(tmp_path, encoding):
    text = f'<?xml version="1.0" encoding="{encoding}"?><robot><link name="Träger"/></robot>'
    (tmp_path / "arm.urdf").write_text(text, encoding)
    assert list(Urdf(read_robot_model(tmp_path / "arm.urdf").encode()).links) == ["Träger"]
