"""The errors that commands show without a traceback."""


class SetupError(Exception):
    """A fault of the installation or the input, which the user can fix. The message names the cause and the fix."""


class ReflexError(Exception):
    """A robot stopped with a reflex. The message explains it."""


class SafetyStopError(ReflexError):
    """A robot's safety controller has stopped it, or keeps it from moving. The message explains it."""


class IncidentError(ReflexError):
    """A mobile rig lifted a wheel, tipped, or hit something hard. No robot has stopped. The message explains it."""
