"""What a policy or a dataset was made with: its kind of action, its rate, its scene and its cameras.

This module does not import lerobot.
"""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

_ENDINGS = {
    ".delta": ("joint_delta",),
    ".step": ("droid",),
    ".torque": ("torque",),
    ".drx": ("ee_delta",),
    ".qw": ("ee_pose", "cartesian_impedance"),
    "": ("joint_position", "joint_impedance"),
}
"""The controls whose actions have a name with that ending. The first is what a dataset without a note has had."""


@dataclass(frozen=True)
class Origin:
    """For each option that a dataset or a policy fixes, the values that fit it. The first of them is the default."""

    name: str = ""
    fitting: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)
    scene: str | None = None
    """Only a default, since a policy may be tried in any scene."""
    action_names: tuple[str, ...] = ()

    def choose(self, flag: str, option: str, given: Any, default: Any) -> Any:
        """The option's value. Raises ValueError if the given one does not fit."""
        fitting = self.fitting.get(option)
        if given is None:
            return fitting[0] if fitting else default
        if fitting and given not in fitting:
            raise ValueError(f"{flag} is {given}, but {self.name} has {fitting[0]}; leave {flag} out")
        return given


def feature(name: str) -> str:
    """A dataset's name as LeRobot's robots have it. lerobot-rollout drops a number that is no `.pos` or `.vel`."""
    return f"{name}.vel" if name in ("base.vx", "base.vy", "base.wz") else f"{name}.pos"


def of_dataset(root: Path) -> Origin:
    """The origin of the dataset in that folder, which is empty if there is none."""
    if not (info := _read(root / "meta/info.json")):
        return Origin()
    names = info["features"].get("action", {}).get("names")
    names = [name.removesuffix(".pos").removesuffix(".vel") for name in names] if isinstance(names, list) else []
    episodes = _read(root / "meta/franka_sim.json").get("episodes", [])
    noted = tuple(dict.fromkeys(episode["control"] for episode in episodes if "control" in episode))
    by_names = next((each for end, each in _ENDINGS.items() if any(name.endswith(end) for name in names)), ())
    scene = episodes[-1].get("scene", {}).get("name") if episodes else None
    return Origin(f"the dataset {root}", {"control": noted or by_names, "fps": (info["fps"],)}, scene, tuple(names))


def dataset_of_policy(folder: Path, home: Path) -> Path | None:
    """Where the dataset was that lerobot-train has trained this policy on. `home` is LeRobot's folder of datasets."""
    dataset = _read(folder / "train_config.json").get("dataset")
    return Path(dataset.get("root") or home / dataset["repo_id"]) if dataset else None


def check_actions(origin: Origin, size: int | None, names: Collection[str], flag: str) -> None:
    """Raises ValueError unless a rig with these actions takes the dataset's, and a policy's `size` numbers."""
    if origin.action_names and [*origin.action_names] != [*names]:
        theirs = f"{origin.name} has {', '.join(origin.action_names)}"
    elif size not in (None, len(names)):
        theirs = f"the policy gives {size} numbers"
    else:
        return
    raise ValueError(f"the rig's action is {', '.join(names)}, but {theirs}; change {flag}.scene or {flag}.control")


def _read(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except FileNotFoundError:
        return {}
    except (OSError, TypeError, ValueError) as error:
        raise ValueError(f"{path} cannot be read: {error}") from None
