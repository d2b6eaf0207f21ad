"""A worker of the HTTP service (see `services.worker`). Its first call says which kind it is to be."""

import logging
import signal

from franka_sim._util.channel import Channel, expect
from franka_sim._util.child import parent
from franka_sim.cli.server.priority import step_back
from franka_sim.server.ipc import dispatcher
from franka_sim.server.ipc.dispatcher import Call, Dispatcher, Handler
from franka_sim.server.ipc.messages.datasets import OpenDatasets
from franka_sim.server.ipc.messages.sensors import OpenSensors
from franka_sim.server.ipc.messages.teleop import OpenTeleop
from franka_sim.world.sensors.gl import choose_backend


def _sensors(opening: OpenSensors) -> list[Handler]:
    from franka_sim.server.renderer import SensorRenderer

    return SensorRenderer(opening.rig).handlers()


def _datasets(opening: OpenDatasets) -> list[Handler]:
    from franka_sim.apps.recording.datasets.writer import EpisodeWriter

    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # systemd sends it to every process, and the episode must be saved
    return EpisodeWriter(opening.rig, opening.folder).handlers()


def _teleop(opening: OpenTeleop) -> list[Handler]:
    from franka_sim.apps.teleop.session import Teleop

    return Teleop(opening.rig).handlers()


def _serve(channel: Channel) -> None:
    calls = Dispatcher()
    calls.add(
        [
            OpenSensors.handled_by(lambda opening: calls.add(_sensors(opening))),
            OpenDatasets.handled_by(lambda opening: calls.add(_datasets(opening))),
            OpenTeleop.handled_by(lambda opening: calls.add(_teleop(opening))),
        ]
    )
    replies: list[bytes] = []
    while True:
        calls.serve(expect(Call, channel.receive()), replies.append)
        channel.socket.sendall(replies.pop())


if __name__ == "__main__":
    step_back()
    dispatcher.log.addHandler(logging.StreamHandler())
    choose_backend()
    with parent() as channel:
        _serve(channel)
