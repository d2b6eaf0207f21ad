"""Replays a run's settings, commands and grippers on the emulator's own rig.

Only motions are compared, from their first command to their last. After a gap in the file, the rest of an arm's motion
starts from the run's own state, while a base waits for its next stop. Collision thresholds and a Panda's filters are
the defaults unless the run sets them.
"""

import re
from collections import deque
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from franka_sim._util.compiled.structs import Array
from franka_sim.api.answers import Event
from franka_sim.api.variations import of_props
from franka_sim.apps.comparison.bench import Bench
from franka_sim.apps.comparison.cycles import Source
from franka_sim.apps.comparison.follower import Follower
from franka_sim.apps.comparison.requests import Request, requests_of
from franka_sim.apps.comparison.stretches import Stretch
from franka_sim.robot.fci.enums import Error
from franka_sim.robot.fci.gripper import GripperCommand
from franka_sim.robot.fci.vacuum import VacuumCommand
from franka_sim.robot.tools.fci_tool import FciTool
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.world.scene.layout import NOT_RANDOMIZED

_SETTLING = 300  # ticks for which the rig runs on while nothing is busy, before the rest of a pause is skipped
_LONGEST_PAUSE = 20_000  # ticks of a pause that are run at most


class Reflex(NamedTuple):
    """A reflex at one of its run's ticks."""

    tick: int
    role: str
    errors: list[str]
    message: str


class Replay:
    """The rig does not stop at a broken limit: it notes the first of each motion as its reflex, and goes on.

    `offsets` are those of each arm's torque sensors in Nm, by the run's role. Other arms keep the rig's own.
    """

    def __init__(self, source: Source, bench: Bench, offsets: Mapping[str, Array]) -> None:
        self.rig = SimulatedRig(bench.config, has_clients=False)  # a bad network's losses are in the run already
        self.reflexes: list[Reflex] = []
        self.notes: dict[str, None] = {}  # sentences, each once
        self.followers = {role: Follower(self.rig, bench, source, role, self.notes) for role in bench.roles}
        self._source = source
        self._offsets = offsets
        self._ahead = 0  # the run's tick less the rig's
        self._begin()
        self.rig.journal.listeners.append(self._hear)

    def stretches(self) -> Iterator[Stretch]:
        run = self._source.run
        followers = list(self.followers.values())
        resets = [
            Request(at, "", "reset", varied, each["message"])
            for at, each in run.events
            if each["kind"] == "reset" and ((varied := each.get("varied")) or at >= run.first)
        ]
        requests = deque(sorted([*resets, *requests_of(run)], key=lambda each: each.tick))
        tick = run.first - 1
        while any(each.next or each.leg for each in followers):
            while requests and requests[0].tick <= tick:
                self._apply(requests.popleft())
            if not any(each.leg for each in followers):
                until = min((each.next.tick - 1 for each in followers if each.next), default=tick)
                until = min(until, requests[0].tick) if requests else until
                if until > tick:
                    self._pause(until - tick)
                    tick = until
                    continue
            self._ahead = tick - self.rig.elapsed
            tick += 1
            for each in followers:
                each.before(tick)
            self.rig.tick()
            for each in followers:
                yield from each.after(tick)

    def _pause(self, ticks: int) -> None:
        quiet = 0
        for _ in range(min(ticks, _LONGEST_PAUSE)):
            self.rig.tick()
            if (quiet := 0 if self.rig.busy else quiet + 1) > _SETTLING:
                break

    def _apply(self, request: Request) -> None:
        if request.name == "reset":
            return self._reset(request)
        follower = self.followers.get(request.role)
        tool = next((each for each in self.rig.tools.values() if each.role == request.role), None)
        orders = VacuumCommand if "vacuum" in request.role else GripperCommand
        try:
            if follower and request.setter is not None:
                follower.leave(request.tick)
                follower.robot.request(request.setter, request.fields, lambda _: None)
                follower.robot.settle(hurried=True)
            elif isinstance(tool, FciTool) and request.name in orders.__members__:
                tool.request(orders[request.name], request.fields, lambda _: None)
            elif request.role not in self._source.run.robots:
                self.notes[f"The commands to {request.role} are not replayed."] = None
        except (KeyError, AttributeError, TypeError, ValueError):
            self.notes[f"A {request.name} of {request.role} has unreadable arguments, and is not replayed."] = None

    def _reset(self, request: Request) -> None:
        found = re.fullmatch(r"(the objects alone: )?seed (\d+), keyframe ([^,]+)(?:, .+)?", request.message)
        varied = {key: value for key, value in (request.fields or {}).items() if self.rig.variations.has(key)}
        vary = {key: (value, value) for key, value in varied.items()}
        seed, keyframe = self.rig.layout.seed, self.rig.layout.keyframe
        randomize = NOT_RANDOMIZED not in request.message if found else self.rig.layout.randomized
        if found:
            seed = int(found[2])
            keyframe = found[3] if found[3] in self.rig.keyframes else self.rig.config.scene.start
        else:
            self.notes["A restored snapshot is not replayed, but for the arms' poses and the variations."] = None
            if varied == self.rig.layout.varied:
                return
        if found and found[1]:
            return self.rig.reset_objects(seed, randomize, keyframe, {key: vary[key] for key in vary if of_props(key)})
        for each in self.followers.values():
            each.leave(request.tick)
        self.rig.reset(seed, randomize, keyframe=keyframe, vary=vary)
        self._begin()

    def _begin(self) -> None:
        """After a reset: notes the arms' payloads, and lets them settle with the run's offsets."""
        for each in self.followers.values():
            each.standing = self.rig.plant.payload(each.robot.role)
        for role, offsets in self._offsets.items():
            self.rig.plant.drives.set_torque_offsets(self.followers[role].robot.role, offsets)
        self._pause(_SETTLING)

    def _hear(self, event: Event) -> None:
        follower = next((each for each in self.followers.values() if each.robot.role == event["role"]), None)
        if event["kind"] in ("reflex", "limit_warning") and follower and follower.leg and not follower.has_tripped:
            errors = [name for name in event["message"].splitlines()[0].split(", ") if name in Error.__members__]
            errors = [name for name in errors if follower.is_exact or "discontinuity" not in name]
            if errors:
                follower.has_tripped = True
                self.reflexes.append(Reflex(self.rig.elapsed + self._ahead, follower.role, errors, event["message"]))
