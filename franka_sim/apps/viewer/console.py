"""The console beside the 3D view: what it shows of a source, and each visitor's WebSocket."""

import asyncio
import contextlib
import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from websockets.asyncio.server import ServerConnection
from websockets.exceptions import ConnectionClosed

from franka_sim._util.schema import Invalid, parse
from franka_sim.api.answers import SAFETY_STOP, Event
from franka_sim.api.errors import CallError, Refused
from franka_sim.apps.recording.trace import ReflexTrace
from franka_sim.apps.viewer import charts
from franka_sim.apps.viewer.view import IncidentCard, ReflexCard, Request, RobotCard, Row, Source, View
from franka_sim.apps.viewer.words import in_page_words
from franka_sim.robot.fci.enums import RobotMode

_SLOW = ("lead", "end_lead", "record", "save", "discard")
"""Requests that may take seconds, and must not hold a stop up."""
_LONGEST = 8192  # characters of a request
_FRAME_WAIT = 4.0  # s; the web server drops a request that it has not answered in 10 s


@dataclass(eq=False)
class _Visitor:
    socket: ServerConnection
    loop: asyncio.AbstractEventLoop
    role: str = ""
    joint: int = 0
    handled: int = 0
    """The number of its last request that the next view shows."""
    wants_view: bool = False
    """A page asks for each view when it has shown the last, so that none queue up in a slow browser."""
    view: str = ""
    fresh: asyncio.Event = field(default_factory=asyncio.Event)


class Console:
    """The console's visitors. The web server's thread runs `serve` for each, and the viewer's loop calls `update`."""

    def __init__(self) -> None:
        self.source: Source | None = None
        """The server or recording that is shown, once there is one."""
        self.clearances = False
        self.support = False
        self._visitors: list[_Visitor] = []
        self._frames: dict[str, asyncio.Future[bytes]] = {}
        """The image that is being drawn of each camera. Its visitors share it."""
        self._drawers = ThreadPoolExecutor(2)  # of their own, so that slow cameras cannot hold a stop up

    @property
    def is_watched(self) -> bool:
        return bool(self._visitors)

    def update(self, scene: str, more: list[Row]) -> list[ReflexCard]:
        """Sends the view, with `more` rows, to each visitor that has asked for one. Returns its reflexes."""
        source = self.source
        visitors = [(each, each.handled) for each in self._visitors if each.wants_view]
        assert source
        status = source.status()
        robots = []
        reflexes: list[ReflexCard] = []
        for role, limits in source.limits.items():
            state = source.history(role, 1, 1)[-1]
            reflex = source.reflex(role)
            # A command's reflex comes between two states.
            is_new = reflex and reflex.elapsed >= state["elapsed"] and SAFETY_STOP not in reflex.event["errors"]
            mode = RobotMode.Reflex if is_new else None
            present = bool(mode or state["has_errors"])
            mode = mode or RobotMode(int(state["robot_mode"]))
            facts = ["client connected" if state["connected"] else "no client", *status.facts.get(role, [])]
            facts += [f"success rate {state['control_command_success_rate']:.0%}"] * (mode is RobotMode.Move)
            margins = status.margins.get(role, [])
            joints = 7 * ("lower" in limits)
            robots.append(RobotCard(role=role, mode=mode.name, facts=facts, margins=margins, joints=joints))
            reflexes += _cards(role, reflex, present, status.safety_stops.get(role, ""))
        reflexes.sort(key=lambda card: not card["present"])
        view = View(
            scene=scene,
            clock=status.clock,
            rows=status.rows + more,
            buttons=status.buttons,
            robots=robots,
            reflexes=reflexes,
            incidents=[_incident_card(event) for event in status.incidents],
            clearances=self.clearances,
            support=None if all(robot["joints"] for robot in robots) else self.support,
            playback=status.playback,
            operation=status.operation,
        )
        for visitor, handled in visitors:
            role = visitor.role if visitor.role in source.limits else robots[-1]["role"]
            trace = source.history(role, charts.PLOTTED, charts.STRIDE)
            own = {"role": role, "charts": charts.robot_charts(trace, source.limits[role], visitor.joint)}
            visitor.wants_view = False
            visitor.view = json.dumps({**view, **own, "handled": handled})
            visitor.loop.call_soon_threadsafe(visitor.fresh.set)
        return reflexes

    async def serve(self, socket: ServerConnection) -> None:
        visitor = _Visitor(socket, asyncio.get_running_loop())
        self._visitors = [*self._visitors, visitor]
        tasks = {asyncio.create_task(self._send_views(visitor))}
        try:
            async for message in socket:
                try:
                    request = parse(Request, json.loads(message[:_LONGEST]))
                except (ValueError, RecursionError, Invalid) as error:
                    await socket.send(json.dumps({"refused": str(error)}))
                    continue
                if request.do in _SLOW:
                    tasks = {task for task in tasks if not task.done()}
                    tasks.add(asyncio.create_task(self._act(visitor, request)))
                else:
                    await self._act(visitor, request)
                visitor.handled = request.number
        except ConnectionClosed:
            pass
        finally:
            self._visitors = [each for each in self._visitors if each is not visitor]
            for task in tasks:
                task.cancel()

    async def frame(self, camera: str) -> bytes:
        """That camera's image. While the server is still drawing it, this raises Refused with the status 202."""
        if not self.source:
            raise Refused(503, "Starting", "the server is starting")
        if not (frame := self._frames.get(camera)):
            frame = asyncio.get_running_loop().run_in_executor(self._drawers, self.source.frame, camera)
            self._frames[camera] = frame
            # Taking the exception keeps it out of the log when nobody waits for it any more.
            frame.add_done_callback(lambda _: self._frames.pop(camera).exception())
        if not (await asyncio.wait([frame], timeout=_FRAME_WAIT))[0]:
            raise Refused(202, "Drawing", "the server is drawing it")
        return frame.result()

    async def _act(self, visitor: _Visitor, request: Request) -> None:
        if request.do == "next_view":
            visitor.wants_view = True
        elif request.do == "plot":
            visitor.role = request.role
            visitor.joint = request.joint
        elif request.do == "clearances":
            self.clearances = bool(request.value)
        elif request.do == "support":
            self.support = bool(request.value)
        elif self.source:
            try:
                await asyncio.to_thread(self.source.act, request)
            except (CallError, ConnectionError) as refused:
                with contextlib.suppress(ConnectionClosed):
                    await visitor.socket.send(json.dumps({"refused": str(refused)}))

    async def _send_views(self, visitor: _Visitor) -> None:
        with contextlib.suppress(ConnectionClosed):
            while await visitor.fresh.wait():
                visitor.fresh.clear()
                await visitor.socket.send(visitor.view)


def _incident_card(event: Event) -> IncidentCard:
    name, *lines = (line.strip() for line in event["message"].splitlines())
    return IncidentCard(title=f"{event['role']} at {event['time']:.3f} s: {name}", lines=lines)


def _cards(role: str, last: ReflexTrace | None, in_reflex: bool, safety_stop: str) -> Iterator[ReflexCard]:
    """The card of a robot's last event, and a plain one for a reflex or a safety stop that began before that."""

    def plain(is_safety_stop: bool, line: str) -> ReflexCard:
        title = f"{role}: a {'safety stop' if is_safety_stop else 'reflex'}"
        return ReflexCard(
            role=role,
            joint=0,
            present=True,
            is_safety_stop=is_safety_stop,
            title=title,
            lines=[line],
            commands=[],
            chart=None,
        )

    last_is_stop = bool(last and SAFETY_STOP in last.event["errors"])
    if last:
        yield _card(role, last, bool(safety_stop) if last_is_stop else in_reflex)
    if safety_stop and not last_is_stop:
        yield plain(True, safety_stop)
    if in_reflex and not last:
        yield plain(False, "It came before this part of the recording.")


def _card(role: str, reflex: ReflexTrace, present: bool) -> ReflexCard:
    event = reflex.event
    breach = event["breach"]
    _, *lines = (line.strip() for line in event["message"].splitlines())
    commands = [line for line in lines if line.startswith("command at")]
    return ReflexCard(
        role=role,
        joint=(breach["joint"] or 0) if breach else 0,
        present=present,
        is_safety_stop=SAFETY_STOP in event["errors"],
        title=f"{role} at {event['time']:.3f} s: {', '.join(event['errors']).replace(SAFETY_STOP, 'safety stop')}",
        lines=[in_page_words(line) for line in lines[: len(lines) - len(commands)]],
        commands=commands,
        chart=charts.reflex_chart(reflex),
    )
