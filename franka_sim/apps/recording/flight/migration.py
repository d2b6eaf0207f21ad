"""Brings a recording of an earlier release up to what this one writes. No other module knows the differences.

All are of version 1, which has only gained keys and events. The messages need nothing: each file defines its own.
"""

import bisect
import json

from franka_sim.api.answers import Event
from franka_sim.apps.recording.flight.format import checksum
from franka_sim.apps.recording.run import Run

_NO_RECALLS = "no_recalls"  # a key of the migrated metadata, which tells `migrate_events` to act


def migrate_metadata(metadata: dict[str, str]) -> dict[str, str]:
    """Releases c32fdff and 412b435 wrote no checksum. `import_rig` migrates the rig."""
    if "checksum" in metadata:
        return metadata
    about = json.loads(metadata["about"])
    if not about.keys() >= {"began", "shape"}:
        raise ValueError("it is damaged")
    marks = {} if "arm_tools" in about["rig"] else {_NO_RECALLS: "true"}  # only c32fdff lacks that key
    return metadata | marks | {"checksum": checksum(metadata["about"])}


def migrate_events(run: Run, metadata: dict[str, str]) -> None:
    """Release c32fdff wrote no `fault` event for a reflex that a snapshot brought back, but the states show one."""
    if _NO_RECALLS not in metadata:
        return
    last_reflexes: dict[str, Event] = {}
    for at, event in list(run.events):
        if event["kind"] == "reflex":
            last_reflexes[str(event["role"])] = event
        elif event["kind"] == "reset":
            for role, reflex in last_reflexes.items():
                if at < run.last and run.trace(role, at + 1, 1)["has_errors"].any():
                    recalled: Event = {**reflex, "kind": "fault", "id": event["id"]}
                    bisect.insort(run.events, (at, recalled), key=lambda told: told[0])
