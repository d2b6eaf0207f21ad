"""Digests of the files that an evaluation's results depend on.

`--resume` refuses if one of them has changed. They are each file that is a word of the program's command; the scene
with its dynamics files, meshes, tools, description, and MJCF files with their includes and assets; and each file in
`--server-args`, except that of `--record`.
"""

import contextlib
import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from unittest import mock
from xml.etree.ElementTree import canonicalize

from franka_sim.robot.description.files import OwnTool
from franka_sim.world.scene.config import RigConfig
from franka_sim.world.scene.tool_choice import chosen

_OUTPUTS = ("--record", "--dataset-dir")


def digests(words: Iterable[str]) -> dict[str, str]:
    """The digests of those words that name a file."""
    found = {}
    for word in words:
        with contextlib.suppress(OSError, ValueError):
            if os.path.isfile(word):
                with open(word, "rb") as file:
                    found[word] = hashlib.file_digest(file, "sha256").hexdigest()
    return found


def server_digests(flags: Sequence[str], rig: RigConfig) -> dict[str, str]:
    """The digests of the files that the flags name, and of those that the scene and the description name in turn."""
    meshes = [prop.mesh for prop in (*rig.scene.furniture.values(), *rig.scene.objects.values()) if prop.mesh]
    found = digests(
        [*_values(flags), *_mjcf_files(rig), *map(os.path.relpath, [*map(str, rig.dynamics.values()), *meshes])]
    )
    if rig.scene_urdf:
        name = os.path.relpath(rig.scene_urdf) if rig.scene.description else rig.scene_urdf
        found[f"what {name} includes"] = _description_digest(rig)
    elif any(isinstance(chosen(tool, rig.scene.tools), OwnTool) for tool in rig.tools.values()):
        found["a tool's file"] = _description_digest(rig)
    return found


def _values(flags: Sequence[str]) -> Iterator[str]:
    """Each value among the flags, as in `--flag FILE`, `--flag=FILE` and `ROLE=FILE,ROLE=FILE`."""
    flag = ""
    for word in flags:
        if word.startswith("--"):
            flag, _, word = word.partition("=")
        if flag not in _OUTPUTS:
            yield from map(os.path.expanduser, [word, *re.split(r"(?:^|,)\s*\w+=", word)])


def _mjcf_files(rig: RigConfig) -> Iterator[str]:
    """The props' files, with all that they include. Paths are relative, so that a project's folder may move."""
    for path in {prop.mjcf for prop in (*rig.scene.furniture.values(), *rig.scene.objects.values()) if prop.mjcf}:
        with mock.patch.dict(os.environ, MUJOCO_GL="disable"):  # a missing GL library must not stop the import
            import mujoco

        yield os.path.relpath(path)
        with contextlib.suppress(mujoco.FatalError, ValueError):  # the server explains a bad file
            yield from map(os.path.relpath, mujoco.mju_getXMLDependencies(path))


def _description_digest(rig: RigConfig) -> str:
    """One digest of the expanded URDF without its comments, where xacro notes the path, and of its collision meshes."""
    from franka_sim.world.scene.describe import describe

    description = describe(rig)
    meshes = digests(shape.mesh for link in description.urdf.links.values() for shape in link.collisions)
    return hashlib.sha256("".join([canonicalize(description.urdf.text), *meshes.values()]).encode()).hexdigest()
