"""`Rig`'s long calls, collision thresholds, impedances and snapshots."""

import numpy as np
import pytest
from support.rigs import matrix

from franka_sim import ReflexError, Rig

SOFT = [300, 300, 300, 30, 30, 30]


@pytest.fixture
def rig():
    return Rig(sensors="ideal")


def deflection(rig, force=10):
    """How far a steady push along x moves the end effector, in m."""
    before = matrix(rig.read("arm")["O_T_EE"])[0, 3]
    rig.push("arm", (force, 0, 0), duration=4)
    rig.tick(ticks=4000)
    return matrix(rig.read("arm")["O_T_EE"])[0, 3] - before


def test_a_long_call_equals_single_ticks():
    long, short = Rig("fetch"), Rig("fetch")
    for controls in ({"left_fr3v2_joint1": 0.1, "base.vx": -0.1, "franka_spine_vertical_joint": 0.01},) * 2:
        long.tick(controls, 600)
        short.tick(controls)
        for _ in range(599):
            short.tick()
    assert long.state() == short.state()


def test_a_long_call_stops_at_the_tick_of_a_reflex():
    times = []
    for ticks in (1, 5000):
        rig = Rig()
        rig.tick({"fr3_joint1": 0.1}, 100)
        rig.push("arm", (60, 0, 0), duration=1)
        with pytest.raises(ReflexError, match=r"arm: reflex: .*reflex"):
            for _ in range(5000 // ticks):
                rig.tick(ticks=ticks)
        times.append(rig.state()["time"])
    assert times[0] == times[1] < 0.5


def test_collision_thresholds_decide_between_a_contact_and_a_reflex(rig):
    rig.tick({"fr3_joint1": 0.0}, 10)
    rig.set_collision_behavior("arm", 100, 100, [10] * 6, np.full(6, 100))
    deflection(rig, 50)
    assert rig.read("arm")["cartesian_contact"][0] == 1
    rig.tick(ticks=500)
    rig.set_collision_behavior("arm", 100, 100, 5, 5)
    with pytest.raises(ReflexError, match="cartesian_reflex"):
        deflection(rig)


def test_a_threshold_for_the_acceleration_holds_only_then(rig):
    rig.set_collision_behavior("arm", 100, 100, 100, 100, upper_force_thresholds_acceleration=5)
    rig.tick({"fr3_joint1": 0.0}, 500)
    deflection(rig)
    rig.push("arm", (10, 0, 0), duration=1)
    with pytest.raises(ReflexError, match="cartesian_reflex"):
        rig.tick({"fr3_joint1": 0.5}, 300)


@pytest.mark.parametrize("controls", [None, {"fr3_joint1": 0.0}, {"fr3_joint1.velocity": 0.0}])
def test_a_push_meets_the_cartesian_impedance(rig, controls):
    rig.tick(controls, 10)
    rig.set_cartesian_impedance("arm", SOFT)
    assert deflection(rig) == pytest.approx(10 / 300, rel=0.01)
    rig.tick(ticks=4000)
    rig.set_joint_impedance("arm", 3000)
    assert deflection(rig) < 0.002


def test_a_goal_outlasts_a_change_of_the_controller(rig):
    rig.tick({"fr3_joint1": 0.5}, 300)
    rig.set_cartesian_impedance("arm", [3000, 3000, 3000, 300, 300, 300])
    rig.tick(ticks=2000)
    assert rig.read("arm")["q"][0] == pytest.approx(0.5, abs=1e-3)


def test_a_joint_gives_way_by_torque_over_its_impedance(rig):
    rig.set_joint_impedance("arm", [50, *[3000] * 6])
    rig.push("arm", torque=(0, 0, 8), duration=2)
    rig.tick(ticks=2000)
    assert rig.read("arm")["q"][0] == pytest.approx(8 / 50, abs=0.02)  # friction holds the rest


def test_settings_outlast_a_reset_and_come_back_with_a_snapshot(rig):
    rig.save_snapshot("stiff")
    rig.set_cartesian_impedance("arm", SOFT)
    rig.save_snapshot("soft")
    for jump, is_soft in [
        (rig.reset, True),
        (lambda: rig.restore_snapshot("stiff"), False),
        (rig.reset, False),
        (lambda: rig.restore_snapshot("soft"), True),
    ]:
        jump()
        assert deflection(rig) == (pytest.approx(10 / 300, rel=0.01) if is_soft else pytest.approx(0, abs=0.002))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda rig: rig.set_joint_impedance("arm", [3000] * 6), "K_theta: it must be 7 numbers"),
        (lambda rig: rig.set_joint_impedance("arm", "3000"), "K_theta: it must be 7 numbers"),
        (lambda rig: rig.set_joint_impedance("arm", 15000), r"K_theta\[0\] is 15000, outside 0 to 14250"),
        (lambda rig: rig.set_cartesian_impedance("arm", 1000), r"K_x\[3\] is 1000, outside 1 to 300"),
        (lambda rig: rig.set_cartesian_impedance("arm", float("nan")), "is nan"),
        (lambda rig: rig.set_cartesian_impedance("left", SOFT), "role: 'left' is unknown"),
        (lambda rig: rig.set_collision_behavior("arm", 1, 1, 1, -1), "upper_force_thresholds.* is -1"),
        (lambda rig: rig.set_collision_behavior("arm", 1, 1, 1, 1, upper=3), "'upper' is unknown"),
        (lambda rig: rig.save_snapshot(""), "name: "),
        (lambda rig: rig.restore_snapshot("never"), "name: 'never' is unknown"),
        (lambda rig: rig.delete_snapshot(), "name: 'default' is unknown"),
    ],
)
def test_a_bad_setting_changes_nothing(rig, call, message):
    rig.tick({"fr3_joint1": 0.0})
    with pytest.raises(ValueError, match=message):
        call(rig)
    assert deflection(rig) < 0.002


@pytest.mark.parametrize("ticks", [-1, 3_600_001, 2**64, 1.0, True, None])
def test_ticks_out_of_range_are_refused_and_set_no_control(rig, ticks):
    with pytest.raises(ValueError, match="ticks: it must be a whole number from 0 to 3,600,000"):
        rig.tick({"fr3_joint1": 0.3}, ticks)
    rig.tick(ticks=np.int64(10))
    assert rig.state()["robots"]["arm"]["motion"] is None


@pytest.mark.parametrize("controls", [50, ["fr3_joint1"], np.zeros(7)])
def test_controls_without_names_are_refused(rig, controls):
    with pytest.raises(ValueError, match="controls: it must map names to numbers"):
        rig.tick(controls)


def test_the_base_has_no_impedance():
    with pytest.raises(ValueError, match="only an arm has"):
        Rig("mobile-duo").set_joint_impedance("base", 100)


def test_a_snapshot_gives_the_same_future_each_time():
    rig, futures = Rig("pick-place"), []
    rig.tick({"fr3_joint1": 0.3, "fr3_finger_joint1": 0.01}, 300)
    assert rig.save_snapshot() == rig.snapshots() == {"snapshots": {"default": 0.4}}
    for _ in range(2):
        rig.restore_snapshot()
        rig.tick({"fr3_joint1": -0.1, "fr3_finger_joint1": 0.01}, 2000)
        futures.append(rig.state())
    assert futures[0] == futures[1] and rig.read("arm")["q"][0] == pytest.approx(-0.1, abs=1e-3)
    assert rig.delete_snapshot() == {"snapshots": {}}


def test_64_snapshots_are_kept(rig):
    for number in range(64):
        rig.save_snapshot(str(number))
    with pytest.raises(ValueError, match="64 snapshots are kept"):
        rig.save_snapshot("one more")
    assert len(rig.save_snapshot("0")["snapshots"]) == 64
