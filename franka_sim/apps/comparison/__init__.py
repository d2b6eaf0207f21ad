"""`franka-sim compare`: how far a recorded run is from its replay on the emulator, or from another run, and why."""
