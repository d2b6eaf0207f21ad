"""MCAP files with every message type that we write, and their messages as a player finds them."""

import shutil

import numpy as np
from mcap.reader import make_reader
from numpy.lib import recfunctions

from franka_sim.apps.recording.flight.writing.writer import FlightWriter
from franka_sim.cli.main import main
from franka_sim.robot.fci import vacuum
from franka_sim.server.ipc.ring import slot_dtype
from support.captures import Link, pcap, session
from support.process import ROOT

RELEASED = sorted(ROOT.glob("tests/released/*/files/*.mcap"))


def recording(path, positions=9, looks=3):
    """Three ticks of an arm, whose numbers all differ, and an event. Returns the samples."""
    shape = {"roles": ["arm"], "positions": positions, "looks": looks}
    dtype = slot_dtype(**shape)
    width = recfunctions.structured_to_unstructured(np.zeros(1, dtype)).size
    numbers = np.random.default_rng(0).uniform(1, 255, (3, width))
    samples = recfunctions.unstructured_to_structured(numbers, dtype)
    samples["elapsed"] = samples["arm"]["commands"] = 9, 10, 11
    samples["ticked"] = 1
    writer = FlightWriter(path)
    writer.begin({"shape": shape, "rig": {}, "joints": {}, "task": None, "limits": {"arm": {}}}, 10**18)
    writer.add(samples, [(10, {"kind": "command", "role": "arm", "id": 1, "time": 0.11, "message": "setLoad"})])
    writer.close()
    return samples


def converted(source, folder):
    """What `franka-sim convert` makes of a copy of that recording."""
    folder.mkdir(exist_ok=True)
    assert main(["convert", shutil.copy(source, str(folder / "old.mcap"))]) == 0
    return folder / "old.converted.mcap"


def converted_capture(path):
    """Of an arm with both a hand and a vacuum gripper."""
    wire = session()
    pump = Link(wire.packets, "172.16.0.2", vacuum.PORT, vacuum.VACUUM, 40_004)
    pump.connect(wire.time)
    flags = {"in_control_range": True, "part_detached": False, "part_present": True, "device_status": 1}
    state = {"message_id": wire.id, **flags, "actual_power": 60, "vacuum": 600}
    pump.datagram(wire.time, False, vacuum.VACUUM_STATE.build(state), -1)
    wire.idle(2)
    path.with_suffix(".pcap").write_bytes(b"".join(pcap(sorted(wire.packets, key=lambda packet: packet.time))))
    assert main(["convert", str(path.with_suffix(".pcap"))]) == 0
    return path


def messages(path):
    """Each message's topic, stamp, schema and content, by the file's index and in the order of their stamps."""
    with path.open("rb") as file:
        found = make_reader(file, validate_crcs=True).iter_messages()
        return [(channel.topic, message.log_time, schema, message.data) for schema, channel, message in found]
