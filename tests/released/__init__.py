"""Tests that each release's stored files still open, and that the manual's settings act. See docs/development.md.

They use only the public surface, so they hold however the package is arranged inside.
"""
