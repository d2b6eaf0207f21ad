"""An environment's camera states its distortion, and its noise follows the seed."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from support.process import needs_gl
from support.rigs import scene_file

pytestmark = [pytest.mark.slow, needs_gl]
SCENE = """
[cameras.side]
position = [1, 1, 1]
look_at = [2, 2, 0]
size = [64, 48]
fx = 60
fy = 60
cx = 32
cy = 24
distortion = [-0.1, 0.02, 0, 0]
"""


def test_the_calibration_has_the_distortion_and_only_the_same_seed_repeats_an_image(tmp_path):
    command = [sys.executable, Path(__file__).with_name("programs") / "lens.py", scene_file(tmp_path, SCENE)]
    assert json.loads(subprocess.check_output(command, timeout=170)) == [[-0.1, 0.02, 0, 0, 0], True, False]
