"""A mesh file as a modelling program exports it."""

import trimesh
from PIL import Image


def textured_block(folder):
    """block.obj, a cube of 20 cm. Its texture makes the upper half magenta, and the lower half green."""
    box, texture = trimesh.creation.box((0.2, 0.2, 0.2)), Image.new("RGB", (16, 16), "lime")
    texture.paste("magenta", (0, 0, 16, 8))
    texture.save(folder / "paint.png")
    lines = ["mtllib block.mtl", "usemtl paint"]
    lines += (f"v {x} {y} {z}\nvt 0.5 {0.5 + 4 * z}" for x, y, z in box.vertices)
    lines += (f"f {a}/{a} {b}/{b} {c}/{c}" for a, b, c in box.faces + 1)
    (folder / "block.obj").write_text("\n".join(lines))
    (folder / "block.mtl").write_text("newmtl paint\nKd 1 1 1\nmap_Kd paint.png\n")
