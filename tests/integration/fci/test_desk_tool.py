"""Desk's end-effector file as --tool, as pylibfranka sees it."""

import json

import pytest
from support.process import Server

pytestmark = pytest.mark.slow
CONFIG = {
    "mass": 1.1,
    "centerOfMass": [0.01, -0.02, 0.06],
    "transformation": [0, 1, 0, 0, -1, 0, 0, 0, 0, 0, 1, 0, 0.01, 0, 0.17, 1],
    "inertia": [0.003, 0.0001, 0, 0.0001, 0.0032, 0, 0, 0, 0.0006],
}


def test_the_state_has_its_figures_and_no_external_torque(franka, tmp_path):
    (path := tmp_path / "endeffector-config.json").write_text(json.dumps(CONFIG))
    with Server("--lockstep", "--sensors", "ideal", "--tool", path) as server:
        server.api.step(200)
        state = franka.Robot(server.hosts["arm"], franka.RealtimeConfig.kIgnore).read_once()
    for key, value in zip(CONFIG, (state.m_ee, state.F_x_Cee, state.F_T_EE, state.I_ee), strict=True):
        assert value == pytest.approx(CONFIG[key], abs=1e-7)
    assert state.tau_ext_hat_filtered == pytest.approx([0] * 7, abs=0.01)
