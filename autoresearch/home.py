"""The folders in which autoresearch keeps its state."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from autoresearch.errors import InputError
from autoresearch.util import files, locks

FOLDERS = ("evaluators", "runs", "scratch", "held-out", "cluster", "journals", "consent")
RESEARCHER_VARIABLE = "AUTORESEARCH_RESEARCHER"  # for the proposer of an inner run: the researcher's folder
_LONGEST_HOME = 380  # bytes. SQLite takes paths of up to 512, and an inner run's record needs the rest.
_EARLIER_MACOS_HOME = "Library/Application Support/autoresearch"


def home() -> Path:
    if chosen := os.environ.get("AUTORESEARCH_HOME"):
        path = Path(chosen).expanduser().resolve()
        if not str(path).isprintable():
            raise InputError(f"AUTORESEARCH_HOME is {path}, which SQLite cannot open. Use a name in UTF-8.")
        if path.exists() and not path.is_dir():
            raise InputError(f"AUTORESEARCH_HOME is {path}, which is a file. Set it to a folder.")
        return path
    return _default().resolve()


def _default() -> Path:
    """The same on every system. macOS's own place for it has a space, which breaks shebangs and makefiles."""
    state = os.environ.get("XDG_STATE_HOME", "").strip()
    path = Path(state or Path.home() / ".local/state", "autoresearch")
    earlier = Path.home() / _EARLIER_MACOS_HOME
    if not os.path.isdir(earlier) or earlier.is_symlink() or any(path.glob("*")):
        return path
    if not state:  # which may name a folder that does not last
        with suppress(OSError):
            _move_if_idle(earlier, path)
    return path if any(path.glob("*")) else earlier


def _move_if_idle(old: Path, new: Path) -> None:
    """A link stays behind, for the paths that caches and users' scripts have kept."""
    for path in (*old.glob("runs/*/writer.lock"), *old.glob("cluster/runs/*/lock")):
        with locks.open_file(path) as lock:
            if not locks.take(lock):
                return
    new.parent.mkdir(parents=True, exist_ok=True)
    old.rename(new)
    old.symlink_to(new)


def private_folder(name: str) -> Path:
    """Make a folder in the home that only its user can enter."""
    if os.environ.get(RESEARCHER_VARIABLE):
        raise InputError(
            "A researcher cannot start a run from inside an inner run. Make your edit, and exit."
        )
    root = home()
    if len(os.fsencode(root)) > _LONGEST_HOME:
        raise InputError(
            f"The path of autoresearch's home, {root}, is too long for SQLite. "
            f"Set AUTORESEARCH_HOME to a folder whose path has at most {_LONGEST_HOME} bytes."
        )
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    (root / name).mkdir(mode=0o700, exist_ok=True)
    # Leave the permissions of a home that also holds other things. Our folders in it are private anyway.
    if root.stat().st_mode & 0o077 and set(os.listdir(root)) <= set(FOLDERS):
        root.chmod(0o700)
    return root / name


def evaluator_names() -> list[str]:
    return sorted(path.stem for path in home().glob("evaluators/names/[!.]*.json"))


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A folder for one command. If the command is killed, `gc` removes it."""
    try:
        path = files.draft_for(private_folder("scratch") / os.urandom(4).hex())
        path.mkdir()
    except OSError:  # a result can still be exported from a home that is full or read-only
        path = Path(tempfile.mkdtemp(prefix="autoresearch-"))
    try:
        yield path
    finally:
        files.remove(path)


def program_folder(key: str) -> str:
    """The role comes last, so that the end of a proposer's name is never taken for a worker's number."""
    return ".".join(reversed(key.split()))


def numbered(name: str, number: int) -> str:
    """The name of a worker's or a slot's own folder."""
    return f"{name}-{number}" if number else name


@dataclass(frozen=True)
class TrackerFolder:
    """What a run's folder and a journal's have in common."""

    path: Path

    @property
    def id(self) -> str:
        return self.path.name

    @property
    def origin(self) -> Path:
        return self.path / "origin.json"

    @property
    def tracker(self) -> Path:
        return self.path / "tracker.db"

    @property
    def anchor(self) -> Path:
        return self.path / "head.json"


@dataclass(frozen=True)
class RunFolder(TrackerFolder):
    """The layout of one run's folder. docs/how-it-works.md says what each part is for."""

    @property
    def requests(self) -> Path:
        return self.path / "requests"

    @property
    def store(self) -> Path:
        return self.path / "store.git"

    @property
    def artifacts(self) -> Path:
        return self.path / "artifacts"

    @property
    def work(self) -> Path:
        return self.path / "work"

    @property
    def intake(self) -> Path:
        return self.work / "intake"

    @property
    def caches(self) -> Path:
        return self.path / "caches"

    @property
    def inner(self) -> Path:
        return self.path / "inner"

    @property
    def researchers(self) -> Path:
        return self.path / "researchers"

    def inner_runs(self) -> list["RunFolder"]:
        return [RunFolder(path) for path in sorted(self.inner.glob("[!.]*"))]

    @property
    def supervisors(self) -> Path:
        return self.path / "supervisors"

    @property
    def on_finish_failure(self) -> Path:
        return self.path / "on_finish.failure"

    @property
    def try_command(self) -> Path:
        return self.try_command_of("proposer")

    def try_command_of(self, key: str) -> Path:
        return self.work / program_folder(key) / "host/try"

    @property
    def history(self) -> Path:
        return self.work / "history/history.jsonl"

    def live_log(self, attempt: int, stage: str) -> Path:
        return self.work / "live" / f"{attempt}.{stage}.log"
