"""A composed scene after MuJoCo has compiled it."""

import mujoco
import numpy as np

from franka_sim._util.rigid import Matrix
from franka_sim.world.physics.model.scene import MujocoScene
from franka_sim.world.physics.terms import Frame, Ids

POSED_BY = ("qpos", "mocap_pos", "mocap_quat")
"""The arrays of MuJoCo's data from which all poses follow."""


class CompiledScene:
    """A model, its state in `data`, and a `probe`: scratch data, so that working a pose out never disturbs a step."""

    def __init__(self, scene: MujocoScene) -> None:
        self.model = scene.compile()
        self.data = mujoco.MjData(self.model)
        self.probe = mujoco.MjData(self.model)
        self.frames: dict[str, tuple[int, Matrix]] = {link: (body.id, at) for link, (body, at) in scene.placed.items()}
        """For each link, its body's id and its 4x4 pose in that body."""

    def posed(self) -> mujoco.MjData:
        """The probe, with the present poses. A step leaves `data` with those from before it."""
        for name in POSED_BY:
            setattr(self.probe, name, getattr(self.data, name))
        mujoco.mj_kinematics(self.model, self.probe)
        return self.probe

    def pose(self, link: str) -> Matrix:
        """A link's true 4x4 pose in the world."""
        return self._pose_in(self.posed(), link)

    def frame(self, link: str) -> Frame:
        """A link's frame in the probe. `Plant.posing` brings it up to date."""
        body, offset = self.frames[link]
        return Frame(self.probe.xpos[body], self.probe.xquat[body], offset)

    def contacts(self) -> Ids:
        """The ids of the pairs of geoms that touch, with shape (pairs, 2)."""
        return np.asarray(self.data.contact.geom)

    def position_names(self) -> dict[str, int]:
        """The joints in the order of qpos, each with the count of its numbers there."""
        sizes = np.diff([*self.model.jnt_qposadr, self.model.nq]).tolist()
        return {self.model.joint(index).name or f"joint {index}": size for index, size in enumerate(sizes)}

    def _pose_in(self, data: mujoco.MjData, link: str) -> Matrix:
        body, offset = self.frames[link]
        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3] = data.xmat[body].reshape(3, 3), data.xpos[body]
        return pose @ offset
