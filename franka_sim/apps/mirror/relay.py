"""Relays a source's joint positions to the real-time process, under this rig's names."""

import math
import queue
import threading
import time
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from franka_sim._util.schema import Strict, one_of, parse
from franka_sim.api.answers import MirrorStatus
from franka_sim.api.errors import Refused
from franka_sim.apps.mirror.sources import open_source
from franka_sim.robot.description.running_gear import WHEEL_JOINTS
from franka_sim.server.ipc.caller import ServerCaller
from franka_sim.server.ipc.messages.drive import Follow, SourceStates, StartMirror
from franka_sim.server.ipc.messages.startup import MirrorSetup
from franka_sim.server.ipc.messages.view import Warn
from franka_sim.world.physics.chassis import PLACEMENT
from franka_sim.world.scene.describe import describe
from franka_sim.world.scene.export import import_rig
from franka_sim.world.scene.loader import blaming, read_toml

STALE = 1.0  # s without a sample, after which the source counts as silent
_SOONEST = 0.009  # s between samples of one joint, so that a 1 kHz source does not flood the tick
_STRETCH = 1.25  # of the source's period, so that a sample that is a little late causes no halt
_TABLE_VERSION = 1


@dataclass(frozen=True)
class Alias(Strict):
    """Maps a source's joint to ours: the position of `to` is scale * the source's position + offset."""

    to: str
    scale: float = 1.0
    offset: float = 0.0


@dataclass(frozen=True)
class JointTable(Strict):
    """The file of --mirror-map: an alias for each of the source's joints that needs one."""

    version: int
    joints: dict[str, Alias] = field(default_factory=dict)


class Relay:
    """Renames, scales and clips each sample, and gives it a ramp that suits its source's rate."""

    def __init__(self, server: ServerCaller, setup: MirrorSetup) -> None:
        self._server = server
        description = describe(import_rig(setup.rig))
        self._ranges = {
            name: (joint.limits["lower"], joint.limits["upper"])
            for name in description.driven_joints()
            if name not in WHEEL_JOINTS and (joint := description.urdf.joints[name])
        } | {name: (-math.inf, math.inf) for name in PLACEMENT if description.base}
        passive = description.base.passive_joints if description.base else ()
        self._gear = {*WHEEL_JOINTS, *(each.name for each in passive)}
        """The running gear's joints, which are not followed, because the base's pose is."""
        self._aliases: dict[str, Alias] = {}
        if table := setup.table:
            with blaming(table):
                self._aliases = parse(JointTable, read_toml(Path(table), _TABLE_VERSION)).joints
                for name, alias in self._aliases.items():
                    one_of(f"joints.{name}.to", alias.to, self._ranges)
        self._samples: queue.SimpleQueue[tuple[Mapping[str, float], float, float, Mapping[str, bytes]]] = (
            queue.SimpleQueue()
        )
        self._warnings: list[str] = []
        self._loops = open_source(setup, description, self._emit, self._warnings.append)
        self._arrivals: dict[frozenset[str], deque[float]] = {}
        self._sent: dict[frozenset[str], float] = {}
        self._said: set[str] = set()
        self._status = MirrorStatus(source=setup.source, mode=setup.mode, stale=True, rate=0.0, lag=0.0, unknown=[])

    def run(self) -> None:
        self._server.call(StartMirror(kinematic=self._status["mode"] == "kinematic"))
        for warning in self._warnings:
            self._once(warning)
        for loop in self._loops:
            threading.Thread(target=loop, daemon=True).start()
        self._send({}, 1)
        while True:
            try:
                positions, age, now, states = self._samples.get(timeout=STALE)
                self._relay(positions, age, now)
                for role, data in states.items():
                    self._server.call(SourceStates(role, data))
            except queue.Empty:
                self._once(f"no data from {self._status['source']} for {STALE:g} s; the rig holds still")
                self._status["stale"] = True
                self._status["rate"] = 0.0
                self._arrivals.clear()
                self._send({}, 1)

    def _emit(self, positions: Mapping[str, float], age: float, states: Mapping[str, bytes] = {}) -> None:
        self._samples.put((positions, age, time.monotonic(), states))

    def _relay(self, given: Mapping[str, float], age: float, now: float) -> None:
        if not (positions := self._translated(given)):
            return
        if self._status["stale"]:
            self._said = {text for text in self._said if not text.startswith("no data")}
        # Arms and grippers often come in messages of their own, each at its own rate.
        group = frozenset(positions)
        arrivals = self._arrivals.setdefault(group, deque(maxlen=20))
        arrivals.append(now)
        if now < self._sent.get(group, 0.0) + _SOONEST:
            return
        self._sent[group] = now
        period = (now - arrivals[0]) / (len(arrivals) - 1) if len(arrivals) > 1 else 0.05
        ramp = _STRETCH * min(max(period, _SOONEST), 0.2)
        self._status["stale"] = False
        if len(group) == max(map(len, self._arrivals)):
            self._status["rate"] = round(1 / max(period, 1e-4), 1)
            self._status["lag"] = round(age + ramp, 4)
        self._send(positions, round(ramp * 1000))

    def _translated(self, given: Mapping[str, float]) -> dict[str, float]:
        positions = {}
        for name, value in given.items():
            alias = self._aliases.get(name) or Alias(name)
            if alias.to in self._ranges:
                lower, upper = self._ranges[alias.to]
                value = value * alias.scale + alias.offset
                if not lower - 0.01 <= value <= upper + 0.01:
                    self._once(f"{name!r} leaves its range of {lower:g} to {upper:g}; --mirror-map can scale it")
                if math.isfinite(value):
                    positions[alias.to] = min(max(value, lower), upper)
            elif name not in self._status["unknown"] and name not in self._gear and len(self._status["unknown"]) < 50:
                self._status["unknown"].append(name[:100])
                self._once(f"ignoring the unknown joint {name[:100]!r}; --mirror-map can rename it")
                self._send({}, 1)
        return positions

    def _send(self, positions: dict[str, float], ticks: int) -> None:
        try:
            self._server.call(Follow(positions, ticks, self._status))
        except Refused as refused:
            self._once(str(refused))

    def _once(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self._server.call(Warn(f"mirror: {text}"))
