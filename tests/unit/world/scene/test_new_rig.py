"""A rig is one data file and its description. Nothing else knows its roles, or how many arms it has."""

import math

import pytest
from support.local_client import LocalClient
from support.rigs import move_joints, unit

from franka_sim._util.errors import SetupError
from franka_sim._util.paths import SCENES
from franka_sim.cli.server.options import parse_options
from franka_sim.server.rig import episode_sampler, report
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.world.scene.presets import PRESETS, read_preset

ROLES = list("abcdefgh")
HEAD = 'version = 1\ntitle = "a row"\ndescription = "row.urdf.xacro"\ncamera = "a_wrist"\ntool = "hand"\n'


@pytest.fixture
def options(monkeypatch, tmp_path):
    """Eight arms side by side, of which only the last two can reach each other."""
    parts = "".join(f'<xacro:include filename="{SCENES}/parts/{name}.xacro"/>' for name in ("shapes", "tools", "arm"))
    arms = "".join(
        f'<xacro:arm p="{role}_fr3_" type="fr3"/><xacro:weld child="{role}_fr3_link0" parent="bench" at="0 {y} 0"/>'
        for role, y in zip(ROLES, (0, 2, 4, 6, 8, 10, 12, 12.4), strict=True)
    )
    xacro = f'<robot xmlns:xacro="http://www.ros.org/wiki/xacro" name="row">{parts}<link name="bench"/>{arms}</robot>'
    (tmp_path / "row.urdf.xacro").write_text(xacro)
    robots = (f'robots.{r} = {{kind="arm", host="127.0.0.{21 + i}", prefix="{r}_"}}\n' for i, r in enumerate(ROLES))
    (tmp_path / "row.toml").write_text(HEAD + "".join(robots))
    monkeypatch.setitem(PRESETS, "row", read_preset(tmp_path / "row.toml"))
    return parse_options(["--row", "--bind", "h=127.0.0.99"], {})


def test_each_of_eight_arms_has_an_address_a_hand_and_readings(options):
    rig = SimulatedRig(options.rig)
    assert (options.hosts["a"], options.hosts["h"]) == ("127.0.0.21", "127.0.0.99")
    assert list(report.state(rig)["robots"]) == list(rig.tools) == ROLES
    assert len(episode_sampler.vectors(rig)[0]) == 8 * 8


@pytest.mark.parametrize(("role", "collides"), [("f", False), ("g", True)])
def test_the_seventh_arm_runs_into_the_eighth(options, role, collides):
    arm = LocalClient(SimulatedRig(options.rig), role)
    move_joints(arm, arm.state["q_d"] + unit(0) * math.pi / 2, seconds=1.6)
    assert ("reflex" in arm.robot.explanation) == collides


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD, "the key 'robots' is missing"),
        (HEAD.replace("version = 1", "version = 2"), "must start with `version = 1`"),
        (HEAD + 'robots.a = {kind = "base", host = "127.0.0.21"}', 'one or more of kind "arm"'),
        (HEAD.replace('"hand"', '"claw"') + 'robots.a = {kind = "arm", host = "127.0.0.21"}', "one of hand, vacuum"),
    ],
)
def test_a_wrong_rig_file_is_refused_by_name(tmp_path, text, message):
    (path := tmp_path / "row.toml").write_text(text)
    with pytest.raises(SetupError, match=f"row.toml: .*{message}"):
        read_preset(path)
