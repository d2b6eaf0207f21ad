"""The one error that commands show without a traceback."""


class SetupError(Exception):
    """Something that the user can fix. The message names the cause and the fix."""
