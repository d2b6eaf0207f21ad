"""Where everything stands after a reset: a keyframe, and the draws of a seed."""

import colorsys
import logging
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from franka_sim._util.errors import SetupError
from franka_sim._util.rigid import transform
from franka_sim._util.schema import Invalid, one_of
from franka_sim.api.variations import describe
from franka_sim.robot.description.robots import START_POSE, Description
from franka_sim.robot.description.urdf import Joint
from franka_sim.world.physics.chassis import Chassis
from franka_sim.world.physics.collision_masks import FLOOR
from franka_sim.world.physics.model.stage import Stage
from franka_sim.world.scene.checks import BASE
from franka_sim.world.scene.describe import USUAL_LIFT
from franka_sim.world.scene.presets import needs_base
from franka_sim.world.scene.schema import Keyframe, Randomization, Scene

log = logging.getLogger(__name__)

NOT_RANDOMIZED = "not randomized"
"""In a reset's event, if the scene's ranges were not drawn."""
_DRAWS = 100


@dataclass(frozen=True)
class Layout:
    """What decides where things stand after a reset: the seed, whether it is used, and the keyframe."""

    seed: int
    randomized: bool
    keyframe: str
    varied: Mapping[str, float] = field(default_factory=dict)
    """The variations' drawn values, by key."""

    def __str__(self) -> str:
        more = [NOT_RANDOMIZED * (not self.randomized), describe(self.varied)]
        return ", ".join([f"seed {self.seed}", f"keyframe {self.keyframe}", *filter(None, more)])

    def dice(self, name: str) -> random.Random:
        return random.Random(f"{self.seed} {name}")


def keyframe_joints(
    scene: Scene, description: Description, initial_q: Mapping[str, Sequence[float]]
) -> dict[str, dict[str, float]]:
    """The joints' positions in each keyframe. `initial_q` overrides the one that the scene starts in."""
    joints = {name: _joints(f"keyframes.{name}", frame, description) for name, frame in scene.all_keyframes.items()}
    upper = description.base.lift.limits["upper"] if description.base else 0.0
    if upper > USUAL_LIFT and scene.limits.lift.upper is None:
        log.warning(
            "this scene's heights take the lift to %g m, and a real rig's user limit may be %g m; "
            "set limits.lift.upper to that of yours",
            *(upper, USUAL_LIFT),
        )
    for role, pose in initial_q.items():
        for number, (joint, q) in enumerate(zip(description.arms[role].joints[:7], pose, strict=True), 1):
            if problem := _outside(joint, q):
                raise SetupError(f"--initial-q: joint {number} of {role} is {problem}")
            joints[scene.start][joint.name] = q
    return joints


def _joints(key: str, keyframe: Keyframe, description: Description) -> dict[str, float]:
    arms = description.arms
    joints = {}
    for role in keyframe.arms:
        one_of(f"{key}.arms", role, arms)
    for role in keyframe.hands:
        one_of(f"{key}.hands", role, (each for each, arm in arms.items() if arm.tool_joints))
    for role, arm in arms.items():
        for index, (joint, q) in enumerate(zip(arm.joints, keyframe.arms.get(role, START_POSE), strict=False)):
            if role in keyframe.arms and (problem := _outside(joint, q)):
                raise Invalid(f"{key}.arms.{role}[{index}]", f"it is {problem}")
            joints[joint.name] = q
        travel = arm.tool.travel if arm.tool else 0
        if not 0 <= (width := keyframe.hands.get(role, travel)) <= travel:
            raise Invalid(f"{key}.hands.{role}", f"the width must be from 0 to {travel:g} m")
        joints |= arm.tool.positions(width) if arm.tool else {}
    if description.base:
        lift = description.base.lift
        joints[lift.name] = max(0.0, lift.limits["lower"]) if keyframe.lift is None else keyframe.lift
        if problem := _outside(lift, joints[lift.name]):
            raise Invalid(f"{key}.lift", f"it is {problem}")
    elif keyframe.lift is not None or keyframe.base:
        raise Invalid(f"{key}.{'base' if keyframe.base else 'lift'}", f"it needs {needs_base()}")
    return joints


def _outside(joint: Joint, q: float) -> str:
    lower, upper = joint.limits["lower"], joint.limits["upper"]
    unit = "m" if joint.kind == "prismatic" else "rad"
    return "" if lower <= q <= upper else f"{q:g}, outside its range of {lower:g} to {upper:g} {unit}"


def check_prop_joints(scene: Scene, stage: Stage) -> None:
    for name, keyframe in scene.keyframes.items():
        for prop, positions in keyframe.joints.items():
            one_of(f"keyframes.{name}.joints", prop, stage.joints)
            for joint, position in positions.items():
                one_of(key := f"keyframes.{name}.joints.{prop}", joint, stage.joints[prop])
                _, _, lower, upper = stage.joints[prop][joint]
                if not lower <= position <= upper:
                    raise Invalid(f"{key}.{joint}", f"it is outside its range of {lower:g} to {upper:g}, in m or rad")
    for prop, ranges in scene.randomize.items():
        for joint in ranges.joints:
            one_of(f"randomize.{prop}.joints", joint, stage.joints.get(prop, ()))


def lay_out(scene: Scene, stage: Stage, layout: Layout, chassis: Chassis | None = None) -> None:
    """Places the props and lights, and the `chassis` if its start is drawn.

    Each has its own random generator, so a new entry changes no other's draws.
    """
    keyframe = scene.all_keyframes[layout.keyframe]
    ranges = scene.randomize if layout.randomized else {}
    dice, tilts = ({name: layout.dice(name + use) for name in ranges} for use in ("", " tilt"))

    def position(name: str, nominal: Sequence[float]) -> list[float]:
        spans = (ranges[name].x, ranges[name].y, ranges[name].z)
        return [value + dice[name].uniform(*span) for value, span in zip(nominal, spans, strict=True)]

    def place(name: str) -> None:
        nominal = keyframe.objects.get(name) or props[name]
        if name in ranges:
            roll, pitch, yaw = nominal.rpy
            roll += tilts[name].uniform(*ranges[name].roll)
            pitch += tilts[name].uniform(*ranges[name].pitch)
            yaw += dice[name].uniform(*ranges[name].yaw)
            stage.place(name, transform(position(name, nominal.position), (roll, pitch, yaw)))
        else:
            stage.place(name, transform(nominal.position, nominal.rpy))
        for key, joint in stage.joints.get(name, {}).items():
            q = keyframe.joints.get(name, {}).get(key, joint.rest)
            if name in ranges and key in ranges[name].joints:
                q = min(max(q + dice[name].uniform(*ranges[name].joints[key]), joint.lower), joint.upper)
            stage.move_joint(joint, q)

    def place_base() -> None:
        if chassis and BASE in ranges and BASE not in scene.cameras:
            spans = (ranges[BASE].x, ranges[BASE].y, ranges[BASE].yaw)
            start = keyframe.base or (0.0, 0.0, 0.0)
            chassis.place([value + dice[BASE].uniform(*span) for value, span in zip(start, spans, strict=True)])

    props = scene.furniture | scene.objects
    for name in props:
        if ranges.get(name, Randomization()).colour:
            stage.paint(name, colorsys.hsv_to_rgb(dice[name].random(), *(dice[name].uniform(0.6, 1) for _ in "sv")))
        place(name)
    for name, light in scene.lights.items():
        if name in ranges:
            intensity = dice[name].uniform(*ranges[name].intensity or (light.intensity,) * 2)
            stage.set_light(name, position(name, light.position), light.look_at, intensity)
    place_base()
    for _ in range(_DRAWS if ranges else 0):
        inside = {name for pair in stage.overlaps() for name in pair}
        again = inside & ranges.keys() & props.keys()
        base_again = BASE in ranges and inside - stage.loose - {FLOOR, *props}
        if not (again or base_again):
            break
        for name in again:
            place(name)
        if base_again:
            place_base()
    for first, second in stage.overlaps() if scene.furniture or scene.objects else ():
        log.warning("%s and %s start inside each other; move one, or narrow its random ranges", first, second)
