"""The server's log, on a pipe that nobody reads and on a terminal."""

import os
import subprocess
import sys

PROGRAM = """
import logging, sys, time
from franka_sim.cli.server.console import Console
console, log = Console(), logging.getLogger("franka_sim.test")
"""


def test_a_full_pipe_holds_up_neither_the_caller_nor_the_end():
    program = PROGRAM + "for _ in range(12_000): log.info('%100s', 'line')\nconsole.finish()"
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as process:
        assert process.wait(60) == 0


def test_dropped_lines_are_counted_once_there_is_room_again():
    program = f"""{PROGRAM}
for _ in range(12_000): log.info('%100s', 'line')
print(file=sys.stderr, flush=True)
while console.queue.qsize(): time.sleep(0.01)
log.warning('the last')
console.stop()"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stderr.readline()
        *kept, notice, last = process.stdout.read().decode().splitlines()
    assert notice == f"({12_000 - len(kept)} lines were dropped, because nothing read the output)"
    assert last.endswith(" warning: the last")


def test_a_terminal_shows_the_status_below_the_log_until_the_end():
    program = PROGRAM + "console.status = lambda: 'rate 1'\nconsole.say('ready')\nconsole.finish()\ntime.sleep(0.2)"
    ours, theirs = os.openpty()
    subprocess.run([sys.executable, "-c", program], stdout=theirs, env=os.environ | {"TERM": "xterm"}, check=True)
    assert os.read(ours, 4096).endswith(b"\r\x1b[Kready\r\nrate 1\r\x1b[K")
    os.close(ours)
    os.close(theirs)
