"""Gymnasium environments: `gymnasium.make("franka_sim.gym:FrankaSim/PickPlace-v0")`. See docs/gymnasium.md."""

from franka_sim._util.extras import require
from franka_sim._util.paths import SCENES
from franka_sim.world.sensors import gl  # noqa: F401  It must see every fork from here on.

__all__: list[str] = []


def _register() -> None:
    require("gym", "franka_sim.gym")
    from gymnasium.envs.registration import WrapperSpec, register

    names = sorted(path.stem for path in SCENES.glob("*.toml"))
    scenes = {name.title().replace("-", ""): {"scene": name} for name in names}
    module = "franka_sim.apps.learning.env"
    wrappers = (WrapperSpec("SaveTruncated", f"{module}:SaveTruncated", {}),)
    for name, arguments in {"Scene": {}, **scenes}.items():
        register(f"FrankaSim/{name}-v0", f"{module}:FrankaEnv", additional_wrappers=wrappers, kwargs=arguments)


_register()
