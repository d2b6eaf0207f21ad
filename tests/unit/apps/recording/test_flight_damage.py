"""A recording that is cut or damaged says what it lacks, and gives all the rest."""

import io
import random
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from support.process import ROOT

from franka_sim._util.errors import SetupError
from franka_sim.apps.mirror.sources import open_source
from franka_sim.apps.recording.flight.excerpt import copy_from_event
from franka_sim.apps.recording.flight.file import FlightFile
from franka_sim.apps.recording.flight.writing.writer import FlightWriter
from franka_sim.apps.recording.readers import open_run
from franka_sim.apps.recording.run import Wanted
from franka_sim.apps.viewer.replay import ReplaySource
from franka_sim.cli.main import main
from franka_sim.server.ipc.ring import slot_dtype
from franka_sim.world.scene.config import RigConfig
from franka_sim.world.scene.describe import describe
from franka_sim.world.scene.export import export_rig, import_rig

SHAPE = {"roles": ["arm"], "positions": 1, "looks": 0}
LIMITS = {"lower": [-1.0] * 7} | {name: [1.0] * 7 for name in ("upper", "velocity", "acceleration", "effort")}
TICKS, CHUNK, RESET, REFLEX = 400, 50, 170, 320
EVENTS = {
    120: {"kind": "command", "role": "arm", "id": 1, "time": 0.22, "message": "setLoad"},
    RESET: {"kind": "reset", "role": None, "id": 2, "time": 0.1, "message": "seed 0"},
    REFLEX: {"kind": "reflex", "role": "arm", "id": 3, "time": 0.25, "message": "joint_reflex", "breach": None},
}


def write(path, ending="whole"):
    """Joint 1 counts the ticks, from 1. With no ending, the writer is left as a kill leaves it."""
    writer = FlightWriter(path)
    writer.begin({"shape": SHAPE, "rig": {}, "joints": {}, "task": None, "limits": {"arm": LIMITS}}, 10**18)
    for first in range(1, TICKS, CHUNK):
        samples, at = np.zeros(CHUNK, slot_dtype(**SHAPE)), np.arange(first, first + CHUNK)
        samples["elapsed"], samples["ticked"], samples["arm"]["state"]["q"][:, 0] = at, 1, at
        samples["arm"]["state"]["message_id"] = 100 + at - RESET * (at > RESET)
        writer.add(samples, [(tick, event) for tick, event in EVENTS.items() if tick in at])
    if ending:
        writer.close(ending)
    else:
        writer._file._file.close()
    return path


def ticks(flight):
    return np.concatenate([states["q"][:, 0] for states in flight.states("arm")]).astype(int).tolist()


def damage(path, *chunks):
    data = bytearray(path.read_bytes())
    for chunk in (FlightFile(path).container.chunks[index] for index in chunks):
        data[chunk.offset + chunk.size // 2] ^= 255
    path.write_bytes(data)
    return path


@pytest.fixture
def path(tmp_path):
    return write(tmp_path / "run.mcap")


def test_a_whole_recording_lacks_nothing(path, caplog):
    assert open_run(path).losses == open_run(path, Wanted(120, 130)).losses == [] and not caplog.text


@pytest.mark.parametrize(
    ("chunk", "loss"),
    [
        (0, "it is damaged before 0.151 s, and lacks whatever was there"),
        (1, "it lacks the 50 ms between 0.150 s and 0.201 s, and any event in them, because that part is damaged"),
        (7, "it is damaged after 0.280 s (after reset 1), and lacks whatever was there"),
    ],
)
def test_a_damaged_chunk_costs_only_its_own_span(path, chunk, loss):
    flight = open_run(damage(path, chunk))
    assert flight.losses == [loss] and len(flight.reflexes) == 1
    assert ticks(flight) == [tick for tick in range(1, TICKS + 1) if (tick - 1) // CHUNK != chunk]


def test_robot_time_is_right_behind_a_lost_reset(path):
    flight = open_run(damage(path, RESET // CHUNK))
    assert flight.timeline.stamp(REFLEX) == flight.timeline.stamp_of(EVENTS[REFLEX]) == "0.250 s (after reset 1)"
    assert flight.losses[-1] == "it lacks at least 1 of its events, by their numbers"


def test_a_span_is_told_of_its_own_gaps_and_of_the_cut(tmp_path):
    path = damage(write(tmp_path / "run.mcap", None), 5)
    assert [loss.partition(",")[0] for loss in open_run(path, Wanted(0, 60)).losses] == [
        "it was cut short after this span"
    ]
    assert "lacks the 50 ms" in open_run(path, Wanted(240, 310)).losses[0]
    with pytest.raises(SetupError, match="holds no ticks in that span; it is damaged there"):
        open_run(path, Wanted(260, 290))


@pytest.mark.parametrize("harm", ["flip", "zero", "remove", "insert"])
def test_harm_anywhere_is_told_and_hides_only_the_chunks_that_it_touches(path, harm):
    sound, chunks, rng = path.read_bytes(), FlightFile(path).container.chunks, random.Random(1)
    headers = [chunk.offset + byte for chunk in (chunks[0], chunks[4], chunks[-1]) for byte in range(0, 54, 4)]
    for start in [*headers, *rng.sample(range(len(sound)), 25)]:
        size = 1 if harm == "flip" else rng.randrange(1, 300)
        filling = {"flip": bytes([sound[start] ^ 255]), "zero": bytes(size), "remove": b""}
        end = start if harm == "insert" else start + size
        path.write_bytes(sound[:start] + filling.get(harm, rng.randbytes(size)) + sound[end:])
        flight = open_run(path)
        lost = set(range(1, TICKS + 1)) - set(ticks(flight))
        touched = {n for n, chunk in enumerate(chunks) if chunk.offset <= end and start < chunk.offset + chunk.size}
        assert {(tick - 1) // CHUNK for tick in lost} <= touched, start
        assert flight.losses or not lost, start
        assert not any("cut short" in loss for loss in flight.losses), start


def test_a_file_that_ends_anywhere_in_its_data_is_cut(path):
    sound, chunks = path.read_bytes(), FlightFile(path).container.chunks
    for size in [chunks[1].offset, *random.Random(1).sample(range(chunks[1].offset, chunks[-1].offset + 9), 30)]:
        path.write_bytes(sound[:size])
        flight = open_run(path)
        assert flight.last == CHUNK * sum(chunk.offset + chunk.size <= size for chunk in chunks)
        assert [loss[:19] for loss in flight.losses] == ["it was cut short at"]
    for size, problem in [(chunks[0].offset + 99, "holds no ticks; it was cut short"), (99, "cut short at its start")]:
        path.write_bytes(sound[:size])
        with pytest.raises(SetupError, match=problem):
            open_run(path)


@pytest.mark.parametrize(("ending", "why"), [(None, "its disk was full"), ("server_died", "the server was killed")])
def test_every_reader_says_that_it_was_cut_short(tmp_path, capsys, caplog, ending, why):
    path, told = write(tmp_path / "run.mcap", ending), []
    said = f"it was cut short at 0.330 s (after reset 1), and lacks whatever followed: {why}"
    assert main(["explain", str(path)]) == 0 and said in capsys.readouterr().out
    assert main(["plot", str(path), "--out", str(tmp_path / "run.svg")]) == 0 and said in caplog.text
    assert "it was cut short at 0.330 s" in (tmp_path / "run.svg").read_text()
    assert said in ReplaySource(open_run(path)).status().rows[0][1]
    open_source(SimpleNamespace(source=str(path)), None, None, told.append)
    assert said in told[0]


def test_a_plot_covers_what_is_missing(path):
    def orange():
        assert main(["plot", str(path)]) == 0
        return (np.array(Image.open(path.with_suffix(".png")).convert("RGB")) == (255, 165, 0)).all(axis=2).sum()

    assert orange() == 0
    damage(path, 1)
    assert orange() > 10_000


@pytest.mark.parametrize("command", [["plot"], ["explain", "--plot"]])
def test_a_picture_of_the_users_own_is_not_replaced(path, capsys, command):
    Image.new("RGB", (2, 2)).save(photo := path.with_suffix(".png"))
    assert main([command[0], str(path), *command[1:]]) == 2 and "choose another name" in capsys.readouterr().err
    assert Image.open(io.BytesIO(photo.read_bytes())).size == (2, 2)


def test_an_excerpt_passes_a_damaged_chunk_and_shows_the_gap(path, tmp_path):
    with (tmp_path / "part.mcap").open("wb") as out:
        copy_from_event(damage(path, 4), out, 2, 0, "whole")
    flight = open_run(tmp_path / "part.mcap")
    assert ticks(flight) == [*range(RESET + 1, 201), *range(251, TICKS + 1)]
    assert [gap.missing for gap in flight.gaps] == [50]


@pytest.mark.parametrize("stored", sorted(ROOT.glob("tests/released/*/files/run.mcap")), ids=lambda p: p.parts[-3])
def test_a_releases_recording_is_whole_until_it_is_cut_or_damaged(stored, tmp_path):
    whole, chunks = open_run(stored), FlightFile(stored).container.chunks
    assert whole.losses == [] and len(chunks) > 1
    flight = open_run(damage(shutil.copy(stored, tmp_path / "run.mcap"), 0))
    assert flight.trace("arm", whole.last, 1) == whole.trace("arm", whole.last, 1)
    flight.path.write_bytes(stored.read_bytes()[: chunks[-1].offset + 9])
    assert "cut short" in open_run(flight.path).losses[-1]


def test_an_arms_recording_opens_whatever_the_bases_default_limits_were():
    rig = export_rig(RigConfig())
    rig["scene"]["limits"]["base"]["speed"] = 3.0
    assert describe(import_rig(rig)).roles == describe(RigConfig()).roles
