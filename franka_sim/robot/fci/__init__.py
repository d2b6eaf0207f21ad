"""The Franka Control Interface on the wire: bytes to messages and back, for every protocol version."""
