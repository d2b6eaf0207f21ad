"""The rig as one flat row of numbers. An arm's joints read as a client sees them, and the rest is the truth."""

from franka_sim._util.rigid import quaternion, roll_pitch_yaw
from franka_sim.firmware.arm.settings import matrix
from franka_sim.physics.description.robots import BASE_LINK
from franka_sim.rig.rig import SETTLING, SimulatedRig

_POSE = ("x", "y", "z", "qw", "qx", "qy", "qz")
_FIELDS = {"position": "q", "velocity": "dq", "torque": "tau_J"}


class Readings:
    def __init__(self, rig: SimulatedRig) -> None:
        self._rig = rig
        self._joints = {name: rig.plant.joints([name]) for name in rig.description.driven_joints()}

    def take(self) -> dict[str, float]:
        rig = self._rig
        row = {"time": (rig.time - SETTLING) / 1000}
        for name, joint in self._joints.items():
            row |= {f"{name}.{kind}": getattr(joint, field).item() for kind, field in _FIELDS.items()}
        poses = {}
        for role, arm in rig.description.arms.items():
            state = rig.shown(role)
            for kind, field in _FIELDS.items() if rig.noisy else ():
                row |= {
                    f"{joint.name}.{kind}": value
                    for joint, value in zip(arm.joints, state[field].tolist(), strict=False)
                }
            poses[role] = rig.plant.pose(arm.link(8)) @ matrix(state["F_T_EE"])
        for name, pose in (poses | {name: rig.plant.stage.pose(name) for name in rig.config.scene.objects}).items():
            row |= {
                f"{name}.{part}": value
                for part, value in zip(_POSE, [*pose[:3, 3].tolist(), *quaternion(pose)], strict=True)
            }
        if rig.description.base:
            pose = rig.plant.pose(BASE_LINK)
            row |= {"base.x": pose.item(0, 3), "base.y": pose.item(1, 3), "base.yaw": roll_pitch_yaw(pose)[2]}
        if rig.referee:
            row["task.success"] = int(rig.referee.success)
        return row
