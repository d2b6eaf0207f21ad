"""Explains a log that libfranka has kept on a real robot."""
