import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest


@dataclass(frozen=True)
class Release:
    """A folder that pin.py wrote."""

    folder: Path

    def pinned(self, name):
        return json.loads((self.folder / f"{name}.json").read_text())


_RELEASES = [Release(path.parent) for path in sorted(Path(__file__).parent.glob("*/files.json"))]


@pytest.fixture(params=_RELEASES, ids=lambda release: release.folder.name)
def release(request):
    return request.param


@pytest.fixture
def files(release, tmp_path, monkeypatch):
    """A copy of the release's stored files, as the working folder."""
    shutil.copytree(release.folder / "files", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path
