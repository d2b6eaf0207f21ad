"""The ports of a rig's grippers: one for each channel that a gripper's kind declares."""

from collections.abc import Mapping
from dataclasses import dataclass

from franka_sim.rig.rig import SimulatedRig
from franka_sim.server.fci.tool_endpoint import ToolEndpoint
from franka_sim.server.sockets import Poller, Port
from franka_sim.server.stream_endpoint import StreamEndpoint
from franka_sim.server.time.lockstep import Pace
from franka_sim.tools.channels import Channel, FciChannel
from franka_sim.tools.kinds import KINDS


@dataclass(frozen=True)
class ToolPort:
    """One channel of one arm's tool, with its address reserved."""

    role: str
    name: str
    """Its row in the start-up table, such as "left hand"."""
    channel: Channel
    port: Port

    @property
    def address(self) -> str:
        return self.port.address

    def endpoint(self, rig: SimulatedRig, pace: Pace, poller: Poller) -> ToolEndpoint | StreamEndpoint:
        if isinstance(self.channel, FciChannel):
            return ToolEndpoint(self.role, rig, pace, self.port, poller, self.channel)
        return StreamEndpoint(self.role, rig, self.port, poller, self.channel)


def bind_tools(rig: SimulatedRig, hosts: Mapping[str, str]) -> list[ToolPort]:
    """Reserves the address of every channel of every tool. `hosts` has each arm's address."""
    ports = []
    for role, arm in rig.description.arms.items():
        for channel in KINDS[arm.tool.kind].channels() if arm.tool else ():
            name = rig.tools[role].role
            port = Port(hosts[role], channel.port, f"the {name} (--no-gripper skips it)")
            ports.append(ToolPort(role, name, channel, port))
    return ports


def unserved_ports() -> dict[int, str]:
    """For each port of any kind of tool: what to tell a client that finds it closed."""
    return {
        channel.port: f"no {kind.title} is served there; see {kind.flag} and --no-gripper"
        for kind in KINDS.values()
        for channel in kind.channels()
    }
