"""Writes flight recordings: the recorder's process, its backlog and its file."""
