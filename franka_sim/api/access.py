"""Who may use the HTTP ports. `headers` are always a request's, found under their names in lower case."""

import hmac
import ipaddress
import urllib.parse
from collections.abc import Mapping

from franka_sim.api.errors import Refused

LONGEST_HEADER = 1 << 16
"""Upper bound on a header, in bytes. A browser sends the cookies of all programs on a host in one header."""
_ROBOTS_NAME = "robot.franka.de"


def refuse_other_sites(headers: Mapping[str, str], scheme: str, opens_page: bool) -> None:
    """Refuses a request that a page of another site has made.

    Browsers mark a script's request or a form's with Origin, and an image's or a frame's with Sec-Fetch-Site.
    `opens_page` says whether the request is a GET of our own page, to which other sites may link.
    """
    if headers.get("origin") not in (None, f"{scheme}://{headers.get('host', '')}"):
        raise Refused(403, "Forbidden", "Origin: a page from another origin may not use this port")
    follows_link = opens_page and headers.get("sec-fetch-dest") == "document"
    if headers.get("sec-fetch-site") in ("cross-site", "same-site") and not follows_link:
        raise Refused(403, "Forbidden", "Sec-Fetch-Site: a page from another origin may not use this port")


def admit(headers: Mapping[str, str], offered: str, token: str | None) -> None:
    """Demands the port's token. If it has none, demands a loopback Host, which guards against DNS rebinding."""
    if token:
        if not hmac.compare_digest(offered.encode(errors="replace"), token.encode()):
            raise Refused(401, "Unauthorized", "Authorization: send `Bearer TOKEN`, with the server's --api-token")
    elif not is_loopback(_host(headers)):
        raise Refused(403, "Forbidden", "Host: use localhost or a 127.x.x.x address, or start with --api-token")


def admit_to_device(headers: Mapping[str, str]) -> None:
    """Guards Desk and the spine, which have no token: a browser must use the address, and a program any name."""
    is_browser = "origin" in headers or "sec-fetch-site" in headers or "referer" in headers
    if is_browser and (host := _host(headers)).lower() not in ("localhost", _ROBOTS_NAME):
        try:
            ipaddress.IPv4Address(host)
        except ValueError:
            raise Refused(403, "Forbidden", "Host: in a browser, use this device's IP address") from None


def cookies_named(headers: Mapping[str, str], name: str) -> list[str]:
    """The values of the cookies of that name. http.cookies would reject the header for another program's odd one."""
    pairs = (cookie.strip().partition("=") for cookie in headers.get("cookie", "").split(";"))
    return [value for key, _, value in pairs if key == name]


def _host(headers: Mapping[str, str]) -> str:
    return headers.get("host", "").partition(":")[0]


def with_token(address: str, token: str | None) -> str:
    """A page's address with the token in its query, because a browser cannot be told to send a header."""
    return f"{address}/?token={urllib.parse.quote(token, safe='')}" if token else address


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.IPv4Address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
