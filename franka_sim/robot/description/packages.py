"""Finds ROS packages without ROS, for `package://NAME/` and `$(find NAME)`."""

import itertools
import os
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree import ElementTree

_MOST_FOLDERS, _DEEPEST = 3000, 4  # of one search
_LEVELS_UP = 4
_PREFIX_PATHS = ("AMENT_PREFIX_PATH", "COLCON_PREFIX_PATH", "CMAKE_PREFIX_PATH")
_IGNORED = {"CATKIN_IGNORE", "COLCON_IGNORE", "AMENT_IGNORE"}


class Packages:
    """The packages that one file can name: under the mesh roots, then near the file, then on ROS's paths.

    A package is known by the name in its package.xml. Near means up to four folders above the file's own package. ROS's
    paths are ROS_PACKAGE_PATH and the ament, colcon and CMake prefix paths. Each search goes four levels down, through
    3000 folders at most. A relative path starts at the file, at its package, or with a package's name.
    """

    def __init__(self, file: Path, mesh_roots: Sequence[Path] = ()) -> None:
        self._folder = file.absolute().parent
        self._roots = list(mesh_roots)
        self._own = next((each for each in file.resolve().parents if (each / "package.xml").is_file()), self._folder)
        self._stand_ins = self._roots or [self._own]
        """What a package stands for if none has its name."""
        self._searched: dict[Path, dict[str, Path]] = {}
        self.missing: set[str] = set()
        """The names for which `folder` gave a stand-in."""

    def folder(self, name: str) -> Path:
        if not (found := next(self._folders(name), None)):
            self.missing.add(name)
        return (found or self._stand_ins[0]).resolve()

    def file(self, name: str) -> Path:
        """The file that a URDF calls so. If there is none, it is the likeliest path, for the error."""
        scheme, _, rest = name.replace("\\", "/").rpartition("://")
        if scheme in ("package", "model"):
            package, _, rest = rest.partition("/")
            unnamed = [root for root in self._stand_ins if not (root / "package.xml").is_file()]
            folders = itertools.chain(unnamed, self._folders(package), self._stand_ins)
        else:
            folders = itertools.chain([self._folder, self._own], self._roots)
        tried = []
        for folder in folders:
            if (path := folder / rest.lstrip("/") if scheme == "package" else folder / rest).is_file():
                return path
            tried.append(path)
        package, _, inner = rest.partition("/")
        if not scheme and inner and package.strip("."):  # as in DROID's franka_description/meshes/link0.stl
            return next((path for each in self._folders(package) if (path := each / inner).is_file()), tried[0])
        return tried[0]

    def _folders(self, name: str) -> Iterator[Path]:
        """The folders whose package.xml has that name, and then those that are only called so."""
        near = [self._own, *self._own.parents[:-1][:_LEVELS_UP]]
        on_path = map(Path, _entries("ROS_PACKAGE_PATH"))
        for root in (*self._roots, *near, *on_path):
            if root not in self._searched:
                self._searched[root] = _search(root)
            if name in self._searched[root]:
                yield self._searched[root][name]
        shares = [Path(prefix, "share") for variable in _PREFIX_PATHS for prefix in _entries(variable)]
        yield from (root / name for root in (*self._roots, *shares, *near) if name and os.path.isdir(root / name))


def _entries(variable: str) -> list[str]:
    return [entry for entry in os.environ.get(variable, "").split(os.pathsep) if entry]


def _search(root: Path) -> dict[str, Path]:
    """The packages in and under a folder, by name. Of two with one name, the shallower counts."""
    found: dict[str, Path] = {}
    pending = deque([(root, 0)])
    for _ in range(_MOST_FOLDERS):
        if not pending:
            break
        folder, depth = pending.popleft()
        try:
            entries = {entry.name: entry.is_dir() for entry in os.scandir(folder)}
            if "package.xml" in entries:
                found.setdefault(ElementTree.parse(folder / "package.xml").findtext("name", "").strip(), folder)
            elif depth < _DEEPEST and not (depth and _IGNORED & entries.keys()):
                inner = sorted(name for name, is_folder in entries.items() if is_folder and not name.startswith("."))
                pending += ((folder / name, depth + 1) for name in inner)
        except (OSError, ValueError, ElementTree.ParseError):
            continue  # somebody else's folder, or somebody else's mistake
    return found
