"""The client's side of the FCI handshake, for our programs that only listen to a robot or a gripper."""

import socket
from collections.abc import Iterator, Mapping

from franka_sim.robot.fci.enums import ConnectStatus
from franka_sim.robot.fci.framing import Protocol


def state_datagrams(
    host: str, port: int, protocols: Mapping[int, Protocol], timeout: float
) -> Iterator[tuple[int, bytes]]:
    """Connects with the newest of `protocols` that the device speaks, and yields that version with each state.

    It sends nothing but Connect. It raises OSError, with the cause, on a refusal or after `timeout` s of silence.
    """
    asked = max(protocols)
    protocol = protocols[asked]
    header_size = protocol.header.sizeof()
    size = header_size + protocol.status.sizeof() + 2  # the response ends with the device's version
    with socket.socket() as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
        tcp.settimeout(timeout)
        udp.settimeout(timeout)
        tcp.connect((host, port))
        udp.bind((tcp.getsockname()[0], 0))
        tcp.sendall(protocol.request(next(iter(protocol.requests)), 0, version=asked, udp_port=udp.getsockname()[1]))
        with tcp.makefile("rb") as stream:
            response = stream.read(size)
        if len(response) < size or protocol.header.parse(response).size != size:
            raise OSError("what answers there does not speak FCI")
        while response[header_size] == ConnectStatus.Success:
            try:
                yield asked, udp.recv(4096)
            except TimeoutError:
                raise OSError("no state came: a firewall drops UDP, or it is a Panda with another client") from None
    offered = int.from_bytes(response[-2:], "little")
    if offered not in protocols or offered == asked:
        raise OSError(f"it speaks protocol {offered}, not {asked}")
    yield from state_datagrams(host, port, {offered: protocols[offered]}, timeout)
