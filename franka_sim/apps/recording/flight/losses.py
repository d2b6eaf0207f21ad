"""Says what a recording lacks."""

from franka_sim.apps.recording.flight.file import FlightFile
from franka_sim.apps.recording.flight.survey import Survey
from franka_sim.apps.recording.run import Gap
from franka_sim.apps.recording.timeline import Timeline

_MOST_GAPS = 5  # with a sentence of their own
_ENDINGS = {
    "cut": "its disk was full, its recorder was killed or is still writing, or this is a partial copy",
    "server_died": "the server was killed or has crashed",
}


def in_words(file: FlightFile, survey: Survey, timeline: Timeline) -> list[str]:
    """A sentence for each loss, which calls the recording "it" and gives robot times."""
    said = []
    if earlier := file.metadata.get("continues"):
        said.append(f"it lacks the run's start, which is in {earlier}, whose recorder died")
    said += [_gap(gap, timeline) for gap in survey.gaps[:_MOST_GAPS]]
    if more := survey.gaps[_MOST_GAPS:]:
        said.append(f"it has {len(more)} more gaps, of {sum(gap.missing for gap in more)} ms in all")
    ids = [event["id"] for _, event in survey.events if event["kind"] != "dropped"]
    if ids and (lost := max(ids) - min(ids) + 1 - len(ids)) and any(gap.is_damaged for gap in survey.gaps):
        said.append(f"it lacks at least {lost} of its events, by their numbers")
    if dropped := sum(event["count"] for _, event in survey.events if event["kind"] == "dropped"):
        said.append(f"its recorder fell behind, and dropped {dropped} samples and events")
    if why := _ENDINGS.get(file.ending):
        is_shown = survey.last_state is not None and survey.last_state <= timeline.last
        when = f"at {timeline.stamp(timeline.last)}" if is_shown else "after this span"
        said.append(f"it was cut short {when}, and lacks whatever followed: {why}")
    return said


def _gap(gap: Gap, timeline: Timeline) -> str:
    before, after = (None if at is None else timeline.stamp(at) for at in (gap.before, gap.after))
    if gap.missing:
        cause = ", because that part is damaged" * gap.is_damaged
        return f"it lacks the {gap.missing} ms between {before} and {after}, and any event in them{cause}"
    if before and after:
        return f"it is damaged at {before}, where it lacks no state, but may lack an event"
    return f"it is damaged {f'after {before}' if before else f'before {after}'}, and lacks whatever was there"
