"""A mirror's recording holds the states of the robot that it mirrors, for which a second emulator stands in."""

import numpy as np
import pytest
from support.process import Server, wait_until

from franka_sim.apps.recording.readers import open_run
from franka_sim.server.ipc.ring import SOURCE, TWIN

pytestmark = pytest.mark.slow


def states(path, role):
    return np.concatenate([*open_run(path).states(role)])


def test_it_holds_the_sources_own_states_and_marks_them(tmp_path):
    with Server("--duo", "--record", tmp_path / "real.mcap") as real:
        real.api.push("left", [0, 0, 8], duration=60)
        with Server("--duo", "--mirror", f"fci:left={real.hosts['left']}", "--record", tmp_path / "twin.mcap") as twin:
            wait_until(lambda: (twin.api.health()["mirror"] or {}).get("stale") is False)
            began = twin.api.state()["time"]
            wait_until(lambda: twin.api.state()["time"] > began + 1)
    kept, true = (states(tmp_path / name, "left") for name in ("twin.mcap", "real.mcap"))
    kept = kept[kept["mirrored"] == SOURCE]
    assert len(np.unique(kept["message_id"])) >= 10
    same = true[np.searchsorted(true["message_id"], kept["message_id"])]
    for name in ("message_id", "q", "tau_J", "tau_ext_hat_filtered", "O_F_ext_hat_K"):
        assert kept[name] == pytest.approx(same[name], abs=1e-4), name
    assert np.abs(kept["tau_ext_hat_filtered"]).max() > 1  # the push, which the twin has not had
    assert not states(tmp_path / "twin.mcap", "right")["mirrored"].any()


def test_a_twin_that_has_only_positions_claims_no_forces(tmp_path):
    with Server("--lockstep", "--record", tmp_path / "run.mcap", "--initial-q", "0.4,-0.5,0,-2,0,1.5,0") as real:
        real.api.step(300)
    (table := tmp_path / "map.toml").write_text('version = 1\njoints.fr3_joint1.to = "right_fr3v2_joint1"')
    with Server(
        "--duo", "--mirror", tmp_path / "run.mcap", "--mirror-map", table, "--record", tmp_path / "a.mcap"
    ) as s:
        s.expect("no data")
    kept = states(tmp_path / "a.mcap", "right")
    kept = kept[kept["mirrored"] == TWIN]
    assert kept["q"][-1, 0] == pytest.approx(0.4, abs=0.01)
    assert not kept["tau_ext_hat_filtered"].any() and not kept["tau_J"].any()
