"""Every call gets exactly one reply, whatever its handler does."""

import pytest
from support.calls import ask, send

from franka_sim._util.errors import SetupError
from franka_sim._util.schema import Invalid
from franka_sim.api import requests
from franka_sim.api.errors import Refused
from franka_sim.server.ipc.dispatcher import Dispatcher
from franka_sim.server.ipc.messages.control import later_route_handler, route_call, route_handler
from franka_sim.server.ipc.messages.view import GetColumns, Warn


def throwing(error):
    def handler(_):
        raise error

    return [Warn.handled_by(handler)]


def test_a_message_goes_to_the_handler_of_its_type_or_its_route():
    handlers = [
        Warn.handled_by(lambda warning: warning.text),
        route_handler(requests.PAUSE, lambda _: "paused"),
        route_handler(requests.RESUME, lambda _: "resumed"),
        later_route_handler(requests.GUIDE, lambda button, role, respond: respond((role, button.pressed))),
    ]
    assert ask(handlers, Warn("text")) == "text"
    assert ask(handlers, route_call(requests.RESUME, requests.Empty())) == "resumed"
    assert ask(handlers, route_call(requests.GUIDE, requests.Button(True), "left")) == ("left", True)


def test_a_reply_may_come_later_and_only_the_first_counts():
    kept = []
    replies = send([Warn.handled_later_by(lambda _, respond: kept.append(respond))], Warn(""))
    assert replies == []
    kept[0]("first")
    kept[0]("second")
    assert replies == ["first"]


@pytest.mark.parametrize(
    ("error", "status", "code", "field"),
    [
        (Refused(409, "Busy", "try again"), 409, "Busy", None),
        (Invalid("fps", "it is odd"), 400, "BadRequest", "fps"),
        (SetupError("install it"), 503, "Unavailable", None),
    ],
)
def test_an_expected_error_is_a_refusal_and_is_not_logged(error, status, code, field, caplog):
    (reply,) = send(throwing(error), Warn(""))
    assert (reply.status, reply.code, reply.field, str(reply), caplog.text) == (status, code, field, str(error), "")


@pytest.mark.parametrize(
    "handlers",
    [throwing(ZeroDivisionError()), [Warn.handled_by(lambda _: (each for each in ()))], [GetColumns.handled_by(dict)]],
    ids=["throws", "cannot be pickled", "no handler"],
)
def test_any_other_failure_is_an_internal_error_and_its_traceback_is_logged(handlers, caplog):
    (reply,) = send(handlers, Warn(""))
    assert (reply.status, reply.code) == (500, "InternalError")
    assert "the handler of Warn failed" in caplog.text and "Traceback" in caplog.text


def test_two_handlers_for_one_message_are_refused():
    with pytest.raises(ValueError, match="two handlers"):
        Dispatcher([Warn.handled_by(str), Warn.handled_by(repr)])
