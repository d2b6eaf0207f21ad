"""A rig compiles the kernels that it calls before it is built, and leaves the others out."""

from dataclasses import replace

import pytest

from franka_sim.server.needed_kernels import needed_by
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.world.scene.loader import load_scene

FIELD = """version = 1
rig = "single"
safety.rules.cage = { robot = "arm", keep_inside = { size = [3, 3, 3], position = [0, 0, 1] } }
"""


@pytest.mark.parametrize(
    ("scene", "tool", "left_out"),
    [
        ("single", None, "world.physics.tyres"),
        ("single", "vacuum", "robot.firmware.mobile.swerve"),
        ("droid", None, "server.rig.stability.footing"),
        ("mobile-duo", None, "world.scene.tasks.gauge"),
        ("fetch", None, "world.scene.safety.fields"),
        (FIELD, None, "world.physics.obstacles"),
    ],
    ids=["single", "vacuum", "droid", "mobile", "fetch", "rules"],
)
def test_all_kernels_of_the_tick_are_needed_ones(scene, tool, left_out, tmp_path):
    if scene == FIELD:
        (scene := tmp_path / "cage.toml").write_text(FIELD)
    config = load_scene(str(scene))
    rig = SimulatedRig(replace(config, tool=tool) if tool else config)
    is_needed = needed_by(config.scene, rig.description)
    called = {line.kernel.__module__ for line in rig.steps.lines if line.kernel}
    assert len(called) > 10 and [module for module in called if not is_needed(module)] == []
    assert not is_needed(f"franka_sim.{left_out}")
