"""The command-line programs: their flags, their output and their exit codes."""
