"""Tests that each release's stored files still open, and that the manual's settings act. See docs/development.md.

They use only the public surface, so they hold however the package is arranged inside.

Each release has a folder, named after its commit, which pin.py makes. Its files/ has the scenes and tables that the
release read, and the recording, datasets, `eval` results and dynamics file that it wrote. scenes.json and files.json
say what a reader must find in those.
"""
