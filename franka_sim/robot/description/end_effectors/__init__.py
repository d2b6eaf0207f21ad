"""What hangs on a flange: a tool's description, other makers' grippers, users' tools and Desk's file."""
