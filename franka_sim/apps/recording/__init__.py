"""Keeps what the rig did, from outside the real-time process: flight recordings and datasets."""
