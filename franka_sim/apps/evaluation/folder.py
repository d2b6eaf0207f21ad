"""An evaluation's folder. Only files that an evaluation has written, unchanged, are ever replaced, moved or deleted."""

import contextlib
import itertools
import shutil
import uuid
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from pathlib import Path

import filelock

from franka_sim._util.errors import SetupError
from franka_sim._util.files.outputs import Output, is_signed
from franka_sim._util.files.volumes import check_lasting
from franka_sim.apps.evaluation import stored
from franka_sim.apps.evaluation.secrecy import Secrets
from franka_sim.apps.evaluation.stored import JSON, JUNIT, PAGE


def _copy(source: Path, target: Path) -> None:
    try:
        target.hardlink_to(source)  # no file of ours is ever changed in place
    except OSError:
        shutil.copyfile(source, target)


class Folder:
    """The output folder, locked for as long as this object lives. Files are named by their path in it."""

    def __init__(self, path: Path, inputs: Sequence[Path]) -> None:
        self.path = path
        self._inputs = inputs
        self._ours: dict[str, set[str]] = defaultdict(set)
        """The digests with which each file counts as written by an evaluation."""
        check_lasting(path, "--out")
        with self._reporting(path):
            path.mkdir(parents=True, exist_ok=True)
            self._lock = filelock.FileLock(path / ".lock", thread_local=False)
            try:
                self._lock.acquire(blocking=False)
            except filelock.Timeout:
                raise SetupError(f"another evaluation is writing to {path}; give this one its own --out") from None

    def is_ours(self, name: str) -> bool:
        path = self.path / name
        with self._reporting(path):
            return path.is_file() and (
                (name in (JUNIT, PAGE) and is_signed(path))
                or (name in self._ours and stored.digest(path.read_bytes()) in self._ours[name])
            )

    def check(self, name: str) -> Output:
        """Raises SetupError if the file may not be written."""
        return Output(self.path / name, "--out", lambda _: self.is_ours(name), self._inputs).check()

    def write(self, name: str, content: bytes) -> None:
        """Writes a file in one step, so that a kill leaves the old file or the new one."""
        path = self.path / name
        with self._reporting(path):
            path.parent.mkdir(exist_ok=True)
            output = self.check(name)
            self._ours[name].add(stored.digest(content))
            if path.is_symlink() or (path.exists() and not path.is_file()):
                return output.write(content)
            draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
            try:
                draft.write_bytes(content)
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)

    def remove(self, name: str) -> None:
        if self.is_ours(name):
            with self._reporting(self.path / name):
                (self.path / name).unlink()

    def set_aside(self, names: Sequence[str], staying: Container[str] = ()) -> Path:
        """Moves these files to the first free `earlier/N`, and returns that. Those that are `staying` are copied."""
        place = next(path for n in itertools.count(1) if not (path := self.path / "earlier" / str(n)).exists())
        with self._reporting(place):
            for name in filter(self.is_ours, names):
                # A CI job that collects **/*.xml must not count the earlier runs.
                target = place / (f"{name}.old" if name == JUNIT else name)
                target.parent.mkdir(parents=True, exist_ok=True)
                (_copy if name in staying else Path.rename)(self.path / name, target)
        return place

    def results(self) -> tuple[stored.Stored, dict[str, object]] | None:
        """What results.json holds, if there is one. Its files count as ours from here on."""
        path = self.path / JSON
        if not (path.is_file() and path.stat().st_size):
            return None
        found, summary = stored.read(self.path)
        for name, digest in (found.written | {JSON: stored.digest(path.read_bytes())}).items():
            self._ours[name].add(digest)
        return found, summary

    def hide_secrets(self, old: stored.Stored, summary: Mapping[str, object], secrets: Secrets) -> None:
        """Rewrites migrated results and their logs without secrets, because version 1 hid nothing."""
        old.setup = stored.hidden_setup(old.setup, secrets)
        old.episodes = {seed: stored.hidden_episode(episode, secrets) for seed, episode in old.episodes.items()}
        for name in [name for name in old.written if name.endswith((".log", ".xml", ".html")) and self.is_ours(name)]:
            text = (self.path / name).read_bytes().decode(errors="replace")
            if (hidden := secrets.hide(text)) != text:
                self.write(name, hidden.encode())
                old.written[name] = stored.digest(hidden.encode())
        self.write(JSON, old.as_json(summary))

    @contextlib.contextmanager
    def _reporting(self, path: Path) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise SetupError(f"--out: cannot write {path}: {error.strerror}") from None
