"""A run's private store: a bare repository that holds every recorded tree, and nothing of the user's history.

What is asked of a tree for each candidate takes time by the size of the change, and not of the tree.
"""

import os
import stat
import threading
from bisect import bisect_left, insort
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path

from autoresearch.git import rows
from autoresearch.git.command import ISOLATED, git
from autoresearch.git.objects import Objects, object_id
from autoresearch.util import files
from autoresearch.util.values import EXECUTABLE, FILE, FOLDER, SUBMODULE, SYMLINK, Change, Node

_ROWS_KEPT = 200_000
_TREE_WEIGHT = 50  # what a remembered tree takes beside its rows, in rows
_SELECTIONS_KEPT = 8
_EMPTY_TREE = object_id("tree", b"")


def mode_of(status: os.stat_result) -> int:
    if stat.S_ISLNK(status.st_mode):
        return SYMLINK
    return EXECUTABLE if status.st_mode & stat.S_IXUSR else FILE


class Store(Objects):
    """Safe to share between threads. What it returns may be shared too, and is not to be changed."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._lock = threading.RLock()
        self._trees: OrderedDict[str, list[bytes]] = OrderedDict()
        self._weight = 0
        self._first: tuple[str, dict[str, Node]] | None = None
        self._selections: dict[object, tuple[str, list[str]]] = {}
        self._step = lru_cache(64)(self._compare)
        self.files = lru_cache(2)(self._files)

    def start_tree(self) -> str:
        return str(self._repository.revparse_single("refs/start^{tree}").id)

    def _rows(self, tree: str | None) -> list[bytes]:
        if tree is None:
            return []
        with self._lock:
            if tree in self._trees:
                self._trees.move_to_end(tree)
                return self._trees[tree]
            return self._keep(tree, rows.split(self.read(tree)))

    def _keep(self, tree: str, found: list[bytes]) -> list[bytes]:
        with self._lock:
            if self._trees.setdefault(tree, found) is found:
                self._weight += len(found) + _TREE_WEIGHT
            while self._weight > _ROWS_KEPT and len(self._trees) > 8:
                self._weight -= len(self._trees.popitem(last=False)[1]) + _TREE_WEIGHT
        return found

    def entries(self, tree: str | None) -> dict[str, Node]:
        return dict(map(rows.decode, self._rows(tree)))

    def node(self, tree: str, path: str) -> Node | None:
        """What is at `path`, which may be a folder."""
        found: Node | None = Node(FOLDER, tree)
        for name in path.split("/"):
            found = rows.get(self._rows(_folder(found)), name)
        return found

    def file(self, tree: str, path: str) -> Node:
        """Raises KeyError unless `path` is a file of `tree`."""
        if node := _leaf(self.node(tree, path)):
            return node
        raise KeyError(path)

    def content(self, tree: str, path: str, most: int | None = None) -> bytes:
        id = self.file(tree, path).id
        return self.read(id) if most is None else self.head(id, most)

    def differences(self, old: str | None, new: str | None, prefix: str = "") -> Iterator[Change]:
        """Every path that differs, folders too."""
        if old != new:
            for name, one, other in self._step(old, new) if old and new else self._compare(old, new):
                yield Change(prefix + name, one, other)
                yield from self.differences(_folder(one), _folder(other), f"{prefix}{name}/")

    def _compare(self, old: str | None, new: str | None) -> list[Change]:
        """One level."""
        before, after = rows.unlike(self._rows(old), self._rows(new))
        return [Change(name, before.get(name), after.get(name)) for name in sorted(before | after)]

    def changes(self, old: str | None, new: str) -> list[Change]:
        """Every file that differs. A rename is a deletion and an addition."""
        changes = (Change(path, _leaf(one), _leaf(other)) for path, one, other in self.differences(old, new))
        return [change for change in changes if change.old or change.new]

    def nodes(self, tree: str) -> dict[str, Node]:
        """Folders too, in no order. The caller's own, though its keys and values are shared with all others."""
        with self._lock:
            self._first = first, found = self._first or (tree, self._listing(tree))
        found = found.copy()
        for path, _, node in self.differences(first, tree):
            if node:
                found[path] = node
            else:
                del found[path]
        return found

    def _listing(self, tree: str) -> dict[str, Node]:
        found, folders = {}, [("", tree)]
        for prefix, folder in folders:
            for name, node in map(rows.decode, self._rows(folder)):
                found[prefix + name] = node
                if node.mode == FOLDER:
                    folders.append((f"{prefix}{name}/", node.id))
        return found

    def _files(self, tree: str) -> dict[str, Node]:
        nodes = self.nodes(tree)
        return {path: nodes[path] for path in self.paths(tree)}

    def paths(self, tree: str, wanted: Callable[[str], bool] | None = None) -> list[str]:
        """Of the files. Give the same `wanted` each time, and it is asked only about paths that have changed."""
        return self._select(tree, wanted, lambda path, _: not wanted or wanted(path))

    def symlinks(self, tree: str) -> dict[str, str]:
        paths = self._select(tree, SYMLINK, lambda _, node: node.mode == SYMLINK)
        return {path: os.fsdecode(self.content(tree, path)) for path in paths}

    def _select(self, tree: str, key: object, wanted: Callable[[str, Node], bool]) -> list[str]:
        """The last answer under `key`, brought up to date."""
        with self._lock:
            if key in self._selections:
                last, paths = self._selections.pop(key)
                paths = _updated(paths, self.changes(last, tree), wanted)
            else:
                nodes = self.nodes(tree).items()
                paths = [path for path, node in nodes if node.mode != FOLDER and wanted(path, node)]
                paths.sort(key=_order)
            self._selections = dict([*self._selections.items(), (key, (tree, paths))][-_SELECTIONS_KEPT:])
        return paths

    def edit(self, tree: str | None, edits: Mapping[str, Node | None]) -> str:
        """The tree that results from setting or, with None, deleting these files.

        It is on disk when this returns, and so is every object that was written before.
        """
        edited = self._edit(tree, edits)
        self.sync()
        return edited

    def _edit(self, tree: str | None, edits: Mapping[str, Node | None]) -> str:
        found = self._rows(tree).copy()
        below: dict[str, dict[str, Node | None]] = defaultdict(dict)
        for path, node in edits.items():
            name, _, rest = path.partition("/")
            if rest:
                below[name][rest] = node
        for name, inner in below.items():
            folder = self._edit(_folder(rows.get(found, name)), inner)
            rows.put(found, name, None if folder == _EMPTY_TREE else Node(FOLDER, folder))
        for name, node in edits.items():
            if "/" not in name and (node or _leaf(rows.get(found, name))):
                rows.put(found, name, node)
        edited = self.write(b"".join(found), "tree")
        self._keep(edited, found)
        return edited

    def write_out(self, node: Node, path: str | Path) -> None:
        """Create `path`, which must not exist, so that nothing is ever written through a link."""
        if node.mode == SYMLINK:
            os.symlink(self.read(node.id), path)
        elif node.mode in (FOLDER, SUBMODULE):
            os.mkdir(path)
        else:
            files.create(path, self.chunks(node.id), 0o777 if node.mode == EXECUTABLE else 0o666)

    def write_tree(self, tree: str, folder: Path) -> None:
        """Into a folder that is empty."""
        for name, _, node in self.differences(None, tree):
            assert node
            self.write_out(node, folder / name)

    def objects(self, tree: str, seen: set[str]) -> Iterator[str]:
        """Add the objects of `tree` to `seen`, and yield those that are new to it."""
        if tree not in seen:
            seen.add(tree)
            yield tree
            for node in self.entries(tree).values():
                if node.mode == FOLDER:
                    yield from self.objects(node.id, seen)
                elif node.mode != SUBMODULE and node.id not in seen:
                    seen.add(node.id)
                    yield node.id

    def check(self, tree: str, seen: set[str]) -> None:
        for id in self.objects(tree, seen):
            for _ in self.chunks(id):
                pass

    def name(self, attempt: int, tree: str) -> None:
        """Refs are for people and for `git gc`. The tracker is what says which trees count."""
        folder = f"{self.path}/refs/attempts"
        if not os.path.isdir(folder):
            os.makedirs(folder, exist_ok=True)
        with open(f"{folder}/{attempt}", "wb", buffering=0) as file:  # `rebuild_refs` mends a torn one
            file.write(f"{tree}\n".encode())

    def rebuild_refs(self, trees: Mapping[int, str], first: int = 0) -> None:
        """Those of the attempts before `first` are left as they are."""
        folder = self.path / "refs/attempts"
        names = os.listdir(folder) if folder.is_dir() else []
        found = {
            name: (folder / name).read_bytes() for name in names if not name.isdecimal() or int(name) >= first
        }
        for name in found.keys() - map(str, trees):
            files.remove(folder / name)
        for attempt, tree in trees.items():
            if found.get(str(attempt)) != f"{tree}\n".encode():
                self.name(attempt, tree)

    def keep_only(self, trees: Iterable[str]) -> None:
        """Delete every loose object that none of `trees` needs. The start tree's are packed."""
        needed: set[str] = set()
        for tree in trees:
            self.check(tree, needed)
        for path in [*self.path.glob("objects/??/*"), *self.path.glob("objects/tmp_*")]:
            if path.parent.name + path.name not in needed:
                path.unlink()

    def diff(self, old: str, new: str, *, binary: bool = True) -> bytes:
        options = (*["--binary"] * binary, "--no-color", "--no-ext-diff", "--find-renames")
        return git(self.path, "--git-dir=.", "diff", *options, old, new, env=ISOLATED)


def _folder(node: Node | None) -> str | None:
    return node.id if node and node.mode == FOLDER else None


def _leaf(node: Node | None) -> Node | None:
    return node if node and node.mode != FOLDER else None


def _order(path: str) -> str:
    """By name, one level at a time."""
    return path.replace("/", "\0")


def _updated(paths: list[str], changes: list[Change], wanted: Callable[[str, Node], bool]) -> list[str]:
    updated = paths
    for path, old, new in changes:
        was, stays = bool(old and wanted(path, old)), bool(new and wanted(path, new))
        if was != stays:
            updated = paths.copy() if updated is paths else updated
            if stays:
                insort(updated, path, key=_order)
            else:
                del updated[bisect_left(updated, _order(path), key=_order)]
    return updated
