"""The errors with which a call is answered. They are pickled, so that they can cross to the caller's process."""

from franka_sim._util.schema import Invalid


class CallError(Exception):
    """An expected refusal: a short `code` for programs, and a message for people. It is not logged as a failure."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code

    def __reduce__(self) -> tuple[object, ...]:
        return _blank, (type(self), str(self)), vars(self)


def _blank(kind: type[CallError], message: str) -> CallError:
    """Skips `__init__`, whose arguments differ between the subclasses."""
    return kind.__new__(kind, message)


class Refused(CallError):
    """A refusal with its HTTP status. `field` names what was wrong in the request, if anything was."""

    def __init__(self, status: int, code: str, message: str, field: str | None = None) -> None:
        super().__init__(code, message)
        self.status = status
        self.field = field


def bad_field(invalid: Invalid) -> Refused:
    return Refused(400, "BadRequest", str(invalid), invalid.key)


class DeviceError(CallError):
    """A refusal by the spine's or Desk's firmware. `services.http` gives each kind its status."""


class WrongState(DeviceError):
    """The device cannot do that now."""


class BadValue(DeviceError):
    """The device does not accept that value."""

    def __init__(self, message: str) -> None:
        super().__init__("BadRequest", message)


class NoSuchPart(DeviceError):
    """The device lacks the part that the request is about."""

    def __init__(self, message: str) -> None:
        super().__init__("NotFound", message)
