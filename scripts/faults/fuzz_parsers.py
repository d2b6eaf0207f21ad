"""Fuzzes one of our parsers, and what acts on its result. Usage: fuzz_parsers.py TARGET [LIBFUZZER FLAGS]

Only a refusal may come out: any other exception, a hang, or a state that is not finite is a finding.
"""

import contextlib
import functools
import importlib
import inspect
import logging
import random
import re
import shutil
import struct
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import atheris
import numpy as np

from franka_sim._util.errors import SetupError
from franka_sim._util.paths import SCENES
from franka_sim.cli.control_csv import read_controls
from franka_sim.fci.enums import Command, Controller, Generator
from franka_sim.fci.framing import Decoder, MalformedFrame, Protocol, Request
from franka_sim.fci.gripper import GRIPPER, GRIPPER_STATE
from franka_sim.fci.records import Packer
from franka_sim.fci.robot import COMMAND, PROTOCOLS, WIRE_STATE
from franka_sim.fci.vacuum import VACUUM, VACUUM_STATE
from franka_sim.rig.drivers.controls import Controls
from franka_sim.rig.drivers.local_client import LocalClient
from franka_sim.rig.rig import SimulatedRig
from franka_sim.scene.config import MOBILE_DUO, RigConfig
from franka_sim.scene.describe import describe
from franka_sim.scene.loader import load_scene
from franka_sim.tools.fci_tool import FciTool

# Numba cannot compile instrumented code, so the modules with kernels are left out.
_WATCHED = {
    "fci": "framing",
    "firmware": "robot motion arm.arm arm.settings mobile.base tool",
    "tools": "fci_tool hand.firmware vacuum.firmware",
    "scene": "loader layout",
    "rig": "drivers.controls",
    "physics": "description.urdf description.robots description.meshes mujoco.scene mujoco.props",
    "cli": "control_csv",
}
_ANSWERED_BY_THE_ENDPOINT = (Command.GetRobotModel, Command.GetCartesianLimit, Command.LoadModelLibrary)
_ECHOES = {"q_c": "q_d", "dq_c": "dq_d", **{name: name for name in ("tau_J_d", "O_T_EE_c", "O_dP_EE_c", "elbow_c")}}
_AWKWARD = b"0 -1 1e-300 1e-9 1e5 1e30 1e308 nan inf 99999999999999999999".split()
scratch = Path(tempfile.mkdtemp(prefix="franka-fuzz-"))


@functools.cache
def _rig(vacuum: bool = False) -> SimulatedRig:
    return SimulatedRig(RigConfig(MOBILE_DUO, tool="vacuum" if vacuum else "hand"))


def _run(rig: SimulatedRig, ticks: int, may_diverge: bool = False) -> None:
    for _ in range(ticks):
        rig.tick()
    assert may_diverge or not rig.divergences, rig.divergence
    for role in rig.robots:
        sent = np.frombuffer(Packer(rig.shown(role).array, WIRE_STATE).pack(), WIRE_STATE)
        assert all(np.isfinite(sent[name]).all() for name in WIRE_STATE.names or ())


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
    rig, (protocol, state) = _rig(vacuum), (VACUUM, VACUUM_STATE) if vacuum else (GRIPPER, GRIPPER_STATE)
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
            client.robot.receive(source.ConsumeBytes(COMMAND.itemsize), rig.time - source.ConsumeIntInRange(-1, 3))
        else:  # a command that continues the motion, but for one number
            fields = {name: client.state[echo].copy() for name, echo in _ECHOES.items()}
            values = source.PickValueInList([*fields.values()])
            values[source.ConsumeIntInRange(0, len(values) - 1)] += source.ConsumeFloat()
            client.write(valid_elbow=source.ConsumeBool(), **fields)
        _run(rig, source.ConsumeIntInRange(1, 25))
    client.robot.disconnect()
    rig.reset()


def _file(name: str, load: Callable[[Path], object], data: bytes) -> None:
    (scratch / name).write_bytes(data)
    with contextlib.suppress(SetupError):
        load(scratch / name)


def _table(path: Path) -> None:
    controls = Controls(_rig())
    read_controls(path, controls.full_name, controls.check)


TARGETS: dict[str, Callable[[bytes], None]] = {
    "fci": fci,
    "hand": functools.partial(_tool, False),
    "vacuum": functools.partial(_tool, True),
    "datagrams": datagrams,
    "scene": functools.partial(_file, "scene.toml", lambda path: _run(SimulatedRig(load_scene(path)), 1, True)),
    "urdf": functools.partial(_file, "rig.urdf", lambda path: _run(SimulatedRig(RigConfig(scene_urdf=path)), 1, True)),
    "csv": functools.partial(_file, "in.csv", _table),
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
    _instrument("tomllib._parser")
    for layer, names in _WATCHED.items():
        for name in names.split():
            _instrument(f"franka_sim.{layer}.{name}")
    (corpus := scratch / "corpus").mkdir()
    for path in SCENES.glob("*.toml") if target == "scene" else ():
        shutil.copy(path, corpus)
    if target == "urdf":
        (corpus / "single").write_text(describe(RigConfig()).urdf.text)
    if target == "csv":
        (corpus / "table").write_text('Run 1\ntime (s);left_fr3v2_joint1;base.vx;note\n0;0,3;;"a"\n1.5;-1e-1;0.1\n')
    repeats = any(not word.startswith("-") for word in sys.argv[2:])
    usual = [
        "-max_total_time=60",
        "-seed=1",
        "-timeout=20",
        "-len_control=0",
        "-max_len=30000",
        *([] if repeats else [str(corpus)]),
    ]
    samples = [path.read_bytes() for path in sorted(corpus.iterdir())]
    mutator = {"custom_mutator": functools.partial(_edit, samples)} if samples else {}
    atheris.Setup([sys.argv[0], *usual, *sys.argv[2:]], TARGETS[target], **mutator)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
