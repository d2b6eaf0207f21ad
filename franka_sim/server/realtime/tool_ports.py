"""The ports of a rig's grippers: one for each channel that a gripper's kind declares."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from franka_sim._util.errors import SetupError
from franka_sim.robot.tools.channels import Channel, StreamChannel
from franka_sim.robot.tools.kinds import KINDS
from franka_sim.server.realtime.serial_endpoint import SerialEndpoint
from franka_sim.server.realtime.sockets import Port
from franka_sim.server.realtime.stream_endpoint import converse
from franka_sim.server.rig.rig import SimulatedRig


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


def unserved_ports() -> dict[int, str]:
    """For each port of any kind of tool: what to tell a client that finds it closed."""
    return {
        channel.port: f"no {kind.title} is served there; see --tool {kind.name} and --no-gripper"
        for kind in KINDS.values()
        for channel in kind.channels()
    }
