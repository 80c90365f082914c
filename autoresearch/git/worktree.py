"""A reusable worktree that is put back to exactly one tree, whatever was done to it.

Neither `git status` nor a forced checkout can be trusted for that: the first is easily fooled, and
the second writes through links. So the worktree keeps its own manifest of every path's stat.

Each worktree hangs on a throwaway copy of the store's objects, not on the store itself, so that
`git gc`, a deleted ref or a changed config inside it cannot reach a recorded attempt.
"""

import errno
import os
import shutil
import stat
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import pygit2

from autoresearch import files
from autoresearch.git.store import Store, create_bare, mode_of, object_id, open_repository, writing
from autoresearch.spec.values import FOLDER, SYMLINK, Node

_SIGNATURE = pygit2.Signature("autoresearch", "autoresearch@localhost", 0, 0)
_IDENTITY = "[user]\n\tname = autoresearch\n\temail = autoresearch@localhost\n[gc]\n\tauto = 0\n"


class Worktree:
    def __init__(self, store: Store, folder: Path, links: Mapping[str, Path] = {}) -> None:
        """`links` are paths to fill with a symlink to somewhere else."""
        self.store = store
        self.folder = folder
        self.path = folder / "tree"
        self.links = links
        self.tree: str | None = None
        self.nodes: dict[str, Node] = {}  # folders too
        self.git = folder / "git"
        self._manifest: dict[str, tuple[int, ...]] = {}
        self._git_manifest: object = None

    def restore(self, tree: str) -> None:
        """Make the worktree hold `tree`, its links, and nothing else."""
        current, self.tree = self.tree, None  # a failure half-way leaves nothing to build on
        if current is None or self._git_state() != self._git_manifest:
            self._create(tree)
        elif current != tree:
            self._move(current, tree)
        else:
            self._reset_index(tree)
        self._rewrite()
        self._git_manifest = self._git_state()
        self._outwait_clock()
        self.tree = tree

    def reclaim(self) -> None:
        """A job may have taken away our own rights to the folders around it."""
        for folder in (self.folder.parent, self.folder):
            with suppress(FileNotFoundError):
                files.make_readable(folder, folder.stat())

    def discard(self) -> None:
        self.tree = None
        files.remove(self.folder)

    def differing(self) -> Iterator[tuple[str, os.stat_result | None]]:
        """Each path that is new or whose stat has moved, then, with None, each that is gone."""
        unseen = set(self._manifest)
        if self.path.is_symlink() or not self.path.is_dir():
            self._git_manifest = None
        else:
            self.path.chmod(0o700)
            for path, status in files.walk(self.path, frozenset({".git"})):
                if stat.S_ISDIR(status.st_mode):
                    files.make_readable(self.path / path, status)
                unseen.discard(path)
                if path != ".git" and self._manifest.get(path) != files.fingerprint(status):
                    yield path, status
        for path in sorted(unseen):
            yield path, None

    def content(self, path: str, status: os.stat_result) -> bytes:
        if stat.S_ISLNK(status.st_mode):
            return os.fsencode(os.readlink(self.path / path))
        files.make_readable(self.path / path, status)
        # A job that still runs could swap a symlink in, and so have the host read what the job cannot.
        with open(os.open(self.path / path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            opened, found = f"/proc/self/fd/{file.fileno()}", os.fstat(file.fileno())
            strayed = os.path.islink(opened) and not Path(os.readlink(opened)).is_relative_to(
                self.path.resolve()
            )
            if strayed or not stat.S_ISREG(found.st_mode):
                raise FileNotFoundError(errno.ENOENT, "It was replaced while it was being read", path)
            return file.read()

    def altered(self) -> list[str]:
        """Tracked files whose content or mode is no longer the tree's."""
        altered = []
        for path, node in self.nodes.items():
            if node.mode != FOLDER:
                try:
                    status = os.lstat(f"{self.path}/{path}")
                except OSError:
                    altered.append(path)
                else:
                    if files.fingerprint(status) != self._manifest[path] and not self._holds(path, status):
                        altered.append(path)
        return altered

    def _holds(self, path: str, status: os.stat_result) -> bool:
        if not is_file(status) or status.st_size != self._manifest[path][1]:
            return False
        return Node(mode_of(status), object_id("blob", self.content(path, status))) == self.nodes[path]

    def dates(self) -> dict[str, int]:
        """The mtime that each tracked file was given."""
        return {
            path: self._manifest[path][2]
            for path, node in self.nodes.items()
            if node.mode not in (FOLDER, SYMLINK)
        }

    def set_dates(self, dates: Mapping[str, int]) -> None:
        """A tracked file that has no date here gets the present."""
        for path, present in self.dates().items():
            if path not in dates:
                os.utime(self.path / path)
            elif dates[path] != present:
                os.utime(self.path / path, ns=(dates[path], dates[path]))
            else:
                continue
            self._remember(path)
        self._outwait_clock()

    def _create(self, tree: str) -> None:
        files.remove(self.folder)
        create_bare(self.git, _IDENTITY)
        (self.git / "info/exclude").write_bytes(b"".join(b"/%s\n" % os.fsencode(link) for link in self.links))
        for pack in self.store.path.glob("objects/pack/pack-*"):
            shutil.copyfile(pack, self.git / "objects/pack" / pack.name)
        self.nodes = {change.path: change.new for change in self.store.differences(None, tree) if change.new}
        self._copy_objects([tree, *(node.id for node in self.nodes.values())])
        self._manifest = {}
        with writing():
            repository = open_repository(self.git)
            # It starts empty, and `_rewrite` fills it, so that one piece of code writes every file.
            empty = repository.TreeBuilder().write()
            repository.create_commit("refs/heads/main", _SIGNATURE, _SIGNATURE, "Empty\n", empty, [])
            branch = repository.references.create("refs/heads/tree", repository.head.target)
            repository.add_worktree("tree", str(self.path), branch)
            self._repository = open_repository(self.path)
            self._set_head(tree)
            for name in ("refs/heads/tree", "refs/heads/main"):
                repository.references.delete(name)

    def _move(self, old: str, new: str) -> None:
        objects = [new]
        for path, _, node in self.store.differences(old, new):
            if not (node and node.mode == FOLDER and self.nodes.get(path, node).mode == FOLDER):
                self._manifest.pop(path, None)
            if node:
                self.nodes[path] = node
                objects.append(node.id)
            else:
                del self.nodes[path]
        self._copy_objects(objects)
        self._set_head(new)

    def _copy_objects(self, ids: list[str]) -> None:
        for id in ids:
            source, target = self.store.loose_path(id), self.git / "objects" / id[:2] / id[2:]
            if source.exists() and not target.exists():
                target.parent.mkdir(exist_ok=True)
                shutil.copyfile(source, target)

    def _set_head(self, tree: str) -> None:
        with writing():
            commit = self._repository.create_commit(None, _SIGNATURE, _SIGNATURE, "Candidate\n", tree, [])
        (self.git / "worktrees/tree/HEAD").write_text(f"{commit}\n")
        self._reset_index(tree)

    def _reset_index(self, tree: str) -> None:
        path = self.git / "worktrees/tree/index"
        files.remove(path)
        with writing():
            index = pygit2.Index(str(path))
            index.read_tree(self._repository[tree].peel(pygit2.Tree))
            index.write()

    def _rewrite(self) -> None:
        for path, status in self.differing():
            self._manifest.pop(path, None)
            if status:
                files.remove(self.path / path)
        for path in sorted(self.nodes.keys() - self._manifest.keys()):
            self.store.write_out(self.nodes[path], self.path / path)
            self._remember(path)
        for path, target in self.links.items():
            place = self.path / path
            if path not in self._manifest and not self.blocked(path):
                place.parent.mkdir(parents=True, exist_ok=True)
                files.remove(place)
                place.symlink_to(target)
                self._remember(path)

    def blocked(self, path: str) -> bool:
        """Whether the tree has a file, or a symlink that could lead anywhere, where `path` needs a folder."""
        parents = (self.nodes.get(str(parent)) for parent in Path(path).parents)
        return any(node and node.mode != FOLDER for node in parents)

    def _remember(self, path: str) -> None:
        self._manifest[path] = files.fingerprint(os.lstat(f"{self.path}/{path}"))

    def _git_state(self) -> object:
        """All that git keeps about this worktree but its index, which a mere `git status` rewrites."""
        with suppress(OSError):
            paths = (item for item in files.walk(self.git) if item[0] != "worktrees/tree/index")
            state = {path: files.fingerprint(status) for path, status in paths}
            return state, files.fingerprint(os.lstat(self.path / ".git")), os.lstat(self.path).st_ino
        return object()

    def _outwait_clock(self) -> None:
        """File times move in ticks. An edit in the same tick as our own write would not show in stat."""
        probe = self.folder / "clock"
        probe.touch()
        tick = probe.stat().st_ctime_ns
        while True:
            probe.touch()
            if probe.stat().st_ctime_ns != tick:
                return
            time.sleep(0.0005)


def is_file(status: os.stat_result) -> bool:
    """Whether git can hold it."""
    return stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)
