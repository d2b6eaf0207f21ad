"""A scene's task: the conditions that it is made of, and their scoring."""
