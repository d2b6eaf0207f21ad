"""Who may use a robot's Desk: logins, and the one control token."""

import base64
import hashlib
import itertools
import secrets
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from franka_sim.api.errors import Refused

FORCE_TIMEOUT = 30
"""Seconds in which the circle button confirms a forced request."""


@dataclass
class Logins:
    """Desk's one account, and the sessions that have logged in to it."""

    _user: str
    _password: str = field(repr=False)
    _sessions: deque[str] = field(default_factory=lambda: deque(maxlen=256), repr=False)

    def log_in(self, user: object, hashed: object) -> str:
        digest = hashlib.sha256(f"{self._password}#{self._user}@franka".encode()).digest()
        expected = base64.b64encode(",".join(map(str, digest)).encode()).decode()
        if user != self._user or not _same("".join(str(hashed).split()), expected):
            raise Refused(401, "Unauthorized", "wrong login or password; the server's --desk-login sets them")
        self._sessions.append(secrets.token_urlsafe(24))
        return self._sessions[-1]

    def log_out(self, session: str) -> None:
        if session in self._sessions:
            self._sessions.remove(session)

    def check(self, header: str, cookies: Iterable[str]) -> None:
        """Either API takes either proof: Basic authentication, or a session in a cookie or the header."""
        scheme, _, encoded = header.partition(" ")
        if scheme.lower() == "basic" and _same(decoded(encoded), f"{self._user}:{self._password}"):
            return
        if not any(session in self._sessions for session in (header, *cookies)):
            raise Refused(401, "Unauthorized", "wrong or missing credentials; the server's --desk-login sets them")


def decoded(text: str) -> str:
    try:
        return base64.b64decode(text).decode()
    except ValueError:
        return ""


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode(errors="replace"))


@dataclass(frozen=True)
class Token:
    """A request for control, with the secret that proves it once it is granted."""

    id: int
    owner: str
    secret: str = field(default_factory=lambda: secrets.token_urlsafe(24))


class ControlToken:
    """The right to control a robot: one holder, and one request that waits. A newer request takes that place."""

    def __init__(self) -> None:
        self.active: Token | None = None
        self.waiting: Token | None = None
        self._forced_until: float | None = None
        # Clients keep a token on disk and trust it if its id is still the active one, so ids differ between runs.
        self._ids = itertools.count(secrets.randbelow(10**9))

    def request(self, owner: str, force: bool, now: float) -> Token:
        self.waiting = token = Token(next(self._ids), owner)
        self._forced_until = now + FORCE_TIMEOUT if force else None
        if self.active is None:
            self.pass_on()
        return token

    def pass_on(self) -> None:
        self.active, self.waiting = self.waiting, None

    def withdraw(self, request_id: str, secret: object) -> None:
        """Drops the waiting request."""
        if not (self.waiting and request_id == str(self.waiting.id) and _same(str(secret), self.waiting.secret)):
            raise Refused(404, "ControlTokenUnknown", "no request with this id and token is waiting")
        self.waiting = None

    def force_left(self, now: float) -> float | None:
        """The seconds in which the circle button still confirms the waiting request, if that is a forced one."""
        until = self._forced_until
        return until - now if self.waiting and until is not None and now <= until else None

    def is_forced(self, now: float) -> bool:
        return self.force_left(now) is not None

    def check(self, secret: object) -> None:
        if not secret:
            raise Refused(400, "MissingControlToken", "take control first, and send the token as X-Control-Token")
        if not self.active or not _same(str(secret), self.active.secret):
            raise Refused(423, "ControlTokenUnknown", "this is not the active control token; take control again")
