"""The ROS interface package has the types that we write, and `franka-sim convert` gives them to older recordings."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from mcap.reader import make_reader
from support import bags

from franka_sim.apps.recording.flight.file import FlightFile
from franka_sim.apps.recording.flight.format import ROS_PACKAGE
from franka_sim.apps.recording.readers import open_run
from franka_sim.apps.recording.run import Wanted
from franka_sim.cli.main import main

typesys = pytest.importorskip("rosbags.typesys")
PACKAGE = {f"franka_sim_msgs/msg/{path.stem}": path.read_text() for path in ROS_PACKAGE.glob("msg/*.msg")}
released = pytest.mark.parametrize("stored", bags.RELEASED, ids=lambda path: f"{path.parts[-3]}-{path.stem}")


def store_of(definitions):
    store = typesys.get_typestore(typesys.Stores.EMPTY)
    for name, text in (definitions | {"std_msgs/msg/String": "string data"}).items():
        store.register(typesys.get_types_from_msg(text, name))
    return store


@pytest.fixture(scope="module")
def store():
    """The package's types, in another implementation of CDR than ours."""
    return store_of(PACKAGE)


def contents(run):
    states = {role: np.concatenate([*run.states(role)]) for role in run.robots}
    poses = [run.pose(at)["positions"].tolist() for at in (run.first, run.last)]
    return {role: rows[["message_id", "q"]].astype("u8,(7,)f8").tobytes() for role, rows in states.items()}, poses


def test_the_package_has_exactly_the_types_that_are_written(tmp_path, capsys):
    assert main(["ros-package"]) == 0 and Path(capsys.readouterr().out.strip()) == ROS_PACKAGE
    bags.recording(tmp_path / "run.mcap")
    paths = tmp_path / "run.mcap", bags.converted_capture(tmp_path / "capture.mcap")
    written = {schema.name: schema.data.decode() for path in paths for _, _, schema, _ in bags.messages(path)}
    assert written.pop("std_msgs/msg/String") == "string data\n"
    commented = {name: re.findall(r"(?m)^([^#\n]+?)(  # .+)?$", text) for name, text in PACKAGE.items()}
    assert {name: "".join(f"{field}\n" for field, _ in fields) for name, fields in commented.items()} == written
    assert [field for fields in commented.values() for field, comment in fields if not comment] == []


@pytest.mark.parametrize(("positions", "looks"), [(9, 3), (1, 0), (0, 2), (0, 0)])
def test_one_type_holds_the_world_of_any_scene(tmp_path, store, positions, looks):
    samples = bags.recording(path := tmp_path / "run.mcap", positions, looks)
    worlds = [(schema, data) for topic, _, schema, data in bags.messages(path) if topic == "/sim/world"]
    for sample, (schema, data) in zip(samples, worlds, strict=True):
        world = store.deserialize_cdr(data, schema.name)
        assert all(np.array_equal(getattr(world, name), sample[name]) for name in ("positions", "looks", "held"))
        assert store.serialize_cdr(world, schema.name) == data


@released
def test_a_releases_recording_converts_with_every_value(stored, tmp_path, store):
    copy = bags.converted(stored, tmp_path)
    old, new = (sorted(bags.messages(path), key=lambda message: message[:2]) for path in (stored, copy))
    assert [message[:2] for message in new] == [message[:2] for message in old]
    old_store = store_of({schema.name: schema.data.decode() for _, _, schema, _ in old})
    for (_, _, old_schema, before), (_, _, schema, after) in list(zip(old, new, strict=True))[::37]:
        was, now = old_store.deserialize_cdr(before, old_schema.name), store.deserialize_cdr(after, schema.name)
        for name in vars(now).keys() - {"__msgtype__"}:
            assert np.array_equal(getattr(now, name), getattr(was, name, [] if name == "looks" else 0)), name
    original, run = (open_run(path, Wanted(poses=True)) for path in (stored, copy))
    assert (contents(run), run.events, run.losses) == (contents(original), original.events, [])


def test_a_damaged_recording_converts_to_a_sound_file_that_says_what_it_lacks(tmp_path, caplog):
    chunks, data = FlightFile(bags.RELEASED[0]).container.chunks, bytearray(bags.RELEASED[0].read_bytes())
    data[chunks[0].offset + chunks[0].size // 2] ^= 255
    (path := tmp_path / "bad.mcap").write_bytes(data[: chunks[-1].offset + 9])
    copy = bags.converted(path, tmp_path)
    assert "damaged" in caplog.text
    with copy.open("rb") as file:
        assert make_reader(file).get_summary().statistics.message_count == len(bags.messages(copy)) > 0
    original, run = open_run(path), open_run(copy)
    assert contents(run) == contents(original)
    assert "converted from a damaged recording" in run.losses[0] and "cut short" in run.losses[-1]


def test_a_conversion_overwrites_no_recording(tmp_path, capsys):
    bags.recording(path := tmp_path / "run.mcap")
    other = shutil.copy(path, tmp_path / "run.converted.mcap")
    (tmp_path / "notes.mcap").write_text("mine")
    for arguments, problem in (
        ((path,), "is never overwritten"),
        ((path, "-o", path), "would overwrite"),
        ((tmp_path / "notes.mcap",), "is not a recording"),
        ((tmp_path / "none.mcap",), "no such file"),
    ):
        assert main(["convert", *map(str, arguments)]) == 2 and problem in capsys.readouterr().err, problem
    assert other.read_bytes() == path.read_bytes() and len([*tmp_path.iterdir()]) == 3
