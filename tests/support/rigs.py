"""Rigs in memory, and motions to run on them."""

import numpy as np

from franka_sim._util.paths import SCENES
from franka_sim.robot.fci.enums import Command, Error, Generator
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.world.scene.config import SINGLE, RigConfig
from support.local_client import LocalClient
from support.process import PHYSICS

FIELD = {
    Generator.JointPosition: "q_c",
    Generator.JointVelocity: "dq_c",
    Generator.CartesianPosition: "O_T_EE_c",
    Generator.CartesianVelocity: "O_dP_EE_c",
    Generator.NoGenerator: "tau_J_d",
}
KP, KD = np.array([600, 600, 600, 600, 250, 150, 50]), np.array([30, 30, 30, 30, 10, 10, 5])


def client(preset=SINGLE, role=None, protocol=10, sensors="ideal", **config):
    """With ideal sensors unless a test asks for real ones, so that a rule can be checked against exact values."""
    rig = SimulatedRig(RigConfig(preset, physics=PHYSICS, sensors=sensors, **config))
    return LocalClient(rig, role or list(preset.hosts)[-1], protocol)


def idle(rig, ticks):
    for _ in range(ticks):
        rig.tick()


def smooth(t, seconds=1.0):
    """From 0 to 1, at rest and without acceleration at both ends."""
    u = min(max(t / seconds, 0.0), 1.0)
    return u - np.sin(2 * np.pi * u) / (2 * np.pi)


def unit(index, size=7):
    return np.eye(size)[index]


def matrix(values):
    return np.reshape(values, (4, 4)).T


def shifted(pose, offset):
    moved = np.array(pose, float)
    moved[12:15] += offset
    return moved


def run(arm, generator, command, seconds, controller=None, finish=True):
    """Sends `command(t)`, a value or a dict of fields, until the motion ends. Returns the states."""
    torque = generator is Generator.NoGenerator
    assert arm.start(generator, controller or (2 if torque else 0)).name == "MotionStarted"
    states = []
    for tick in range(round(seconds * 1000) + 1):
        fields = command(tick / 1000)
        fields = fields if isinstance(fields, dict) else {FIELD[generator]: fields}
        arm.step(**fields)
        states.append(arm.state.array.copy())
        if not arm.moving:
            break
    if finish and arm.moving:
        arm.step(**fields, **{"torque_command_finished" if torque else "motion_generation_finished": True})
        while arm.moving:
            arm.rig.tick()
    return np.concatenate(states)


def move_joints(arm, goal, seconds=2.0):
    start = arm.state["q_d"].copy()
    return run(arm, Generator.JointPosition, lambda t: start + smooth(t, seconds) * (goal - start), seconds)


def move_by(arm, offset, seconds=1.0, **options):
    start = arm.state["O_T_EE_c"].copy()
    path = lambda t: shifted(start, smooth(t, seconds) * np.array(offset))  # noqa: E731
    return run(arm, Generator.CartesianPosition, path, seconds, **options)


def errors(arm):
    return {Error(bit).value for bit in np.flatnonzero(arm.state["errors"])}


def contacts(rig):
    """Each contact's point and normal force, as the engine has them."""
    if PHYSICS == "mujoco":
        return [(each.pos, rig.plant.data.efc_force[each.efc_address]) for each in rig.plant.data.contact]
    found = rig.plant._solver.collider.get_contacts(to_torch=False)
    return list(zip(found["position"], np.abs((found["force"] * found["normal"]).sum(axis=1)), strict=True))


def set_thresholds(arm, lower, upper, force=None, accelerating=None):
    """The same figures for torques and forces, unless `force` gives another upper one."""
    fields = {}
    for phase in ("acceleration", "nominal"):
        high = accelerating if accelerating and phase == "acceleration" else upper
        fields |= {f"lower_torque_thresholds_{phase}": [lower] * 7, f"upper_torque_thresholds_{phase}": [high] * 7}
        fields |= {
            f"lower_force_thresholds_{phase}": [lower] * 6,
            f"upper_force_thresholds_{phase}": [force or high] * 6,
        }
    assert arm.call(Command.SetCollisionBehavior, **fields) == 0


def scene_with(folder, preset, extra):
    """A built-in rig with more links and joints, as a user would write it."""
    text = (SCENES / f"{preset.name}.urdf.xacro").read_text().replace('"parts/', f'"{SCENES}/parts/')
    path = folder / "scene.urdf.xacro"
    path.write_text(text.replace("</robot>", f"{extra}</robot>"))
    return path


def cube(parent, at, kg=0.1):
    return f"""<link name="cube"><xacro:weight kg="{kg}" at="0 0 0" inertia="3e-5 0 0 3e-5 0 3e-5"/>
        <xacro:block size="0.04 0.04 0.04" at="0 0 0" solid="true"/></link>
        <joint name="cube" type="floating"><parent link="{parent}"/><child link="cube"/><origin xyz="{at}"/></joint>"""


def scene_file(folder, text, rig="single"):
    (path := folder / "scene.toml").write_text(f'version = 1\nrig = "{rig}"\n{text}')
    return path
