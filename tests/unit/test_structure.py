"""The package's layout, read from its source without running it."""

import ast
import re
from collections import Counter
from pathlib import Path

import pytest

UNIT = Path(__file__).parent
PACKAGE = UNIT.parents[1] / "franka_sim"


@pytest.fixture(scope="module")
def sources():
    """Each module's text, by its path in the package."""
    found = {path.relative_to(PACKAGE): path.read_text("utf-8") for path in sorted(PACKAGE.rglob("*.py"))}
    assert found
    return found


def test_every_module_and_every_public_or_long_class_has_a_docstring(sources):
    missing = []
    for path, text in sources.items():
        module = ast.parse(text)
        if not ast.get_docstring(module):
            missing.append(str(path))
        for node in ast.walk(module):
            is_bare = isinstance(node, ast.ClassDef) and not ast.get_docstring(node)
            if is_bare and (not node.name.startswith("_") or node.end_lineno - node.lineno >= 80):
                missing.append(f"{path}: {node.name}")
    assert not missing, "\n".join(["these have no docstring:", *missing])


def test_no_folder_has_more_than_16_modules(sources):
    counts = Counter(str(path.parent) for path in sources)
    assert {folder: count for folder, count in counts.items() if count > 16} == {}


def test_the_type_any_stands_under_250_times(sources):
    """Words are counted, so that imports and quoted annotations are too."""
    counts = Counter(str(path) for path, text in sources.items() for _ in re.findall(r"\bAny\b", text))
    assert counts.total() < 250, f"most are in {counts.most_common(10)}"


def test_every_folder_of_unit_tests_names_a_folder_of_the_package(sources):
    """Without leading underscores: `util` tests `_util`."""
    packages = {tuple(part.lstrip("_") for part in path.parent.parts) for path in sources}
    folders = {path.parent.relative_to(UNIT).parts for path in UNIT.rglob("test_*.py")}
    assert folders - packages == set()
