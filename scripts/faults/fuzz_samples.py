"""Well-formed files of each kind, which fuzz_parsers.py then damages."""

import math
import runpy
from collections.abc import Callable
from pathlib import Path

import trimesh

from franka_sim._util.paths import SCENES
from franka_sim.world.scene.config import RigConfig
from franka_sim.world.scene.describe import describe

_READY = (0, -0.785, 0, -2.356, 0, 1.571, 0.785)
_CELL = """version = 1
rig = "cell"
arms.a = { robot = "fr3", position = [0, 0, 0], rpy = [0, 0, 0], tool = "hand", host = "127.0.0.21" }
arms.b = { robot = "panda", position = [1.5, 0, 2], rpy = [3.14, 0, 0], tool = "robotiq-2f85" }
arms.c = { robot = "fr3v2", position = [0, 1.5, 0.5], rpy = [0, 0.3, 1], tool = "vacuum" }
[keyframes.up]
arms.a = [0, -0.3, 0, -2, 0, 1.6, 0.8]
"""


def _table(signals: list[str], rows: int, step: int, pose: Callable[[str, int], list[float]]) -> bytes:
    lines = [["time", "success_rate", *(f"{name}[{joint}]" for name in signals for joint in range(7))]]
    for tick in range(0, rows * step, step):
        lines.append([str(1000 + tick), "1", *(f"{value:.6g}" for name in signals for value in pose(name, tick))])
    return "".join(",".join(line) + "\n" for line in lines).encode()


def _exception_log(command: str) -> bytes:
    def pose(name: str, tick: int) -> list[float]:
        step = 0.3 * (name == command and tick == 5)
        return [step + (q if name in ("state.q", "state.q_d", "cmd.q_d") else 0) for q in _READY]

    states = [f"state.{name}" for name in ("q", "q_d", "dq", "dq_d", "tau_J", "tau_ext_hat_filtered")]
    return _table([*states, command], 6, 1, pose)


def _motion() -> bytes:
    def pose(name: str, tick: int) -> list[float]:
        return [0.1 * math.sin(tick / 300) + (q if name.startswith("state.q") else 0) for q in _READY]

    return _table(["state.q", "state.q_d", "state.tau_J"], 60, 10, pose)


def _meshes() -> list[bytes]:
    box = trimesh.creation.box([0.04, 0.05, 0.06])
    return [
        box.export(file_type="obj").encode(),
        box.export(file_type="stl_ascii").encode(),
        box.export(file_type="stl"),
    ]


def _captures() -> list[bytes]:
    made_up = runpy.run_path(str(Path(__file__).parents[2] / "tests/support/captures.py"))
    latest, panda = (made_up["session"](version, cycles=1).packets for version in (10, 5))
    pcap, pcapng = made_up["pcap"], made_up["pcapng"]
    files = [pcap(latest), pcap(panda[:32], "vlan"), pcap(panda, "sll", 200), pcapng(latest, ("ethernet", "vlan"))]
    return [b"".join(parts) for parts in files]


SAMPLES: dict[str, Callable[[], list[bytes]]] = {
    "scene": lambda: [path.read_bytes() for path in sorted(SCENES.glob("*.toml"))],
    "cell": lambda: [_CELL.encode()],
    "dynamics": lambda: [(SCENES / "dynamics" / "fr3.toml").read_bytes()],
    "mesh": _meshes,
    "urdf": lambda: [describe(RigConfig()).urdf.text.encode()],
    "csv": lambda: [b'Run 1\ntime (s);left_fr3v2_joint1;base.vx;note\n0;0,3;;"a"\n1.5;-1e-1;0.1\n'],
    "explain": lambda: [_exception_log(f"cmd.{name}") for name in ("q_d", "dq_d", "tau_J_d")],
    "capture": _captures,
    "calibrate": lambda: [_motion()],
}
