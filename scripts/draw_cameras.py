"""Draws the four frames of docs/images.md, and prints what each effect costs. Usage: draw_cameras.py OUT.jpg

The pictures that stand in for photographs are computed here.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from franka_sim._util.paths import SCENES
from franka_sim.world.sensors.gl import choose_backend_here

choose_backend_here()

from franka_sim.server.rig.rig import SimulatedRig  # noqa: E402
from franka_sim.world.scene.loader import load_scene  # noqa: E402
from franka_sim.world.sensors.cameras import CameraRenderer  # noqa: E402
from franka_sim.world.sensors.scenery import Scenery, Shot  # noqa: E402

SIZE = (480, 300)
SCENE = (SCENES / "pick-place.toml").read_text()
VIEW = "[cameras.view]\nposition = [1.25, 0.8, 0.62]\nlook_at = [0.3, 0, 0.2]\n"
LENS = "size = [480, 300]\nfx = 330\nfy = 330\ncx = 239.5\ncy = 149.5\ndistortion = [-0.25, 0.08, 0, 0, 0]\n"
BACKGROUND = 'background = "cloth.png"\n'
PROPS = """
[objects]
tin = { shape = "cylinder", size = [0.05, 0.15], position = [0.74, 0.12, 0.125], rpy = [0, 0, 4], texture = "can.png" }
carton = { shape = "box", size = [0.06, 0.2, 0.16], position = [0.72, -0.3, 0.13], texture = "can.png" }
ball = { shape = "sphere", size = [0.05], position = [0.7, 0.38, 0.1], colour = [0.9, 0.5, 0.1] }
"""


def paint(folder: Path) -> None:
    dice = np.random.default_rng(0)
    label = Image.new("RGB", (600, 300), (190, 40, 35))
    pen = ImageDraw.Draw(label)
    pen.rectangle((0, 90, 600, 210), (245, 235, 205))
    pen.text((300, 150), "SOUP", (40, 60, 40), anchor="mm", font_size=80)
    label.save(folder / "can.png")
    shelves = Image.new("RGB", (1000, 660), (95, 72, 50))
    pen = ImageDraw.Draw(shelves)
    for foot in range(100, 700, 110):
        pen.rectangle((0, foot, 1000, foot + 10), (200, 170, 125))
        for left in range(0, 1000, 13):
            pen.rectangle(
                (left, foot - dice.integers(55, 90), left + 11, foot),
                tuple(dice.integers(70, 140, 3) + dice.integers(90)),
            )
    shelves.save(folder / "shelves.png")
    down, across = np.mgrid[:600, :960]
    checks = ((across - 480) * 900 // (down + 500) // 60 % 2 + 900_000 // (down + 500) // 70 % 2)[..., None]
    cloth = (232, 228, 215) - checks * (55, 38, 18) + dice.normal(0, 5, (600, 960, 1))
    Image.fromarray(cloth.clip(0, 255).astype(np.uint8)).filter(ImageFilter.SMOOTH).save(folder / "cloth.png")


def cameras_of(folder: Path, text: str, seed: int | None = 0) -> CameraRenderer:
    (folder / "scene.toml").write_text(text)
    rig = SimulatedRig(config := load_scene(folder / "scene.toml"))
    rig.reset(randomize=False)
    scenery = Scenery(config, textured=True)
    scenery.show(rig.plant.positions, rig.appearance(), Shot(0, seed))
    return CameraRenderer(scenery)


def cost(draw: Callable[[str, int, int], object]) -> str:
    """The CPU's milliseconds for a frame, at two sizes."""

    def milliseconds(frame: Callable[[], object]) -> float:
        start = time.process_time()
        frame()
        return 1000 * (time.process_time() - start)

    sizes = ((320, 240), (640, 480))
    return " | ".join(
        f"{np.median([milliseconds(partial(draw, 'view', *size)) for _ in range(9)]):.0f}" for size in sizes
    )


def main(folder: Path) -> None:
    paint(folder)
    fine = 'camera_quality = "high"\n' + SCENE + VIEW
    dressed = SCENE.replace("solid = false", 'solid = false\npictures.back = "shelves.png"') + PROPS + VIEW
    ideal, usual = (cameras_of(folder, SCENE + VIEW, seed) for seed in (None, 0))
    high, wide, matted = (cameras_of(folder, text) for text in (fine, dressed + LENS, fine + BACKGROUND))
    depth = usual.depth("view", *SIZE)
    grey = np.where(depth > 0, np.interp(depth, (500, 1800, 4500), (255, 130, 60)), 0).astype(np.uint8)
    rows = (
        [high.colour("view", *SIZE), np.dstack([grey] * 3)],
        [each.colour("view", *SIZE) for each in (wide, matted)],
    )
    Image.fromarray(np.vstack([np.hstack(row) for row in rows])).save(sys.argv[1], quality=85)
    for title, draw in {
        "Colour, ideal sensors": ideal.colour,
        "Colour": usual.colour,
        "Colour, with distortion": cameras_of(folder, SCENE + VIEW + LENS).colour,
        "Colour, with a background": cameras_of(folder, SCENE + VIEW + BACKGROUND).colour,
        "Colour, `high` quality": high.colour,
        "Depth, ideal sensors": ideal.depth,
        "Depth": usual.depth,
    }.items():
        print(f"| {title} | {cost(draw)} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
