"""Keeps the best tree's build output, so that its children can build incrementally."""

import os
import re
import shutil
import stat
import time
from collections.abc import Sequence
from pathlib import Path

from autoresearch.git.worktree import Worktree, is_file
from autoresearch.util import files

# Hand-written build rules often leave these out of their dependencies.
_INCLUDED = re.compile(r"(\.(h|hh|hpp|hxx|cuh|inc|inl|ipp|def|pxd|pxi|mk)|[Mm]akefile)$")
_DATES = ".git"  # the sources' mtimes, under a name that no `cache` can have


class Caches:
    def __init__(self, folder: Path, paths: Sequence[str]) -> None:
        self._folder, self._paths = folder, paths

    def save(self, worktree: Worktree) -> None:
        """Save the build output of the worktree's tree, and drop that of any other."""
        assert worktree.tree
        if self._paths and not (self._folder / worktree.tree).exists():
            for path, status in worktree.untracked():
                files.make_readable(worktree.path / path, status)
            # Half-written output after a power cut would look like a finished build, so this is synced.
            with files.staged(self._folder / worktree.tree) as draft:
                _copy(worktree.path, draft, self._paths)
                files.write_json(draft / _DATES, worktree.dates())
            for other in self._folder.glob("*"):
                if other.name != worktree.tree:
                    discard(other)

    def restore(self, worktree: Worktree, ancestors: Sequence[str]) -> None:
        """Copy in the cache of the first of `ancestors` that has one.

        make and cargo go by mtime, so every file that differs from that tree must come out newer,
        and the others get back the dates that they had there.
        """
        source = next((tree for tree in ancestors if (self._folder / tree).exists()), None)
        if source is None:
            return
        newest = max((status.st_mtime for _, status in files.walk(self._folder / source)), default=0)
        wait = int(newest) + 1.02 - time.time()  # some tools compare whole seconds
        if wait > 2:
            return  # the clock was set back, so nothing can be made newer: do a full build
        _copy(self._folder / source, worktree.path, [p for p in self._paths if not worktree.blocked(p)])
        time.sleep(max(wait, 0))
        assert worktree.tree
        changes = worktree.store.changes(source, worktree.tree)
        # No date shows that a file has come or gone, or that a symlink leads elsewhere.
        edits_only = all(
            old and new and old.mode == new.mode and stat.S_ISREG(new.mode) for _, old, new in changes
        )
        edits_only = edits_only and not any(_INCLUDED.search(change.path) for change in changes)
        dates = files.read_json(self._folder / source / _DATES) if edits_only else {}
        for change in changes:
            dates.pop(change.path, None)
        worktree.set_dates(dates)


def _copy(source: Path, target: Path, paths: Sequence[str]) -> None:
    def uncopyable(folder: str, names: list[str]) -> list[str]:
        found = ((name, os.lstat(os.path.join(folder, name))) for name in names)
        return [name for name, status in found if not is_file(status) and not stat.S_ISDIR(status.st_mode)]

    for path in paths:
        (target / path).parent.mkdir(parents=True, exist_ok=True)
        if (source / path).resolve() != source.resolve() / path:
            continue  # a symlink's target would be shared between trees, or may be hidden from the job
        if (source / path).is_dir():
            shutil.copytree(source / path, target / path, symlinks=True, ignore=uncopyable)
        elif (source / path).is_file():
            shutil.copy2(source / path, target / path)


def discard(path: Path) -> None:
    """Rename first: a cache that a crash left half deleted must not be mistaken for a whole one."""
    if path.exists():
        files.remove(path.rename(path.with_name(f".{os.urandom(4).hex()}.gone")))
