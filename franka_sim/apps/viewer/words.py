"""Puts the control API's refusals and advice into the words that are on the console's page."""

import re

LEADERS = {"gizmo": "Handles and keys", "vr": "A VR headset"}
"""The page's names for the API's sources of teleoperation."""
_WORDS = {
    r"^repo_id: ": "Dataset: ",
    r"^task: it is missing": "Task: say what the episode shows. It is empty",
    r"^task: ": "Task: ",
    r"^leader\.source: vr ": f"Leader: {LEADERS['vr']} ",
    r"^(leader(\.\w+)?|follower): ": "Leader: ",
    r"POST /record/stop first$": "save or discard it first",
    r"POST /record/start first$": "press Record first",
    r"POST /teleop/sim/stop first$": "stop it first",
    r", so teleop cannot move it$": ", so teleoperation cannot move it",
    r"(^| is )owned by teleop\b": r"\1owned by teleoperation",
    r", or recover_safety$": ", or with Recover where there is no Desk",
}


def in_page_words(text: str) -> str:
    """The patterns are anchored, so that a user's own names and paths stay as they are."""
    for pattern, words in _WORDS.items():
        text = re.sub(pattern, words, text)
    return text
