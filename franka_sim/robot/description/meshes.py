"""Finds a description's mesh files, and converts those that MuJoCo cannot read."""

import json
import logging
from dataclasses import replace
from pathlib import Path

from franka_sim._util.cache import Files, cached_folder, digest
from franka_sim._util.errors import SetupError
from franka_sim._util.files.text import LARGEST_MODEL, check_size
from franka_sim.robot.description.files import MESH_SUFFIXES
from franka_sim.robot.description.packages import Packages
from franka_sim.robot.description.solids import colour_of
from franka_sim.robot.description.urdf import Shape, Urdf

log = logging.getLogger(__name__)


def resolve_meshes(urdf: Urdf, packages: Packages) -> None:
    """Points every mesh at a readable STL or OBJ file. Visual meshes that cannot be had are dropped."""
    dropped: list[str] = []
    for link in urdf.links.values():
        link.collisions = [part for shape in link.collisions for part in _resolved(shape, packages)]
        visuals = []
        for shape in link.visuals:
            try:
                visuals += _resolved(shape, packages)
            except SetupError as error:
                dropped.append(str(error))
        link.visuals = visuals
    if dropped:
        log.info("%d visual meshes are left out, which changes no behaviour. The first: %s", len(dropped), dropped[0])


def _resolved(shape: Shape, packages: Packages) -> list[Shape]:
    if shape.kind != "mesh":
        return [shape]
    if not (path := packages.file(shape.mesh)).is_file():
        raise SetupError(f"mesh {shape.mesh} is not at {path}; give --mesh-root a folder that holds its package")
    check_size(path, LARGEST_MODEL)
    texture = packages.file(shape.texture) if shape.texture.endswith(".png") and path.suffix == ".obj" else None
    shape = replace(shape, texture=str(texture.resolve()) if texture and texture.is_file() else "")
    if path.suffix.lower() in MESH_SUFFIXES:
        return [replace(shape, mesh=str(path.resolve()))]
    converted = cached_folder(f"mesh-{digest(path.read_bytes())}", lambda: _convert(path))
    colours = json.loads((converted / "colours.json").read_text())
    return [
        replace(shape, mesh=str(converted / f"{index}.obj"), colour=tuple(colour) if colour else shape.colour)
        for index, colour in enumerate(colours)
    ]


def _convert(source: Path) -> Files:
    """One OBJ file for each part, because a MuJoCo mesh has one colour."""
    try:
        import collada  # type: ignore[import-untyped,import-not-found,unused-ignore]  # noqa: F401
        import trimesh
    except ImportError:
        raise SetupError(f"converting {source.name} needs: pip install trimesh pycollada") from None
    log.info("converting %s", source)
    try:
        scene = trimesh.load(source, force="scene")
        parts = (scene.convert_units("meters") if scene.units else scene).dump()
    except Exception as error:  # each format's reader has errors of its own
        raise SetupError(f"cannot convert mesh {source}: {error}") from None
    if not parts:
        raise SetupError(f"mesh {source} holds no triangles")
    colours = [colour_of(part) for part in parts]
    bare = (trimesh.Trimesh(part.vertices, part.faces) for part in parts)
    files = {f"{index}.obj": part.export(file_type="obj").encode() for index, part in enumerate(bare)}
    return files | {"colours.json": json.dumps(colours).encode()}
