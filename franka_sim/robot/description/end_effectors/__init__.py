"""What hangs on a flange, beyond the built-in tools: other makers' grippers, users' tools and Desk's file."""
