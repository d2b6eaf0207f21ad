"""Expands Franka's xacro of the Mobile FR3 Duo into a URDF, for scripts/generate_mobile_duo_urdf.sh."""

import argparse
import re
import sys
from collections.abc import Sequence

from franka_sim._util.errors import SetupError
from franka_sim._util.files.outputs import Output, is_signed, signed
from franka_sim.cli import values
from franka_sim.robot.description.sources import MOBILE_DUO_XACRO
from franka_sim.robot.tools.hand import HandKind
from franka_sim.world.scene.config import MOBILE_DUO, RigConfig
from franka_sim.world.scene.describe import describe

_KNOWN_GOOD = re.compile(r"2\.6\.0|2\.7\.\d+|2\.[89]\.\d+")


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        "generate_mobile_duo_urdf.sh", description="Expands the Mobile FR3 Duo of a franka_description checkout."
    )
    parser.add_argument("description", type=values.path, metavar="DESCRIPTION_DIR")
    parser.add_argument("out", type=values.path, metavar="OUT.urdf")
    parser.add_argument("--hands", action="store_true", help="with a Franka Hand on each arm")
    parser.add_argument("--force", action="store_true", help="accept any version of franka_description")
    args = parser.parse_args(argv)
    source = args.description / MOBILE_DUO_XACRO
    try:
        if not source.is_file():
            raise SetupError(
                f"{args.description} is not a franka_description with the mobile rig: it lacks {MOBILE_DUO_XACRO}"
            )
        manifest = args.description / "package.xml"
        match = manifest.is_file() and re.search(rb"<version>\s*(.*?)\s*</version>", manifest.read_bytes())
        version = match[1].decode() if match else "unknown"
        if not args.force and not _KNOWN_GOOD.fullmatch(version):
            raise SetupError(
                f"its version is {version}, and only 2.6 to 2.9 are known to work; check one out, or pass --force"
            )
        output = Output(args.out, "OUT.urdf", is_signed, [source]).check()
        config = RigConfig(MOBILE_DUO, source, [args.description], tool=HandKind.name if args.hands else None)
        output.write(signed(describe(config).urdf.text))
    except (SetupError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    print(f"wrote {args.out}; serve it with --mobile-duo --scene-urdf {args.out} --mesh-root {args.description}")
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
