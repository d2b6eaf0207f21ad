"""All the ports of a rig's robots and grippers: which are open, and why the others are closed."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from franka_sim._util.errors import SetupError
from franka_sim.robot.tools.kind import Channel, FciChannel, StreamChannel
from franka_sim.robot.tools.kinds import KINDS
from franka_sim.server.ipc.messages.view import FCI_OFF
from franka_sim.server.realtime.fci.closed_ports import ClosedPorts
from franka_sim.server.realtime.fci.robot_endpoint import RobotEndpoint
from franka_sim.server.realtime.fci.tool_endpoint import ToolEndpoint
from franka_sim.server.realtime.serial_endpoint import SerialEndpoint
from franka_sim.server.realtime.sockets import Poller, Port
from franka_sim.server.realtime.stream_endpoint import StreamEndpoint, converse
from franka_sim.server.realtime.time.lockstep import Pace
from franka_sim.server.rig.rig import SimulatedRig

_LINK_CUT = "the link was cut"
_REMEDIES = {FCI_OFF: "activate it in Desk", _LINK_CUT: "connect it again through the control API, or reset"}


@dataclass(frozen=True)
class ToolPort:
    """One channel of one arm's tool, with its address reserved."""

    role: str
    name: str
    """Its row in the start-up table, such as "left hand"."""
    channel: Channel
    port: Port
    serial: SerialEndpoint | None

    @property
    def address(self) -> str:
        return f"{self.serial.path}  {self.port.address}" if self.serial else self.port.address


def bind_tools(
    rig: SimulatedRig, hosts: Mapping[str, str], links: Mapping[str, Path], cleanup: ExitStack
) -> list[ToolPort]:
    """Reserves the address of every channel of every tool. `hosts` has each arm's address.

    `links` has the paths of serial lines by role, where an empty role stands for the only arm that has one.
    """
    channels = [(role, each) for role, tool in rig.description.tools.items() for each in KINDS[tool.kind].channels()]
    links = _by_role(links, [role for role, each in channels if isinstance(each, StreamChannel) and each.serial])
    ports = []
    for role, channel in channels:
        name = rig.tools[role].role
        port = Port(hosts[role], channel.port, f"the {name} (--no-gripper skips it)")
        serial = None
        if isinstance(channel, StreamChannel) and channel.serial:
            serial = SerialEndpoint(name, links.get(role), partial(converse, rig, role, channel))
            cleanup.callback(serial.close)
        ports.append(ToolPort(role, name, channel, port, serial))
    return ports


def _by_role(links: Mapping[str, Path], roles: Sequence[str]) -> dict[str, Path]:
    if "" in links and len(roles) > 1:
        raise SetupError(f"--robotiq-port: {' and '.join(roles)} each have one, so give it as {roles[0]}=PATH")
    for role in links:
        if role not in roles and (role or not roles):
            raise SetupError(f"--robotiq-port: {role or 'the rig'} has no Robotiq; add --tool robotiq-2f85")
    return {role or roles[0]: path for role, path in links.items()}


def _unserved_ports() -> dict[int, str]:
    """For each port of any kind of tool: what to tell a client that finds it closed."""
    return {
        channel.port: f"no {kind.title} is served there; see --tool {kind.name} and --no-gripper"
        for kind in KINDS.values()
        for channel in kind.channels()
    }


class DevicePorts:
    """Makes an endpoint for each reserved port, and opens and closes it as Desk's FCI switch and the link say."""

    def __init__(
        self,
        rig: SimulatedRig,
        robot_ports: Mapping[str, Port],
        tool_ports: Sequence[ToolPort],
        pace: Pace,
        protocol: int | None,
        poller: Poller,
    ) -> None:
        self.robots = [RobotEndpoint(role, rig, pace, protocol, port, poller) for role, port in robot_ports.items()]
        tools = [
            ToolEndpoint(tool.role, rig, pace, tool.port, poller, tool.channel)
            if isinstance(tool.channel, FciChannel)
            else StreamEndpoint(tool.role, rig, tool.port, poller, tool.channel)
            for tool in tool_ports
        ]
        self.listeners = [*self.robots, *tools]
        self._serial = [tool.serial for tool in tool_ports if tool.serial]
        self.serial_paths = {tool.role: tool.serial.path for tool in tool_ports if tool.serial}
        for serial in self._serial:
            poller.watch(serial, serial.read)
        for listener in self.listeners:
            desk = rig.desks.get(listener.role) if listener.follows_fci else None
            if desk:
                desk.on_fci.append(partial(listener.allow, FCI_OFF))
            if desk is None or desk.fci_active:
                listener.listen()
            else:
                listener.allow(FCI_OFF, False)
        self._unserved = _unserved_ports()
        numbers = {*self._unserved, *(port.number for port in robot_ports.values())}
        self._closed_ports = ClosedPorts(numbers, self._why_closed, poller)

    def attended(self) -> bool:
        """Whether any device has a client."""
        return any(each.clients for each in self.listeners) or any(each.conversation for each in self._serial)

    def set_link(self, role: str, connected: bool) -> None:
        """Cuts or mends the network link of that robot and its gripper."""
        for listener in self.listeners:
            if listener.role == role:
                listener.allow(_LINK_CUT, connected)

    def _why_closed(self, host: str, port: int) -> str:
        there = {
            listener.port.number: listener
            for listener in self.listeners
            if listener.port.host == host or (listener.port.host == "0.0.0.0" and host.startswith("127."))
        }
        if listener := there.get(port):
            return "; and ".join(f"{reason}: {_REMEDIES[reason]}" for reason in sorted(listener.closed_because))
        return self._unserved.get(port, "") if there else ""
