"""All that `eval --policy` is given, beyond what a program's evaluation has."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from franka_sim.apps.evaluation.policy.address import Address
from franka_sim.apps.evaluation.policy.mapping import Mapping

if TYPE_CHECKING:
    from franka_sim.world.scene.config import RigConfig


@dataclass(frozen=True)
class Policy:
    """A policy's server, and how it meets the rig. It holds no key: each rig reads that from its own environment."""

    address: Address
    rig: "RigConfig"
    mapping: Mapping
    mapping_file: str | None = None
    prompt: str | None = None
    """The text that is sent in the place of the task's description."""
    latency: int = 0
    """The ticks that each inference takes."""
    patience: float = 120.0
    """The seconds of the wall clock for which an answer is awaited."""
