"""A `Painter`'s process. It gets the rig, and then answers each pose and camera with its image."""

import contextlib
import logging

from franka_sim._util.channel import Channel, expect
from franka_sim._util.child import parent
from franka_sim.world.scene.export import import_rig
from franka_sim.world.sensors.cameras import CameraRenderer
from franka_sim.world.sensors.scenery import Scenery


def _serve(channel: Channel) -> None:
    scenery = Scenery(import_rig(expect(dict, channel.receive())), textured=True)
    with contextlib.closing(CameraRenderer(scenery)) as cameras:
        while True:
            shown, kind, *view = expect(tuple, channel.receive())
            if shown:
                scenery.show(*shown)
            channel.send(getattr(cameras, kind)(*view))


if __name__ == "__main__":
    logging.getLogger("franka_sim").addHandler(logging.NullHandler())  # its caller has said what is wrong with the rig
    with parent() as to_parent:
        _serve(to_parent)
