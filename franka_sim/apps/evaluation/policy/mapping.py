"""A mapping: what a policy's keys stand for, and how its actions are run. The defaults are its DROID client's.

openpi gets `prompt`; `observation/exterior_image_1_left` and `observation/wrist_image_left` as 224 x 224 x 3 images;
and `observation/joint_position` and `observation/gripper_position` as float64. It answers with `actions`: seven of
DROID's "joint velocities", which are clipped to ±1, and the gripper.

GR00T (N1.7) gets the prompt under `language`; the same two images under `video`, as 1 x T x 180 x 320 x 3; and
`joint_position`, `gripper_position` and `eef_9d` under `state`, as 1 x T x N float32. Its server says which of those
keys it takes, and which T steps. It answers with an absolute `joint_position`, and `gripper_position`.

In both, the gripper is 0 when open and 1 when closed. An action above 0.5 closes it, and any other opens it.

In a mapping file, a key with a slash or a dot needs quotes, and the prompt and each image need a key of their own. For
an openpi policy that answers with absolute joint positions, `version = 1` and `control = "joint_impedance"` are the
whole file.
"""

from collections.abc import Mapping as Table
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, TypeAlias, cast

from annotated_types import Interval, Len

from franka_sim._util.schema import Invalid, Strict, parse
from franka_sim.api.control import DROID_HZ, Control, Gains, check_gains

VERSION = 1
PROMPT = "prompt"
CAMERA = "camera."
"""How the name of an image begins."""
MOST_HISTORY = 300
"""Steps by which an observation may look back."""
_MOST_ENTRIES = 100  # of a table or a list
_DEEPEST = 4  # tables in tables
_Side = Annotated[int, Interval(ge=16, le=1920)]
Keys: TypeAlias = dict[tuple[str, ...], list[str | float]]
"""By a key's path through nested tables, the names and numbers whose values it has, one after another."""


@dataclass(frozen=True)
class Mapping(Strict):
    """The content of a mapping file, which docs/policies.md describes."""

    version: int
    observation: Annotated[dict[str, object], Len(1)]
    action: Annotated[dict[str, object], Len(1)]
    control: Control
    horizon: Annotated[int, Interval(ge=1, le=1000)]
    """How many rows of a chunk are run."""
    image_size: tuple[_Side, _Side]
    """The width and the height that are sent."""
    draw_width: _Side | None = None
    """The width at which images are drawn before that, if not the camera's own."""
    channels_first: bool = False
    hz: Annotated[float, Interval(ge=1, le=1000)] = DROID_HZ
    steps: Annotated[int, Interval(ge=1, le=1_000_000)] = 600
    round_gripper: bool = True
    gains: Gains | None = None


_CAMERAS = {"exterior_image_1_left": "camera.exterior_1", "wrist_image_left": "camera.wrist"}
_STATE = {"joint_position": "arm.q", "gripper_position": "arm.gripper_closed"}
_DROID: dict[str, dict[str, object]] = {
    "openpi": {
        "observation": {f"observation/{key}": name for key, name in (_CAMERAS | _STATE).items()} | {"prompt": "prompt"},
        "action": {"actions": ["arm", "arm.gripper_closed"]},
        "control": "droid",
        "horizon": 8,
        "image_size": (224, 224),
    },
    "groot": {
        "observation": {"video": _CAMERAS, "state": _STATE | {"eef_9d": "arm.eef_9d"}},
        "action": {"joint_position": "arm", "gripper_position": "arm.gripper_closed"},
        "control": "joint_impedance",
        "horizon": 15,
        "image_size": (320, 180),
    },
}


def read_mapping(protocol: str, path: Path | None) -> Mapping:
    """The protocol's defaults, with each of the file's keys and tables in the place of its own. Raises SetupError."""
    from franka_sim.world.scene.loader import blaming, read_toml

    with blaming(str(path)):
        mapping = parse(Mapping, _DROID[protocol] | (read_toml(path, VERSION) if path else {"version": VERSION}))
        check_gains(mapping.gains, mapping.control)
        keys_of(mapping.action, "action")
        for key, (first, *_) in keys_of(mapping.observation, "observation").items():
            table = "video" if str(first).startswith(CAMERA) else "state"
            if protocol == "groot" and (key[:-1] != (table,) or first == PROMPT):
                problem = "GR00T takes only cameras in [observation.video], and numbers in [observation.state]"
                raise Invalid(".".join(["observation", *key]), problem)
    return mapping


def keys_of(table: Table[str, object], title: str, path: tuple[str, ...] = ()) -> Keys:
    """The entries of a table and of those in it. Raises Invalid."""
    found: Keys = {}
    for key, value in table.items():
        where = ".".join([title, *path, key])
        parts = value if isinstance(value, list) else [value]
        if isinstance(value, dict) and value and len(path) < _DEEPEST:
            found |= keys_of(value, title, (*path, key))
        elif 0 < len(parts) <= _MOST_ENTRIES and all(map(_is_part, parts)):
            found[*path, key] = cast(list[str | float], parts)
        else:
            kinds = f"a name, a list of up to {_MOST_ENTRIES} names and numbers, or a table up to {_DEEPEST} deep"
            raise Invalid(where, f"it must be {kinds}; got {value!r:.80}")
        if len(found) > _MOST_ENTRIES:
            raise Invalid(title, f"it may have {_MOST_ENTRIES} keys at most")
    return found


def _is_part(part: object) -> bool:
    return isinstance(part, str) or (isinstance(part, int | float) and not isinstance(part, bool) and abs(part) < 1e30)
