"""franka-deskapi: bring-up, what it can ask about the system, and tear-down."""

from common import DESK, assert_fci_is_off, assert_fci_is_on
from deskapi import FrankDeskApi

assert_fci_is_off()
with FrankDeskApi(*DESK) as desk:
    desk.take_control()
    desk.unlock_brakes()
    desk.activate_fci()
    assert_fci_is_on()
    assert {joint["brakeStatus"] for joint in desk.get_joint_state()} == {"Unlocked"}
    assert desk.get_software()["name"] == "franka-rig-sim"
    for question in (desk.get_system_state, desk.get_system_sse, desk.get_configuration, desk.get_public_cyclic):
        assert question()
    desk.deactivate_fci()
    desk.lock_brakes()
assert_fci_is_off()
