"""The rig's TF tree.

A frame that franka_ros2 also publishes has the parent that it has there. So the two trees agree even in a listener
that has heard both, and it cannot matter which of them started first. That holds for franka_description
2.8 and a `tf_frame_id` of `base`; otherwise some parents conflict for about 0.1 s. The mobile bring-up publishes its
own odometry as `base` to `base_link`, so beside it `sim_world` is off by as much as that differs from ours.
"""

import numpy as np

from franka_sim._util.rigid import Matrix, transform
from franka_sim.apps.ros.camera_names import optical_frame
from franka_sim.robot.description.robots import Description
from franka_sim.robot.description.running_gear import BASE_LINK
from franka_sim.world.sensors.mounts import IMU, LIDAR_MOUNTS, LIDARS
from franka_sim.world.sensors.scenery import Scenery

ODOM = "odom"
TRUE_WORLD = "sim_world"
"""The scene's own frame on a mobile rig. It moves and tilts in `odom` by all that the wheels' estimate misses."""
Tree = dict[str, tuple[str, Matrix]]
"""For each frame, its parent and its pose in that parent."""
_ROOT = "base"  # of Franka's arms and Duo, and the frame of the swerve controller's odometry
_OUR_MOUNT = "mount"
_MOUNT = "fr3_duo_mount_mounting_point"
_MOUNT_ORIGIN = "fr3_duo_mount_origin"
_BETWEEN_THE_ARMS = transform((0.037, 0, 0.05))


class Frames:
    """The TF frames of a posed scenery: the `fixed` ones for tf_static, and the `moving` ones for tf."""

    def __init__(self, scenery: Scenery) -> None:
        self._scenery = scenery
        description = scenery.description
        urdf = description.urdf
        driven = {*description.driven_joints(), *description.followers}
        driven |= {joint.name for joint in description.base.passive_joints} if description.base else set()
        self._world = world = TRUE_WORLD if description.base else ODOM
        tree: Tree = {joint.child: (joint.parent, joint.origin) for joint in urdf.joints.values()}
        if _ROOT in urdf.links:
            tree[urdf.root()] = (ODOM, np.eye(4))
        else:
            tree |= {_ROOT: (ODOM, np.eye(4)), urdf.root(): (_ROOT, np.eye(4))}
        tree |= _duo_mount(description, tree)
        tree = _base_sensors(description) | _cameras(scenery, world) | tree
        self._joints = {
            joint.child: joint.parent
            for joint in urdf.joints.values()
            if joint.name in driven or joint.kind == "floating"
        }
        self._odometry: Tree = {}
        self.floor = 0.0
        """The height in m at which the description has base_link."""
        if description.base:
            parent = tree[BASE_LINK][0]
            self._joints.pop(BASE_LINK, None)
            described = dict(urdf.subtree(urdf.root()))
            self.floor = described[BASE_LINK].item(2, 3)
            placed = described.get(parent, np.eye(4))
            self._odometry[BASE_LINK] = (parent, np.asarray(np.linalg.inv(placed), float))
        self._objects = [name for name in scenery.config.scene.objects if name not in {ODOM, world, *tree}]
        self.fixed = {name: tree[name] for name in tree if name not in {*self._joints, *self._odometry}}
        self.names = {*tree, *self._objects}

    def moving(self, estimate: Matrix | None = None) -> Tree:
        """The moving frames, as the scenery is posed now. `estimate` is base_link's pose by odometry."""
        pose = self._scenery.pose
        tree = {child: (parent, np.linalg.inv(pose(parent)) @ pose(child)) for child, parent in self._joints.items()}
        for child, (parent, odom) in self._odometry.items():
            believed = pose(child) if estimate is None else estimate
            tree |= {child: (parent, odom @ believed), TRUE_WORLD: (ODOM, believed @ np.linalg.inv(pose(child)))}
        return tree | {name: (self._world, self._scenery.stage.pose(name)) for name in self._objects}


def _duo_mount(description: Description, tree: Tree) -> Tree:
    """The frames that franka_description 2.7 and 2.8 have where the built-in duos have one link."""
    sides = {role: arm for role, arm in description.arms.items() if arm.prefix.startswith(f"{role}_")}
    if _OUR_MOUNT not in tree or _MOUNT in description.urdf.links or not sides:
        return {}
    frames = {_MOUNT: tree[_OUR_MOUNT], _MOUNT_ORIGIN: (_MOUNT, _BETWEEN_THE_ARMS)}
    for side, arm in sides.items():
        parent, pose = tree.get(arm.link(0), ("", np.eye(4)))
        if parent == _OUR_MOUNT:
            frames[f"fr3_duo_mount_{side}"] = (_MOUNT_ORIGIN, np.linalg.inv(_BETWEEN_THE_ARMS) @ pose)
            frames[f"{side}_base"] = (f"fr3_duo_mount_{side}", np.eye(4))
            frames[arm.link(0)] = (f"{side}_base", np.eye(4))
    if "head_link" in tree and tree["head_link"][0] == _OUR_MOUNT:
        frames["head_link"] = (_MOUNT, tree["head_link"][1])
    return frames


def _base_sensors(description: Description) -> Tree:
    if not description.base:
        return {}
    sensors = {"imu": (IMU, IMU)} | {f"lidar_{name}": (LIDAR_MOUNTS[name], LIDARS[name]) for name in LIDARS}
    links = dict(description.urdf.subtree(BASE_LINK))
    frames: Tree = {}
    for name, (mount, pose) in sensors.items():
        point = f"{name}_mounting_point"
        frames |= {point: (BASE_LINK, mount), name: (point, np.linalg.inv(links.get(point, mount)) @ pose)}
    return frames


def _cameras(scenery: Scenery, world: str) -> Tree:
    frames = {}
    for name, link in scenery.camera_links.items():
        pose = scenery.stage.camera(name)[0]
        placed = (link, np.linalg.inv(scenery.pose(link)) @ pose) if link else (world, pose)
        frames[optical_frame(scenery.config, name)] = placed
    return frames
