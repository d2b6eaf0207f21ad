"""The built-in collision shapes enclose Franka's meshes, so that no contact comes later here than on the robot."""

import numpy as np
import pytest
from support.process import DATA, needs_data

from franka_sim.world.scene.config import MOBILE_DUO, RigConfig
from franka_sim.world.scene.describe import describe

trimesh = pytest.importorskip("trimesh")
pytestmark = needs_data("franka_description")
MESHES = DATA / "franka_description" / "meshes"
ROUNDING = 0.002  # m


def distance(shape, points, origin):
    """From each point to a box, a cylinder or a capsule at that pose; zero inside."""
    local = np.abs((points - origin[:3, 3]) @ origin[:3, :3])
    if shape.kind == "box":
        return np.linalg.norm(np.maximum(0, local - np.divide(shape.size, 2)), axis=1)
    radial, axial = np.hypot(*local.T[:2]), np.maximum(0, local[:, 2] - shape.size[1] / 2)
    if shape.kind == "cylinder":
        return np.hypot(np.maximum(0, radial - shape.size[0]), axial)
    return np.maximum(0, np.hypot(radial, axial) - shape.size[0])


def outside(points, placed):
    return np.min([distance(shape, np.asarray(points), origin) for shape, origin in placed], axis=0).max()


def shapes_of(link, pose=None):
    return [(shape, shape.origin if pose is None else pose @ shape.origin) for shape in link.collisions]


@pytest.mark.parametrize("robot", ["fr3", "fr3v2", "fr3v2_1"])
def test_the_arm_and_the_hand(robot):
    links = describe(RigConfig()).urdf.links
    files = {f"link{n}": MESHES / f"robots/{robot}/collision/link{n}.stl" for n in range(8)}
    files["hand"] = MESHES / "robot_ee/franka_hand_white/collision/hand.stl"
    gaps = {name: outside(trimesh.load(file).vertices, shapes_of(links[f"fr3_{name}"])) for name, file in files.items()}
    assert max(gaps.values()) < ROUNDING, gaps


@needs_data("urdf/description-2.8.0")
def test_the_chassis_the_spine_the_mount_and_the_head():
    urdf = DATA / "urdf/description-2.8.0/mobile_fr3_duo_v0_2.urdf"
    theirs = describe(RigConfig(MOBILE_DUO, scene_urdf=urdf, mesh_roots=[MESHES.parent])).urdf.links
    ours = describe(RigConfig(MOBILE_DUO)).urdf
    placed = {name: shapes_of(ours.links[name]) for name in ("base_link", "franka_spine", "head_link")}
    feet = [joint for joint in ours.joints.values() if joint.parent == "mount" and joint.child.endswith("link0")]
    placed["fr3_duo_mount_mounting_point"] = shapes_of(ours.links["mount"]) + [
        each for joint in feet for each in shapes_of(ours.links[joint.child], joint.origin)
    ]
    gaps = {
        (name, index): outside(
            trimesh.load(shape.mesh).apply_scale(shape.size).apply_transform(shape.origin).vertices, own
        )
        for name, own in placed.items()
        for index, shape in enumerate(theirs[name].collisions)
    }
    assert max(gaps.values()) < ROUNDING, gaps
