"""What the clients' jobs share: the robot's address, Desk's login, the Robotiq's port, and checks."""

import contextlib
import os
import socket

ARM = os.environ["ARM"]
DESK = (f"{ARM}:8443", "admin", "admin")
ROBOTIQ = os.path.expanduser("~/robotiq")
GRIPPED = 123
"""A Robotiq's position on the imaginary object."""


@contextlib.contextmanager
def raises(text):
    try:
        yield
    except Exception as error:
        assert text in f"{type(error).__name__}: {error}", error
    else:
        raise AssertionError(f"expected {text}")


def assert_fci_is_on():
    socket.create_connection((ARM, 1337)).close()


def assert_fci_is_off():
    with raises("ConnectionRefusedError"):
        assert_fci_is_on()
