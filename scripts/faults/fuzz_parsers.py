"""Fuzzes one of our parsers, and what acts on its result. Usage: fuzz_parsers.py TARGET [LIBFUZZER FLAGS]

Only a refusal may come out: any other exception, a hang, or a state that is not finite is a finding.
The target `mesh` runs without CoACD, and `calibrate` stops before the fit.
"""

import argparse
import contextlib
import functools
import importlib
import inspect
import io
import logging
import os
import random
import re
import runpy
import shutil
import struct
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import atheris
import numpy as np
from crccheck.crc import Crc16Modbus
from fuzz_samples import SAMPLES

from franka_sim._util.errors import SetupError
from franka_sim._util.paths import SCENES
from franka_sim.apps.calibration.client import Client
from franka_sim.apps.calibration.inputs import Inputs
from franka_sim.apps.recording.readers import open_run
from franka_sim.cli.control_csv import read_controls
from franka_sim.cli.runs import explain
from franka_sim.robot.fci.enums import Command, Controller, Generator
from franka_sim.robot.fci.framing import Decoder, MalformedFrame, Protocol, Request
from franka_sim.robot.fci.gripper import GRIPPER, GRIPPER_STATE
from franka_sim.robot.fci.packing import Packer
from franka_sim.robot.fci.records import record_dtype
from franka_sim.robot.fci.robot import COMMAND, PROTOCOLS, robot_state
from franka_sim.robot.fci.vacuum import VACUUM, VACUUM_STATE
from franka_sim.robot.tools.fci_tool import FciTool
from franka_sim.robot.tools.robotiq.modbus import Modbus
from franka_sim.server.rig.controls import Controls
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.world.scene.config import MOBILE_DUO, RigConfig
from franka_sim.world.scene.loader import load_scene

LocalClient = runpy.run_path(str(Path(__file__).parents[2] / "tests/support/local_client.py"))["LocalClient"]
# Numba cannot compile instrumented code, so the modules with kernels are left out.
_WATCHED = {
    "robot.fci": "framing",
    "robot.firmware": "robot motion arm.arm arm.settings mobile.base tool",
    "robot.tools": "fci_tool hand.firmware vacuum.firmware robotiq.modbus robotiq.firmware",
    "world.scene": "loader layout cell checks dynamics",
    "robot.description": "urdf robots meshes solids",
    "world.physics": "model.scene model.props",
    "cli": "control_csv",
    "_util": "files.table",
    "apps.recording.logs": "reader columns rounding",
    "apps.recording.capture": "container network tcp survey stream calls events robots losses reader",
    "apps.calibration": "logs inputs",
    "apps.postmortem": "log diagnosis trial report",
}
_ANSWERED_BY_THE_ENDPOINT = (Command.GetRobotModel, Command.GetCartesianLimit, Command.LoadModelLibrary)
_ECHOES = {"q_c": "q_d", "dq_c": "dq_d", **{name: name for name in ("tau_J_d", "O_T_EE_c", "O_dP_EE_c", "elbow_c")}}
_AWKWARD = b"0 -1 1e-300 1e-9 1e5 1e30 1e308 nan inf 99999999999999999999".split()
_WITH_MESH = 'version = 1\nrig = "single"\n[objects.part]\nmesh = "{}"\nposition = [0.5, 0, 0.1]\n'
_refusals: list[str] = []
scratch = Path(tempfile.mkdtemp(prefix="franka-fuzz-"))


@functools.cache
def _rig(tool: str = "hand") -> SimulatedRig:
    return SimulatedRig(RigConfig(MOBILE_DUO, tool=tool))


def _run(rig: SimulatedRig, ticks: int, may_diverge: bool = False) -> None:
    for _ in range(ticks):
        rig.tick()
    assert may_diverge or not rig.divergence, rig.divergence
    for role in rig.robots:
        wire = record_dtype(robot_state(max(PROTOCOLS)))
        sent = np.frombuffer(Packer(rig.shown(role).array, wire).pack(), wire)
        assert all(np.isfinite(sent[name]).all() for name in wire.names or ())


def _replying(protocol: Protocol, request: Request) -> Callable[[int], Any]:
    return functools.partial(protocol.response, request)


def _converse(source: Any, rig: SimulatedRig, protocol: Protocol, serve: Callable[[Request], None]) -> None:
    """Chance would hardly ever get a header right, so most frames are given one."""
    decoder, layouts = Decoder(protocol), list(protocol.requests.values())
    with contextlib.suppress(MalformedFrame):
        for _ in range(12):
            command = source.ConsumeIntInRange(0, len(layouts))
            if command == len(layouts):
                data = source.ConsumeBytes(source.ConsumeIntInRange(0, 40))
            else:
                size = layouts[command].sizeof()
                numbers = b"".join(struct.pack("d", source.ConsumeFloat()) for _ in range(size // 8 + 1))
                payload = numbers if source.ConsumeBool() else source.ConsumeBytes(size).ljust(size, b"\0")
                data = protocol.frame(command, 1, payload[:size])
            for request in decoder.feed(data):
                if str(request) and request.command != 0:
                    serve(request)
            _run(rig, source.ConsumeIntInRange(1, 20))


def fci(data: bytes) -> None:
    source, rig = atheris.FuzzedDataProvider(data), _rig()
    robot, protocol = (
        rig.robots[source.PickValueInList(["left", "base"])],
        source.PickValueInList([*PROTOCOLS.values()]),
    )
    robot.connect(protocol.version)

    def serve(request: Request) -> None:
        if request.command not in _ANSWERED_BY_THE_ENDPOINT:
            robot.request(Command(request.command), request.fields, _replying(protocol, request))

    _converse(source, rig, protocol, serve)
    robot.disconnect()
    rig.reset()


def _tool(vacuum: bool, data: bytes) -> None:
    rig, (protocol, state) = (
        _rig("vacuum" if vacuum else "hand"),
        (VACUUM, VACUUM_STATE) if vacuum else (GRIPPER, GRIPPER_STATE),
    )
    tool = rig.tools["left"]
    assert isinstance(tool, FciTool)

    def serve(request: Request) -> None:
        state.build({"message_id": 0, **tool.state()})
        tool.request(request.command, request.fields, _replying(protocol, request))

    _converse(atheris.FuzzedDataProvider(data), rig, protocol, serve)
    rig.reset()


def datagrams(data: bytes) -> None:
    source, rig = atheris.FuzzedDataProvider(data), _rig()
    client = LocalClient(rig, source.PickValueInList(["left", "base"]), source.PickValueInList([*PROTOCOLS]))
    client.start(Generator(source.ConsumeIntInRange(1, 5)), Controller(source.ConsumeIntInRange(0, 2)))
    for _ in range(12):
        if source.ConsumeBool():
            client.deliver(source.ConsumeBytes(COMMAND.itemsize), rig.time - source.ConsumeIntInRange(-1, 3))
        else:  # a command that continues the motion, but for one number
            fields = {name: client.state[echo].copy() for name, echo in _ECHOES.items()}
            values = source.PickValueInList([*fields.values()])
            values[source.ConsumeIntInRange(0, len(values) - 1)] += source.ConsumeFloat()
            client.write(valid_elbow=source.ConsumeBool(), **fields)
        _run(rig, source.ConsumeIntInRange(1, 25))
    client.robot.disconnect()
    rig.reset()


def modbus(data: bytes) -> None:
    """Chance would hardly ever get a checksum right, so most frames are given one."""
    source, rig = atheris.FuzzedDataProvider(data), _rig("robotiq-2f85")
    port = Modbus(rig.tools["left"], lambda _: None, lambda: rig.time / 1000)
    for _ in range(12):
        function, count = source.PickValueInList([3, 4, 6, 16, 23]), source.ConsumeIntInRange(0, 4)
        span = struct.pack(">HH", source.PickValueInList([1000, 1001, 1002, 2000, 2001, 65535]), count)
        values = bytes([2 * count]) + source.ConsumeBytes(2 * count)
        body = {16: span + values, 23: struct.pack(">HH", 2000, 3) + span + values}.get(function, span)
        frame = bytes([9, function]) + body if source.ConsumeIntInRange(0, 3) else source.ConsumeBytes(300)
        frame += struct.pack("<H", Crc16Modbus.calc(frame))
        cut = source.ConsumeIntInRange(0, len(frame))
        for part in (frame[:cut], frame[cut:]):
            answer = port.feed(part, "")
            assert not answer or Crc16Modbus.calc(answer) == 0
        _run(rig, source.PickValueInList([1, 20, 400]))
    rig.reset()


def _file(name: str, load: Callable[[Path], object], data: bytes) -> None:
    (scratch / name).write_bytes(data)
    try:
        load(scratch / name)
    except SetupError as error:
        _refusals[:] = [str(error)]


def _table(path: Path) -> None:
    controls = Controls(_rig())
    read_controls(path, controls.full_name, controls.check)


def _build(config: RigConfig) -> None:
    _run(SimulatedRig(config), 1, True)


def _mesh(data: bytes) -> None:
    name = "part.stl" if b"facet" in data or b"\0" in data else "part.obj"
    (scratch / "with-mesh.toml").write_text(_WITH_MESH.format(name))
    _file(name, lambda _: _build(load_scene(scratch / "with-mesh.toml")), data)


def _explain(path: Path) -> None:
    explain.add_arguments(parser := argparse.ArgumentParser())
    with contextlib.redirect_stdout(io.StringIO()):
        explain.run(parser.parse_args([str(path)]))


def _calibrate(path: Path) -> None:
    """All that comes before the fit, which takes a minute."""
    Inputs.of_file(path, "fr3").replays({path: Client()}, None, True)


def _capture(path: Path) -> None:
    run = open_run(path)
    last = dict.fromkeys(run.robots, -1)
    for piece in run.pieces():
        for role, (ticks, states) in piece.states.items():
            assert (np.diff(ticks, prepend=last[role]) > 0).all()
            assert "q" not in run.robots[role].state_fields or np.isfinite(states["q"]).all()
            last[role] = max(last[role], *ticks[-1:], -1)


TARGETS: dict[str, Callable[[bytes], None]] = {
    "fci": fci,
    "hand": functools.partial(_tool, False),
    "vacuum": functools.partial(_tool, True),
    "datagrams": datagrams,
    "modbus": modbus,
    "scene": functools.partial(_file, "scene.toml", lambda path: _build(load_scene(path))),
    "cell": functools.partial(_file, "cell.toml", lambda path: _build(load_scene(path))),
    "dynamics": functools.partial(_file, "arm.toml", lambda path: _build(RigConfig(dynamics={"arm": path}))),
    "mesh": _mesh,
    "urdf": functools.partial(_file, "rig.urdf", lambda path: _build(RigConfig(scene_urdf=path))),
    "csv": functools.partial(_file, "in.csv", _table),
    "explain": functools.partial(_file, "log.csv", _explain),
    "capture": functools.partial(_file, "run.pcap", _capture),
    "calibrate": functools.partial(_file, "motion.csv", _calibrate),
}


def _edit(samples: list[bytes], data: bytes, most: int, seed: int) -> bytes:
    """Changed bytes seldom leave a file well-formed, so most changes swap a value or drop a line."""
    dice = random.Random(seed)
    data = dice.choice([data, dice.choice(samples)])  # the corpus soon holds little but broken files
    pattern = dice.choice([rb"-?[\d.]+", rb"-?[\d.]+", rb'"[^"\n]*"', rb".*\n", None])
    if not (found := pattern and list(re.finditer(pattern, data))):
        return bytes(atheris.Mutate(data, most))
    spot = dice.choice(found)
    value = dice.choice([b"", dice.choice(found)[0], *(_AWKWARD if pattern.startswith(b"-") else ())])
    return (data[: spot.start()] + value + data[spot.end() :])[:most]


def _overwrite(samples: list[bytes], data: bytes, most: int, seed: int) -> bytes:
    """In a binary file, an inserted byte shifts all that follows, so most changes keep the length."""
    dice = random.Random(seed)
    changed = bytearray(dice.choice([data, dice.choice(samples)]) or samples[0])
    headers = [each.start() for each in re.finditer(rb"\xac\x10\0", changed)] or [0]  # the samples' IP addresses
    for _ in range(dice.choice([1, 2, 8])):
        at = dice.choice([dice.randrange(len(changed)), max(0, dice.choice(headers) + dice.randrange(-60, 50))])
        changed[at : at + 1] = bytes([dice.choice([0, 1, 255, dice.randrange(256)])])
    return bytes(changed[:most] if dice.randrange(8) else atheris.Mutate(bytes(changed[:most]), most))


def _instrument(module: str) -> None:
    """Function by function, because atheris's import hook takes a whole package or nothing."""
    members = list(vars(importlib.import_module(module)).values())
    members += [method for each in members if inspect.isclass(each) for method in vars(each).values()]
    for function in {each for each in members if inspect.isfunction(each) and each.__module__ == module}:
        atheris.instrument_func(function)


def main() -> None:
    if len(sys.argv) < 2 or (target := sys.argv[1]) not in TARGETS:
        sys.exit(f"usage: fuzz_parsers.py {'|'.join(TARGETS)} [-max_total_time=60] [FILE TO REPEAT]")
    logging.disable()
    _rig()  # compiles the kernels, outside the first input's time limit
    os.environ["XDG_CACHE_HOME"] = str(scratch)  # for the shapes of damaged meshes
    sys.modules["coacd"] = None  # type: ignore[assignment]  # it rightly takes minutes for some of those
    _instrument("tomllib._parser")
    for layer, names in _WATCHED.items():
        for name in names.split():
            _instrument(f"franka_sim.{layer}.{name}")
    for folder in ("props", "parts"):  # which the shipped scenes name
        shutil.copytree(SCENES / folder, scratch / folder)
    (corpus := scratch / "corpus").mkdir()
    samples = SAMPLES[target]() if target in SAMPLES else []
    for number, sample in enumerate(samples):
        (corpus / str(number)).write_bytes(sample)
        TARGETS[target](sample)
    if _refusals:
        sys.exit(f"a sample is refused, so little would be reached: {_refusals[0]}")
    repeats = any(not word.startswith("-") for word in sys.argv[2:])
    usual = [
        "-max_total_time=60",
        "-seed=1",
        "-timeout=20",
        "-len_control=0",
        "-max_len=30000",
        *([] if repeats else [str(corpus)]),
    ]
    mutator = (
        {"custom_mutator": functools.partial(_overwrite if target == "capture" else _edit, samples)} if samples else {}
    )
    atheris.Setup([sys.argv[0], *usual, *sys.argv[2:]], TARGETS[target], **mutator)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
