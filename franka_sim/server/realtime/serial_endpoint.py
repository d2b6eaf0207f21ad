"""A gripper's serial line: a pseudo-terminal, which clients open as they would a USB converter."""

import contextlib
import errno
import fcntl
import logging
import os
import termios
import tty
from collections.abc import Callable
from pathlib import Path

from franka_sim._util.errors import SetupError

log = logging.getLogger(__name__)


class SerialEndpoint:
    """Carries bytes between a pseudo-terminal and a gripper. Each opening of the port is a new conversation."""

    def __init__(self, name: str, link: Path | None, converse: Callable[[], Callable[[bytes], bytes]]) -> None:
        """`link` is made to point to the client's end. `converse` starts a conversation, which answers bytes."""
        self._name = name
        self._converse = converse
        self.conversation: Callable[[bytes], bytes] | None = None
        try:
            self._ours, theirs = os.openpty()
        except OSError as error:
            raise SetupError(f"cannot make a pseudo-terminal: {error.strerror}; --no-gripper skips it") from None
        tty.setraw(theirs)
        os.set_blocking(self._ours, False)
        self._device = os.ttyname(theirs)
        self._link = link
        self._held: int | None = theirs
        """The client's end, which we keep open while no client has spoken: otherwise ours would always be readable."""
        self.path = str(link.absolute()) if link else self._device
        if link:
            _make_link(link, self._device)

    def fileno(self) -> int:
        return self._ours

    def read(self) -> None:
        """Answers the bytes that have come, or notes that the client has closed its end."""
        try:
            data = os.read(self._ours, 1024)
        except BlockingIOError:
            return
        except OSError:
            self._held = os.open(self._device, os.O_RDWR | os.O_NOCTTY)
            termios.tcflush(self._held, termios.TCIFLUSH)  # answers that it never read
            data = b""
        else:
            if self._held is not None:
                fcntl.ioctl(self._held, termios.TIOCNXCL)  # on a pseudo-terminal, a client's lock would outlast it
                os.close(self._held)
                self._held = None
        if not data:
            self.conversation = None
            return log.info("%s: the client has closed %s", self._name, self.path)
        if not self.conversation:
            log.info("%s: a client has opened %s", self._name, self.path)
            self.conversation = self._converse()
        answer = self.conversation(data)
        with contextlib.suppress(OSError):  # what a client leaves unread is lost once its buffer is full, as on a wire
            os.write(self._ours, answer)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            if self._link and os.readlink(self._link) == self._device:
                self._link.unlink()
        for descriptor in (self._ours, self._held):
            if descriptor is not None:
                os.close(descriptor)


def _make_link(link: Path, device: str) -> None:
    """Makes the link. It replaces only that of a killed server, whose terminal is gone or is newer than the link."""
    try:
        if link.is_symlink() and Path(target := os.readlink(link)).parent == Path(device).parent:
            if target != device and link.exists() and link.stat().st_ctime <= link.lstat().st_ctime:
                raise SetupError(f"--robotiq-port: another gripper is served at {link}; choose another path")
            link.unlink()
        link.symlink_to(device)
    except OSError as error:
        fix = {
            errno.EEXIST: "it is never overwritten, so remove it or choose another path",
            errno.EACCES: f"choose a path that you may write, and point to that with `sudo ln -s PATH {link}`",
        }.get(error.errno or 0, "choose a path in a folder that exists")
        raise SetupError(f"--robotiq-port: cannot make the link {link}: {error.strerror}; {fix}") from None
