import json

import numpy as np
import pytest
from export_protocols import TARGET, layouts
from hypothesis import given
from hypothesis import strategies as st
from support.process import DATA, ROOT, needs_data

from franka_sim.wire.enums import Command
from franka_sim.wire.framing import Decoder, MalformedFrame
from franka_sim.wire.records import Packer
from franka_sim.wire.robot import ROBOT, ROBOT_STATE, STATE, WIRE_STATE

MEASURED = "../reference/fci-layouts.json"


def test_the_published_layouts_are_current():
    assert json.loads(TARGET.read_text()) == layouts(), "run scripts/export_protocols.py"


@needs_data(MEASURED)
def test_layouts_equal_those_measured_on_libfrankas_headers():
    measured = json.loads((DATA / MEASURED).read_text())["10"]
    for name, ours in layouts()["structs"].items():
        theirs = [
            [field["name"].rpartition(".")[2], field["offset"], field["type"].replace("bool", "u8"), field["count"]]
            for field in measured[name]["fields"]
        ]
        assert [[field.rpartition(".")[2], *rest] for field, *rest in ours["fields"]] == theirs, name
        assert ours["size"] == measured[name]["size"], name


def test_frames_captured_from_pylibfranka_decode():
    captured = json.loads((ROOT / "protocols" / "pylibfranka-requests.json").read_text())["frames"]
    requests = {name: next(Decoder(ROBOT).feed(bytes.fromhex(frame))) for name, frame in captured.items()}
    assert all(request.command.name == name for name, request in requests.items())
    assert requests["Connect"].fields.version == 10
    assert requests["SetLoad"].fields.F_x_Cload == [0.01, 0.02, 0.03]
    assert requests["Move"].fields.maximum_path_deviation.rotation == 3.12


def test_a_packed_state_parses_back_field_by_field():
    state, random = np.zeros(1, STATE), np.random.default_rng(0)
    for name in STATE.names:
        state[name] = random.integers(0, 2 if name in ("errors", "reflex_reason") else 200, state[name].shape)
    parsed = ROBOT_STATE.parse(Packer(state, WIRE_STATE).pack())
    for name in STATE.names:
        assert np.array_equal(parsed[name], state[name][0]), name


@given(st.lists(st.integers(0, 100), max_size=8))
def test_requests_survive_any_split(cuts):
    stream = ROBOT.request(Command.SetJointImpedance, 7, K_theta=[1.5] * 7) + ROBOT.request(Command.StopMove, 8)
    edges, decoder = [0, *sorted(cuts), 100], Decoder(ROBOT)
    requests = [request for a, b in zip(edges, edges[1:], strict=False) for request in decoder.feed(stream[a:b])]  # noqa: RUF007
    assert [(request.command, request.command_id) for request in requests] == [(4, 7), (2, 8)]
    assert requests[0].fields.K_theta == [1.5] * 7


@pytest.mark.parametrize(("command", "size"), [(99, 12), (2, 11), (2, 0), (1, 2**32 - 1)])
def test_a_bad_header_is_refused_before_its_payload(command, size):
    with pytest.raises(MalformedFrame):
        list(Decoder(ROBOT).feed(ROBOT.header.build({"command": command, "command_id": 0, "size": size})))
