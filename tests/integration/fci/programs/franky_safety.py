"""franky under a scene's safety rule, with its Desk client."""

import franky
import numpy as np
import pytest


def recover(host):
    robot = franky.Robot(host, realtime_config=franky.RealtimeConfig.Ignore)
    robot.relative_dynamics_factor = 0.05

    def rise(height):
        robot.move(franky.JointMotion(height * np.eye(7)[3], franky.ReferenceType.Relative))

    def person(**does):
        desk.send_api_request("/sim/desk", content=does)

    with franky.Desk(f"{host}:8443", "admin", "admin") as desk:
        desk.take_control()
        with pytest.raises(franky.ControlException, match="preempted due to activated safety function"):
            rise(0.3)
        assert not robot.has_errors and desk.get_recovery_status()["type"] == "SafetyRuleViolation"
        with pytest.raises(franky.DeskError, match="guide the arm back"):
            desk.recover()
        desk.send_control_api_request("/api/safety/recovery:start")
        person(guide_back=True)
        while desk.send_api_request("/sim/desk", method="GET")["safety"]["stop"]["needs_guiding"]:
            pass
        desk.recover()
        rise(-0.1)

        person(safe_inputs={"x32": False})
        assert desk.get_recovery_status()["safeInputs"] == ["x32"]
        with pytest.raises(franky.DeskError, match="MonitoredStandStill"):
            desk.enable_fci()
        person(safe_inputs={"x32": True})
        desk.recover()
        rise(-0.1)

        person(emergency_stop=True)
        with pytest.raises(franky.DeskError, match="EmergencyStopPressed"):
            desk.unlock_brakes()
        person(emergency_stop=False)
        desk.unlock_brakes()
        rise(-0.1)
