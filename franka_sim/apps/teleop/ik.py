"""Inverse kinematics: turns a leader's goals into joint targets that keep clear of limits and collisions."""

from collections.abc import Mapping, Sequence

import mink
import mujoco
import numpy as np

from franka_sim._util.rigid import Matrix
from franka_sim.robot.firmware.arm.self_collision import CAPSULES
from franka_sim.server.ipc.messages.drive import Observation
from franka_sim.server.rig.drivers.ramps import SPEEDS
from franka_sim.world.physics.model.scene import MujocoScene, placement
from franka_sim.world.scene.config import RigConfig
from franka_sim.world.sensors.scenery import Scenery

_CAPSULE_BIT = 1 << 30
_SPEED_SHARE = 0.7  # of the set-point driver's, so that the arm keeps close to the path that was checked
_LEASH = 0.12  # rad by which a target may lead the arm
_LIMIT_MARGIN = 0.05  # rad that a joint goal keeps from its limits
_REACH = (0.05, 0.4)  # m and rad: a far goal is approached along a straight line
_SELF_CLEARANCE = 0.03  # m between an arm's own capsules
_CLEARANCE = 0.008  # m to anything else
_DETECTION = 0.12  # m within which the solver watches a pair of shapes
_SLOW_WITHIN = 0.06  # m from an obstacle, within which a step shrinks with the gap
_SLOWEST = 0.25  # the share of a step to which it shrinks
_APPROACH = 3.0  # m/s at which a gap of 1 m may close; it slows in step with the gap


def _add_frames(scene: MujocoScene) -> None:
    """Adds the end effectors, and the safety capsules with which the robot itself checks for self-collision."""
    for role, arm in scene.description.arms.items():
        body, pose = scene.placed[arm.link(8)]
        body.add_site(name=f"{role}_tcp", group=5, **placement(pose @ arm.F_T_NE))
        for index, (link, radius, *ends) in enumerate(np.array(CAPSULES)[: None if arm.has_franka_hand else -2]):
            body, pose = scene.placed[arm.link(int(link))]
            points = np.reshape(ends, (2, 3)) @ pose[:3, :3].T + pose[:3, 3]
            body.add_geom(
                name=f"{role}_capsule_{index}",
                type=mujoco.mjtGeom.mjGEOM_CAPSULE,
                size=(radius, 0, 0),
                fromto=points.ravel(),
                group=5,
                contype=_CAPSULE_BIT,
                conaffinity=_CAPSULE_BIT,
            )


class Ik:
    """Differential inverse kinematics for the arms in `roles`, as one quadratic program a step, on mink.

        v = argmin |W (J v dt - e)|^2 + |C (q + v dt - q_rest)|^2, within the speed, range and collision limits

    J is the end effectors' Jacobian, e their pose error, and q_rest the joint goal, or else the present q. W and C are
    weights. Goals are 4x4 end-effector poses or 7 joint positions. Each step starts from the last step's targets.
    """

    def __init__(self, config: RigConfig, roles: Sequence[str], seconds: float) -> None:
        """`seconds` is the time from one step to the next."""
        self._seconds = seconds
        self.scenery = scenery = Scenery(config, None, _add_frames)
        model = scenery.model
        arms = {role: scenery.description.arms[role] for role in roles}
        self._configuration = mink.Configuration(model)
        ids = {role: [model.joint(joint.name).id for joint in arm.joints[:7]] for role, arm in arms.items()}
        self._places = {role: model.jnt_qposadr[ids[role]] for role in roles}
        self._dofs = {role: model.jnt_dofadr[ids[role]].tolist() for role in roles}
        self._tasks = {role: mink.FrameTask(f"{role}_tcp", "site", 1.0, 0.3, lm_damping=0.5) for role in roles}
        speeds = {
            joint.name: _SPEED_SHARE * speed
            for arm in arms.values()
            for joint, speed in zip(arm.joints, SPEEDS, strict=False)
        }
        self._limits = [mink.VelocityLimit(model, speeds), *self._collision_limits(roles)]
        inwards = np.array([[_LIMIT_MARGIN], [-_LIMIT_MARGIN]])
        self._ranges = {
            role: np.array([[joint.limits[end] for joint in arm.joints[:7]] for end in ("lower", "upper")]) + inwards
            for role, arm in arms.items()
        }
        self._pairs = np.array([pair for limit in self._limits[1:] for pair in limit.geom_id_pairs], int).reshape(-1, 2)
        self._probe = mujoco.MjData(model)
        self._joint_limit = mink.ConfigurationLimit(model, gain=0.2)
        self.targets: dict[str, Matrix] = {}

    def tcp(self, role: str, observation: Observation) -> Matrix:
        """Where the end effector is told to be, in its arm's base frame."""
        self._update(observation)
        in_world = self._configuration.get_transform_frame_to_world(f"{role}_tcp", "site").as_matrix()
        return np.asarray(np.linalg.inv(self._base(role)) @ in_world)

    def step(
        self, observation: Observation, poses: Mapping[str, Matrix], joints: Mapping[str, Sequence[float]]
    ) -> dict[str, list[float]]:
        """Returns joint targets in rad. Poses are in each arm's base frame. An arm with no goal gets no target."""
        for role in self.targets.keys() - {*poses, *joints}:
            del self.targets[role]
        if not (poses or joints):
            return {}
        configuration = self._configuration
        model = self.scenery.model
        seconds = self._seconds
        self._update(observation)
        rest = configuration.q.copy()
        costs = np.zeros(model.nv)
        tasks = []
        for role, goal in joints.items():
            rest[self._places[role]] = np.clip(goal, *self._ranges[role])
            costs[self._dofs[role]] = 1.0
        for role, pose in poses.items():
            self._tasks[role].set_target(self._within_reach(role, mink.SE3.from_matrix(self._base(role) @ pose)))
            costs[self._dofs[role]] = 0.03
            tasks.append(self._tasks[role])
        posture = mink.PostureTask(model, costs)
        posture.set_target(rest)
        free = {dof for role in (*poses, *joints) for dof in self._dofs[role]}
        frozen = [mink.DofFreezingTask(model, dofs)] if (dofs := sorted(set(range(model.nv)) - free)) else []
        limits = [self._joint_limit, *self._limits]
        try:
            velocity = mink.solve_ik(
                configuration, [*tasks, posture], seconds, "daqp", 1e-4, limits=limits, constraints=frozen
            )
        except mink.NoSolutionFound:
            velocity = np.zeros(model.nv)
        velocity = self._safe_share(velocity * seconds) * velocity
        for role in (*poses, *joints):
            self.targets[role] = configuration.q[self._places[role]] + velocity[self._dofs[role]] * seconds
        return {role: self.targets[role].tolist() for role in (*poses, *joints)}

    def _safe_share(self, step: Matrix) -> float:
        """The share of a step, from 0 to 1, that keeps every gap open. It is less than 1 near any obstacle.

        The solver sees one point of each pair of shapes, so another corner could swing in.
        """
        model = self.scenery.model
        data = self._configuration.data
        probe = self._probe
        first, second = self._pairs.T
        apart = np.linalg.norm(data.geom_xpos[first] - data.geom_xpos[second], axis=1)
        reach = np.where(model.geom_rbound > 0, model.geom_rbound, np.inf)  # a plane has no bounds
        near = self._pairs[apart - reach[first] - reach[second] < _SLOW_WITHIN].tolist()

        def gaps(state: mujoco.MjData) -> Matrix:
            found = (mujoco.mj_geomDistance(model, state, *pair, _SLOW_WITHIN, None) for pair in near)
            return np.array([_SLOW_WITHIN, *found])

        before = gaps(data)
        share = max(_SLOWEST, float(before.min()) / _SLOW_WITHIN)
        probe.mocap_pos = data.mocap_pos
        probe.mocap_quat = data.mocap_quat
        for _ in range(3):
            probe.qpos = data.qpos
            mujoco.mj_integratePos(model, probe.qpos, step, share)
            mujoco.mj_kinematics(model, probe)
            if (gaps(probe) >= np.minimum(before - 1e-6, _CLEARANCE / 2)).all():
                return share
            share /= 3
        return 0.0

    def _base(self, role: str) -> Matrix:
        return self.scenery.pose(self.scenery.description.arms[role].link(0))

    def _update(self, observation: Observation) -> None:
        scenery = self.scenery
        data = self._configuration.data
        scenery.show(observation.positions, observation.appearance)
        q = np.clip(scenery.data.qpos, *self._bounds())
        for role, places in self._places.items():
            q_d = np.array(observation.robots[role].q_d)
            lead = self.targets.get(role, q_d) - q_d
            q[places] = q_d + lead * min(1.0, _LEASH / max(np.abs(lead).max(), 1e-9))
        data.mocap_pos, data.mocap_quat = scenery.data.mocap_pos, scenery.data.mocap_quat
        self._configuration.update(q)

    def _bounds(self) -> tuple[Matrix, Matrix]:
        """The joints' ranges. A finger that presses past its stop would make the problem infeasible."""
        model = self.scenery.model
        low, high = np.full((2, model.nq), [[-np.inf], [np.inf]])
        limited = model.jnt_limited.astype(bool)
        low[model.jnt_qposadr[limited]], high[model.jnt_qposadr[limited]] = model.jnt_range[limited].T
        return low, high

    def _within_reach(self, role: str, goal: mink.SE3) -> mink.SE3:
        now = self._configuration.get_transform_frame_to_world(f"{role}_tcp", "site")
        gaps = (goal.translation() - now.translation(), (now.rotation().inverse() @ goal.rotation()).log())
        shift, turn = (
            gap * min(1.0, most / max(float(np.linalg.norm(gap)), 1e-9)) for gap, most in zip(gaps, _REACH, strict=True)
        )
        return mink.SE3.from_rotation_and_translation(now.rotation() @ mink.SO3.exp(turn), now.translation() + shift)

    def _collision_limits(self, roles: Sequence[str]) -> list[mink.CollisionAvoidanceLimit]:
        """Keeps the arms clear of themselves and of all but the objects, which are there to be touched."""
        model = self.scenery.model
        owners = self.scenery.stage.owners
        solid = [geom for geom in range(model.ngeom) if model.geom_contype[geom] not in (0, _CAPSULE_BIT)]
        own, others = [], []
        for role in roles:
            capsules = [geom for geom in range(model.ngeom) if model.geom(geom).name.startswith(f"{role}_capsule_")]
            capsules.sort(key=lambda geom: int(model.geom(geom).name.rpartition("_")[2]))
            own.append((capsules[:3], capsules[3:]))
            obstacles = [geom for geom in solid if owners[geom] not in (role, *self.scenery.config.scene.objects)]
            others.append(([geom for geom in solid if owners[geom] == role], obstacles))
        gain = _APPROACH * self._seconds**2  # mink divides it by the time step, and bounds a step's length with that
        return [
            mink.CollisionAvoidanceLimit(model, pairs, gain, clearance, _DETECTION)
            for pairs, clearance in ((own, _SELF_CLEARANCE), (others, _CLEARANCE))
            if pairs
        ]
