"""A run's private store: a bare repository with every recorded tree, and none of the user's history."""

import json
import os
import stat
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, lru_cache
from pathlib import Path

import pygit2
from pygit2.enums import FileMode

from autoresearch.git.command import ISOLATED, git
from autoresearch.git.objects import Objects, reading
from autoresearch.git.tags import Tag
from autoresearch.util import files
from autoresearch.util.values import EXECUTABLE, FILE, FOLDER, SUBMODULE, SYMLINK, Change, Failure, Node

_SELECTIONS_KEPT = 8
_EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"


class Store(Objects):
    """Safe to share between threads. Do not change the lists and dicts that it returns: they are cached."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._lock = threading.Lock()
        self._selections: dict[object, tuple[str | None, list[str]]] = {}
        self.entries = lru_cache(32)(self._entries)
        self._diff_env = ISOLATED

    def borrow(self, other: Path) -> None:
        """From now on, also read and diff the objects of another run's store. Nothing is written to either."""
        self._database.add_disk_alternate(str(other / "objects"))
        # A whole path might have a colon, which separates the entries of this list.
        objects = os.path.relpath(other / "objects", self.path)
        self._diff_env = ISOLATED | {"GIT_ALTERNATE_OBJECT_DIRECTORIES": objects}

    def start_tree(self) -> str:
        return str(self._repository.revparse_single("refs/start^{tree}").id)

    @cached_property
    def tags(self) -> list[Tag]:
        return [Tag(*each) for each in json.loads(self._start.message or "[]")] if self._start else []

    @cached_property
    def ancestors(self) -> list[str]:
        """The empty commits between any tree and its `tags`, nearest first."""
        found, commit = [], self._start
        with reading("refs/start"):
            while commit and commit.parent_ids:
                commit = commit.parents[0]
                found.append(str(commit.id))
        return found

    @cached_property
    def _start(self) -> pygit2.Commit | None:
        with reading("refs/start"):
            reference = self._repository.references.get("refs/start")
            return reference.peel(pygit2.Commit) if reference else None

    def _entries(self, tree: str | None) -> dict[str, Node]:
        """The files and folders directly in `tree`, by name."""
        if tree is None:
            return {}
        with reading(tree):
            found = self._repository[tree].peel(pygit2.Tree)
        return {os.fsdecode(each.raw_name or b""): Node(int(each.filemode), str(each.id)) for each in found}

    def node(self, tree: str, path: str) -> Node | None:
        """What is at `path`, which may be a folder."""
        found: Node | None = Node(FOLDER, tree)
        for name in path.split("/"):
            found = self.entries(_folder_id(found)).get(name)
        return found

    def file(self, tree: str, path: str) -> Node:
        """Raises KeyError unless `path` is a file of `tree`."""
        if node := _file(self.node(tree, path)):
            return node
        raise KeyError(path)

    def content(self, tree: str, path: str, most: int | None = None) -> bytes:
        id = self.file(tree, path).id
        return self.read(id) if most is None else self.head(id, most)

    def differences(self, old: str | None, new: str | None, prefix: str = "") -> Iterator[Change]:
        """Every file and folder that differs, a folder before its content."""
        if old != new:
            before, after = self.entries(old), self.entries(new)
            for name in sorted({name for name, _ in before.items() ^ after.items()}):
                one, other = before.get(name), after.get(name)
                yield Change(prefix + name, one, other)
                yield from self.differences(_folder_id(one), _folder_id(other), f"{prefix}{name}/")

    def changes(self, old: str | None, new: str) -> list[Change]:
        """Every file that differs. A rename is a deletion and an addition."""
        changes = (Change(path, _file(one), _file(other)) for path, one, other in self.differences(old, new))
        return [change for change in changes if change.old or change.new]

    def files(self, tree: str) -> dict[str, Node]:
        return {path: node for path, _, node in self.changes(None, tree) if node}

    def paths(self, tree: str, wanted: Callable[[str], bool] | None = None) -> list[str]:
        """The files that are `wanted`. Pass the same function each time, and it sees only changed paths."""
        return self._select(tree, wanted, lambda path, _: not wanted or wanted(path))

    def symlinks(self, tree: str) -> dict[str, str]:
        paths = self._select(tree, SYMLINK, lambda _, node: node.mode == SYMLINK)
        return {path: os.fsdecode(self.content(tree, path)) for path in paths}

    def _select(self, tree: str, key: object, wanted: Callable[[str, Node], bool]) -> list[str]:
        """Update the last answer for `key`, since every candidate asks and a whole tree is slow to list."""
        with self._lock:
            last, paths = self._selections.pop(key, (None, []))
            added_or_removed = {
                path
                for path, old, new in self.changes(last, tree)
                if bool(old and wanted(path, old)) != bool(new and wanted(path, new))
            }
            if added_or_removed:
                paths = sorted(added_or_removed ^ set(paths), key=lambda path: path.split("/"))
            self._selections[key] = tree, paths
            if len(self._selections) > _SELECTIONS_KEPT:
                del self._selections[next(iter(self._selections))]
        return paths

    def edit(self, tree: str | None, edits: Mapping[str, Node | None]) -> str:
        """Set these files, or delete them with None. The new tree and its files are on disk on return."""
        for path, node in edits.items():
            if node:
                _check_name(path, node)
        edited = self._edit(tree, edits)
        self.sync([edited, *(node.id for _, _, node in self.differences(tree, edited) if node)])
        return edited

    def _edit(self, tree: str | None, edits: Mapping[str, Node | None]) -> str:
        """pygit2's TreeBuilder refuses names that are not UTF-8, and its Index reads the whole tree."""
        entries = dict(self.entries(tree))
        below: dict[str, dict[str, Node | None]] = defaultdict(dict)
        for path, node in edits.items():
            name, _, rest = path.partition("/")
            if rest:
                below[name][rest] = node
        for name, inner in below.items():
            if (folder := self._edit(_folder_id(entries.get(name)), inner)) != _EMPTY_TREE:
                entries[name] = Node(FOLDER, folder)
            elif _folder_id(entries.get(name)):
                del entries[name]
        for name, node in edits.items():
            if "/" not in name and node:
                entries[name] = node
            elif _file(entries.get(name)):
                del entries[name]
        # git sorts a folder as if its name ended in a slash.
        order = {
            os.fsencode(f"{name}/" if _folder_id(node) else name): node for name, node in entries.items()
        }
        rows = (
            b"%o %s\0%s" % (node.mode, name.rstrip(b"/"), bytes.fromhex(node.id))
            for name, node in sorted(order.items())
        )
        return self.write(b"".join(rows), "tree")

    def commit_text(self, tree: str) -> str:
        """A commit of `tree` without the user's history, which is not stored."""
        author = pygit2.Signature("autoresearch", "autoresearch@localhost", 0, 0)
        parents: list[pygit2.Oid | str] = [*self.ancestors[:1]]
        return str(self._repository.create_commit_string(author, author, "Candidate\n", tree, parents))

    def write_out(self, node: Node, path: str | Path) -> None:
        """Create `path`, which must not exist, so that nothing is ever written through a link."""
        if node.mode == SYMLINK:
            os.symlink(self.read(node.id), path)
        elif node.mode in (FOLDER, SUBMODULE):
            os.mkdir(path)
        else:
            files.create(path, self.chunks(node.id), 0o777 if node.mode == EXECUTABLE else 0o666)

    def write_tree(self, tree: str, folder: Path) -> None:
        """`folder` must be empty."""
        for name, _, node in self.differences(None, tree):
            assert node
            self.write_out(node, folder / name)

    def check(self, tree: str, seen: set[str]) -> None:
        """Check the hash of each object of `tree` that is not in `seen`, and add it there."""
        if tree in seen:
            return
        seen.add(tree)
        self.read(tree)
        for node in self.entries(tree).values():
            if node.mode == FOLDER:
                self.check(node.id, seen)
            elif node.mode != SUBMODULE and node.id not in seen:
                seen.add(node.id)
                for _ in self.chunks(node.id):
                    pass

    def name(self, attempt: int, tree: str) -> None:
        """Write an attempt's ref. Refs are for people and `git gc`: only the record says which trees count."""
        folder = self.path / "refs/attempts"
        folder.mkdir(parents=True, exist_ok=True)
        # Without git's lock file, which a crash would leave behind. `rebuild_refs` repairs a torn ref.
        (folder / str(attempt)).write_text(f"{tree}\n")

    def rebuild_refs(self, trees: Mapping[int, str], first: int = 0) -> None:
        """Make the refs of the attempts from `first` on match `trees`."""
        refs = self.path.glob("refs/attempts/*")
        found = {
            ref.name: ref.read_bytes() for ref in refs if not ref.name.isdecimal() or int(ref.name) >= first
        }
        for name in found.keys() - map(str, trees):
            files.remove(self.path / "refs/attempts" / name)
        for attempt, tree in trees.items():
            if found.get(str(attempt)) != f"{tree}\n".encode():
                self.name(attempt, tree)

    def keep_only(self, trees: Iterable[str]) -> None:
        """Delete every loose object that none of `trees` needs. The start tree's objects are packed."""
        needed: set[str] = set()
        for tree in trees:
            self.check(tree, needed)
        for path in [*self.path.glob("objects/??/*"), *self.path.glob("objects/tmp_*")]:
            if path.parent.name + path.name not in needed:
                path.unlink()

    def diff(self, old: str, new: str, *, binary: bool = True) -> bytes:
        options = ["--no-color", "--no-ext-diff", "--find-renames"]
        if binary:
            options.append("--binary")
        return git(self.path, "--git-dir=.", "diff", *options, old, new, env=self._diff_env)


def _check_name(path: str, node: Node) -> None:
    try:
        pygit2.Index().add(pygit2.IndexEntry(path, pygit2.Oid(hex=node.id), FileMode(node.mode)))
    except pygit2.GitError:
        raise bad_name(path) from None


def bad_name(path: str) -> Failure:
    return Failure("bad_name", f"git does not accept the path {path}, so it could never be exported.")


def mode_of(status: os.stat_result) -> int:
    if stat.S_ISLNK(status.st_mode):
        return SYMLINK
    return EXECUTABLE if status.st_mode & stat.S_IXUSR else FILE


def _folder_id(node: Node | None) -> str | None:
    return node.id if node and node.mode == FOLDER else None


def _file(node: Node | None) -> Node | None:
    return node if node and node.mode != FOLDER else None
