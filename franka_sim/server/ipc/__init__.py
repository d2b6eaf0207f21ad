"""Calls and data between the real-time process and the processes beside it."""
