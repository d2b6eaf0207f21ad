"""`rig = "cell"`: the arms that a scene file lists, as a rig."""

import ipaddress
import re

from franka_sim._util.schema import Invalid
from franka_sim.world.physics.props import MOUNT
from franka_sim.world.scene.presets import DEFAULT, PRESETS, Preset, PresetRobot
from franka_sim.world.scene.schema import CellArm, Scene

CELL = "cell"
MOST_ARMS = 16
FIRST_HOST = 21
"""The last number of the first arm's default address, in 127.0.0."""
# The names of bodies in contacts, of other devices, and of the variables that `eval` sets or the server reads.
_RESERVED = ("floor", MOUNT, "all", "base", "spine", "api", "api_token", "seed", "backend")


def preset_of(rig: str, scene: Scene) -> Preset:
    if rig != CELL:
        return PRESETS[rig]
    taken = {arm.host for arm in scene.arms.values()}
    usual = (host for number in range(FIRST_HOST, 255) if (host := f"127.0.0.{number}") not in taken)
    robots = {
        role: PresetRobot("arm", arm.host or next(usual), arm.prefix or f"{role}_") for role, arm in scene.arms.items()
    }
    return Preset(CELL, "a cell", DEFAULT.description, robots, f"{next(iter(robots))}_wrist", tool=DEFAULT.tool)


def check_cell(scene: Scene) -> None:
    """Checks the scene's `arms` table, as far as that needs no robot description."""
    if scene.rig != CELL:
        if scene.arms:
            raise Invalid("arms", f'they are for rig = "{CELL}"; a start pose goes in keyframes.NAME.arms')
        return
    if not 1 <= len(scene.arms) <= MOST_ARMS:
        raise Invalid("arms", f"a cell has 1 to {MOST_ARMS}, each as arms.ROLE = {{ position = [0, 0, 0] }}")
    taken = set(_RESERVED)
    hosts = dict[str, str]()
    for role, arm in scene.arms.items():
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,31}", role):
            raise Invalid(
                f"arms.{role}", "a role has 1 to 32 ASCII letters and, after the first, digits and underscores"
            )
        if role.lower() in taken:
            raise Invalid(f"arms.{role}", f"the name is taken, by another arm or as one of {', '.join(_RESERVED)}")
        taken.add(role.lower())
        if arm.host is not None:
            try:
                ipaddress.IPv4Address(arm.host)
            except ValueError:
                raise Invalid(f"arms.{role}.host", "it must be an IPv4 address without a port, as 127.0.0.21") from None
            if hosts.setdefault(arm.host, role) != role:
                raise Invalid(f"arms.{role}.host", f"{hosts[arm.host]} has it too; each arm needs its own")


def check_placing(role: str, arm: CellArm, is_described: bool) -> None:
    """An arm is placed either by its table or by the scene's description."""
    if is_described:
        for key in ("robot", "position", "rpy"):
            if getattr(arm, key) is not None:
                raise Invalid(f"arms.{role}.{key}", "leave it out, because the description gives it")
    elif arm.prefix is not None:
        raise Invalid(f"arms.{role}.prefix", "it picks an arm of the scene's description, and there is none")
