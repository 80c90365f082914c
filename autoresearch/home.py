"""Where state lives on the host."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from autoresearch.errors import InputError
from autoresearch.util import files

FOLDERS = ("evaluators", "runs", "scratch", "held-out", "cluster", "journals", "consent")
RESEARCHER_VARIABLE = "AUTORESEARCH_RESEARCHER"  # for the proposer of an inner run: the researcher's folder


def home() -> Path:
    if chosen := os.environ.get("AUTORESEARCH_HOME"):
        path = Path(chosen).expanduser().resolve()
        if not str(path).isprintable():
            raise InputError(f"AUTORESEARCH_HOME is {path}, which SQLite cannot open. Use a name in UTF-8.")
        if path.exists() and not path.is_dir():
            raise InputError(f"AUTORESEARCH_HOME is {path}, which is a file. Set it to a folder.")
        return path
    import platformdirs

    return platformdirs.user_state_path("autoresearch").resolve()


def private_folder(name: str) -> Path:
    """Make a folder in the home that only its user can enter."""
    if os.environ.get(RESEARCHER_VARIABLE):
        raise InputError(
            "A researcher cannot start a run from inside an inner run. Make your edit, and exit."
        )
    root = home()
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    (root / name).mkdir(mode=0o700, exist_ok=True)
    # A home that holds other things is not ours to close; our folders inside it are closed anyway.
    if root.stat().st_mode & 0o077 and set(os.listdir(root)) <= set(FOLDERS):
        root.chmod(0o700)
    return root / name


def evaluator_names() -> list[str]:
    """Here, since the registry is slow to import and a shell's completion must be quick."""
    return sorted(path.stem for path in home().glob("evaluators/names/[!.]*.json"))


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A folder for one command. If the command is killed, `gc` removes it."""
    try:
        path = files.draft_for(private_folder("scratch") / os.urandom(4).hex())
        path.mkdir()
    except OSError:  # a result can still be exported from a home that is full or read-only
        import tempfile

        path = Path(tempfile.mkdtemp(prefix="autoresearch-"))
    try:
        yield path
    finally:
        files.remove(path)


def numbered(name: str, number: int) -> str:
    """The name of a worker's or a slot's own folder."""
    return f"{name}-{number}" if number else name


@dataclass(frozen=True)
class TrackerFolder:
    """What a run's folder and a journal's have in common."""

    path: Path

    @cached_property
    def id(self) -> str:
        return self.path.name

    @cached_property
    def origin(self) -> Path:
        return self.path / "origin.json"

    @cached_property
    def tracker(self) -> Path:
        return self.path / "tracker.db"

    @cached_property
    def anchor(self) -> Path:
        return self.path / "head.json"


@dataclass(frozen=True)
class RunFolder(TrackerFolder):
    """The layout of one run's folder. docs/tracker.md says what each part is for."""

    @cached_property
    def checkpoint(self) -> Path:
        return self.path / "checkpoint"

    @cached_property
    def requests(self) -> Path:
        return self.path / "requests"

    @cached_property
    def store(self) -> Path:
        return self.path / "store.git"

    @cached_property
    def artifacts(self) -> Path:
        return self.path / "artifacts"

    @cached_property
    def work(self) -> Path:
        return self.path / "work"

    @cached_property
    def intake(self) -> Path:
        return self.work / "intake"

    @cached_property
    def caches(self) -> Path:
        return self.path / "caches"

    @cached_property
    def inner(self) -> Path:
        return self.path / "inner"

    @cached_property
    def researchers(self) -> Path:
        return self.path / "researchers"

    def inner_runs(self) -> list["RunFolder"]:
        return [RunFolder(path) for path in sorted(self.inner.glob("[!.]*"))]

    @cached_property
    def supervisors(self) -> Path:
        return self.path / "supervisors"

    @cached_property
    def on_finish_failure(self) -> Path:
        return self.path / "on_finish.failure"

    @cached_property
    def try_command(self) -> Path:
        return self.work / "proposer/host/try"

    def live_log(self, attempt: int, stage: str) -> Path:
        return self.work / "live" / f"{attempt}.{stage}.log"
