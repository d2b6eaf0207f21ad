"""A scripted Meta Quest for franka-vr-teleop: a fake adb server whose log has the controllers' poses.

Run as a program, it repeats one round of gestures with both hands until Ctrl-C. See docs/vr-teleop.md.
"""

import contextlib
import itertools
import socketserver
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.spatial.transform import Rotation

ADB = ("127.0.0.1", 5037)  # the only place where the client looks
TAG = "wE9ryARX"  # by which it finds the headset app's lines
FRAME = 1 / 72  # s
AXES = np.array([[0, -1, 0], [0, 0, 1], [-1, 0, 0]])
"""Turns forward, left and up into the headset's right, up and back."""


@dataclass
class Controller:
    """`offset` is from its place of rest: forward, left and up in m, then a rotation vector in rad about those axes."""

    side: str
    rest: Sequence[float]
    offset: np.ndarray = field(default_factory=lambda: np.zeros(6))
    grip: bool = False
    trigger: float = 0.0

    def pose(self, tremor: float) -> str:
        matrix = np.eye(4)
        matrix[:3, :3] = Rotation.from_rotvec(AXES @ self.offset[3:]).as_matrix()
        matrix[:3, 3] = AXES @ (self.offset[:3] + self.rest) + tremor
        return f"{self.side[0]}:" + " ".join(f"{value:.6f}" for value in matrix.flat)

    def buttons(self) -> str:
        letter = self.side[0].upper()
        return ",".join([letter, *[f"{letter}G"] * self.grip, f"{self.side}Trig {self.trigger}"])


class Adb(socketserver.StreamRequestHandler):
    """One connection. A request is its length in four hex digits and its text, and each answer starts with OKAY."""

    server: "Headset"

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError, ValueError):
            while (request := self._accept()).startswith("host:transport"):
                pass
            if request == "host:devices":
                devices = b"scripted\tdevice\n"
                self.wfile.write(b"%04x%s" % (len(devices), devices))
            elif request.startswith("shell:pm path"):
                self.wfile.write(b"package:scripted.apk\n")
            elif request.startswith("shell:logcat"):
                for line in self.server.log():
                    self.wfile.write(line.encode())

    def _accept(self) -> str:
        request = self.rfile.read(int(self.rfile.read(4), 16)).decode()
        self.wfile.write(b"OKAY")
        return request


class Headset(socketserver.ThreadingTCPServer):
    """Serves its controllers' state while it is open: `with Headset() as headset`."""

    allow_reuse_address = daemon_threads = True

    def __init__(self) -> None:
        super().__init__(ADB, Adb)
        self.controllers = [Controller("left", (0.3, 0.2, -0.3)), Controller("right", (0.3, -0.2, -0.3))]
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def log(self) -> Iterator[str]:
        for frame in itertools.count():
            tremor = 1e-6 * (frame % 50)  # the client takes a pose that never changes for a sleeping controller's
            poses = "|".join(controller.pose(tremor) for controller in self.controllers)
            yield f"I {TAG}: {poses}&{','.join(controller.buttons() for controller in self.controllers)}\n"
            time.sleep(FRAME)


def move(controllers: Sequence[Controller], offset: Sequence[float], seconds: float = 1.0) -> None:
    """Takes the controllers to that offset at a steady speed."""
    for left in range(round(seconds / FRAME), 0, -1):
        for controller in controllers:
            controller.offset = controller.offset + (offset - controller.offset) / left
        time.sleep(FRAME)


def press(controllers: Sequence[Controller], grip: bool = False, trigger: float = 0.0, seconds: float = 0.3) -> None:
    """Sets the buttons, and gives the client time to notice."""
    for controller in controllers:
        controller.grip = grip
        controller.trigger = trigger
    time.sleep(seconds)


REST = (0.0,) * 6
GESTURES = {
    "forward": (0.2, 0, 0, 0, 0, 0),
    "left": (0, 0.2, 0, 0, 0, 0),
    "up": (0, 0, 0.2, 0, 0, 0),
    "turn left": (0, 0, 0, 0, 0, 1.2),
}


def main() -> None:
    try:
        headset = Headset()
    except OSError as error:
        sys.exit(f"error: cannot listen on {ADB[0]}:{ADB[1]}: {error.strerror}. Is adb or another headset running?")
    hands = headset.controllers
    with headset, contextlib.suppress(KeyboardInterrupt):
        while True:
            for name, offset in GESTURES.items():
                print(f"headset: {name}, and back", flush=True)
                press(hands, grip=True)
                move(hands, offset, 1.5)
                move(hands, REST, 1.5)
                press(hands, grip=True, seconds=0.5)
                press(hands, grip=False)
            print("headset: close, and open", flush=True)
            press(hands, trigger=1.0, seconds=2.0)
            press(hands, trigger=0.0, seconds=2.0)


if __name__ == "__main__":
    main()
