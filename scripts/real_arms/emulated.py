"""Runs an experiment through pylibfranka, against a server in lockstep."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pylibfranka as franka
from numpy.typing import ArrayLike, NDArray

from franka_sim.robot.firmware.arm.filters import low_pass_gain
from franka_sim.testing import start_server, stop_server

Array = NDArray[np.float64]
Law = Callable[[int, franka.RobotState, franka.Model], ArrayLike]
"""The command that answers a tick's state."""
States = dict[str, Array]

LIBFRANKA_FILTER = low_pass_gain(100)
_FIELDS = ("q", "dq", "q_d", "tau_J", "O_T_EE")


@dataclass(frozen=True)
class Arm:
    robot: str
    hand: bool = False
    flags: Sequence[str] = ("--sensors=ideal",)
    """Further ones for the server. Real sensors would draw the offsets of another arm than the one that was logged."""

    def torques(self, start: ArrayLike, ticks: int, law: Law, filtered: bool, slew: float = 0.999) -> States:
        """`filtered` adds the 100 Hz low-pass of libfranka's callback API. `slew` is in Nm a tick."""

        def command(tick: int, state: franka.RobotState, model: franka.Model) -> franka.Torques:
            step = np.subtract(law(tick, state, model), state.tau_J_d) * (LIBFRANKA_FILTER if filtered else 1)
            return franka.Torques((state.tau_J_d + step.clip(-slew, slew)).tolist())

        return self._run(start, ticks, lambda robot: robot.start_torque_control(), command)

    def positions(self, start: ArrayLike, targets: Array) -> States:
        """Joint positions, or poses as 16 values, under joint impedance and behind that low-pass."""
        poses, last = targets.shape[1] == 16, targets[0].copy()

        def command(tick: int, state: franka.RobotState, model: franka.Model) -> object:
            last[:] += LIBFRANKA_FILTER * (targets[tick] - last)
            return (franka.CartesianPose if poses else franka.JointPositions)(last.tolist())

        def begin(robot: franka.Robot) -> object:
            start = robot.start_cartesian_pose_control if poses else robot.start_joint_position_control
            return start(franka.ControllerMode.JointImpedance)

        return self._run(start, len(targets), begin, command)

    def _run(
        self,
        start: ArrayLike,
        ticks: int,
        begin: Callable[[franka.Robot], franka.ActiveControlBase],
        command: Callable[[int, franka.RobotState, franka.Model], object],
    ) -> States:
        """Reflexes only warn, so that an oscillation can be measured to its end."""
        flags = ["--robot", self.robot, "--tool", "hand" if self.hand else "none"]
        flags += ["--lockstep", "--no-enforce-motion-limits", f"--initial-q={','.join(map(str, np.ravel(start)))}"]
        server = start_server([*flags, *self.flags])
        try:
            robot = franka.Robot(server.host, franka.RealtimeConfig.kIgnore)
            os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))  # else the next server inherits root's priority
            model, control, rows = robot.load_model(), begin(robot), []
            for tick in range(ticks):
                state, _ = control.readOnce()
                rows.append([getattr(state, name) for name in _FIELDS])
                control.writeOnce(command(tick, state, model))
            robot.stop()
        finally:
            stop_server(server)
            server.log_path.unlink()
        return {name: np.array(column) for name, column in zip(_FIELDS, zip(*rows, strict=True), strict=True)}
