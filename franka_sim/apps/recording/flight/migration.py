"""Brings a recording of an earlier release up to what this one writes. No other module knows the differences.

Version 1 has only gained keys and events. Version 2 gave the mobile base a free joint, in place of three that kept it
level, and moved the types to a ROS package. Each file defines its messages' layouts, so they matter only where that
part is damaged.
"""

import bisect
import contextlib
import json

import numpy as np

from franka_sim._util.errors import SetupError
from franka_sim._util.rigid import Matrix, quaternion, transform
from franka_sim._util.schema import Invalid
from franka_sim.api.answers import Event
from franka_sim.apps.recording.flight.format import TYPES, WORLD_TOPIC, checksum, topics, world_message
from franka_sim.apps.recording.run import Piece, Rows, Run, Wanted, World
from franka_sim.server.ipc.messages.startup import FeedShape

_NO_RECALLS = "no_recalls"  # a key of the migrated metadata, which tells `migrate_events` to act
_LEVEL_JOINTS = ("chassis_x", "chassis_y", "chassis_yaw")  # neighbours, which count from where the description has it


def migrate_metadata(metadata: dict[str, str]) -> dict[str, str]:
    """Releases c32fdff and 412b435 wrote no checksum. `import_rig` migrates the rig."""
    if "checksum" in metadata:
        return metadata
    about = json.loads(metadata["about"])
    if not about.keys() >= {"began", "shape"}:
        raise ValueError("it is damaged")
    marks = {} if "arm_tools" in about["rig"] else {_NO_RECALLS: "true"}  # only c32fdff lacks that key
    return metadata | marks | {"checksum": checksum(metadata["about"])}


def earlier_definitions(shape: FeedShape) -> dict[str, tuple[str, bytes]]:
    """The topics as the releases defined them: a state lacks `mirrored`, and the world's arrays have fixed sizes."""
    sizes = {"positions": shape["positions"], "looks": shape["looks"]}
    world = "".join(f"float64[{size}] {name}\n" for name, size in sizes.items() if size) + "uint32 held\n"
    return {
        topic: (
            kind.replace(TYPES, "franka_sim/msg"),
            world.encode() if topic == WORLD_TOPIC else text.removesuffix(b"uint32 mirrored\n"),
        )
        for topic, (kind, text) in topics(shape).items()
    }


def migrate_events(run: Run, metadata: dict[str, str]) -> None:
    """Release c32fdff wrote no `fault` event for a reflex that a snapshot brought back, but the states show one."""
    if _NO_RECALLS not in metadata:
        return
    last_reflexes: dict[str, Event] = {}
    for at, event in list(run.events):
        if event["kind"] == "reflex":
            last_reflexes[str(event["role"])] = event
        elif event["kind"] == "reset":
            for role, reflex in last_reflexes.items():
                if at < run.last and run.trace(role, at + 1, 1)["has_errors"].any():
                    recalled: Event = {**reflex, "kind": "fault", "id": event["id"]}
                    bisect.insort(run.events, (at, recalled), key=lambda told: told[0])


def migrate_base(run: Run, wanted: Wanted) -> None:
    """Turns the x, y and yaw of version 1 into the free joint's pose. The rocker and the casters stay unnamed."""
    if not (world := run.world) or _LEVEL_JOINTS[0] not in world.joints:
        return
    sizes = list(world.joints.items())
    index = list(world.joints).index(_LEVEL_JOINTS[0])
    at = sum(size for _, size in sizes[:index])
    run.world = world._replace(joints=dict([*sizes[:index], ("chassis", 7), *sizes[index + 3 :]]))
    origin = _base_origin(world) if wanted.poses else np.eye(4)
    read_piece = run.read_piece

    def read_migrated(number: int) -> Piece:
        piece = read_piece(number)
        old = piece.poses.values
        others = [name for name in old.dtype.names or () if name != "positions"]
        looks = old["looks"].shape[1] if "looks" in others else 0
        new = np.zeros(len(old), world_message(old["positions"].shape[1] + 4, looks))
        new[others] = old[others]
        for row, q in zip(new["positions"], old["positions"], strict=True):
            pose = origin @ transform((q[at], q[at + 1], 0), (0, 0, q[at + 2]))
            row[:] = (*q[:at], *pose[:3, 3], *quaternion(pose), *q[at + 3 :])
        return piece._replace(poses=Rows(piece.poses.ticks, new))

    run.read_piece = read_migrated


def _base_origin(world: World) -> Matrix:
    """Where the description has the base link: at the world's origin, unless a user's own file says otherwise."""
    # Only a command that wants poses pays for these.
    from franka_sim.world.scene.describe import describe
    from franka_sim.world.scene.export import import_rig

    with contextlib.suppress(SetupError, Invalid):  # the file is gone: a replay says so, and a mirror does without
        if world.rig["scene_urdf"]:
            return describe(import_rig(world.rig)).base_origin
    return np.eye(4)
