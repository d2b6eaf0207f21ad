import json

import numpy as np
import pytest
from export_protocols import OPENAPI, TARGET, layouts, openapi
from hypothesis import given
from hypothesis import strategies as st
from support.process import DATA, ROOT, needs_data

from franka_sim.robot.fci.enums import Command, MoveStatus
from franka_sim.robot.fci.framing import Decoder, MalformedFrame, Request
from franka_sim.robot.fci.gripper import GRIPPER
from franka_sim.robot.fci.packing import Packer
from franka_sim.robot.fci.records import record_dtype
from franka_sim.robot.fci.robot import CARTESIAN_LIMIT, COMMAND, PROTOCOLS, ROBOT, STATE, robot_state
from franka_sim.robot.fci.vacuum import VACUUM
from franka_sim.robot.firmware.records import RobotCommand, RobotState

MEASURED = "../reference/fci-layouts.json"


def test_the_published_layouts_are_current():
    assert json.loads(TARGET.read_text()) == layouts(), "run scripts/export_protocols.py"
    assert json.loads(OPENAPI.read_text()) == openapi(), "run scripts/export_protocols.py"


@needs_data(MEASURED)
@pytest.mark.parametrize("version", PROTOCOLS)
def test_layouts_equal_those_measured_on_libfrankas_headers(version):
    measured, published = json.loads((DATA / MEASURED).read_text())[str(version)], layouts()
    ours = dict(published["robot"][str(version)]["structs"])
    for device in ("gripper", "vacuum_gripper"):
        ours |= {
            f"{device}.{name}": each
            for channel in published[device].values()
            for name, each in channel["structs"].items()
        }
    assert ours.keys() == {name for name in measured if not name.endswith(".Response")}
    for name, struct in ours.items():
        theirs = [
            [field["name"].rpartition(".")[2], field["offset"], field["type"].replace("bool", "u8"), field["count"]]
            for field in measured[name]["fields"]
        ]
        assert [[field.rpartition(".")[2], *rest] for field, *rest in struct["fields"]] == theirs, name
        assert struct["size"] == measured[name]["size"], name
    for protocol, prefix in ((PROTOCOLS[version], ""), (GRIPPER, "gripper."), (VACUUM, "vacuum_gripper.")):
        for command in protocol.requests:
            tail = bytes(CARTESIAN_LIMIT.sizeof() if command.name == "GetCartesianLimit" else 0)
            size = len(protocol.response(Request(command, 0, None), 0, tail)) - protocol.header.sizeof()
            assert size == measured[f"{prefix}{command.name}.Response"]["size"], command


@pytest.mark.parametrize(
    ("version", "recovery", "library", "model", "reflex"),
    [
        (4, 12, 13, None, 6),
        (5, 12, 13, None, 6),
        (6, 10, 11, None, 8),
        (7, 10, 11, None, 8),
        (8, 10, 11, 12, 8),
        (9, 10, 11, 12, 8),
        (10, 10, None, 11, 8),
    ],
)
def test_command_ids_and_statuses_shift_between_versions(version, recovery, library, model, reflex):
    ids = {command.name: number for number, command in enumerate(PROTOCOLS[version].requests)}
    assert [ids.get(name) for name in ("AutomaticErrorRecovery", "LoadModelLibrary", "GetRobotModel")] == [
        recovery,
        library,
        model,
    ]
    assert PROTOCOLS[version].response(Request(Command.Move, 0, None), MoveStatus.ReflexAborted)[-1] == reflex


def test_frames_captured_from_pylibfranka_decode():
    captured = json.loads((ROOT / "protocols" / "pylibfranka-requests.json").read_text())["frames"]
    requests = {name: next(Decoder(ROBOT).feed(bytes.fromhex(frame))) for name, frame in captured.items()}
    assert all(request.command.name == name for name, request in requests.items())
    assert requests["Connect"].fields.version == 10
    assert requests["SetLoad"].fields.F_x_Cload == [0.01, 0.02, 0.03]
    assert requests["Move"].fields.maximum_path_deviation.rotation == 3.12


@pytest.mark.parametrize("version", PROTOCOLS)
def test_a_packed_state_parses_back_field_by_field(version):
    state, random, layout = np.zeros(1, STATE), np.random.default_rng(0), robot_state(version)
    for name in STATE.names:
        state[name] = random.integers(0, 2 if name in ("errors", "reflex_reason") else 200, state[name].shape)
    parsed = layout.parse(Packer(state, record_dtype(layout)).pack())
    for name in record_dtype(layout).names:
        assert np.array_equal(np.ravel(parsed[name]), state[name].ravel()[: np.size(parsed[name])]), name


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


def test_the_firmwares_records_have_the_protocols_fields():
    assert (RobotState.DTYPE, RobotCommand.DTYPE) == (STATE, COMMAND)
