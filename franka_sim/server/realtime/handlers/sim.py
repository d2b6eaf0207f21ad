"""The control API's routes in the real-time process. They run between ticks, on requests that are already checked."""

import logging
import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from franka_sim._util.schema import one_of
from franka_sim.api import answers, requests
from franka_sim.api.errors import Refused
from franka_sim.robot.firmware.robot import Robot
from franka_sim.server.ipc.dispatcher import Handler, Respond
from franka_sim.server.ipc.messages.control import later_route_handler, route_handler
from franka_sim.server.realtime.fci.stopwatch import Stopwatch
from franka_sim.server.realtime.time.lag import Lag
from franka_sim.server.realtime.time.lockstep import Lockstep, Pace
from franka_sim.server.realtime.time.meter import Meter
from franka_sim.server.rig import faults, report
from franka_sim.server.rig.props import PropMover
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.server.rig.snapshots import Snapshots

log = logging.getLogger(__name__)

_Request = TypeVar("_Request")
SideJobs = tuple[answers.Recording | None, answers.MirrorStatus | None, dict[str, answers.Condition], dict[str, str]]
"""For /sim/health: the recorder's and the mirror's status, each service's condition, and the serial ports' paths."""


@dataclass
class SimHandlers:
    """Reads the rig, steers its time, resets it, keeps its snapshots, moves its props and causes faults."""

    _rig: SimulatedRig
    _pace: Pace
    _lockstep: Lockstep
    _meter: Meter
    _lag: Lag
    _set_link: Callable[[str, bool], None]
    _side_jobs: Callable[[], SideJobs]
    _together: Sequence[str]
    """The roles that start on one tick, at first and after every reset."""
    _stopwatches: Mapping[str, Stopwatch] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._snapshots = Snapshots(self._rig)
        self._props = PropMover(self._rig)
        self._lockstep.start_together(self._together)

    def handlers(self) -> list[Handler]:
        return [
            route_handler(requests.STATE, lambda _: report.state(self._rig)),
            route_handler(requests.EVENTS, lambda request: self._rig.journal.since(request.since)),
            route_handler(requests.CONTACTS, lambda _: report.contacts(self._rig)),
            route_handler(requests.MARGINS, lambda _: report.margins(self._rig)),
            route_handler(requests.DEADLINE, self._deadline),
            route_handler(requests.HEALTH, self._health),
            route_handler(requests.PAUSE, self._pause),
            route_handler(requests.RESUME, self._resume),
            later_route_handler(requests.STEP, self._step),
            route_handler(requests.SET_RATE, self._set_rate),
            route_handler(requests.START_TOGETHER, self._start_together),
            route_handler(requests.SCENE, lambda _: report.scene(self._rig)),
            route_handler(requests.RESET, self._reset),
            route_handler(requests.TASK_STATUS, self._task_status),
            route_handler(requests.SNAPSHOTS, lambda _: self._snapshots.list()),
            route_handler(requests.SAVE_SNAPSHOT, lambda request: self._snapshots.save(request.name)),
            route_handler(requests.RESTORE_SNAPSHOT, self._restore_snapshot),
            route_handler(requests.DELETE_SNAPSHOT, lambda request: self._snapshots.delete(request.name)),
            route_handler(requests.SPINE_FAULT, self._spine_fault),
            self._on_prop(requests.PLACE, self._props.place),
            self._on_prop(requests.MOVE_OBSTACLE, self._props.move),
            self._on_prop(requests.STOP_OBSTACLE, lambda name, _: self._props.stop(name)),
            self._fault(requests.PUSH, faults.push),
            self._fault(requests.PAYLOAD, faults.payload),
            self._fault(requests.USER_STOP, faults.user_stop),
            self._fault(requests.EMERGENCY_STOP, faults.emergency_stop),
            self._fault(requests.SAFE_INPUT, faults.safe_input),
            self._fault(requests.TOOL_POWER, faults.tool_power),
            later_route_handler(requests.RECOVER_SAFETY, self._recover_safety),
            self._fault(requests.GUIDE, faults.guide),
            self._fault(requests.REFLEX, faults.reflex),
            self._fault(requests.PACKETS, faults.packets),
            self._fault(requests.HOME, faults.home),
            self._fault(requests.LINK, self._link),
        ]

    def _done(self) -> answers.Done:
        return answers.Done(time=self._rig.time / 1000)

    def _task_status(self, _: object) -> answers.TaskStatus:
        if not self._rig.referee:
            raise Refused(404, "NoTask", "this scene has no [task]; try --scene pick-place")
        return self._rig.referee.status()

    def _deadline(self, _: object) -> answers.Deadlines:
        return {role: each.deadline() for role, each in self._stopwatches.items()}

    def _health(self, _: object) -> answers.Health:
        pace = self._pace
        recording, mirror, services, serial_ports = self._side_jobs()
        return answers.Health(
            time=self._rig.time / 1000,
            lockstep=pace.lockstep,
            paused=pace.paused,
            rate=self._meter.rate(time.monotonic()),
            target_rate=None if pace.lockstep else pace.rate,
            clock=self._lag.status(),
            tick_us=self._meter.tick_times(),
            waiting_for=self._lockstep.waiting_for,
            time_left=(pace.last_tick - self._rig.elapsed) / 1000 if pace.last_tick < math.inf else None,
            packets={role: robot.timing.packets for role, robot in self._rig.robots.items()},
            recording=recording,
            mirror=mirror,
            services=services,
            serial_ports=serial_ports,
        )

    def _pause(self, _: object) -> answers.Done:
        self._pace.paused = True
        self._lockstep.cancel_steps()
        return self._done()

    def _resume(self, _: object) -> answers.Done:
        self._pace.paused = False
        if not self._pace.lockstep:
            self._lockstep.cancel_steps()
        return self._done()

    def _step(self, request: requests.Step, _: str, respond: Respond[answers.Done]) -> None:
        if not self._pace.stands:
            raise Refused(409, "NotPaused", "time is running; POST /sim/pause first, or start with --lockstep")
        cause = "a pause, a resume, a reset or the time limit came before the last tick"
        cut_short = Refused(409, "Interrupted", cause)
        self._lockstep.step(request.ticks, lambda ran: respond(self._done() if ran else cut_short))

    def _set_rate(self, request: requests.Rate) -> answers.Done:
        if self._pace.lockstep:
            raise Refused(409, "Lockstep", "rate: in lockstep the clients set the pace; start without --lockstep")
        self._pace.rate = request.rate
        return self._done()

    def _start_together(self, request: requests.StartTogether) -> answers.Done:
        for role in request.roles:
            one_of("roles", role, self._rig.robots)
        if not self._pace.lockstep:
            raise Refused(409, "NotLockstep", "a common start needs --lockstep")
        self._lockstep.start_together(request.roles)
        return self._done()

    def _reset(self, request: requests.Reset) -> answers.Scene:
        if request.objects_only:
            self._rig.reset_objects(request.seed, request.randomize, request.keyframe, request.vary)
            log.info("reset of the objects: %s", self._rig.layout)
            return report.scene(self._rig)
        self._rig.reset(request.seed, request.randomize, request.home_arms, request.keyframe, request.vary)
        log.info("reset: %s", self._rig.layout)
        return self._after_jump()

    def _restore_snapshot(self, request: requests.Snapshot) -> answers.Scene:
        self._snapshots.restore(request.name)
        log.info("restored the snapshot %r", request.name)
        return self._after_jump()

    def _after_jump(self) -> answers.Scene:
        self._lockstep.cancel_steps()
        self._lockstep.start_together(self._together)
        for role in self._rig.robots:
            self._set_link(role, True)
        for stopwatch in self._stopwatches.values():
            stopwatch.clear()
        return report.scene(self._rig)

    def _spine_fault(self, _: object) -> answers.Done:
        if not self._rig.lift:
            raise Refused(404, "NoSpine", "this rig has no spine; only the mobile one does")
        self._rig.lift.fault("raised through the control API")
        self._rig.journal.add("fault", None, "spine fault")
        return self._done()

    def _robot(self, role: str) -> Robot:
        if role not in self._rig.robots:
            raise Refused(404, "NotFound", f"role: {role!r} is unknown; valid: {', '.join(self._rig.robots)}")
        return self._rig.robots[role]

    def _recover_safety(self, _: object, role: str, respond: Respond[answers.Done]) -> None:
        robot = self._robot(role)
        if self._pace.paused and self._rig.safety[role].needs_guiding:
            raise Refused(409, "Paused", "guiding the arm back takes time; POST /sim/resume first")
        failed = Refused(409, "Interrupted", f"{role} was not guided back: a reset, a stop or an obstacle came between")
        faults.recover_safety(self._rig, robot, lambda is_free: respond(self._done() if is_free else failed))

    def _link(self, rig: SimulatedRig, robot: Robot, request: requests.LinkState) -> None:
        faults.link(rig, robot, request)
        self._set_link(robot.role, request.connected)

    def _on_prop(self, route: requests.Route[_Request, answers.Done], act: Callable[[str, _Request], None]) -> Handler:
        """The handler of a route that acts on the prop in its path."""

        def run(request: _Request, name: str, respond: Respond[answers.Done]) -> None:
            act(name, request)
            respond(self._done())

        return later_route_handler(route, run)

    def _fault(
        self, route: requests.Route[_Request, answers.Done], cause: Callable[[SimulatedRig, Robot, _Request], None]
    ) -> Handler:
        """The handler of a route that acts on the robot in its path. The journal gets the request's fields."""

        def run(request: _Request, role: str, respond: Respond[answers.Done]) -> None:
            rig = self._rig
            cause(rig, self._robot(role), request)
            fields = (
                f"{key} {list(value) if isinstance(value, tuple) else value}" for key, value in vars(request).items()
            )
            rig.journal.add("fault", role, f"{route.name} {', '.join(fields)}")
            respond(self._done())

        return later_route_handler(route, run)
