"""franka-desk: bring-up, the control token, configuration and tear-down."""

from common import DESK, assert_fci_is_off, assert_fci_is_on, raises
from franka_desk import FrankaDeskClient

assert_fci_is_off()
with raises("AuthenticationError"):
    FrankaDeskClient(DESK[0], "admin", "wrong").get_system_state()
with FrankaDeskClient(*DESK) as desk:
    assert_fci_is_on()
    assert {joint["brakeStatus"] for joint in desk.get_joints()} == {"Unlocked"}
    with raises("TokenUnavailable"):
        FrankaDeskClient(*DESK, token_owner="someone else").take_control_token()
    FrankaDeskClient(*DESK).take_control_token()  # the same owner finds the token on disk
    desk.patch_configuration({"endEffectorConfiguration": {"endEffector": {"params": {"mass": 1.5}}}})
    assert desk.get_configuration()["endEffectorConfiguration"]["endEffector"]["params"]["mass"] == 1.5
    assert desk.get_self_tests_state()["status"] == "OK" and desk.get_safety_recovery() == {}
    desk.end_effector_power_off()
    assert desk.get_end_effector_power() == {"status": "Off"}
assert {joint["brakeStatus"] for joint in desk.get_joints()} == {"Locked"}
assert_fci_is_off()
