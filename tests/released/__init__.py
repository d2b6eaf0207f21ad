"""Tests that each pinned release's public surface and stored files still work. See docs/development.md.

They use nothing but that surface, so they hold however the package is arranged inside.
"""
