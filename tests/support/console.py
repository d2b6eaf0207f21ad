"""What the tests of the viewer's page share."""

import contextlib
import json

from playwright.sync_api import expect
from websockets.sync.client import connect

expect.set_options(timeout=60_000)
_ADDRESS = r"(?:viewer|ready:) +(http\S+)"


def visit(page, process):
    page.goto(process.expect(_ADDRESS)[1])
    expect(page.locator("#outage")).to_be_hidden()
    return page


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def card(page, role):
    return page.locator(".robot").filter(has=page.locator("b", has_text=role))


@contextlib.contextmanager
def frozen(page):
    """Holds the page's scripts up, as a browser that is too slow does, in a request that is answered afterwards."""
    requests = []

    def next_request():
        while not requests:
            page.wait_for_timeout(20)
        return requests.pop()

    page.route("**/freeze", lambda route: requests.append(route))
    page.evaluate("""void fetch("/freeze").then(() => {
        const request = new XMLHttpRequest();
        request.open("GET", "/freeze", false);
        request.send();
    })""")
    next_request().fulfill(body="")  # only now, because `evaluate` cannot return from a frozen page
    freeze = next_request()
    try:
        yield
    finally:
        freeze.fulfill(body="")


@contextlib.contextmanager
def other_visitor(server):
    """Gives a function that sends a request to the console, and returns the next view."""
    with connect(server.expect(_ADDRESS)[1].replace("http", "ws").rstrip("/") + "/console") as socket:

        def ask(**request):
            for each in (request, {"do": "next_view"}) if request else ({"do": "next_view"},):
                socket.send(json.dumps(each))
            return json.loads(socket.recv(60))

        yield ask
