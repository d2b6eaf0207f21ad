"""Which variations a rig has, and how drawn values act on it."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from franka_sim._util.rigid import Inertial
from franka_sim._util.schema import Invalid, one_of
from franka_sim.api.requests import Payload
from franka_sim.api.variations import NAMES, Span, draw, variation
from franka_sim.robot.firmware.packet_faults import Network
from franka_sim.robot.tools.hand.firmware import Hand
from franka_sim.server.rig.builder import Devices
from franka_sim.world.physics.collision_masks import FLOOR
from franka_sim.world.physics.drives import ArmVariation
from franka_sim.world.physics.plant import Plant
from franka_sim.world.scene.config import RigConfig
from franka_sim.world.scene.layout import Layout

_OF_PROPS = ("object", "surface")


class Variations:
    """Draws a layout's values from the scene's ranges and a request's, and gives each part of the rig its own."""

    def __init__(self, config: RigConfig, plant: Plant, devices: Devices) -> None:
        self._scene = scene = config.scene
        self._plant = plant
        self._robots = devices.robots
        self._hands = {role: tool for role, tool in devices.tools.items() if isinstance(tool, Hand)}
        self._arms = list(config.preset.arms)
        props = [*scene.objects, *scene.furniture]
        self._subjects = {
            "arm": (self._arms, "it is for arms"),
            "sensors": (self._arms * (config.sensors == "real"), "it is for arms with real sensors"),
            "network": (list(self._robots), "it is for robots"),
            "hand": (list(self._hands), "it is for arms with a Franka Hand"),
            "object": (list(scene.objects), "it is for loose objects"),
            "surface": ([*props, FLOOR], "it is for props and the floor"),
        }
        """For each kind of variation: the roles or props that have it, and what to tell of others."""
        if not plant.varies_props:
            refusal = "Genesis cannot vary a mass or a friction; leave those out, or use MuJoCo"
            self._subjects |= dict.fromkeys(_OF_PROPS, ([], refusal))
        self._ranges = scene.variations
        self._check("randomize", self._ranges)

    def without_clients(self) -> None:
        """For a rig that no FCI client moves: a request for a bad network is refused, and the scene's is not drawn."""
        self._subjects["network"] = ([], "it is for FCI clients' packets, and this rig has none; use a server")
        self._ranges = {key: span for key, span in self._ranges.items() if variation(key).subject != "network"}

    def drawn(self, layout: Layout, asked: Mapping[str, Span], kept: Mapping[str, float] | None = None) -> Layout:
        """The layout with its values. If only the props are reset, the robots' values are those of `kept`."""
        self._check("vary", asked)
        own = self._ranges if layout.randomized else {}
        ranges = {key: span for key, span in own.items() if not _covered(key, asked)} | dict(asked)
        values = draw(ranges, layout.seed)
        if kept is not None:
            for key in asked:
                if not _of_props(key):
                    raise Invalid(f"vary.{key}", "objects_only leaves the robots as they are; reset the whole rig")
            values = {key: value for key, value in values.items() if _of_props(key)}
            values |= {key: value for key, value in kept.items() if not _of_props(key)}
        return replace(layout, varied=values)

    def arms(self, layout: Layout) -> dict[str, ArmVariation]:
        """What `Plant.rewind` needs."""
        masses = self._values(layout, "payload")
        factors = [self._values(layout, name) for name in ("joint_friction", "joint_inertia", "sensor_offset")]
        return {
            role: ArmVariation(
                Inertial(masses[role], np.array(Payload.centre)) if masses.get(role) else None,
                *(each.get(role, 1.0) for each in factors),
            )
            for role in self._arms
        }

    def vary_props(self, layout: Layout) -> None:
        self._plant.vary(self._values(layout, "mass"), self._values(layout, "friction"))

    def vary_devices(self, layout: Layout) -> None:
        """Gives the hands and the networks their values, after a power-on."""
        for role, delay in self._values(layout, "hand_delay").items():
            self._hands[role].set_delay(delay)
        tables = [self._values(layout, name) for name in ("packet_loss", "packet_burst", "jitter")]
        for role, robot in self._robots.items():
            loss, burst, jitter = (each.get(role, 0.0) for each in tables)
            network = Network(loss, round(burst), jitter, f"{layout.seed} {role}")
            robot.timing.network = network if loss or burst or jitter else None

    def _values(self, layout: Layout, name: str) -> dict[str, float]:
        """One name's values by subject. A key with a subject goes before the bare name."""
        subjects, _ = self._subjects[NAMES[name].subject]
        keys = {each: f"{each}.{name}" for each in subjects}
        keys |= {each: name for each, key in keys.items() if key not in layout.varied and each != FLOOR}
        return {each: layout.varied[key] for each, key in keys.items() if key in layout.varied}

    def _check(self, table: str, ranges: Mapping[str, Span]) -> None:
        valid = []
        for name, kind in NAMES.items() if ranges else ():
            subjects, _ = self._subjects[kind.subject]
            valid += [name] * bool(set(subjects) - {FLOOR}) + [f"{each}.{name}" for each in subjects]
        for key in [key for key in ranges if key not in valid][:1]:
            subjects, rule = self._subjects[variation(key).subject]
            if subjects and "." in key:
                one_of(table, key, [each for each in valid if variation(each) is variation(key)])
            bare = [each for each in valid if "." not in each or each.startswith(f"{FLOOR}.")]
            hint = "this scene has no props, and the floor's is floor.friction" if subjects else rule
            raise Invalid(f"{table}.{key}", f"{hint}; valid here: {', '.join(bare)}")


def _of_props(key: str) -> bool:
    return variation(key).subject in _OF_PROPS


def _covered(key: str, asked: Mapping[str, Span]) -> bool:
    """Whether a request's bare name stands for this key too."""
    subject, _, name = key.rpartition(".")
    return name in asked and subject != FLOOR
