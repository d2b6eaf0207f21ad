"""The reading end of a server's spool."""

import json
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from franka_sim.api.answers import Event

if TYPE_CHECKING:
    from franka_sim.apps.evaluation.evidence.take import Take
    from franka_sim.apps.recording.flight.format import About


class Tape:
    """The two files of one server's spool. They lose their names once it has them, so no kill leaves them behind."""

    def __init__(self) -> None:
        made = [tempfile.mkstemp(prefix="franka-sim-", suffix=".spool") for _ in range(2)]
        self._samples, self._lines = (os.fdopen(descriptor, "r+b", 0) for descriptor, _ in made)
        self.paths = [Path(name) for _, name in made]
        self._about: About | None = None
        self._opening: list[tuple[int, Event]] = []

    def rewind(self) -> None:
        """Forgets all that came before the last reset."""
        self._unlink()
        events = self._events()
        resets = [index for index, (_, event) in enumerate(events) if event["kind"] == "reset"]
        self._opening = events[resets[-1] :] if resets else []
        for file in (self._samples, self._lines):
            file.truncate(0)

    def take(self, hide: Callable[[str], str]) -> "Take | None":
        """All since `rewind`, with `hide` applied to the events' texts. It is None if no tick has run."""
        events = [(at, event | {"message": hide(event["message"])}) for at, event in self._opening + self._events()]
        if not (self._about and self._opening):
            return None
        from franka_sim.apps.evaluation.evidence.take import read_take  # NumPy and LLVM, which only a failure needs

        return read_take(self._about, self._samples, events)

    def close(self) -> None:
        self._unlink()
        self._samples.close()
        self._lines.close()

    def _events(self) -> list[tuple[int, Event]]:
        self._lines.seek(0)
        lines = [json.loads(line) for line in self._lines.read().split(b"\n")[:-1]]  # a last one may be cut
        if lines and not self._about:
            self._about = lines.pop(0)
        return [(at, event) for at, event in lines]

    def _unlink(self) -> None:
        while self.paths:
            self.paths.pop().unlink(missing_ok=True)
