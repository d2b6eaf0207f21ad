"""Gymnasium environments: `gymnasium.make("franka_sim.gym:FrankaSim/PickPlace-v0")`. See docs/gymnasium.md."""

from typing import Any

from franka_sim._util.extras import require
from franka_sim._util.paths import SCENES
from franka_sim.world.sensors import gl  # noqa: F401  It must see every fork from here on.

__all__: list[str] = []


class _SinglesWrappers(tuple[object, ...]):
    """Wrappers that `gymnasium.make` applies and `make_vec` does not count.

    It refuses a vector entry point to an environment that has any, and ours applies them itself.
    """

    def __len__(self) -> int:
        return 0


def _register() -> None:
    require("gym", "franka_sim.gym")
    from gymnasium.envs.registration import WrapperSpec, register

    names = sorted(path.stem for path in SCENES.glob("*.toml"))
    scenes = {name.title().replace("-", ""): {"scene": name} for name in names}
    single, vector = "franka_sim.apps.learning.env", "franka_sim.apps.learning.vector"
    wrappers: Any = _SinglesWrappers([WrapperSpec("SaveTruncated", f"{single}:SaveTruncated", {})])
    for name, arguments in {"Scene": {}, **scenes}.items():
        register(
            f"FrankaSim/{name}-v0",
            f"{single}:FrankaEnv",
            vector_entry_point=f"{vector}:FrankaVectorEnv",
            additional_wrappers=wrappers,
            kwargs=arguments,
        )


_register()
