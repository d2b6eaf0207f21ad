"""The rules of a scene file that its schema cannot state."""

import math
import os
import re
from pathlib import Path

from franka_sim._util.schema import Invalid, one_of
from franka_sim.api.variations import NAMES
from franka_sim.robot.description.files import MESH_SUFFIXES
from franka_sim.world.physics.props import BENCH, MOUNT, SIZES, WALLS, Camera, Furniture, Light
from franka_sim.world.scene.presets import PRESETS, Preset
from franka_sim.world.scene.schema import EVERY, Randomization, Scene

MOST_ENTRIES = 500
NOISY = (
    "q",
    "dq",
    "theta",
    "dtheta",
    "tau_J",
    "dtau_J",
    "tau_ext_hat_filtered",
    "O_F_ext_hat_K",
    "K_F_ext_hat_K",
    "O_T_EE",
)
BASE = "base"
"""The key in `randomize` for where the mobile base starts, unless a camera has that name."""
_POSE = ("x", "y", "z", "roll", "pitch", "yaw")
_SURFACE = ("colour", "texture", "friction", "joints")
_OF_ROBOTS = tuple(name for name in NAMES if name not in ("mass", "friction"))
_VARIABLE = {
    "an object": (*_POSE, *_SURFACE, "mass"),
    "furniture": (*_POSE, *_SURFACE),
    "a light": ("x", "y", "z", "intensity"),
    "a camera": (*_POSE, "exposure", "background"),
    "a part of the room": ("colour", "texture"),
    "the floor": ("colour", "texture", "friction"),
    "the base": ("x", "y", "yaw"),
    "an arm": (),
}
_CALIBRATION = ("fx", "fy", "cx", "cy")
_TOPICS = ("image_topic", "depth_topic", "info_topic")
_ROS_NAME = re.compile(r"(?a)/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*")
_LONGEST_NAME = 200


def check_scene(scene: Scene, preset: Preset) -> None:
    """Checks all that needs no robot description. The rig checks the keyframes' joints and the cameras' links."""
    seen: set[str] = set()
    reserved = ["floor", MOUNT, *sorted({role for preset in PRESETS.values() for role in preset.robots}), *scene.arms]
    room = [WALLS, *[BENCH] * bool(scene.room.bench)] if scene.room else []
    reserved += room
    for table in ("furniture", "objects", "lights", "cameras"):
        if len(getattr(scene, table)) > MOST_ENTRIES:
            raise Invalid(table, f"it may have {MOST_ENTRIES} entries at most")
        for name, entry in getattr(scene, table).items():
            key = f"{table}.{name}"
            if not re.fullmatch(r"\w[\w-]{0,63}", name):
                raise Invalid(key, "a name has 1 to 64 letters, digits, underscores and, after the first, hyphens")
            if table != "cameras" and (name in seen or name in reserved):
                raise Invalid(key, f"the name is taken, by another entry or as one of {', '.join(reserved)}")
            seen.add(name)
            if not isinstance(entry, Camera | Light):
                _check_prop(key, entry)
            elif entry.position == entry.look_at:
                raise Invalid(f"{key}.look_at", "it must differ from position")
    _check_cameras(scene)
    _check_description(scene)
    for role in scene.payload:
        one_of("payload", role, preset.arms)
    one_of("start", scene.start, scene.all_keyframes)
    for name, keyframe in scene.keyframes.items():
        for moved in keyframe.objects:
            one_of(f"keyframes.{name}.objects", moved, scene.objects)
    cameras = [*scene.cameras, *map(preset.wrist_camera, preset.arms), preset.camera]
    kinds = dict.fromkeys(preset.arms, "an arm") | ({BASE: "the base"} if preset.base else {})
    kinds |= dict.fromkeys(cameras, "a camera") | {"floor": "the floor"} | dict.fromkeys(scene.lights, "a light")
    kinds |= dict.fromkeys(room, "a part of the room")
    kinds |= dict.fromkeys(scene.furniture, "furniture") | dict.fromkeys(scene.objects, "an object")
    for name, ranges in scene.randomize.items():
        if name != EVERY or ranges != Randomization(**ranges.variations):  # type: ignore[arg-type]
            one_of("randomize", name, kinds)
            _check_ranges(f"randomize.{name}", ranges, kinds[name], name in preset.robots)
    for name in scene.sensors.noise:
        one_of("sensors.noise", name, NOISY)
    if abs(scene.sensors.latency * 1000 - round(scene.sensors.latency * 1000)) > 1e-6:
        raise Invalid("sensors.latency", "it must be whole milliseconds, in seconds, such as 0.002")


def _check_prop(key: str, prop: Furniture) -> None:
    if prop.damping and not prop.stiffness:
        raise Invalid(f"{key}.damping", "it is for a soft surface; give its stiffness too, in N/m")
    if prop.contact == "own" and (prop.stiffness or not prop.mjcf):
        raise Invalid(f"{key}.contact", "'own' keeps the settings of an MJCF file, so it needs mjcf, and no stiffness")
    if prop.scale and not prop.mesh:
        raise Invalid(f"{key}.scale", "it is for a mesh")
    if file := prop.mjcf or prop.mesh:
        source, title = ("mjcf", "MJCF file") if prop.mjcf else ("mesh", "mesh")
        for name in ("shape", "size", "mass", "mesh") if prop.mjcf else ("shape", "size"):
            if getattr(prop, name, None):
                raise Invalid(f"{key}.{name}", f"leave it out, because the {title} gives it")
        _check_file(f"{key}.{source}", file)
        if prop.mesh and Path(file).suffix.lower() not in MESH_SUFFIXES:
            raise Invalid(f"{key}.mesh", "it must be an STL or an OBJ file; export it as one")
    elif not prop.shape:
        raise Invalid(f"{key}.shape", f"give one of {', '.join(SIZES)}, or a file as mesh or mjcf")
    elif len(prop.size) != len(SIZES[prop.shape]):
        raise Invalid(f"{key}.size", f"a {prop.shape} needs [{', '.join(SIZES[prop.shape])}] in m")


def _check_file(key: str, file: str) -> None:
    if not os.path.isfile(file):
        raise Invalid(key, f"there is no file {file}; a path counts from the scene file's folder")


def _check_description(scene: Scene) -> None:
    if scene.description is not None:
        _check_file("description", scene.description)
    elif scene.xacro:
        raise Invalid("xacro", "these are the arguments of a description, and the scene names none")
    for root in scene.mesh_roots:
        if not os.path.isdir(root):
            raise Invalid("mesh_roots", f"there is no folder {root}; a path counts from the scene file's folder")


def _check_cameras(scene: Scene) -> None:
    named: set[str] = set()
    for name, camera in scene.cameras.items():
        key = f"cameras.{name}"
        if sum(aim is not None for aim in (camera.look_at, camera.rpy, camera.quaternion)) != 1:
            raise Invalid(f"{key}.look_at", "aim the camera with one of look_at, rpy and quaternion")
        if camera.quaternion and abs(math.hypot(*camera.quaternion) - 1) > 0.01:
            raise Invalid(f"{key}.quaternion", "it must be w, x, y, z, with a length of 1")
        if any(getattr(camera, figure) is not None for figure in _CALIBRATION):
            if missing := [each for each in ("size", *_CALIBRATION) if getattr(camera, each) is None]:
                raise Invalid(f"{key}.{missing[0]}", "a calibration needs fx, fy, cx, cy and size = [width, height]")
            if camera.fovy:
                raise Invalid(f"{key}.fovy", "leave it out, because fy gives it")
            for figure, pixels in zip(("cx", "cy"), camera.size or (), strict=True):
                if getattr(camera, figure) > pixels:
                    raise Invalid(f"{key}.{figure}", f"it is outside the image's {pixels} pixels; is size right?")
        for part in ("frame", *_TOPICS):
            if (given := getattr(camera, part)) is None:
                continue
            if len(given) > _LONGEST_NAME or not _ROS_NAME.fullmatch(given) or (part, given[0]) == ("frame", "/"):
                rule = f"at most {_LONGEST_NAME} letters, digits, underscores and slashes between words"
                raise Invalid(f"{key}.{part}", f"{given!r:.80} is not a ROS name: {rule}")
            if given in named:
                raise Invalid(f"{key}.{part}", f"{given} is named twice")
            named.add(given)
        if camera.image_topic and not camera.info_topic:
            if (beside := "".join(camera.image_topic.rpartition("/")[:2]) + "camera_info") in named:
                raise Invalid(f"{key}.info_topic", f"give one, because another camera has {beside}")
            named.add(beside)


def _check_ranges(key: str, ranges: Randomization, kind: str, is_robot: bool) -> None:
    spans = {name: getattr(ranges, name) for name in (*_POSE, "intensity", "exposure")}
    for name, bounds in (spans | {f"joints.{name}": span for name, span in ranges.joints.items()}).items():
        if bounds and bounds[0] > bounds[1]:
            raise Invalid(f"{key}.{name}", "a range is [lowest, highest]")
    *others, last = valid = _VARIABLE[kind] + _OF_ROBOTS * is_robot
    if kind == "an arm" and ranges == Randomization():
        raise Invalid(key, f"it is empty; {kind} takes {', '.join(others)} and {last}")
    for name, default in vars(Randomization()).items():
        if getattr(ranges, name) != default and name not in valid:
            hint = "it is for lights; " * (name == "intensity")
            raise Invalid(f"{key}.{name}", f"{hint}{kind} takes {', '.join(others)} and {last}")
