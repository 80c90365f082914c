"""What we have put below a folder, and what has become of it.

Only stat says whether a path has changed. A watch merely spares looking at those that nobody has touched:
a path is in doubt unless it was found in order after its watch was set, and that watch has been silent since.
"""

import os
import stat
import struct
from collections.abc import Container, Iterable, Iterator
from pathlib import Path

from autoresearch.git.watch import Watch
from autoresearch.util import files

_STAMP = struct.Struct("=IQqqq")  # mode, inode, size, mtime, ctime
_ROOT, _ROOT_MODE = "", stat.S_IFDIR | 0o700

Found = tuple[str, os.stat_result | None]


class Manifest:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._prefix = f"{root}/"
        self._stamps: dict[str, bytes] = {}  # a folder comes before what is in it
        self._folders: set[str] = set()
        self._doubted: set[str] = set()  # new names too; of a folder, also which names it holds
        self._watch = Watch(root)

    def __contains__(self, path: str) -> bool:
        return path in self._stamps

    def size(self, path: str) -> int:
        return int(_STAMP.unpack(self._stamps[path])[2])

    def mtime(self, path: str) -> int:
        return int(_STAMP.unpack(self._stamps[path])[3])

    def remember(self, path: str) -> os.stat_result:
        """Take `path` to be in order as it is now. Its folder must be remembered first."""
        status = os.lstat(self._place(path))
        self._stamps[path] = _stamp(status)
        self._doubted.add(path)
        if stat.S_ISDIR(status.st_mode):
            self._folders.add(path)
        return status

    def rename(self, old: str, new: str) -> None:
        """Of a file, which is to be remembered anew."""
        os.rename(self._place(old), self._place(new))
        self._stamps[new] = self._stamps.pop(old)

    def remove(self, paths: Iterable[str]) -> list[str]:
        """Delete them, and return the remembered paths that went. No folder above one may have been replaced."""
        going: set[str] = set()
        for path in sorted(paths):  # so that none is reached through a link that is itself to go
            if not path or _parent(path) in self._folders:
                files.remove(self._place(path))
                going.add(path)
        if not going.isdisjoint(self._folders):
            for path in self._stamps:
                if _parent(path) in going:
                    going.add(path)
        self._folders -= going
        self._doubted -= going
        return [path for path in going if self._stamps.pop(path, None)]

    def sweep(self) -> list[str]:
        """Delete all that differs, and return the remembered paths that are now to be made again."""
        if _ROOT in self._stamps:
            lacking = self.remove([path for path, _ in self.differing(at_rest=True, deep=False)])
        else:
            lacking = self.remove([_ROOT])
        if _ROOT not in self._stamps:
            self.root.mkdir(0o700, parents=True)
            self.adopt()
        return [path for path in lacking if path]

    def adopt(self) -> None:
        """Begin with the folder that is at the root. All that it holds counts as new until it is remembered."""
        self.root.chmod(_ROOT_MODE)
        self.remember(_ROOT)

    def differing(
        self, *, at_rest: bool = False, deep: bool = True, but: Container[str] = ()
    ) -> Iterator[Found]:
        """Each path that is new or whose stat has moved, and, with None, each that is gone. The root is "".

        `at_rest` says that no job is running there, and so that none holds a file open: then what is found
        in order is not looked at again until it is touched. Without `deep`, a new folder is not entered.
        Paths in `but` may be passed over, unless they are folders.
        """
        self._listen()
        lost: set[str] = set()  # folders that are gone, or something else now
        passed: set[str] = set()
        for folder in sorted(self._doubted & self._folders):
            watched = at_rest and _parent(folder) not in lost and self._watch.add(folder, True)
            status = None if _parent(folder) in lost else self._look(folder)
            if status and stat.S_ISDIR(status.st_mode):
                passed.update(self._list(folder, status, but))
            else:
                lost.add(folder)
            if not status or _stamp(status) != self._stamps[folder]:
                yield folder, status
            elif watched:
                self._doubted.discard(folder)
        for path, status in sorted(self._differing_files(lost, at_rest, passed)):
            if deep and status and stat.S_ISDIR(status.st_mode):
                yield from self._with_content(path, status)
            else:
                yield path, status

    def _listen(self) -> None:
        heard = self._watch.take()
        self._doubted = self._doubted | (heard or set())  # a set that was once large stays slow to go through
        root = self._look(_ROOT)
        if root and stat.S_ISDIR(root.st_mode) and root.st_mode != _ROOT_MODE:
            self.root.chmod(_ROOT_MODE)
        # When a folder is swapped for another, the watches in it go along and notice nothing.
        if heard is None or not all(map(self._in_order, self._folders & (self._doubted | {_ROOT}))):
            self._doubted.update(self._stamps)

    def _in_order(self, path: str) -> bool:
        status = self._look(path)
        return status is not None and _stamp(status) == self._stamps[path]

    def _list(self, folder: str, status: os.stat_result, among: Container[str]) -> list[str]:
        """Doubt the names that are new. Returns those paths of `among` that are there, and not folders."""
        files.make_readable(self._place(folder), status)
        try:
            with os.scandir(self._place(folder)) as entries:
                prefix = folder and f"{folder}/"
                found = {prefix + entry.name: entry for entry in entries}
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            return []
        self._doubted.update([path for path in found if path not in self._stamps])
        return [path for path in found if path in among and not found[path].is_dir(follow_symlinks=False)]

    def _differing_files(self, lost: set[str], at_rest: bool, passed: set[str]) -> Iterator[Found]:
        reached = self._folders - lost if lost else self._folders
        stamps, doubted, watch = self._stamps, self._doubted, self._watch
        for path in doubted - self._folders - passed:
            stamp = stamps.get(path)
            reachable = path.rpartition("/")[0] in reached  # and so never looked at through a link
            watched = at_rest and stamp and reachable and watch.add(path, False)
            status = self._look(path) if reachable else None
            if stamp != (status and _stamp(status)):
                yield path, status
            elif watched or not stamp:
                doubted.discard(path)

    def _with_content(self, folder: str, status: os.stat_result) -> Iterator[Found]:
        """A folder is opened up before it is yielded, since the caller may then remove it."""
        files.make_readable(self._place(folder), status)
        yield folder, status
        for name, inner in files.walk(self._place(folder)):
            if stat.S_ISDIR(inner.st_mode):
                files.make_readable(self._place(f"{folder}/{name}"), inner)
            yield f"{folder}/{name}", inner

    def _look(self, path: str) -> os.stat_result | None:
        try:
            return os.lstat(self._prefix + path if path else self.root)
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            return None

    def _place(self, path: str) -> str:
        return self._prefix + path if path else self._prefix[:-1]


def _parent(path: str) -> str | None:
    return path.rpartition("/")[0] if path else None


def _stamp(status: os.stat_result) -> bytes:
    """What any change moves. A program can restore mtime, but not ctime."""
    if stat.S_ISDIR(status.st_mode):
        return _STAMP.pack(status.st_mode, status.st_ino, 0, 0, 0)
    try:
        return _STAMP.pack(
            status.st_mode, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        )
    except struct.error:  # a job may date a file centuries from now
        return _STAMP.pack(status.st_mode, status.st_ino, status.st_size, 0, status.st_ctime_ns)
