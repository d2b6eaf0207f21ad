"""Which variations a rig has, and how drawn values act on it.

The factors multiply the arm's own parameters, which may be calibrated ones. `joint_friction` scales the motor's dry and
viscous friction, and the link's. `joint_inertia` changes the gains at which a joint rings, and leaves the links and the
controller's model as they are. An object's inertia scales with its `mass`. The network's variations lose the same
commands in lockstep and in real time, and never lose a state. Snapshots, datasets and recordings store the drawn
values.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from franka_sim._util.rigid import Inertial, combined
from franka_sim._util.schema import Invalid, one_of
from franka_sim.api.requests import Payload
from franka_sim.api.variations import NAMES, Span, draw, is_from_real, of_props
from franka_sim.robot.firmware.arm.arm import Arm
from franka_sim.robot.tools.hand.firmware import Hand
from franka_sim.server.rig.builder import Devices
from franka_sim.world.physics.collision_masks import FLOOR
from franka_sim.world.physics.drives import ArmVariation
from franka_sim.world.physics.plant import Plant
from franka_sim.world.scene.config import RigConfig
from franka_sim.world.scene.layout import Layout


class Variations:
    """Draws a layout's values from the scene's ranges and a request's, and gives each part of the rig its own.

    A rig without FCI clients has no packets. It refuses a request that names their faults, and leaves out those of the
    scene and of `real`, which also serve servers.
    """

    def __init__(self, config: RigConfig, plant: Plant, devices: Devices, has_clients: bool) -> None:
        self._scene = scene = config.scene
        self._plant = plant
        self._robots = devices.robots
        self._hands = {role: tool for role, tool in devices.tools.items() if isinstance(tool, Hand)}
        self._arms = list(config.preset.arms)
        props = [*scene.objects, *scene.furniture]
        self._subjects = {
            "arm": (self._arms, "this rig has no arm"),
            "sensors": (self._arms * (config.sensors == "real"), "it needs real sensors, and these are ideal"),
            "network": (list(self._robots), ""),
            "hand": (list(self._hands), "no arm has a Franka Hand"),
            "object": (list(scene.objects), "this scene has no loose object"),
            "surface": ([*props, FLOOR], "this scene has no prop"),
        }
        """For each kind of variation: the roles or props that have it, and the reason if there are none."""
        if not plant.varies_props:
            refusal = "Genesis cannot vary a mass or a friction; leave those out, or use MuJoCo"
            self._subjects |= dict.fromkeys(("object", "surface"), ([], refusal))
        self._check("randomize", scene.variations)
        if not has_clients:
            self._subjects["network"] = ([], "it is for an FCI client's packets, so it needs a server")
        self._ranges = {key: span for key, span in scene.variations.items() if self.has(key)}

    def has(self, key: str) -> bool:
        """Whether the key acts on anything in this rig."""
        subject, _, name = key.rpartition(".")
        subjects = self._subjects[NAMES[name].subject][0] if name in NAMES else []
        return subject in subjects if subject else any(each != FLOOR for each in subjects)

    def drawn(self, layout: Layout, asked: Mapping[str, Span], kept: Mapping[str, float] | None = None) -> Layout:
        """The layout with its values. If only the props are reset, the robots' values are those of `kept`."""
        asked = {key: span for key, span in asked.items() if self.has(key) or not is_from_real(key, span)}
        self._check("vary", asked)
        own = self._ranges if layout.randomized else {}
        ranges = {key: span for key, span in own.items() if not _covered(key, asked)} | asked
        values = draw(ranges, layout.seed)
        if kept is not None:
            for key in asked:
                if not of_props(key):
                    raise Invalid(f"vary.{key}", "objects_only leaves the robots as they are; reset the whole rig")
            values = {key: value for key, value in values.items() if of_props(key)}
            values |= {key: value for key, value in kept.items() if not of_props(key)}
        return replace(layout, varied=values)

    def arms(self, layout: Layout) -> dict[str, ArmVariation]:
        """What `Plant.rewind` needs."""
        masses = self._values(layout, "payload")
        factors = [self._values(layout, name) for name in ("joint_friction", "joint_inertia", "sensor_offset")]
        return {
            role: ArmVariation(self._payload(role, masses.get(role, 0.0)), *(each.get(role, 1.0) for each in factors))
            for role in self._arms
        }

    def sag(self) -> None:
        """Puts each arm where its joint impedance holds its payload. Else it would still swing as a program starts."""
        for role, arm in self._robots.items():
            if isinstance(arm, Arm) and self._plant.payload_mass(role):
                angles = self._plant.payload_torques(role) / arm.data.K_theta
                none = np.zeros(7)
                self._plant.displace(role, angles, none, none)
                arm.displace(angles, none)

    def vary_props(self, layout: Layout) -> None:
        self._plant.vary(self._values(layout, "mass"), self._values(layout, "friction"))

    def vary_devices(self, layout: Layout) -> None:
        """Gives the hands and the networks their values, after a power-on."""
        for role, delay in self._values(layout, "hand_delay").items():
            self._hands[role].set_delay(delay)
        tables = [self._values(layout, name) for name in ("packet_loss", "packet_burst", "jitter")]
        for role, robot in self._robots.items():
            loss, burst, jitter = (each.get(role, 0.0) for each in tables)
            robot.timing.network.restart(loss, round(burst), jitter, f"{layout.seed} {role}")

    def _payload(self, role: str, drawn: float) -> Inertial | None:
        """The scene's own payload with the drawn mass added."""
        both = (self._scene.payload.get(role), Payload(drawn))
        parts = [
            Inertial(each.mass, np.array(each.centre), np.diag(each.inertia)) for each in both if each and each.mass
        ]
        return combined(parts) if len(parts) > 1 else next(iter(parts), None)

    def _values(self, layout: Layout, name: str) -> dict[str, float]:
        """One name's values by subject. A key with a subject goes before the bare name."""
        subjects, _ = self._subjects[NAMES[name].subject]
        keys = {each: f"{each}.{name}" for each in subjects}
        keys |= {each: name for each, key in keys.items() if key not in layout.varied and each != FLOOR}
        return {each: layout.varied[key] for each, key in keys.items() if key in layout.varied}

    def _check(self, table: str, ranges: Mapping[str, Span]) -> None:
        if key := next((key for key in ranges if not self.has(key)), None):
            subject, _, name = key.rpartition(".")
            subjects, rule = self._subjects[NAMES[name].subject]
            if subject and subjects:
                one_of(table, key, (f"{each}.{name}" for each in subjects))
            valid = filter(self.has, [*NAMES, f"{FLOOR}.friction"])
            raise Invalid(f"{table}.{key}", f"{rule}; valid here: {', '.join(valid)}")


def _covered(key: str, asked: Mapping[str, Span]) -> bool:
    """Whether a request's bare name stands for this key too."""
    subject, _, name = key.rpartition(".")
    return name in asked and subject != FLOOR
