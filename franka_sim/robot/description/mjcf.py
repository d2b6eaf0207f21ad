"""Reads a user's MJCF file, for an object or a tool.

robosuite, and so LIBERO and RoboCasa, never give an object's file to MuJoCo. They copy its body `object` and the first
asset of each name into a model of their own, whose angles are in rad and whose mass comes from the geoms of group 0.
RoboCasa's hinged cabinets cannot be read, because only its Python code completes them.
"""

import html
import logging
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from franka_sim._util.errors import SetupError
from franka_sim._util.files.text import LARGEST_MODEL, check_size, read_text

if TYPE_CHECKING:
    import mujoco

log = logging.getLogger(__name__)

_ROBOSUITES_BODY = "worldbody/body/body[@name='object']"
_REFERENCE = re.compile(r"""(?s)<!--.*?-->|<(include|model)\s[^<>]*?\bfile\s*=\s*(["'])([^<>]*?)\2""")
_DRAWN, _HIDDEN = 2, 3  # groups of geoms


def read_mjcf(path: Path, friction: float = 1.0) -> tuple["mujoco.MjSpec", "mujoco.MjModel"]:
    """The file's spec, and a model compiled from a copy of it. `friction` is for the geoms that the file gives none."""
    import mujoco

    text = read_text(path, LARGEST_MODEL)
    try:
        root = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError:  # MuJoCo's reader is more lenient, and explains what it refuses
        root = Element("mujoco")
    name = str(path if path.suffix == ".xml" else f"{path}.xml")  # MuJoCo chooses its reader by the ending
    is_robosuites = root.find(_ROBOSUITES_BODY) is not None
    is_edited = _drop_surplus(root)
    try:
        if is_edited:
            text = ElementTree.tostring(root, encoding="unicode")
        with mujoco.MjVfs() as files:
            for each, data in _with_default(name, text, f'<default><geom friction="{friction!r}"/></default>').items():
                files[each] = data
            spec = mujoco.MjSpec.from_file(name, vfs=files)
        if is_robosuites:
            _as_in_robosuite(spec, root)
            _drop_missing_looks(spec, path)
        _count_excluded_mass(spec)
        model = spec.copy().compile()
        model.names.decode()
    except UnicodeDecodeError:
        raise SetupError(f"{path} includes a file that is not UTF-8; save it as UTF-8") from None
    except (OSError, ValueError, RecursionError) as error:
        problem = re.sub(r", line \d+", "", str(error)) if is_edited else str(error)  # the lines are not the file's
        raise SetupError(f"MuJoCo cannot load {path}: {problem.strip().replace(name, str(path))}") from None
    return spec, model


def _with_default(name: str, text: str, default: str) -> dict[str, bytes]:
    """By path: a model and all that it attaches, at any depth, each with this default before any of its own."""
    models = {name: text}
    included: dict[tuple[str, str], bytes] = {}  # by the model's path, and its own

    def follow(source: str, content: str, within: list[str]) -> None:
        """MuJoCo looks for a model beside the file that names it, and for an include first beside its own model."""
        for tag, _, written in _REFERENCE.findall(content):
            written = html.unescape(written).replace("\\", "/")
            folders = map(os.path.dirname, [within[-1], source] if tag == "include" else [source])
            path = next(filter(os.path.isfile, (os.path.normpath(Path(each, written)) for each in folders)), "")
            if tag == "model" and path in within:  # MuJoCo would crash
                raise ValueError(f"{path} attaches itself; remove its <model> from {source}")
            if tag == "model" and path and path not in models and not path.endswith(".mjb"):
                models[path] = read_text(Path(path), LARGEST_MODEL)
                follow(path, models[path], [*within, path])
            elif tag == "include" and path and (within[-1], path) not in included:
                check_size(Path(path), LARGEST_MODEL)
                included[within[-1], path] = data = Path(path).read_bytes()
                follow(path, data.decode(errors="replace"), within)

    follow(name, text, [name])
    # For a path that it is not given, MuJoCo takes one of the same name in any folder, before it looks on the disk.
    taken = {Path(path).name.lower() for path in models}
    files = {path: data for (_, path), data in included.items() if Path(path).name.lower() in taken}
    return files | {path: re.sub(r"<mujoco\b[^>]*>", rf"\g<0>{default}", models[path]).encode() for path in models}


def _drop_surplus(root: Element) -> bool:
    """Takes out LIBERO's <region>s, and assets that repeat a kind and a name. Returns whether there were any."""
    surplus = [(body, each) for body in root.iterfind(f"{_ROBOSUITES_BODY}/..") for each in body.findall("region")]
    first: dict[tuple[str, str], Element] = {}
    for assets in root.iterfind("asset"):
        for each in assets:
            if (name := each.get("name")) and first.setdefault((each.tag, name), each) is not each:
                surplus.append((assets, each))
    for parent, each in surplus:
        parent.remove(each)
    return bool(surplus)


def _as_in_robosuite(spec: "mujoco.MjSpec", root: Element) -> None:
    if root.find("compiler[@angle]") is None and root.find("include") is None:
        spec.compiler.degree = False
    if any(geom.group == 0 for geom in spec.geoms):
        _regroup(spec)
    body = spec.body("object")
    body.pos = body.parent.pos = (0, 0, 0)  # the scene places it


def _regroup(spec: "mujoco.MjSpec") -> None:
    """Only the geoms of group 0 weigh, and they are drawn only on a body that has none of group 1 to show."""
    for body in spec.bodies:
        has_looks = any(geom.group == 1 and geom.rgba[3] > 0 for geom in body.geoms)
        for geom in body.geoms:
            geom.group = (_HIDDEN if has_looks else _DRAWN) if geom.group == 0 else 1 if geom.group < _HIDDEN else 4
    spec.compiler.inertiagrouprange = (_DRAWN, _HIDDEN)


def _drop_missing_looks(spec: "mujoco.MjSpec", path: Path) -> None:
    """Such a file may count on textures and materials that its arena or its Python class supplies."""
    import mujoco

    folder = path.parent / spec.compiler.texturedir
    missing = []
    for texture in spec.textures:
        if texture.file and not os.path.isfile(folder / texture.file.replace("\\", "/")):
            missing.append(texture.file)
            texture.file, texture.width, texture.height = "", 1, 1
            texture.builtin, texture.rgb1, texture.rgb2 = mujoco.mjtBuiltin.mjBUILTIN_FLAT, (1, 1, 1), (1, 1, 1)
    textures, materials = ({"", *(each.name for each in kind)} for kind in (spec.textures, spec.materials))
    for material in spec.materials:
        for role, name in enumerate(material.textures):
            if name not in textures:
                missing.append(name)
                material.textures[role] = ""
    for shape in (*spec.geoms, *spec.sites):
        if shape.material not in materials:
            missing.append(shape.material)
            shape.material = ""
    if missing:
        log.warning("%s is drawn without what it lacks: %s", path, ", ".join(dict.fromkeys(missing)))


def _count_excluded_mass(spec: "mujoco.MjSpec") -> None:
    """If `inertiagrouprange` leaves the object or a moving part without mass, the groups that collide count too."""
    import mujoco

    low, high = spec.compiler.inertiagrouprange

    def has_mass(part: "mujoco.MjsBody") -> bool:
        bodies, geoms = (part.find_all(kind) for kind in (mujoco.mjtObj.mjOBJ_BODY, mujoco.mjtObj.mjOBJ_GEOM))
        return any(body.explicitinertial for body in (part, *bodies)) or any(low <= g.group <= high for g in geoms)

    if not all(map(has_mass, [spec.worldbody, *(body for body in spec.bodies if body.joints)])):
        groups = [low, high, *(geom.group for geom in spec.geoms if geom.contype or geom.conaffinity)]
        spec.compiler.inertiagrouprange = (min(groups), max(groups))
