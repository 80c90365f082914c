"""Some paths of a checkout as they are now, to put back if git stops half-way."""

import filecmp
import os
import shutil
import stat
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path


class Savepoint:
    """It copies bytes, since what made git fail, such as a filter, would make `git restore` fail too."""

    def __init__(self, root: Path, paths: Sequence[str], scratch: Path) -> None:
        self._root = root
        above = {str(folder) for path in paths for folder in Path(path).parents[:-1]}
        self._modes = {path: self._mode(path) for path in sorted({*paths, *above})}  # a folder comes first
        self._copies = {
            path: scratch / str(number) for number, path in enumerate(paths) if _is_file(self._modes[path])
        }
        self._paths = set(paths)
        scratch.mkdir()
        for path, copy in self._copies.items():
            shutil.copy2(root / path, copy, follow_symlinks=False)

    def restore(self) -> None:
        """All that git wrote goes first, which makes room on a disk that it has filled."""
        for path, before in reversed(self._modes.items()):
            now = self._mode(path)
            if stat.S_ISDIR(now) and not stat.S_ISDIR(before):
                with suppress(OSError):  # someone else has put something there
                    (self._root / path).rmdir()
            elif _is_file(now) and path in self._paths and not (now == before and self._is_same(path)):
                (self._root / path).unlink()
        for path, before in self._modes.items():
            if stat.S_ISDIR(before) and not self._mode(path):
                (self._root / path).mkdir()
                (self._root / path).chmod(stat.S_IMODE(before))
            elif path in self._copies and not _is_file(self._mode(path)):
                shutil.copy2(self._copies[path], self._root / path, follow_symlinks=False)

    def _mode(self, path: str) -> int:
        """0 if nothing is there. What is reached through a symlink is not the checkout's."""
        if not any((self._root / folder).is_symlink() for folder in Path(path).parents[:-1]):
            with suppress(FileNotFoundError, NotADirectoryError):
                return (self._root / path).lstat().st_mode
        return 0

    def _is_same(self, path: str) -> bool:
        now, copy = self._root / path, self._copies[path]
        if copy.is_symlink():
            return os.readlink(now) == os.readlink(copy)
        return filecmp.cmp(now, copy, shallow=False)


def _is_file(mode: int) -> bool:
    return stat.S_ISREG(mode) or stat.S_ISLNK(mode)
