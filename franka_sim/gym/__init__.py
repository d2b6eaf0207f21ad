"""Gymnasium environments: `gymnasium.make("franka_sim.gym:FrankaSim/PickPlace-v0")`. See docs/gymnasium.md."""

from franka_sim._util.extras import require
from franka_sim._util.paths import SCENES

__all__: list[str] = []


def _register() -> None:
    require("gym", "franka_sim.gym")
    import gymnasium

    entry_point = "franka_sim.gym.env:FrankaEnv"
    gymnasium.register("FrankaSim/Scene-v0", entry_point)
    for scene in sorted(path.stem for path in SCENES.glob("*.toml")):
        gymnasium.register(f"FrankaSim/{scene.title().replace('-', '')}-v0", entry_point, kwargs={"scene": scene})


_register()
