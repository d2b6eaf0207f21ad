"""The pins under which scripts/check_install.sh installs."""

from collections import Counter

import pytest
from lowest_versions import lowest
from support.process import ROOT

PROJECT = """
build-system.requires = ["builder>=1.24,<2"]
project.name = "ours"
project.dependencies = ["a-b[extra]<3,>=2.1; python_version >= '3.11'"]
project.optional-dependencies = { one = [%r], all = ["ours[one]"] }
"""


def test_each_requirement_is_held_to_its_lower_bound():
    assert lowest(PROJECT % "c>=1.4.5,!=1.5.*") == ["a-b==2.1", "builder==1.24", "c==1.4.5"]


@pytest.mark.parametrize("requirement", ["c", "c<2", "c>1", "c; python_version>='3.11'"])
def test_a_requirement_without_one_is_refused(requirement):
    with pytest.raises(ValueError, match="has no lower bound"):
        lowest(PROJECT % requirement)


def test_our_extras_agree_on_each_bound():
    names = Counter(pin.partition("==")[0] for pin in lowest((ROOT / "pyproject.toml").read_text()))
    assert "numpy" in names and [name for name, count in names.items() if count > 1] == []
