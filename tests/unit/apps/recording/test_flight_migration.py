"""Recordings of the releases whose mobile base had three joints show it where it was."""

import json

import numpy as np
import pytest
from support.process import ROOT
from support.rigs import scene_with

from franka_sim._util.rigid import quaternion, transform
from franka_sim.apps.recording.flight.writing.writer import FlightWriter
from franka_sim.apps.recording.readers import open_run
from franka_sim.apps.recording.run import Wanted
from franka_sim.server.ipc.ring import slot_dtype
from franka_sim.world.physics.chassis import PLACEMENT, named_positions
from franka_sim.world.scene.config import MOBILE_DUO, RigConfig
from franka_sim.world.scene.describe import describe
from franka_sim.world.scene.export import export_rig, import_rig
from franka_sim.world.sensors.scenery import Scenery

TURNED = """<link name="world"/>
    <joint name="stand" type="fixed"><parent link="world"/><child link="base_link"/>
    <origin xyz="1 2 0" rpy="0 0 0.7"/></joint>"""


@pytest.mark.parametrize("path", sorted(ROOT.glob("tests/released/*/files/drive.mcap")), ids=lambda p: p.parts[-3])
def test_a_released_drive_is_drawn_as_its_release_reported_it(path):
    facts = json.loads((path.parents[1] / "files.json").read_text())[path.name]
    run = open_run(path, Wanted(poses=True))
    scenery = Scenery(import_rig(run.world.rig), run.world.joints)

    def shown(at, link):
        scenery.show(run.pose(at)["positions"], run.pose(at)["looks"])
        pose = scenery.pose(link)
        return [*pose[:3, 3], *quaternion(pose)]

    for name, at, link in (
        ("start", run.first, "base_link"),
        ("end", run.last, "base_link"),
        ("left", run.last, "left_fr3v2_link0"),
    ):
        assert shown(at, link) == pytest.approx(facts[name]["position"] + facts[name]["quaternion"], abs=0.001)
    assert scenery.stage.pose("cube")[:3, 3] == pytest.approx(facts["cube"], abs=0.001)


@pytest.mark.parametrize("is_gone", [False, True], ids=["with its URDF", "without"])
def test_the_three_joints_counted_from_where_the_description_has_the_base(tmp_path, is_gone):
    config = RigConfig(MOBILE_DUO, scene_with(tmp_path, MOBILE_DUO, TURNED))
    origin = np.eye(4) if is_gone else describe(config).base_origin
    shape = {"roles": ["base"], "positions": 5, "looks": 0}
    joints = dict.fromkeys(("before", "chassis_x", "chassis_y", "chassis_yaw", "after"), 1)
    writer = FlightWriter(path := tmp_path / "run.mcap")
    writer.begin({"shape": shape, "rig": export_rig(config), "joints": joints, "task": None, "limits": {"base": {}}}, 0)
    samples = np.zeros(20, slot_dtype(**shape))
    samples["elapsed"], samples["ticked"], samples["positions"] = np.arange(20), 1, (7, 0.5, -0.25, 2, 8)
    writer.add(samples, [])
    writer.close()
    if is_gone:
        config.scene_urdf.unlink()

    run = open_run(path, Wanted(poses=True))
    pose = transform((0.5, -0.25, 0), (0, 0, 2))
    pose = pose if is_gone else transform((1, 2, 0), (0, 0, 0.7)) @ pose
    assert run.world.joints == {"before": 1, "chassis": 7, "after": 1}
    positions = run.pose(10)["positions"]
    assert positions == pytest.approx([7, *pose[:3, 3], *quaternion(pose), 8])
    mirrored = named_positions({"chassis": positions[1:8]}, origin)
    assert mirrored == pytest.approx(dict(zip(PLACEMENT, (0.5, -0.25, 2), strict=True)))
