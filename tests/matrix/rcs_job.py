"""Robot Control Stack's Desk class brings the robot up and down, twice.

Its module is loaded alone, because importing the package downloads a simulator's assets, which Desk does not use.
"""

import importlib.util
import sys
from pathlib import Path
from unittest.mock import Mock

from common import DESK, assert_fci_is_off, assert_fci_is_on

sys.path.append(importlib.util.find_spec("rcs_fr3").submodule_search_locations[0])
sys.modules |= {"rcs_fr3": Mock(), "rcs_fr3.configs": Mock()}
Desk = importlib.import_module("desk").Desk

(Path.home() / ".cache").mkdir(exist_ok=True)  # for its token
for _ in range(2):  # it leaves the robot in Programming mode
    assert_fci_is_off()
    with Desk.fci(*DESK, unlock=True) as desk:
        assert desk.has_control()
        assert_fci_is_on()
assert_fci_is_off()
