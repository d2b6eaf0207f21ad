"""The clients of `eval --policy` against servers on openpi's and GR00T's own codecs, and against their faults."""

import contextlib
import socket
import subprocess

import numpy as np
import pytest

from franka_sim._util.errors import SetupError
from franka_sim.apps.evaluation.policy.address import parse_address
from franka_sim.apps.evaluation.policy.groot import Groot
from franka_sim.apps.evaluation.policy.inputs import padded
from franka_sim.apps.evaluation.policy.openpi import OpenPi

pytestmark = pytest.mark.slow

BOTH = pytest.mark.parametrize("protocol", ["openpi", "groot"])
KEY = "k3y-of-the-lab"
Q = np.linspace(-0.3, 0.3, 7)


def ask(url, prompt, patience=120):
    """The first 8 rows of one answer, with the gripper's column last."""
    address = parse_address(url)
    with contextlib.closing((OpenPi if address.protocol == "openpi" else Groot)(address, patience)) as remote:
        if address.protocol == "openpi":
            return remote.infer({("prompt",): [prompt]}, prompt, {("actions",): 8}, 8)["actions",]
        seen = {("video", "exterior_image_1_left"): [np.zeros((4, 4, 3), np.uint8)], ("state", "joint_position"): [Q]}
        return np.hstack([*remote.infer(seen, prompt, {("joint_position",): 7, ("gripper_position",): 1}, 8).values()])


@pytest.mark.parametrize("protocol", ["openpi", "groot", "groot-npy"])
def test_a_chunk_arrives_and_each_bad_one_is_named(serve, protocol):
    url = serve(protocol).url
    rows = [[step, *range(7)] for step in range(10)]
    faults = {
        "narrow": r"wrong shape: \((15, 7|1, 15, 6)\), and not \((1, )?8 or more, [78]\)",
        "short": r"wrong shape: \((1, )?3, ",
        "nan": "NaN or infinity",
        "huge": "over 64 MB",
        "raise": r"(?s)answered with an error:\n.*out of memory \?\[2J",
    }
    for prompt, words in faults.items():
        with pytest.raises(SetupError, match=f"(?s)server at {url} .*{words.removeprefix('(?s)')}"):
            ask(url, prompt)
    assert ask(url, f"rows {rows}").tolist() == rows[:8]


@BOTH
def test_a_slow_server_a_dying_one_and_none(serve, protocol):
    with pytest.raises(SetupError, match=r"did not answer in 0\.3 s; .* --answer-timeout"):
        ask(serve(protocol).url, "sleep 600", patience=0.3)
    with pytest.raises(SetupError, match="has died"):
        ask(serve(protocol).url, "die 0")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(SetupError, match="is down"):
            ask(f"{protocol}://127.0.0.1:{unused.getsockname()[1]}", "still")


def test_a_server_of_the_other_kind(serve):
    with pytest.raises(SetupError, match="does not speak openpi's protocol"):
        ask(serve("groot").url.replace("groot", "openpi"), "still")
    with pytest.raises(SetupError, match="does not speak GR00T's protocol"):
        ask(serve("openpi").url.replace("openpi", "groot"), "still")


@BOTH
def test_the_key_comes_from_the_environment_and_is_never_repeated(serve, protocol, monkeypatch):
    url = serve(protocol, key=KEY).url
    variable = parse_address(url).key_variable
    monkeypatch.delenv(variable, raising=False)
    with pytest.raises(SetupError, match=f"put its key in {variable}"):
        ask(url, "still")
    monkeypatch.setenv(variable, f"{KEY}\n")
    assert ask(url, "still").shape == (8, 8)
    with pytest.raises(SetupError, match=r"out of memory .* with \*\*\*$"):
        ask(url, "raise")


def test_images_are_resized_to_the_bits_of_openpis_client(their_python, tmp_path):
    dice = np.random.default_rng(0)
    cases = [(720, 1280, 224, 224), (720, 1280, 180, 320), (480, 640, 180, 320), (333, 77, 224, 224), (9, 16, 99, 100)]
    images = [dice.integers(0, 256, (height, width, 3), np.uint8) for height, width, _, _ in cases]
    np.savez(tmp_path / "in.npz", *images)
    program = f"""import numpy as np; from openpi_client.image_tools import resize_with_pad as resize
np.savez("out.npz", *(resize(image, *case[2:]) for image, case in zip(np.load("in.npz").values(), {cases})))"""
    subprocess.run([their_python, "-c", program], cwd=tmp_path, check=True)
    for image, (*_, height, width), theirs in zip(images, cases, np.load(tmp_path / "out.npz").values(), strict=True):
        assert np.array_equal(padded(image, width, height), theirs)
