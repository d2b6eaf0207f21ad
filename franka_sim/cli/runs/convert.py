"""`franka-sim convert`: turns a capture of the network, or an earlier release's recording, into today's MCAP."""

import argparse
import logging

from franka_sim._util.errors import SetupError
from franka_sim._util.files.outputs import Output
from franka_sim.cli import values

SUMMARY = "turns a tcpdump or Wireshark capture, or an older or damaged recording, into MCAP that ROS 2 plays"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    kinds = "a pcap or pcapng file, of which only the robots' traffic is kept; or a recording"
    add("file", type=values.path, metavar="FILE", help=kinds)
    default = "by default FILE, ending in .mcap, or for a recording in .converted.mcap"
    add("-o", "--out", type=values.path, metavar="MCAP", help=default)


def run(args: argparse.Namespace) -> int:
    from franka_sim.apps.recording.capture.magic import is_capture
    from franka_sim.apps.recording.converted import is_converted, write_converted
    from franka_sim.apps.recording.flight.rewrite import rewrite
    from franka_sim.apps.recording.readers import is_recording, open_run

    logging.basicConfig(format="%(message)s")
    if is_capture(args.file):
        unpacked = args.file.with_suffix("") if args.file.suffix.lower() == ".gz" else args.file
        # tcpdump -C numbers its files as run.pcap1, and those must not all become run.mcap.
        stem = unpacked.stem if unpacked.suffix.lower() in (".pcap", ".pcapng", ".cap") else unpacked.name
        output = Output(args.out or unpacked.with_name(f"{stem}.mcap"), "--out", is_converted, [args.file])
        write = write_converted
    elif args.file.exists() and is_recording(args.file) and not is_converted(args.file):
        output = Output(args.out or args.file.with_suffix(".converted.mcap"), "--out", inputs=[args.file])
        write = rewrite
    else:
        why = "it is not a capture from tcpdump or Wireshark, nor a recording from run-franka-sim-server --record"
        raise SetupError(f"cannot convert {args.file}: {why if args.file.exists() else 'there is no such file'}")
    output.check()
    source = open_run(args.file)
    with output.replacing() as file:
        write(source, file)
    print(output.path)
    return 0
