"""The real-time process's answers to the other processes' calls."""
