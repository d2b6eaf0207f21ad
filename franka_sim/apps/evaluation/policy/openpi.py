"""The client of an openpi server: msgpack over a WebSocket."""

import contextlib
import socket
import threading
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import msgpack
from numpy.typing import NDArray
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.frames import CloseCode
from websockets.sync.client import connect

from franka_sim.apps.evaluation.policy.address import Address
from franka_sim.apps.evaluation.policy.remote import MOST_BYTES, Chunks, Key, Observation, Remote

_CONNECTING = 10.0  # s for the TCP connection, which the server's kernel makes however busy the server is


class _HttpSocket(socket.socket):
    """Ends at once if the peer does not begin with HTTP. ZeroMQ greets with no end of line, which would be awaited."""

    _has_begun = False

    def recv(self, size: int, flags: int = 0, /) -> bytes:
        data = super().recv(size, flags)
        self._has_begun = self._has_begun or data.startswith(b"H")
        return data if self._has_begun else b""


class OpenPi(Remote):
    """The server first sends its metadata, and then answers each observation. A text frame is its error."""

    def __init__(self, address: Address, patience: float) -> None:
        super().__init__(address, patience)
        try:
            plain = socket.create_connection((address.host.strip("[]"), address.port), _CONNECTING)
        except (OSError, UnicodeError) as error:
            raise self._down(getattr(error, "strerror", None) or error) from None
        self._socket = _HttpSocket(fileno=plain.detach())
        self._socket.settimeout(None)
        try:
            with self._awaiting():
                self._link = connect(
                    f"ws://{address.host}:{address.port}",
                    sock=self._socket,
                    additional_headers={"Authorization": f"Api-Key {self._key}"} if self._key else None,
                    compression=None,
                    max_size=MOST_BYTES,
                    open_timeout=None,
                    ping_interval=None,  # the server answers no ping while it infers
                    close_timeout=1,
                )
                metadata = self._receive()
        except BaseException:
            self._cut()
            self._socket.close()
            raise
        entries = metadata.items() if isinstance(metadata, dict) else ()
        self.about = f"metadata {self._quoted({key: value for key, value in entries if not isinstance(value, dict)})}"

    def wanted(self, keys: Iterable[Key]) -> dict[Key, list[int]]:
        return {key: [0] for key in keys}

    def infer(self, observation: Observation, prompt: str, widths: Mapping[Key, int], rows: int) -> Chunks:
        request: dict[str, Any] = {}
        for (*path, last), (value,) in observation.items():
            table = request
            for part in path:
                table = table.setdefault(part, {})
            table[last] = value
        with self._awaiting():
            self._link.send(msgpack.packb(request, default=_packed))
            return self._chunks(self._receive(), widths, rows)

    def close(self) -> None:
        self._link.close()

    def _receive(self) -> object:
        if isinstance(frame := self._link.recv(), str):
            raise self._fault(f"answered with an error:\n{self._quoted(frame)}")
        return self._unpacked(frame)

    @contextlib.contextmanager
    def _awaiting(self) -> Iterator[None]:
        """Limits an exchange, whose sending has no timeout of its own, and names what ends it."""
        late = threading.Event()

        def give_up() -> None:
            late.set()
            self._cut()

        timer = threading.Timer(self._patience, give_up)
        timer.daemon = True
        timer.start()
        try:
            yield
        except (WebSocketException, OSError, EOFError) as error:
            raise self._slow() if late.is_set() else self._fault(self._cause(error)) from None
        finally:
            timer.cancel()

    def _cut(self) -> None:
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def _cause(self, error: Exception) -> str:
        if isinstance(error, InvalidStatus) and error.response.status_code in (401, 403):
            return f"refused us with HTTP {error.response.status_code}; put its key in {self._address.key_variable}"
        if isinstance(error, ConnectionClosed) and error.sent and error.sent.code == CloseCode.MESSAGE_TOO_BIG:
            return f"sent an answer of over {MOST_BYTES >> 20} MB"
        if isinstance(error, ConnectionClosed) and hasattr(self, "_link"):
            return f"closed the connection, or has died ({self._quoted(error)})"
        return f"does not speak openpi's protocol ({self._quoted(error)}); is it GR00T's, or another service?"


def _packed(array: NDArray[Any]) -> dict[bytes, object]:
    return {b"__ndarray__": True, b"data": array.tobytes(), b"dtype": array.dtype.str, b"shape": array.shape}
