"""A scene's task, and its scoring."""
