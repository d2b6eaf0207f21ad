"""All the ports of a rig's robots and grippers: which are open, and why the others are closed."""

import functools
from collections.abc import Mapping, Sequence

from franka_sim.robot.tools.channels import FciChannel
from franka_sim.server.realtime.fci.closed_ports import ClosedPorts
from franka_sim.server.realtime.fci.robot_endpoint import RobotEndpoint
from franka_sim.server.realtime.fci.tool_endpoint import ToolEndpoint
from franka_sim.server.realtime.sockets import Poller, Port
from franka_sim.server.realtime.stream_endpoint import StreamEndpoint
from franka_sim.server.realtime.time.lockstep import Pace
from franka_sim.server.realtime.tool_ports import ToolPort, unserved_ports
from franka_sim.server.rig.rig import SimulatedRig

_FCI_OFF = "FCI was deactivated"
_LINK_CUT = "the link was cut"
_REMEDIES = {_FCI_OFF: "activate it in Desk", _LINK_CUT: "connect it again through the control API, or reset"}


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
                desk.on_fci.append(functools.partial(listener.allow, _FCI_OFF))
            if desk is None or desk.fci_active:
                listener.listen()
            else:
                listener.allow(_FCI_OFF, False)
        self._unserved = unserved_ports()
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
