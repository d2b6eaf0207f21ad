"""How far DDS reaches: this machine, unless --ros2-network is given. ROS's variables then say how much further."""

import contextlib
import html
import os
import socket
import sys
from collections.abc import Mapping

from franka_sim._util.errors import SetupError

_RANGE = "ROS_AUTOMATIC_DISCOVERY_RANGE"
_WIDE = ("SUBNET", "SYSTEM_DEFAULT")
_FIRST_PORT = 7400  # by the RTPS standard
_PORTS_OF_A_DOMAIN = 250


def configuration(environment: Mapping[str, str], network: bool = False) -> tuple[int, str]:
    """The domain, and Cyclone's settings. The environment alone cannot widen them: sourcing ROS exports SUBNET."""
    domain = environment.get("ROS_DOMAIN_ID", "").strip() or "0"
    if not (domain.isascii() and domain.isdecimal() and int(domain) <= 232):
        raise SetupError(f"ROS_DOMAIN_ID is {domain!r}; it must be a whole number from 0 to 232")
    reach, peers = _reach(environment, network)
    general = "" if reach in _WIDE else "<AllowMulticast>false</AllowMulticast>"
    if not network:
        general += '<Interfaces><NetworkInterface address="127.0.0.1"/></Interfaces>'
    listed = "".join(f'<Peer address="{html.escape(peer)}"/>' for peer in ["127.0.0.1", *peers])
    discovery = f"<Tag>off-{os.getpid()}</Tag>" if reach == "OFF" else f"<Peers>{listed}</Peers>"
    # Cyclone would reject the type descriptions of Fast DDS, whose vendor id this is, and no data would flow.
    # A deleted writer would linger, and go on delivering what Publisher.hand_over has withdrawn.
    ours = f"""<CycloneDDS><Domain id="any"><General>{general}</General>
        <Discovery><ParticipantIndex>auto</ParticipantIndex><MaxAutoParticipantIndex>60</MaxAutoParticipantIndex>{discovery}
        </Discovery><Compatibility><IgnoreTypeInformation>1.15</IgnoreTypeInformation></Compatibility>
        <Internal><WriterLingerDuration>0 s</WriterLingerDuration></Internal></Domain></CycloneDDS>"""
    users = environment.get("CYCLONEDDS_URI") if reach == "SYSTEM_DEFAULT" else None
    return int(domain), f"{ours},{users}" if users else ours


def asks_for_other_machines(environment: Mapping[str, str]) -> bool:
    return environment.get(_RANGE, "").strip().upper() in _WIDE or bool(environment.get("ROS_STATIC_PEERS"))


def _reach(environment: Mapping[str, str], network: bool) -> tuple[str, list[str]]:
    """The range of discovery, and the static peers."""
    reach = environment.get(_RANGE, "").strip().upper() or "SUBNET"
    if reach not in ("OFF", "LOCALHOST", *_WIDE):
        raise SetupError(f"{_RANGE} is {reach}; valid: OFF, LOCALHOST, SUBNET, SYSTEM_DEFAULT")
    if not network:
        return "OFF" if reach == "OFF" else "LOCALHOST", []
    peers = [peer.strip() for peer in environment.get("ROS_STATIC_PEERS", "").split(";") if peer.strip()]
    if environment.get("ROS_LOCALHOST_ONLY") == "1":
        raise SetupError("--ros2-network: ROS_LOCALHOST_ONLY=1 keeps ROS on this machine; leave out one of them")
    if reach == "OFF" or (reach == "LOCALHOST" and not peers):
        raise SetupError(f"--ros2-network: {_RANGE}={reach} keeps ROS on this machine; leave out one of them")
    return reach, peers


def listen_on_loopback_only(domain: int) -> None:
    """Ties this process's DDS ports to the loopback device, because Cyclone always binds them to every address."""
    if sys.platform != "linux":
        return
    first = _FIRST_PORT + _PORTS_OF_A_DOMAIN * domain
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        with contextlib.suppress(OSError):  # it is no socket, or has been closed since
            own = socket.socket(fileno=descriptor)
            try:
                is_udp = (own.family, own.type) == (socket.AF_INET, socket.SOCK_DGRAM)
                if is_udp and 0 <= own.getsockname()[1] - first < _PORTS_OF_A_DOMAIN:
                    _tie_to_loopback(own)
            finally:
                own.detach()


def _tie_to_loopback(own: socket.socket) -> None:
    try:
        own.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
    except OSError as error:
        raise SetupError(
            f"cannot keep ROS's ports on this machine: {error.strerror}. That needs Linux 5.7; on a network that you "
            "trust, add --ros2-network"
        ) from None
