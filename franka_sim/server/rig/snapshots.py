"""Named snapshots of a rig, as the control API and `Rig` keep them."""

from collections.abc import Callable
from dataclasses import dataclass, field

from franka_sim._util.schema import one_of
from franka_sim.api import answers
from franka_sim.api.errors import Refused
from franka_sim.server.rig.rig import SimulatedRig

MOST_SNAPSHOTS = 64


@dataclass
class Snapshots:
    """Keeps up to 64 instants of a rig in memory, by name. An unknown name raises Invalid."""

    rig: SimulatedRig
    _saved: dict[str, tuple[float, tuple[Callable[[], None], ...]]] = field(default_factory=dict)

    def list(self) -> answers.Snapshots:
        return answers.Snapshots(snapshots={name: time for name, (time, _) in self._saved.items()})

    def save(self, name: str, *recalls: Callable[[], None]) -> answers.Snapshots:
        """`recalls` bring back whatever the caller keeps beside the rig."""
        if len(self._saved) >= MOST_SNAPSHOTS and name not in self._saved:
            raise Refused(409, "Full", f"name: {MOST_SNAPSHOTS} snapshots are kept; delete one, or use its name again")
        self._saved[name] = (self.rig.time / 1000, (self.rig.snapshot(), *recalls))
        return self.list()

    def restore(self, name: str) -> None:
        one_of("name", name, self._saved)
        for recall in self._saved[name][1]:
            recall()

    def delete(self, name: str) -> answers.Snapshots:
        one_of("name", name, self._saved)
        del self._saved[name]
        return self.list()
