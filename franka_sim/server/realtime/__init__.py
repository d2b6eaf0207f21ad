"""The real-time process: sockets and the clock."""
