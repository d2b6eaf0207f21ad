"""Builds the shared library of an arm's kinematics and dynamics, which libfranka downloads with LoadModelLibrary."""

from collections.abc import Sequence
from pathlib import Path

from franka_sim._util.errors import SetupError
from franka_sim._util.rigid import Inertial, Matrix
from franka_sim.robot.native.compiler import shared_object

_MACHINES = ("x86_64", "i686", "arm", "aarch64")
_SYSTEMS = ("Linux", "Windows")


def model_library(origins: Sequence[Matrix], links: Sequence[Inertial], architecture: int, system: int) -> Path:
    """The shared object for a client's platform, given by the request's two numbers.

    `origins` are the 4x4 poses of joints 1 to 7 and the flange, each in its parent. `links` are the seven moving links.
    """
    if architecture >= len(_MACHINES) or system >= len(_SYSTEMS):
        raise SetupError(f"architecture {architecture} with system {system} is no platform of libfranka's")
    tables = {
        "ORIGIN[8][16]": [origin.T.ravel().tolist() for origin in origins],
        "MASS[7]": [float(link.mass) for link in links],
        "COM[7][3]": [link.com.tolist() for link in links],
        "INERTIA[7][9]": [link.inertia.ravel().tolist() for link in links],
    }
    braces = str.maketrans("[]", "{}")
    figures = "".join(f"static const double {name} = {str(rows).translate(braces)};\n" for name, rows in tables.items())
    return shared_object(
        figures + Path(__file__).with_suffix(".c").read_text(), (_SYSTEMS[system], _MACHINES[architecture])
    )
