"""A worker's disk: a cache that outlasts runs, and a folder for each run that is using the worker.

Several workers may share one home, also from several machines, so what is alive is told by locks.
"""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from autoresearch.errors import Declined
from autoresearch.evaluation import temp
from autoresearch.git.bare import create_bare
from autoresearch.home import RunFolder, home, private_folder
from autoresearch.process.supervisor import settle
from autoresearch.record.lock import wait_for_lock
from autoresearch.util import files, limits


@contextmanager
def _locked(name: str) -> Iterator[Path]:
    root = private_folder("cluster")
    with wait_for_lock(root / f"{name}.lock"):
        yield root / name


def claim() -> tuple[RunFolder, IO[bytes]]:
    """A new folder, which is the caller's for as long as the file stays open."""
    with _locked("runs") as runs:
        folder = RunFolder(runs / os.urandom(4).hex())
        folder.work.mkdir(parents=True)
        lock = (folder.path / "lock").open("ab")
        fcntl.flock(lock, fcntl.LOCK_EX)
    return folder, lock


def discard(folder: RunFolder) -> None:
    settle(folder.supervisors)
    for path in folder.work.glob("*"):
        temp.remove_short_link(path)
    files.remove(folder.path)


def sweep() -> None:
    """Remove the folders of workers that were killed."""
    with _locked("runs") as runs:
        for path in runs.glob("*"):
            with suppress(OSError, Declined), (path / "lock").open("ab") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                discard(RunFolder(path))


def clear() -> int:
    """For `gc`. The cache stays while any run uses this home. Returns the bytes freed."""
    root = home() / "cluster"
    if not (root / "runs").exists():
        return 0
    before = files.size(root)
    sweep()
    with _locked("runs") as runs:
        if not any(runs.iterdir()):
            files.remove(root / "objects.git")
            files.remove(root / "files")
    return max(before - files.size(root), 0)


@contextmanager
def objects() -> Iterator[Path]:
    """The repository that holds the start trees of all runs. No job ever sees it."""
    with _locked("objects.git") as repository:
        if not repository.exists():
            with files.staged(repository) as draft:
                create_bare(draft)
        yield repository


def lend(digest: str, target: Path) -> bool:
    """Put the cached file at `target`, if there is one and it is still what its name says."""
    cached = home() / "cluster/files" / files.hexadecimal(digest)
    with suppress(FileNotFoundError):
        link(cached, target)
        if files.digest_file(target) == digest:
            return True
        target.unlink()
        cached.unlink()
    return False


def keep(path: Path) -> None:
    """Cache a file that is named by its hash."""
    folder = home() / "cluster/files"
    folder.mkdir(exist_ok=True)
    if not (folder / path.name).exists():
        with suppress(FileExistsError):
            link(path, folder / path.name)


def trim() -> None:
    """Drop the files that no run is using, the longest unused first. A link made or removed moves ctime."""
    folder = home() / "cluster/files"
    idle = [
        (status.st_ctime, status.st_size, name) for name, status in files.walk(folder) if status.st_nlink == 1
    ]
    room = limits.WORKER_CACHE_BYTES
    for _, size, name in sorted(idle, reverse=True):
        if (room := room - size) < 0:
            (folder / name).unlink(missing_ok=True)


def link(source: Path, target: Path) -> None:
    target.unlink(missing_ok=True)
    try:
        os.link(source, target)
    except (FileNotFoundError, FileExistsError):
        raise
    except OSError:  # not every file system has hard links, and each has a limit on them
        shutil.copy(source, target)
