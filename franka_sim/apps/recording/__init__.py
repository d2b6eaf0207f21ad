"""Recorded runs: `Run` and its readers, and the writers of flight recordings and datasets."""
