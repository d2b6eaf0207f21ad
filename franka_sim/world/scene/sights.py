"""Finds and checks what a scene gives for the eye: its room, textures, photographs and cameras' effects."""

import math
from dataclasses import fields, replace
from pathlib import Path
from typing import TypeVar

from franka_sim._util.errors import SetupError
from franka_sim._util.paths import in_folder
from franka_sim._util.schema import Invalid, one_of
from franka_sim.world.physics.props import NO_TEXTURE, TEXTURES, Bench, Camera, Effects, Furniture, Room, is_photo
from franka_sim.world.scene.presets import Preset
from franka_sim.world.scene.schema import Floor, Randomization, Scene

MOST_PHOTOS = 64
_Surface = TypeVar("_Surface", bound=Furniture | Floor | Room | Bench)


def with_photos(scene: Scene, folder: Path) -> Scene:
    """The scene with each photograph's path resolved against that folder. Each is read once, to refuse a bad one."""
    found: set[str] = set()

    def photo(key: str, written: str) -> str:
        from franka_sim._util.files.photos import read_photo  # it loads Pillow

        if (file := str(in_folder(folder, written))) not in found:
            found.add(file)
            if len(found) > MOST_PHOTOS:
                raise Invalid(key, f"a scene may have {MOST_PHOTOS} photographs at most")
            try:
                read_photo(file, 16)
            except SetupError as error:
                hint = "; a path counts from the scene file's folder" * str(error).startswith("there is no")
                raise Invalid(key, f"{error}{hint}") from None
        return file

    def texture(key: str, given: str) -> str:
        if not set(given) & set("./\\"):
            one_of(key, given, [*TEXTURES, NO_TEXTURE, "or a photograph's file, such as table.jpg"])
        return photo(key, given) if is_photo(given) else given

    def surface(key: str, given: _Surface) -> _Surface:
        return given if given.texture is None else replace(given, texture=texture(f"{key}.texture", given.texture))

    def drawn(key: str, ranges: Randomization) -> Randomization:
        if ranges.texture == ():
            raise Invalid(f"{key}.texture", "the list is empty; give patterns or photographs, or true")
        if not isinstance(ranges.texture, bool):
            ranges = replace(ranges, texture=tuple(texture(f"{key}.texture", each) for each in ranges.texture))
        return replace(ranges, background=tuple(photo(f"{key}.background", each) for each in ranges.background))

    def camera(key: str, given: Camera) -> Camera:
        file = given.background
        return given if file is None else replace(given, background=photo(f"{key}.background", file))

    if room := scene.room:
        pictures = {wall: photo(f"room.pictures.{wall}", file) for wall, file in room.pictures.items()}
        room = replace(surface("room", room), pictures=pictures, bench=room.bench and surface("room.bench", room.bench))
    return replace(
        scene,
        room=room,
        floor=surface("floor", scene.floor),
        furniture={name: surface(f"furniture.{name}", prop) for name, prop in scene.furniture.items()},
        objects={name: surface(f"objects.{name}", prop) for name, prop in scene.objects.items()},
        cameras={name: camera(f"cameras.{name}", each) for name, each in scene.cameras.items()},
        randomize={name: drawn(f"randomize.{name}", each) for name, each in scene.randomize.items()},
    )


def check_sights(scene: Scene, preset: Preset) -> None:
    if scene.room:
        _check_room(scene, scene.room, preset)
    _check_effects("camera_effects", scene.camera_effects, scene)
    for name, camera in scene.cameras.items():
        key = f"cameras.{name}"
        _check_effects(key, camera, scene)
        if camera.distortion:
            _check_lens(f"{key}.distortion", camera)
        for prop in camera.background_shows:
            one_of(f"{key}.background_shows", prop, scene.furniture)
            if name not in scene.backgrounds:
                raise Invalid(f"{key}.background_shows", "it is for a camera with a background")
    for name in scene.backgrounds:
        if name not in scene.cameras or scene.cameras[name].link:
            key = "randomize" if scene.randomize.get(name, Randomization()).background else "cameras"
            problem = "it is for a camera that is fixed in the world; for one that moves, use room.pictures"
            raise Invalid(f"{key}.{name}.background", problem)
    props = scene.furniture | scene.objects
    for name, surface in scene.surfaces.items():
        table = "furniture" if name in scene.furniture else "objects"
        key = f"{table}.{name}" if name in props else {"walls": "room", "bench": "room.bench"}.get(name, name)
        if surface.texture_size and not any(map(is_photo, scene.textures(name))):
            raise Invalid(f"{key}.texture_size", "it is for a photograph as the texture")
        if surface.texture_size and name in props and not props[name].shape:
            raise Invalid(f"{key}.texture_size", "it is for a prop with a shape, and not for a file")


def _check_room(scene: Scene, room: Room, preset: Preset) -> None:
    if room.bench and preset.base:
        raise Invalid("room.bench", "a mobile rig drives on the floor; give it tables as furniture")
    if room.bench and room.bench.height > room.size[2] - 0.5:
        raise Invalid("room.bench.height", "it must be at least 0.5 m under the room's height")
    places: dict[str, tuple[float, ...]] = {f"arms.{role}": a.position for role, a in scene.arms.items() if a.position}
    places = places or {"the rig": scene.all_keyframes[scene.start].base or (0.0, 0.0)}
    for what, place in places.items():
        if any(abs(place[axis] - room.position[axis]) >= room.size[axis] / 2 for axis in range(2)):
            raise Invalid("room.position", f"{what} is outside the room; position is the middle of its floor")


def _check_effects(key: str, effects: Effects, scene: Scene) -> None:
    if effects.depth_range and effects.depth_range[0] >= effects.depth_range[1]:
        raise Invalid(f"{key}.depth_range", "it is [nearest, farthest], in m")
    shared = scene.camera_effects
    noise = shared.depth_noise if effects.depth_noise is None else effects.depth_noise
    if noise and (shared.baseline if effects.baseline is None else effects.baseline) == 0:
        raise Invalid(f"{key}.depth_noise", "it is a stereo sensor's, so give a baseline, or set it to 0")
    for each in fields(Effects) if scene.sensors.kind == "ideal" else ():
        if each.name != "exposure" and getattr(effects, each.name):
            raise Invalid(f"{key}.{each.name}", "ideal sensors have none; leave it out, or choose real sensors")


def _check_lens(key: str, camera: Camera) -> None:
    if len(camera.distortion) not in (4, 5, 8):
        raise Invalid(key, "it has 4, 5 or 8 numbers, in OpenCV's order: k1, k2, p1, p2, k3, k4, k5, k6")
    if not (camera.size and camera.fx and camera.fy and camera.cx is not None and camera.cy is not None):
        raise Invalid(key, "it is part of a calibration; give fx, fy, cx, cy and size too")
    import numpy as np  # a server starts its services before it loads this

    from franka_sim.world.scene.lens import undistorted

    across = (np.linspace(-0.5, camera.size[0] - 0.5, 33) - camera.cx) / camera.fx
    down = (np.linspace(-0.5, camera.size[1] - 0.5, 33) - camera.cy) / camera.fy
    rays = undistorted(np.array(np.meshgrid(across, down)), camera.distortion)
    if rays is None or np.abs(rays).max() > math.tan(1.4):
        advice = "check that the order is k1, k2, p1, p2, k3, and calibrate with the board in the corners too"
        raise Invalid(key, f"no ray within 80° of the axis reaches the image's corners through this lens; {advice}")
