"""Records 40 s of gentle motion for `franka-sim calibrate`.

NOT RUN ON HARDWARE: it has been tried on the emulator alone. Clear 0.4 m around the arm, set the right end effector in
Desk, and keep a hand on the user stop. Each joint swings by up to 0.25 rad about where it stands, at up to 0.6 rad/s:
first under the robot's joint impedance, then under a soft PD with a faint hum of torque on top.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pylibfranka import ControllerMode, JointPositions, RealtimeConfig, Robot, Torques

Table = NDArray[np.float64]

TICKS = 20_000
SWING, MARGIN = 0.25, 0.2  # rad
# The range that a Panda and an FR3 share.
LOWER = np.array([-2.74, -1.76, -2.89, -3.04, -2.80, 0.55, -2.89])
UPPER = np.array([2.74, 1.76, 2.89, -0.16, 2.80, 3.75, 2.89])
# Those of Franka's teleoperation, which are known to be quiet.
KP, KD = np.array([240, 240, 240, 240, 100, 60, 20]), np.array([20, 20, 20, 10, 10, 10, 5])
HUM = np.array([2, 2, 2, 2, 0.8, 0.8, 0.5])  # Nm
FIELDS = ("q", "dq", "theta", "tau_J", "q_d", "tau_J_d")


def excitation() -> tuple[Table, Table]:
    """For each ms, the offsets in rad and the hum in Nm. Slow turns show friction, and the hum inertia and delay."""
    t, joints = np.arange(TICKS + 1)[:, None] / 1000, np.arange(7)
    edge = np.clip(np.minimum(t, t[-1] - t) / 3, 0, 1)
    fade = edge - np.sin(2 * np.pi * edge) / (2 * np.pi)
    offsets = 0.8 * np.sin((0.7 + 0.09 * joints) * t + joints) + 0.2 * np.sin((3.1 + 0.37 * joints) * t)
    hum = sum(np.sin(2 * np.pi * hertz * (1 + 0.043 * joints) * t) for hertz in (7, 17, 31, 53)) / 4
    return SWING * fade * offsets, HUM * fade * hum


def record(robot: Robot, with_torque: bool, rows: list[list[float]]) -> None:
    offsets, hum = excitation()
    impedance = ControllerMode.JointImpedance
    control = robot.start_torque_control() if with_torque else robot.start_joint_position_control(impedance)
    tick, path = 0, None
    while tick < TICKS:
        state, period = control.readOnce()
        if path is None:
            path = offsets + (state.q if with_torque else state.q_d)
        else:
            tick = min(tick + round(1000 * period.to_sec()), TICKS)
        if with_torque:
            torque = KP * (path[tick] - state.q) - KD * state.dq + hum[tick]
            command = Torques((state.tau_J_d + np.clip(torque - state.tau_J_d, -0.9, 0.9)).tolist())
        else:
            command = JointPositions(path[tick].tolist())
        command.motion_finished = tick == TICKS
        control.writeOnce(command)
        rows.append([state.time.to_sec(), *(value for name in FIELDS for value in getattr(state, name))])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("address")
    parser.add_argument("log", type=Path, help="the new CSV file")
    parser.add_argument("--yes", action="store_true", help="move without asking")
    args = parser.parse_args()
    if args.log.exists() or not args.log.parent.is_dir():
        sys.exit(f"{args.log} must be a new file in a folder that exists")
    robot = Robot(args.address, RealtimeConfig.kIgnore)
    q = np.array(robot.read_once().q)
    if len(cramped := np.flatnonzero(np.minimum(q - LOWER, UPPER - q) < SWING + MARGIN) + 1):
        sys.exit(f"guide joint {cramped[0]} at least {SWING + MARGIN} rad away from the end of its range")
    if not args.yes:
        input("The arm will move for 40 s. Press Enter to start, or Ctrl-C to leave. ")
    robot.set_joint_impedance([3000, 3000, 3000, 2500, 2500, 2000, 2000])  # what calibrate assumes
    rows: list[list[float]] = []
    try:
        record(robot, False, rows)
        record(robot, True, rows)
    finally:
        header = ",".join(["time", *(f"{name}_{joint}" for name in FIELDS for joint in range(1, 8))])
        np.savetxt(args.log, rows, "%.12g", ",", header=header, comments="")
        print(f"wrote {len(rows)} rows to {args.log}")


if __name__ == "__main__":
    main()
