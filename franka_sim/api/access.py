"""Who may use the control API and the viewer."""

import hmac
import ipaddress
import urllib.parse

from franka_sim.api.errors import Refused


def admit(host: str, origin: str | None, offered: str, token: str | None, scheme: str = "http") -> None:
    """Origin keeps other sites' pages out. Host keeps out one whose name has been pointed at this machine."""
    if origin not in (None, f"{scheme}://{host}"):
        raise Refused(403, "Forbidden", "Origin: a page from another origin may not use this API")
    if token:
        if not hmac.compare_digest(offered.encode(errors="replace"), token.encode()):
            raise Refused(401, "Unauthorized", "Authorization: send `Bearer TOKEN`, with the server's --api-token")
    elif not is_loopback(host.rpartition(":")[0] or host):
        raise Refused(403, "Forbidden", "Host: use localhost or a 127.x.x.x address, or start with --api-token")


def with_token(address: str, token: str | None) -> str:
    """A page's address, for a browser, which cannot be told to send a header."""
    return f"{address}/?token={urllib.parse.quote(token, safe='')}" if token else address


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.IPv4Address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
