"""The arm's controller: its model, motion generators, impedance, force estimate and settings."""
