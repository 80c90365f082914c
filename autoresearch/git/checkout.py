"""A complete checkout of one of the user's commits, in a scratch folder.

git itself writes it, so line endings, filters, LFS, partial clones and every repository format come out as
they do for the user.
"""

import os
import shutil
import signal
import subprocess
import threading
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from autoresearch.git import command
from autoresearch.git.repository import PLAIN_INDEX, Repository
from autoresearch.util import files
from autoresearch.util.values import SUBMODULE, SYMLINK

_READ_TREE = ("-c", "core.symlinks=true", *command.STREAMING, "read-tree", "-u", "--reset")
# git compresses a file that it streams, even if it only has to hash it.
_HASH = (*command.STREAMING, "-c", "pack.compression=0", "hash-object", "--no-filters", "--stdin-paths")
_SHA1_DIGITS = 40


class Blob(NamedTuple):
    mode: int
    id: str
    size: int


class Checkout:
    """It is made in the background, while the caller does something else. Call `finish` before using it."""

    def __init__(self, repository: Repository, commit: str, scratch: Path) -> None:
        self.repository, self.commit = repository, commit
        self._scratch = scratch.resolve()
        self.path = self._scratch / "files"
        self.blobs: dict[str, Blob] = {}  # of the files that have just their blob's bytes
        self.submodules: list[str] = []
        self.warnings: list[str] = []
        self._process, self.env = self._begin(repository, commit, "")
        self._abandoned = False
        self._failure: Exception | None = None
        self._thread = threading.Thread(target=self._work)
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._abandoned = True
        if self._process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)  # with its filters and its downloads
        self._thread.join()
        with suppress(OSError):
            files.remove(self._scratch)

    def finish(self) -> None:
        self._thread.join()
        if self._failure:
            raise self._failure

    def _work(self) -> None:
        try:
            blobs = self._finish(self.repository, self.commit, "", self.env)
            if len(self.commit) == _SHA1_DIGITS and not self._abandoned:  # other ids are of no use to a store
                self.blobs = self._unfiltered(blobs)
        except Exception as error:
            self._failure = error

    def _unfiltered(self, blobs: dict[str, Blob]) -> dict[str, Blob]:
        paths = [path for path, blob in blobs.items() if blob.mode != SYMLINK]
        self._process = command.start(self.path, *_HASH, env=self.env)
        names = b"".join(command.quoted(path) + b"\n" for path in paths)
        # It stops early at a file that is not there, as on a disk where two names clash.
        ids = command.finish(self._process, _HASH, names, ok=(0, 128)).decode().split()
        return {path: blobs[path] for path, id in zip(paths, ids, strict=False) if id == blobs[path].id}

    def add_uncommitted(self) -> None:
        """Lay the user's uncommitted and untracked files over the commit's.

        A folder on one side may be a symlink on the other, and what that leads to is never touched.
        """
        changed = set(self.repository.uncommitted(untracked=True))
        places = [(self.repository.root / path, self.path / path) for path in sorted(changed)]
        self.blobs = {path: blob for path, blob in self.blobs.items() if path not in changed}
        for source, target in places:
            is_submodule = _is_folder(source) and _is_folder(target)
            if not (is_submodule or files.behind_link(target)):
                files.remove(target)
        for source, target in places:
            is_file = os.path.lexists(source) and not _is_folder(source)
            if is_file and not (files.behind_link(source) or files.behind_link(target)):
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(source, target, follow_symlinks=False)

    def _begin(
        self, repository: Repository, commit: str, prefix: str
    ) -> tuple[subprocess.Popen[bytes], dict[str, str]]:
        target = self.path / prefix
        target.mkdir(parents=True, exist_ok=True)
        env = repository.borrowing(self._scratch / f"git{len(self.submodules)}")
        env |= {"GIT_WORK_TREE": str(target), "GIT_DIR": str(repository.own)}
        settings = (*PLAIN_INDEX, *repository.filters_from_root())
        return command.start(target, *settings, *_READ_TREE, commit, env=env), env

    def _finish(
        self, repository: Repository, commit: str, prefix: str, env: dict[str, str]
    ) -> dict[str, Blob]:
        command.finish(self._process, _READ_TREE)
        blobs = {}
        for entry in command.fields(repository.git("ls-tree", "-r", "-l", "-z", commit, env=env)):
            description, _, path = entry.partition("\t")
            mode, _, id, size = description.split()
            if int(mode, 8) == SUBMODULE:
                self._add_submodule(repository.root / path, id, prefix + path)
            elif not prefix:
                blobs[path] = Blob(int(mode, 8), id, int(size))
        return blobs

    def _add_submodule(self, place: Path, commit: str, path: str) -> None:
        self.submodules.append(path)
        inner = Repository.find(place)
        if inner and inner.root == place and inner.resolve(commit) and not self._abandoned:
            self._process, env = self._begin(inner, commit, f"{path}/")
            self._finish(inner, commit, f"{path}/", env)
        else:
            self.warnings.append(
                f"The submodule {path} is not checked out at its recorded commit, so the run lacks it. "
                "To include it, run `git submodule update --init --recursive` and start again."
            )


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()
