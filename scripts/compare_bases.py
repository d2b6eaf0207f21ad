"""Takes the mobile base through the same trials on MuJoCo and on Genesis, and prints what each engine makes of them.

The trials run at 0.2 m/s with ideal sensors. On Genesis 1.7.0, a pushed 5 kg crate ends at x = 719.492 mm, against
MuJoCo's 719.496. The cart, whose drive has 200 N, presses with a mean of 261 N, against MuJoCo's 207 N.
"""

import math
import tempfile
from pathlib import Path

import franka_sim

_LANES = ("floor", "sill", "ramp", "kerb", "crate", "cart")  # 4 m apart
_SCENE = """
version = 1
rig = "mobile-duo"
furniture.sill = { shape = "box", size = [0.04, 2, 0.002], position = [0.36, 4, 0.001] }
furniture.ramp = { shape = "box", size = [3, 2, 0.02], position = [0, 8, 0.14], rpy = [0, -0.087266, 0] }
furniture.kerb = { shape = "box", size = [0.2, 2, 0.1], position = [0.65, 12, 0.05] }
objects.crate = { shape = "box", size = [0.2, 0.2, 0.2], position = [0.55, 16, 0.1], mass = 5 }
furniture.cart = { shape = "box", size = [0.2, 0.2, 0.2], position = [0, 20.5, 0.2] }
""" + "".join(f"keyframes.{lane}.base = [0, {4 * index}, 0]\n" for index, lane in enumerate(_LANES))


def trials(physics: str) -> dict[str, float]:
    """Each figure under its name, which ends in its unit."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "trials.toml")).write_text(_SCENE)
        rig = franka_sim.Rig(path, physics=physics, sensors="ideal", allow_incidents=True)

    def pose() -> list[float]:
        base = rig.state()["robots"]["base"]["base"]
        return [1000 * each for each in (*base["position"], *base["rpy"])]

    def drive(lane: str, ticks: int, vy: float = 0.0, wz: float = 0.0) -> None:
        rig.reset(keyframe=lane)
        rig.tick({"base.vx": 0.2, "base.vy": vy, "base.wz": wz}, ticks)

    def creep() -> float:
        before = pose()
        rig.tick(ticks=1000)
        return math.dist(before[:3], pose()[:3])

    def forces(prop: str, ticks: int) -> list[float]:
        found = []
        for _ in range(ticks):
            rig.tick()
            contacts = [each["force"] for each in rig.contacts()["contacts"] if prop in each["owners"]]
            found.append(math.hypot(*map(sum, zip(*contacts, strict=True))))
        return found

    found: dict[str, float] = {}
    drive("floor", 2000, 0.1, 0.2)
    x, y, *_, yaw = pose()
    found |= {"a curve: x, mm": x, "a curve: y, mm": y, "a curve: yaw, mrad": yaw}
    drive("sill", 2000)
    found |= {"over a 2 mm sill: x, mm": pose()[0], "over a 2 mm sill: yaw, mrad": pose()[5]}
    drive("ramp", 1000)
    rig.tick({"base.vx": 0}, 2000)
    found |= {"up a ramp of 5 degrees: x, mm": pose()[0], "creep on that ramp in 1 s, mm": creep()}
    drive("kerb", 700)
    found["into a kerb at 0.2 m/s: peak, N"] = max(forces("kerb", 800))
    drive("crate", 1500)
    found["pushing a 5 kg crate: its x, mm"] = 1000 * rig.state()["objects"]["crate"]["position"][0]
    rig.reset(keyframe="cart")
    rig.move_obstacle("cart", [{"position": [0, 20, 0.2]}], speed=0.2)
    pressing = forces("cart", 2000)
    found["hit by a cart at 0.2 m/s: peak, N"] = max(pressing)
    found["pressed by that cart with 200 N: mean, N"] = sum(pressing[-500:]) / 500
    return found


if __name__ == "__main__":
    ours, theirs = trials("mujoco"), trials("genesis")
    print(f"{'':44}{'MuJoCo':>10}{'Genesis':>10}")
    for name, value in ours.items():
        print(f"{name:44}{value:10.3f}{theirs[name]:10.3f}")
