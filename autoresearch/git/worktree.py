"""A reusable worktree that is put back to exactly one tree, whatever was done to it.

Neither `git status` nor a forced checkout can be trusted for that: the first is easily fooled, and
the second writes through links. So the worktree keeps its own manifest of every path's stat.
"""

import errno
import os
import stat
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from autoresearch.git import gitdir, objects
from autoresearch.git.manifest import Found, Manifest
from autoresearch.git.store import Store, mode_of
from autoresearch.util import files
from autoresearch.util.limits import MIB
from autoresearch.util.values import FOLDER, SYMLINK, Node


class Worktree:
    """For one thread at a time."""

    def __init__(
        self, store: Store, folder: Path, links: Mapping[str, Path] = {}, common: Path | None = None
    ) -> None:
        """`links` are paths to fill with a symlink. `common` is for what worktrees share: the parent, by default."""
        self.store = store
        self.folder = folder
        self.path = folder / "tree"
        self.git = folder / "git"
        self.links = links
        self._common = common or folder.parent
        self.packs = self._common / "packs"  # a job needs to read these, for git to work
        self._real = os.path.realpath(folder.parent) + f"/{folder.name}/{self.path.name}"
        self._around = (str(folder.parent), str(folder))
        self._start_over()

    def _start_over(self) -> None:
        self.tree: str | None = None
        self.nodes: dict[str, Node] = {}  # folders too
        self._manifest = Manifest(self.path)
        self._git = gitdir.GitFolder(self.store, self.git, self.path, self.packs, self.links)

    def restore(self, tree: str) -> None:
        """Make the worktree hold `tree`, its links, and nothing else."""
        current, self.tree = self.tree, None  # a failure half-way leaves nothing to build on
        self.reclaim()
        if current is None or self.folder.is_symlink() or not self.folder.is_dir():
            lacking = self._create(tree)
        else:
            lacking = [*self._manifest.sweep(), *self._move(current, tree)]
        for path in sorted(self.nodes.keys() & lacking):
            self.store.write_out(self.nodes[path], f"{self.path}/{path}")
            self._remember(path)
        self._link()
        self._git.write()
        self._outwait_clock()
        self.tree = tree

    def reclaim(self) -> None:
        """A job may have taken away our own rights to the folders around it."""
        for folder in self._around:
            with suppress(FileNotFoundError):
                files.make_readable(folder, os.stat(folder))

    def discard(self) -> None:
        self._start_over()
        files.remove(self.folder)

    def differing(self) -> Iterator[Found]:
        """Each path that is new or whose stat has moved, and, with None, each that is gone."""
        return (each for each in self._manifest.differing() if _is_projects(each[0]))

    def untracked(self) -> Iterator[tuple[str, os.stat_result]]:
        """What a job has added. This takes no look at the tracked files."""
        for path, status in self._manifest.differing(but=self.nodes):
            if status and path not in self.nodes and _is_projects(path):
                yield path, status

    def content(self, path: str, status: os.stat_result) -> bytes:
        if stat.S_ISLNK(status.st_mode):
            return os.fsencode(os.readlink(self.path / path))
        with self._opened(path, status) as file:
            return file.read()

    @contextmanager
    def _opened(self, path: str, status: os.stat_result) -> Iterator[BinaryIO]:
        place = f"{self.path}/{path}"
        files.make_readable(place, status)
        # A job that still runs could swap a symlink in, and so have the host read what the job cannot.
        with open(os.open(place, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            opened, found = f"/proc/self/fd/{file.fileno()}", os.fstat(file.fileno())
            strayed = os.path.islink(opened) and not files.within(os.readlink(opened), self._real)
            if strayed or not stat.S_ISREG(found.st_mode):
                raise FileNotFoundError(errno.ENOENT, "It was replaced while it was being read", path)
            yield file

    def altered(self) -> list[str]:
        """Tracked files whose content or mode is no longer the tree's. No job may be running."""
        return [
            path
            for path, status in self._manifest.differing(at_rest=True, deep=False)
            if path in self.nodes and self.nodes[path].mode != FOLDER and not self.holds(path, status)
        ]

    def holds(self, path: str, status: os.stat_result | None) -> bool:
        """Whether a tracked path was only touched."""
        if not status or not is_file(status) or status.st_size != self._manifest.size(path):
            return False
        if stat.S_ISLNK(status.st_mode):
            id = objects.object_id("blob", self.content(path, status))
        else:
            hashed = objects.hasher("blob", status.st_size)
            with self._opened(path, status) as file:
                while chunk := file.read(MIB):
                    hashed.update(chunk)
            id = hashed.hexdigest()
        return Node(mode_of(status), id) == self.nodes[path]

    def dates(self) -> dict[str, int]:
        """The mtime that each tracked file was given."""
        return {
            path: self._manifest.mtime(path)
            for path, node in self.nodes.items()
            if node.mode not in (FOLDER, SYMLINK)
        }

    def set_dates(self, dates: Mapping[str, int]) -> None:
        """A tracked file that has no date here gets the present."""
        for path, present in self.dates().items():
            if path not in dates:
                os.utime(f"{self.path}/{path}")
            elif dates[path] != present:
                os.utime(f"{self.path}/{path}", ns=(dates[path], dates[path]))
            else:
                continue
            self._remember(path)
        self._git.write()
        self._outwait_clock()

    def _create(self, tree: str) -> Iterable[str]:
        """Returns the paths that are still to be written."""
        self.discard()
        self.folder.mkdir(parents=True)
        self.nodes = self.store.nodes(tree)
        self._git.use([tree, *(node.id for node in self.nodes.values())])
        self._git.set_head(tree)
        try:
            ready_made(self._common, tree).rename(self.path)
        except FileNotFoundError:
            self._manifest.sweep()
            return self.nodes
        self._manifest.adopt()
        for path in sorted(self.nodes):
            self._remember(path)
        return ()

    def _move(self, old: str, new: str) -> list[str]:
        """Returns the paths that are to be written."""
        if old == new:
            return []
        changes = list(self.store.differences(old, new))
        self._git.use([new, *(node.id for _, _, node in changes if node)])
        self._git.release([old, *(node.id for _, node, _ in changes if node)])
        self._git.set_head(new)
        replaced = []
        for path, before, after in changes:
            if not (before and after and before.mode == after.mode == FOLDER):
                replaced.append(path)
                self._git.editing_index().drop(path)
            if after:
                self.nodes[path] = after
            else:
                del self.nodes[path]
        self._manifest.remove(replaced)
        return replaced

    def _remember(self, path: str) -> None:
        status = self._manifest.remember(path)
        if self.nodes[path].mode != FOLDER:
            self._git.editing_index().put(path, self.nodes[path], status)

    def _link(self) -> None:
        """To the git folder, and to the user's checkout."""
        if ".git" not in self._manifest:
            files.create(self.path / ".git", [b"gitdir: %s\n" % os.fsencode(self.git / gitdir.OWN)])
            self._manifest.remember(".git")
        for path, target in self.links.items():
            if path not in self._manifest and not self.blocked(path):
                for folder in map(str, reversed(Path(path).parents[:-1])):
                    if folder not in self._manifest:
                        (self.path / folder).mkdir()
                        self._manifest.remember(folder)
                (self.path / path).symlink_to(target)
                self._manifest.remember(path)

    def blocked(self, path: str) -> bool:
        """Whether the tree has a file, or a symlink that could lead anywhere, where `path` needs a folder."""
        parents = (self.nodes.get(str(parent)) for parent in Path(path).parents)
        return any(node and node.mode != FOLDER for node in parents)

    def _outwait_clock(self) -> None:
        """An edit in the same tick as our own write would not show in stat. From Linux 6.13 there is no wait."""
        probe = f"{self.folder}/clock"
        descriptor = os.open(probe, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK)
        try:
            os.utime(descriptor)
            tick = os.fstat(descriptor).st_ctime_ns
            os.utime(descriptor)
            while os.fstat(descriptor).st_ctime_ns == tick:
                time.sleep(0.0002)
                os.utime(descriptor)
        finally:
            os.close(descriptor)


def _is_projects(path: str) -> bool:
    return path.partition("/")[0] not in ("", ".git")


def ready_made(common: Path, tree: str) -> Path:
    """Where the very files that `tree` was made from may wait, for a worktree that then need not write them."""
    return common / f"ready-{tree}"


def is_file(status: os.stat_result) -> bool:
    """Whether git can hold it."""
    return stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)
