"""The readout as one flat row of numbers, for `franka-sim plant`."""

from franka_sim._util.rigid import quaternion
from franka_sim.server.rig.episode_sampler import POSE
from franka_sim.server.rig.rig import SETTLING, SimulatedRig
from franka_sim.world.physics.chassis import PLACEMENT

_JOINT = ("position", "velocity", "torque")


class Readings:
    """The named columns of `plant`. Time counts from the last reset, and only an arm's joints have a scene's noise."""

    def __init__(self, rig: SimulatedRig) -> None:
        self._rig = rig
        self._arms = {role: [joint.name for joint in arm.joints[:7]] for role, arm in rig.description.arms.items()}
        self._objects = list(rig.config.scene.objects)
        self._names = [
            "time",
            *(f"{name}.{part}" for name in rig.readout.joint_names for part in _JOINT),
            *(f"{name}.{part}" for name in (*self._arms, *self._objects) for part in POSE),
            *(PLACEMENT if rig.description.base else ()),
            *(["task.success"] if rig.referee else []),
            *(
                f"{prop}.{joint}.{part}"
                for prop, joints in rig.readout.prop_joints().items()
                for joint in joints
                for part in _JOINT[:2]
            ),
        ]

    def take(self) -> dict[str, float]:
        rig = self._rig
        readout = rig.readout
        joints = readout.joints()
        for role, names in self._arms.items() if rig.noisy else ():
            arm = readout.sensed_arm(role)
            joints.update(zip(names, zip(arm.q, arm.dq, arm.tau_J, strict=True), strict=True))
        values = [(rig.time - SETTLING) / 1000]
        for joint in joints.values():
            values += joint
        for pose in (*map(readout.end_effector, self._arms), *map(readout.prop_pose, self._objects)):
            values += [*pose[:3, 3].tolist(), *quaternion(pose)]
        values += readout.chassis() or ()
        if (success := readout.success) is not None:
            values.append(int(success))
        values += (value for prop in readout.prop_joints().values() for state in prop.values() for value in state)
        return dict(zip(self._names, values, strict=True))
