"""A worker of the HTTP service (see `services.worker`). Its first call says which kind it is to be."""

import logging
import signal

from franka_sim._util.channel import expect
from franka_sim._util.child import parent
from franka_sim.cli.server.priority import step_back
from franka_sim.server.ipc import dispatcher
from franka_sim.server.ipc.dispatcher import Call, Dispatcher
from franka_sim.server.ipc.messages.datasets import OpenDatasets
from franka_sim.server.ipc.messages.sensors import OpenSensors
from franka_sim.server.ipc.messages.teleop import OpenTeleop
from franka_sim.world.sensors.gl import choose_backend

calls = Dispatcher()


def _sensors(opening: OpenSensors) -> None:
    from franka_sim.server.renderer import SensorRenderer

    calls.add(SensorRenderer(opening.rig).handlers())


def _datasets(opening: OpenDatasets) -> None:
    from franka_sim.apps.recording.datasets.writer import EpisodeWriter

    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # systemd sends it to every process, and the episode must be saved
    calls.add(EpisodeWriter(opening.rig, opening.folder).handlers())


def _teleop(opening: OpenTeleop) -> None:
    from franka_sim.apps.teleop.session import Teleop

    calls.add(Teleop(opening.rig).handlers())


if __name__ == "__main__":
    step_back()
    dispatcher.log.addHandler(logging.StreamHandler())
    choose_backend()
    calls.add([OpenSensors.handled_by(_sensors), OpenDatasets.handled_by(_datasets), OpenTeleop.handled_by(_teleop)])
    replies: list[bytes] = []
    with parent() as channel:
        while True:
            calls.serve(expect(Call, channel.receive()), replies.append)
            channel.socket.sendall(replies.pop())
