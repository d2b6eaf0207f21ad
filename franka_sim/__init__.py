"""A protocol-level emulator of Franka robots. docs/reference.md lists what is public."""
