"""Flight recordings in MCAP: writing, reading, plotting and replaying."""
