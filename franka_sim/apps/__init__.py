"""The tools around the server: recording, analysis, evaluation, learning, teleoperation and pages."""
