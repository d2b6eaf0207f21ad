"""`franka-sim convert`: turns a capture of the network into an MCAP file."""

import argparse
import logging

from franka_sim._util.errors import SetupError
from franka_sim._util.files.outputs import Output
from franka_sim.cli import values

SUMMARY = "turns a tcpdump or Wireshark capture into MCAP, with only the robots' traffic"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=values.path, metavar="CAPTURE", help="a pcap or pcapng file")
    add("-o", "--out", type=values.path, metavar="MCAP", help="by default CAPTURE, ending in .mcap")


def run(args: argparse.Namespace) -> int:
    from franka_sim.apps.recording.capture.magic import is_capture
    from franka_sim.apps.recording.converted import is_converted, write_converted
    from franka_sim.apps.recording.readers import open_run

    logging.basicConfig(format="%(message)s")
    if not is_capture(args.file):
        why = "it is not a capture from tcpdump or Wireshark" if args.file.exists() else "there is no such file"
        raise SetupError(f"cannot convert {args.file}: {why}")
    unpacked = args.file.with_suffix("") if args.file.suffix.lower() == ".gz" else args.file
    # tcpdump -C numbers its files as run.pcap1, and those must not all become run.mcap.
    stem = unpacked.stem if unpacked.suffix.lower() in (".pcap", ".pcapng", ".cap") else unpacked.name
    output = Output(args.out or unpacked.with_name(f"{stem}.mcap"), "--out", is_converted, [args.file]).check()
    captured = open_run(args.file)
    with output.replacing() as file:
        write_converted(captured, file)
    print(output.path)
    return 0
