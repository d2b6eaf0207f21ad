"""What a test or a program has left on a server: its events, and a dataset episode that it did not stop."""

from collections.abc import Iterator

from franka_sim.api.answers import Event
from franka_sim.client import SimClient, SimError


def events_since(api: SimClient, seen: int) -> Iterator[Event]:
    """The events after that id, with every reflex, rejection and limit warning that the server still keeps."""
    while (answer := api.events(seen))["missed"]:
        complete = answer["events"][: len(answer["events"]) // 2]  # only the first half is sure to skip none
        yield from complete
        seen = complete[-1]["id"]
    yield from answer["events"]


def discard_episode(api: SimClient) -> bool:
    """Discards an unsaved dataset episode, so that no later program saves it. Returns whether there was one."""
    try:
        api.record_stop(save=False)
    except SimError as error:
        if error.status is None:
            raise
        return error.status != 409
    return True
