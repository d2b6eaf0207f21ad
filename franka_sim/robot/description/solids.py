"""A user's mesh file as a solid: what is drawn, the convex parts that collide, and its inertial."""

import importlib.util
import io
import logging
import re
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from franka_sim._util.cache import Files, cached_folder, digest
from franka_sim._util.errors import SetupError
from franka_sim._util.extras import require
from franka_sim._util.files.text import MB, check_size, read_text
from franka_sim._util.rigid import Inertial, combined
from franka_sim.robot.description.urdf import Colour, Link, Shape

if TYPE_CHECKING:
    from trimesh import Scene, Trimesh

log = logging.getLogger(__name__)

DENSITY = 700.0  # kg/m^3: wood
_MOST_BYTES = 50 * MB
_MOST_TRIANGLES = 500_000
_MOST_PARTS = 32
_LARGEST_TEXTURE = (2048, 2048)
_THINNEST = 1e-4  # m
_FARTHEST = 1e9  # in the file's unit
_CONVEX = 0.98  # of its hull's volume, from which a closed mesh counts as that hull


def read_solid(path: Path, scale: float, mass: float | None, longest: float) -> Link:
    """A mesh as a link. `scale` is the file's unit in m, which must be wrong if the mesh is over `longest` m long.

    An OBJ file keeps the colours and textures that lie in or under its folder, unless the scene gives a colour. CoACD
    splits a concave mesh into at most 32 convex parts, which are cached. Without CoACD it collides as its convex hull.
    """
    require("meshes", f"the mesh {path.name}")
    import trimesh

    parts = _parts(path, scale)
    whole = trimesh.util.concatenate([trimesh.Trimesh(part.vertices, part.faces) for part in parts])
    whole.merge_vertices()
    if (length := whole.extents.max()) > longest:
        advice = "if it is drawn in mm, give it scale = 0.001 in a scene file"
        raise SetupError(f"{path} is {length:g} m long, and {longest:g} m is the most; {advice}")
    centred = whole.vertices - whole.vertices.mean(axis=0)
    if np.ptp(centred @ np.linalg.eigh(centred.T @ centred)[1][:, 0]) < _THINNEST:
        raise SetupError(f"{path} is thinner than {_THINNEST * 1000:g} mm; give it a thickness, or check its scale")
    hulls = _hulls(path, whole)
    bodies = [whole] if whole.is_volume else [trimesh.load_mesh(hull).convex_hull for hull in hulls]
    density = mass / sum(body.volume for body in bodies) if mass else DENSITY
    inertials = (Inertial(density * each.volume, each.center_mass, density * each.moment_inertia) for each in bodies)
    collisions = [Shape("mesh", (1, 1, 1), np.eye(4), mesh=str(hull)) for hull in hulls]
    return Link(path.stem, combined(inertials), collisions, [_visual(part) for part in parts])


def obj_file(vertices: np.ndarray, faces: np.ndarray, uv: np.ndarray | None = None) -> bytes:
    file = io.BytesIO()
    np.savetxt(file, vertices, "v %.8g %.8g %.8g")
    if uv is None:
        np.savetxt(file, faces + 1, "f %d %d %d")
    else:
        np.savetxt(file, uv, "vt %.6g %.6g")
        np.savetxt(file, np.repeat(faces + 1, 2, axis=1), "f %d/%d %d/%d %d/%d")
    return file.getvalue()


def stored(files: Files) -> Path:
    """A folder with these files, for readers that take only paths."""
    return cached_folder(f"shape-{digest(*files.values())}", lambda: files)


def colour_of(part: "Trimesh") -> Colour | None:
    material = getattr(part.visual, "material", None)
    return None if material is None else tuple(channel / 255 for channel in material.main_color.tolist())


def _parts(path: Path, scale: float) -> list["Trimesh"]:
    """The file's meshes in m, one for each material."""
    import trimesh

    check_size(path, _MOST_BYTES)
    try:
        loaded = (_read_obj(path) if path.suffix.lower() == ".obj" else trimesh.load(path, force="scene")).dump()
    except SetupError:
        raise
    except Exception as error:  # each format's reader has errors of its own
        raise SetupError(f"cannot read the mesh {path}: {error}; export it as STL or OBJ") from None
    parts = [part for part in loaded if isinstance(part, trimesh.Trimesh) and len(part.faces)]
    if not all(part.vertices.shape[1:] == (3,) and (np.abs(part.vertices) < _FARTHEST).all() for part in parts):
        raise SetupError(f"{path} has a vertex that is not three numbers under {_FARTHEST:g}; export it as STL or OBJ")
    parts = [part.apply_scale(scale) for part in parts]
    if not 0 < (count := sum(len(part.faces) for part in parts)) <= _MOST_TRIANGLES:
        raise SetupError(f"{path} holds {count:,} triangles; export it as STL or OBJ, with 4 to {_MOST_TRIANGLES:,}")
    if any(getattr(part.visual, "uv", None) is not None and _texture(part) is None for part in parts):
        log.info("%s is drawn without a texture: it names none that is in or under its folder", path)
    return parts


def _read_obj(path: Path) -> "Scene":
    """trimesh alone takes a byte-order mark for part of the first line, and knows neither tabs nor backslashes."""
    import trimesh

    def plain(text: Path) -> bytes:
        return re.sub(r"\r\n?", "\n", read_text(text, _MOST_BYTES)).replace("\t", " ").encode()

    class _Beside(trimesh.resolvers.FilePathResolver):  # type: ignore[misc]
        def get(self, name: str) -> bytes:
            name = name.strip().replace("\\", "/")
            return plain(path.parent / name) if name.lower().endswith(".mtl") else bytes(super().get(name))

    return trimesh.load(io.BytesIO(plain(path)), "obj", resolver=_Beside(str(path)), force="scene")


def _texture(part: "Trimesh") -> bytes | None:
    """The part's texture as a PNG file, if it has one."""
    image = getattr(getattr(part.visual, "material", None), "image", None)
    if image is None or part.visual.uv is None or image.size == (2, 2):  # that size is trimesh's stand-in
        return None
    image = image.convert("RGB")
    image.thumbnail(_LARGEST_TEXTURE)
    image.save(file := io.BytesIO(), "PNG", compress_level=1)
    return file.getvalue()


def _visual(part: "Trimesh") -> Shape:
    if texture := _texture(part):
        folder = stored({"part.obj": obj_file(part.vertices, part.faces, part.visual.uv), "texture.png": texture})
        return Shape("mesh", (1, 1, 1), np.eye(4), (1, 1, 1, 1), str(folder / "part.obj"), str(folder / "texture.png"))
    folder = stored({"part.obj": obj_file(part.vertices, part.faces)})
    return Shape("mesh", (1, 1, 1), np.eye(4), colour_of(part), str(folder / "part.obj"))


def _hulls(path: Path, mesh: "Trimesh") -> list[Path]:
    hull = mesh.convex_hull
    if not (mesh.is_watertight and abs(mesh.volume) > _CONVEX * hull.volume):
        if importlib.util.find_spec("coacd"):
            name = f"convex-parts-{digest(mesh.vertices.tobytes(), mesh.faces.tobytes())}"
            return sorted(cached_folder(name, lambda: _decompose(path, mesh)).glob("*.obj"))
        log.warning("%s collides as its convex hull; to keep its hollows, run pip install coacd", path)
    return [stored({"hull.obj": obj_file(hull.vertices, hull.faces)}) / "hull.obj"]


def _decompose(path: Path, mesh: "Trimesh") -> Files:
    import coacd

    log.warning("%s is concave, so it is split into convex parts; that can take minutes, once", path)
    coacd.set_log_level("off")
    parts = coacd.run_coacd(coacd.Mesh(mesh.vertices, mesh.faces), max_convex_hull=_MOST_PARTS, mcts_iterations=60)
    return {f"{index:02}.obj": obj_file(*part) for index, part in enumerate(parts)}
