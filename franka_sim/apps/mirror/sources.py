"""Where a mirror's joint positions come from. Each source only listens."""

import contextlib
import functools
import math
import time
import typing
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from franka_sim._util.errors import SetupError
from franka_sim._util.extras import require
from franka_sim.apps.recording.readers import open_run
from franka_sim.apps.recording.run import Run, Wanted
from franka_sim.robot.description.end_effectors.tool import ToolDescription
from franka_sim.robot.description.robots import ArmDescription, Description
from franka_sim.robot.fci.framing import Protocol
from franka_sim.robot.fci.handshake import state_datagrams
from franka_sim.robot.fci.records import record_dtype
from franka_sim.robot.fci.robot import PORT, PROTOCOLS, STATE, robot_state
from franka_sim.robot.fci.versions import LATEST
from franka_sim.robot.tools.kind import FciChannel
from franka_sim.robot.tools.kinds import fci_channel
from franka_sim.server.ipc.messages.startup import MirrorSetup
from franka_sim.world.physics.chassis import named_positions


class Emit(typing.Protocol):
    """A function that takes joint positions by name, their age in s, and the newest states by role."""

    def __call__(self, positions: Mapping[str, float], age: float, states: Mapping[str, bytes] = {}) -> None: ...


_Loop = Callable[[], None]
_FCI_STRIDE = 10  # the twin follows one state in so many
_RETRY = 0.5  # s between attempts to connect


def open_source(setup: MirrorSetup, description: Description, emit: Emit, warn: Callable[[str], None]) -> list[_Loop]:
    """Returns loops to run, each in a thread."""
    source = setup.source
    kind, _, rest = source.partition(":")
    if kind == "ros2":
        return [_ros("/" + (rest.strip("/") or "joint_states"), setup.own, emit, setup.network)]
    if kind == "fci":
        return _fci(rest, description, setup.own, emit)
    if not Path(source).is_file():
        raise SetupError(f"--mirror: {source} is not ros2[:TOPIC], fci:[ROLE=]HOST[,...] or a recording's file")
    run = open_run(Path(source), Wanted(poses=True), warn=False)
    for loss in run.losses:
        warn(f"{source}: {loss}")
    return [lambda: _play(run, description, emit)]


def _ros(topic: str, own: Sequence[str], emit: Emit, network: bool) -> _Loop:
    require("ros2", "--mirror ros2")
    from franka_sim.apps.ros.dds import Node, Subscriber
    from franka_sim.apps.ros.samples import JointState

    if topic in own:
        raise SetupError(f"--mirror: --ros2 publishes {topic} itself; move that with --ros2-namespace")
    node = Node(network)
    subscriber: Subscriber[JointState] = node.subscriber(topic, "sensor_msgs/JointState")

    def listen(_: Node = node) -> None:
        while True:
            for sample in subscriber.take():
                age = time.time() - sample.header.stamp.sec - sample.header.stamp.nanosec / 1e9
                emit(dict(zip(sample.name, sample.position, strict=False)), age if 0 < age < 60 else 0.0)
            time.sleep(0.002)

    return listen


def _fci(entries: str, description: Description, own: Sequence[str], emit: Emit) -> list[_Loop]:
    roles = description.roles
    loops: list[_Loop] = []
    for entry in entries.split(","):
        role, _, host = (part.strip() for part in entry.rpartition("="))
        role = role or roles[0] * (len(roles) == 1)
        if role not in roles or not host or host in own:
            raise SetupError(
                f"--mirror: {entry!r} must be ROLE=HOST, with a role of {', '.join(roles)} and another rig's host"
            )
        arm = description.arms.get(role)
        loops.append(functools.partial(_read_robot, host, role, arm, emit))
        if arm and arm.tool and arm.tool.joints and (channel := fci_channel(arm.tool)):
            loops.append(functools.partial(_read_tool, host, arm.tool, channel, emit))
    return loops


def _datagrams(host: str, port: int, protocols: Mapping[int, Protocol]) -> Iterator[tuple[int, bytes]]:
    """Yields each state datagram with its protocol version. It reconnects if need be, and sends only Connect."""
    while True:
        with contextlib.suppress(OSError):
            yield from state_datagrams(host, port, protocols, 2)
        time.sleep(_RETRY)


def _read_robot(host: str, role: str, arm: ArmDescription | None, emit: Emit) -> None:
    """Follows an arm's joints or, without one, a mobile base's odometry."""
    layouts = {version: record_dtype(robot_state(version)) for version in PROTOCOLS}
    batch: list[bytes] = []
    for version, data in _datagrams(host, PORT, PROTOCOLS if arm else {LATEST: PROTOCOLS[LATEST]}):
        if len(data) == layouts[version].itemsize:
            batch = [*(each for each in batch if len(each) == len(data)), data]
        if len(batch) == _FCI_STRIDE:
            states, batch = np.frombuffer(b"".join(batch), layouts[version]), []
            if arm:
                positions = {joint.name: q for joint, q in zip(arm.joints, states["q"][-1].tolist(), strict=False)}
            else:
                pose = states["O_T_EE"][-1].tolist()
                positions = {"base.x": pose[12], "base.y": pose[13], "base.yaw": math.atan2(pose[1], pose[0])}
            emit(positions, 0.0, {role: _as_kept(states)})


def _as_kept(states: NDArray[np.void]) -> bytes:
    """States of any protocol or recording as STATE records. What they lack is 0."""
    kept = np.zeros(len(states), STATE)
    for name in {*(STATE.names or ())}.intersection(states.dtype.names or ()):
        part = kept[name][:, : states[name].shape[1]] if states[name].ndim > 1 else kept[name]  # protocol 4's errors
        part[:] = states[name]
    return kept.tobytes()


def _read_tool(host: str, tool: ToolDescription, channel: FciChannel, emit: Emit) -> None:
    for _, data in _datagrams(host, channel.port, {channel.protocol.version: channel.protocol}):
        if len(data) == channel.state.sizeof():
            emit(tool.positions(channel.state.parse(data)[channel.value_field]), 0.0)


def _play(run: Run, description: Description, emit: Emit) -> None:
    assert run.world
    sizes = run.world.joints
    ends = np.cumsum(list(sizes.values()))
    began = time.monotonic() - run.first / 1000
    roles = [role for role in description.roles if role in run.robots]
    with contextlib.suppress(SetupError):  # the file was overwritten, and the mirror will report that no data comes
        for piece in run.pieces():
            ticks, poses = (each[::2] for each in piece.poses)
            cuts = {role: np.searchsorted(piece.states[role].ticks, ticks[1:]) for role in roles}
            states = {role: np.split(piece.states[role].values, cuts[role]) for role in roles}
            for index, (elapsed, world) in enumerate(zip(ticks, poses, strict=True)):
                time.sleep(max(0.0, began + elapsed / 1000 - time.monotonic()))
                joints = dict(zip(sizes, np.split(world["positions"], ends[:-1]), strict=True))
                own = {role: _as_kept(parts[index]) for role, parts in states.items()}
                emit(named_positions(joints, description.base_origin), 0.0, own)
