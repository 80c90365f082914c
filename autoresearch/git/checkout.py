"""A complete checkout of one of the user's commits, in a scratch folder.

git itself writes it, so line endings, filters, LFS, partial clones and every repository format come out as
they do for the user.
"""

import os
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from autoresearch import files
from autoresearch.git import command
from autoresearch.git.repository import PLAIN_INDEX, Repository
from autoresearch.spec.values import SUBMODULE

_READ_TREE = ("-c", "core.symlinks=true", *command.STREAMING, "read-tree", "-u", "--reset")


class Blob(NamedTuple):
    mode: int
    id: str
    size: int


class Checkout:
    """git starts on it at once, and works until `finish` while the caller does something else."""

    def __init__(self, repository: Repository, commit: str, scratch: Path) -> None:
        self.repository, self.commit = repository, commit
        self._scratch = scratch.resolve()
        self.path = self._scratch / "files"
        self.blobs: dict[str, Blob] = {}  # what each file was made from, but for those of submodules
        self.submodules: list[str] = []
        self.warnings: list[str] = []
        self._process, self.env = self._begin(repository, commit, "")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)  # with its filters and its downloads
            self._process.communicate()
        with suppress(OSError):
            files.remove(self._scratch)

    def finish(self) -> None:
        self.blobs = self._finish(self.repository, self.commit, "", self.env)

    def add_uncommitted(self) -> None:
        """Lay the user's uncommitted and untracked files over the commit's."""
        for changed in self.repository.uncommitted(untracked=True):
            source, target = self.repository.root / changed, self.path / changed
            self.blobs.pop(changed, None)
            if source.is_symlink() or not source.is_dir():  # a folder here is a submodule
                files.remove(target)
                if os.path.lexists(source):
                    target.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy(source, target, follow_symlinks=False)
            elif not target.is_dir():
                files.remove(target)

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
            else:
                blobs[path] = Blob(int(mode, 8), id, int(size))
        return blobs

    def _add_submodule(self, place: Path, commit: str, path: str) -> None:
        self.submodules.append(path)
        inner = Repository.find(place)
        if inner and inner.root == place and inner.resolve(commit):
            self._process, env = self._begin(inner, commit, f"{path}/")
            self._finish(inner, commit, f"{path}/", env)
        else:
            self.warnings.append(
                f"The submodule {path} is not checked out at its recorded commit, so the run lacks it. "
                "To include it, run `git submodule update --init --recursive` and start again."
            )
