"""What the clients' jobs share: the robot's address, Desk's login, and two checks."""

import contextlib
import os
import socket

ARM = os.environ["ARM"]
DESK = (f"{ARM}:8443", "admin", "admin")


@contextlib.contextmanager
def raises(text):
    try:
        yield
    except Exception as error:
        assert text in f"{type(error).__name__}: {error}", error
    else:
        raise AssertionError(f"expected {text}")


def assert_fci_is_off():
    with raises("ConnectionRefusedError"):
        socket.create_connection((ARM, 1337))
