"""Where a policy's server is, and the key that it asks for."""

import os
import re
from typing import NamedTuple

from franka_sim._util.errors import SetupError

_PORTS = {"openpi": 8000, "groot": 5555}
_KEYS = {"openpi": "OPENPI_API_KEY", "groot": "GROOT_API_TOKEN"}
_URL = re.compile(r"(openpi|groot)://([a-z0-9][\w.-]{0,252}|\[[0-9a-f:.]{2,45}\])(?::([0-9]{1,5}))?/?", re.ASCII)


class Address(NamedTuple):
    """A server's protocol, `openpi` or `groot`, and where it listens. An IPv6 host has its brackets."""

    protocol: str
    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.protocol}://{self.host}:{self.port}"

    @property
    def key_variable(self) -> str:
        return _KEYS[self.protocol]

    def key(self) -> str:
        """The key in this process's environment, or ""."""
        key = os.environ.get(self.key_variable, "").strip()
        if not (key.isascii() and key.isprintable() and len(key) <= 4096):
            raise SetupError(f"{self.key_variable} must be one line of up to 4096 ASCII characters")
        return key


def parse_address(text: str) -> Address:
    """Reads `--policy`. Its error does not repeat the text, which could hold a key."""
    if match := _URL.fullmatch(text.strip().lower()):
        address = Address(match[1], match[2], int(match[3] or _PORTS[match[1]]))
        if 0 < address.port < 2**16:
            return address
    keys = " or ".join(_KEYS.values())
    raise SetupError(f"--policy must be openpi://HOST:PORT or groot://HOST:PORT, and no more. A key goes in {keys}")
