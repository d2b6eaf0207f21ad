"""The API's refusals, as the console words them."""

import pytest

from franka_sim.apps.viewer.words import in_page_words


@pytest.mark.parametrize(
    ("refusal", "shown"),
    [
        ("repo_id: /data/repo_id/gizmo is itself a dataset", "Dataset: /data/repo_id/gizmo is itself a dataset"),
        ("an episode is open; POST /record/stop first", "an episode is open; save or discard it first"),
        ("teleoperation is running; POST /teleop/sim/stop first", "teleoperation is running; stop it first"),
        ("leader.source: vr needs a server with --vr", "Leader: A VR headset needs a server with --vr"),
        ("arm is owned by ROS, so teleop cannot move it", "arm is owned by ROS, so teleoperation cannot move it"),
    ],
)
def test_the_apis_words_are_replaced_and_a_users_own_stay(refusal, shown):
    assert in_page_words(refusal) == shown
