"""A package with one kernel, which compiles in a moment."""
