"""A run's private store: a bare repository that holds every recorded tree, and nothing of the user's history.

Trees are read and written as raw objects, because pygit2's own tree API needs names in UTF-8.
"""

import hashlib
import os
import re
import stat
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import pygit2
from pygit2.enums import ObjectType, RepositoryOpenFlag

from autoresearch import files
from autoresearch.errors import Halt, StorageError
from autoresearch.git.command import ISOLATED, git
from autoresearch.spec.values import EXECUTABLE, FILE, FOLDER, SUBMODULE, SYMLINK, Change, Node

_ENTRY = re.compile(rb"([0-7]+) ([^\0]+)\0(.{20})", re.DOTALL)
_CONFIG = f"""\
[core]
\trepositoryformatversion = 0
\tbare = true
\tfilemode = true
\tsymlinks = true
\tautocrlf = false
\tprotectNTFS = false
\texcludesFile = {os.devnull}
\tattributesFile = {os.devnull}
"""


class StoreDamaged(Halt):
    def __init__(self, problem: str) -> None:
        self.problem = problem
        super().__init__(
            "store_damaged",
            f"The run's store is damaged: {problem}. `autoresearch verify` names the attempt. "
            "Restore the run's folder from a backup, or export an earlier attempt and start a new run.",
        )


def mode_of(status: os.stat_result) -> int:
    if stat.S_ISLNK(status.st_mode):
        return SYMLINK
    return EXECUTABLE if status.st_mode & stat.S_IXUSR else FILE


def object_id(kind: str, data: bytes) -> str:
    hasher = hashlib.sha1(f"{kind} {len(data)}\0".encode(), usedforsecurity=False)
    hasher.update(data)
    return hasher.hexdigest()


@contextmanager
def writing() -> Iterator[None]:
    """pygit2 reports a failed write as any of these."""
    try:
        yield
    except (pygit2.GitError, KeyError, ValueError) as error:
        raise StorageError(error) from None


def create_bare(path: Path, config: str = "") -> None:
    """Made by hand, so that no template or setting of the user's gets in."""
    for folder in ("objects/pack", "refs/heads", "info"):
        (path / folder).mkdir(parents=True)
    (path / "HEAD").write_text("ref: refs/heads/main\n")
    (path / "config").write_text(_CONFIG + config)
    (path / "info/attributes").write_text("* -text -eol -ident -filter -working-tree-encoding\n")


def open_repository(path: Path) -> pygit2.Repository:
    return pygit2.Repository(str(path), RepositoryOpenFlag.NO_SEARCH)


class Store:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._listings: dict[str, dict[str, Node]] = {}
        try:
            self._repository = open_repository(path)
        except (pygit2.GitError, KeyError, ValueError):
            raise StoreDamaged(f"{path} cannot be opened") from None

    def start_tree(self) -> str:
        return str(self._repository.revparse_single("refs/start^{tree}").id)

    def read(self, id: str) -> bytes:
        """libgit2 checks the content against its id."""
        try:
            return bytes(self._repository.odb.read(id)[1])
        except KeyError:
            raise StoreDamaged(f"object {id} is missing") from None
        except (pygit2.GitError, ValueError, OSError, MemoryError):
            raise StoreDamaged(f"object {id} was altered") from None

    def write(self, data: bytes, kind: ObjectType = ObjectType.BLOB) -> str:
        # libgit2 does not sync unless it is told to, and only the store is worth the wait.
        pygit2.settings.enable_fsync_gitdir(True)
        try:
            with writing():
                return str(self._repository.odb.write(kind, data))
        finally:
            pygit2.settings.enable_fsync_gitdir(False)

    def entries(self, tree: str | None) -> dict[str, Node]:
        found = _ENTRY.findall(self.read(tree)) if tree else []
        return {os.fsdecode(name): Node(int(mode, 8), id.hex()) for mode, name, id in found}

    def differences(self, old: str | None, new: str | None, prefix: str = "") -> Iterator[Change]:
        """Every path that differs, folders too."""
        if old == new:
            return
        before, after = self.entries(old), self.entries(new)
        for name in sorted(before.keys() | after.keys()):
            one, other = before.get(name), after.get(name)
            if one != other:
                yield Change(prefix + name, one, other)
                yield from self.differences(_folder(one), _folder(other), f"{prefix}{name}/")

    def changes(self, old: str | None, new: str) -> list[Change]:
        """Every file that differs. A rename is a deletion and an addition."""
        changes = (Change(path, _leaf(one), _leaf(other)) for path, one, other in self.differences(old, new))
        return [change for change in changes if change.old or change.new]

    def files(self, tree: str) -> dict[str, Node]:
        """The last few answers are remembered, since a run asks about its best tree again and again."""
        listing = self._listings.pop(tree, None)
        if listing is None:
            listing = {change.path: change.new for change in self.changes(None, tree) if change.new}
        self._listings = dict([*self._listings.items(), (tree, listing)][-4:])
        return listing

    def symlinks(self, tree: str) -> dict[str, str]:
        nodes = self.files(tree).items()
        return {path: os.fsdecode(self.read(node.id)) for path, node in nodes if node.mode == SYMLINK}

    def edit(self, tree: str | None, edits: Mapping[str, Node | None]) -> str:
        """Write the tree that results from setting or, with None, deleting these files."""
        entries = self.entries(tree)
        below: dict[str, dict[str, Node | None]] = defaultdict(dict)
        for path, node in edits.items():
            name, _, rest = path.partition("/")
            if rest:
                below[name][rest] = node
        for name, inner in below.items():
            folder = self.edit(_folder(entries.get(name)), inner)
            entries[name] = Node(FOLDER, folder)
            if folder == _EMPTY_TREE:
                del entries[name]
        for name, node in edits.items():
            if "/" not in name and node:
                entries[name] = node
            elif "/" not in name and _leaf(entries.get(name)):
                del entries[name]
        # git sorts a folder as if its name ended in a slash.
        order = sorted(entries, key=lambda name: os.fsencode(name) + b"/" * (entries[name].mode == FOLDER))
        raw = (b"%o %s\0%s" % (entries[n].mode, os.fsencode(n), bytes.fromhex(entries[n].id)) for n in order)
        return self.write(b"".join(raw), ObjectType.TREE)

    def write_out(self, node: Node, path: Path) -> None:
        """Create `path`, which must not exist, so that nothing is ever written through a link."""
        if node.mode == SYMLINK:
            os.symlink(self.read(node.id), path)
        elif node.mode in (FOLDER, SUBMODULE):
            path.mkdir()
        else:
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
            with open(os.open(path, flags, 0o777 if node.mode == EXECUTABLE else 0o666), "wb") as file:
                file.write(self.read(node.id))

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
            self.read(id)

    def loose_path(self, id: str) -> Path:
        return self.path / "objects" / id[:2] / id[2:]

    def name(self, attempt: int, tree: str) -> None:
        """Refs are for people and for `git gc`. The tracker is what says which trees count."""
        ref = self.path / "refs/attempts" / str(attempt)
        ref.parent.mkdir(exist_ok=True)
        draft = self.path / "ref.draft"
        draft.write_text(tree + "\n")
        draft.replace(ref)

    def rebuild_refs(self, trees: Mapping[int, str]) -> None:
        found = {path.name: path.read_bytes() for path in self.path.glob("refs/attempts/*")}
        for name in found.keys() - map(str, trees):
            files.remove(self.path / "refs/attempts" / name)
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

    def diff(self, old: str, new: str) -> bytes:
        options = ("--binary", "--no-color", "--no-ext-diff", "--find-renames")
        return git(self.path, "--git-dir=.", "diff", *options, old, new, env=ISOLATED)


_EMPTY_TREE = object_id("tree", b"")


def _folder(node: Node | None) -> str | None:
    return node.id if node and node.mode == FOLDER else None


def _leaf(node: Node | None) -> Node | None:
    return node if node and node.mode != FOLDER else None
