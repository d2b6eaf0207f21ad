"""Typed calls: the base class of messages, their handlers, and the dispatcher that joins the two."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic, Self, TypeVar, cast, dataclass_transform

from franka_sim._util.channel import pack
from franka_sim._util.errors import SetupError
from franka_sim._util.schema import Invalid
from franka_sim.api.errors import CallError, Refused, bad_field

log = logging.getLogger(__name__)

R = TypeVar("R")
Key = type | str

Respond = Callable[[R | CallError], None]
"""Gives the reply to one call, or its refusal. Only the first use counts."""


@dataclass(frozen=True)
class Handler:
    """Serves the messages with that key. `Message.handled_by` makes one, and is where mypy checks its types."""

    key: Key
    run: Callable[[object, Respond[object]], None]


@dataclass_transform(frozen_default=True)
class Message(Generic[R]):
    """The base of every call. It makes each subclass a frozen dataclass. `R` is the type of the reply."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        dataclass(frozen=True)(cls)

    @property
    def handler_key(self) -> Key:
        """The key under which a dispatcher finds this message's handler."""
        return type(self)

    @classmethod
    def handled_by(cls, function: Callable[[Self], R]) -> Handler:
        """A handler whose function returns the reply, or raises a CallError."""
        return cls.handled_later_by(lambda message, respond: respond(function(message)))

    @classmethod
    def handled_later_by(cls, function: Callable[[Self, Respond[R]], None]) -> Handler:
        """A handler whose function may keep `respond`, and use it in a later tick."""
        return Handler(cls, lambda message, respond: function(cast(Self, message), respond))


@dataclass(frozen=True)
class Call(Generic[R]):
    """The frame that carries a message."""

    id: int
    message: Message[R]


@dataclass(frozen=True)
class Reply:
    """The frame that answers the call with that id. A CallError as its value is raised in the caller."""

    id: int
    value: object


class Dispatcher:
    """Runs each message's handler. No exception gets out: the caller gets an error, and this process goes on."""

    def __init__(self, handlers: Iterable[Handler] = ()) -> None:
        self._handlers: dict[Key, Handler] = {}
        self.add(handlers)

    def add(self, handlers: Iterable[Handler]) -> None:
        for handler in handlers:
            if self._handlers.setdefault(handler.key, handler) is not handler:
                raise ValueError(f"{handler.key} has two handlers")

    def serve(self, call: Call[R], send: Callable[[bytes], None]) -> None:
        """Runs the call's handler. `send` gets the packed reply, now or later."""
        self.dispatch(call.message, lambda value: send(pack(Reply(call.id, value))))

    def dispatch(self, message: Message[R], respond: Respond[R]) -> None:
        answered = False

        def respond_once(value: object) -> None:
            nonlocal answered
            if not answered:
                answered = True
                try:
                    respond(cast("R | CallError", value))
                except Exception as error:  # such as a reply that cannot be pickled
                    respond(_as_refusal(message.handler_key, error))

        try:
            self._handlers[message.handler_key].run(message, respond_once)
        except Exception as error:
            respond_once(_as_refusal(message.handler_key, error))


def _as_refusal(key: Key, error: Exception) -> CallError:
    match error:
        case CallError():
            return error
        case Invalid():
            return bad_field(error)
        case SetupError():
            return Refused(503, "Unavailable", str(error))
    name = getattr(key, "__name__", key)
    log.error("the handler of %s failed; the robots go on", name, exc_info=error)
    return Refused(500, "InternalError", f"{name} failed with {error!r}; the server's log has the traceback")
