"""Replay a run's changes as commits of the user's repository.

Only the changed paths are written, through the repository's own filters, so every other path
(LFS pointers, submodules, line endings) stays as it was.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from autoresearch.errors import Declined
from autoresearch.git.command import GitError, fields, git, joined, line
from autoresearch.git.repository import PLAIN_INDEX, Repository
from autoresearch.git.store import Store
from autoresearch.util import files
from autoresearch.util.text import listing
from autoresearch.util.values import EXECUTABLE, FILE, Change, Node

_SETTINGS = (
    *PLAIN_INDEX,
    *("-c", "core.safecrlf=false", "-c", "i18n.commitEncoding=UTF-8", "-c", "core.fsync=loose-object"),
)


@dataclass(frozen=True)
class Step:
    changes: list[Change]  # in the store
    message: str
    time: float


class Conflict(Exception):
    """Its argument is the path."""


class Replay:
    def __init__(
        self, store: Store, repository: Repository, start: str, scratch: Path, *, write: bool
    ) -> None:
        """Without `write`, the new objects go to `scratch` and the repository is left as it is."""
        self._store, self._repository, self._start, self._scratch = store, repository, start, scratch
        self._env = {"GIT_INDEX_FILE": str(scratch / "index")} if write else repository.read_only_env(scratch)
        self._env["GIT_DIR"] = line(repository.git("rev-parse", "--absolute-git-dir"))
        # An empty work tree makes git take attributes from the index, and not from the user's edits.
        self._env["GIT_WORK_TREE"] = str(scratch / "files")
        (scratch / "files").mkdir()

    def commits(self, steps: Sequence[Step], onto: str) -> str:
        """Commit each step on top of `onto`, merging if that is not the start commit. Returns the last."""
        base, ours = self._repository.files(self._start), self._repository.files(onto)
        self._git("read-tree", self._start)
        cleaned = [self._clean(step.changes) for step in steps]
        # An earlier export may have brought the first steps in already.
        done = 0
        so_far: dict[str, Node | None] = {}
        for number, nodes in enumerate(cleaned, 1):
            so_far |= nodes
            if all(ours.get(path) == node for path, node in so_far.items()):
                done = number if any(base.get(path) != node for path, node in so_far.items()) else done
        self._git("read-tree", onto)
        tip = onto
        for number, (step, nodes) in enumerate(zip(steps, cleaned, strict=True)):
            edits = self._merge_into(ours, base, nodes) if number >= done else {}
            for path, node in nodes.items():
                _put(base, path, node)
            if edits:
                # Dated by the record, so that an export that is repeated gives the same commits.
                dates = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), f"@{int(step.time)} +0000")
                tip = self._commit(tip, edits, ours, step.message, dates)
        return tip

    def carry(self, old: str, new: str, onto: str, message: str) -> str:
        """Commit on top of `onto` what leads from the commit `old` to `new`. That is `onto` if it has it all."""
        base, theirs, ours = (self._repository.files(each, self._env) for each in (old, new, onto))
        edits = self._merge_into(ours, base, {path: theirs.get(path) for path in self.paths(old, new)})
        self._git("read-tree", onto)
        return self._commit(onto, edits, ours, message) if edits else onto

    def _commit(
        self,
        parent: str,
        edits: Mapping[str, Node | None],
        result: Mapping[str, Node],
        message: str,
        env: Mapping[str, str] = {},
    ) -> str:
        _check_folders(result)
        self._stage(edits, len(parent))
        tree, text = line(self._git("write-tree", "--missing-ok")), message.encode(errors="replace")
        return line(self._git("commit-tree", tree, "-p", parent, stdin=text, env=self._identity | dict(env)))

    def tree(self, commit: str) -> str:
        return line(self._git("rev-parse", f"{commit}^{{tree}}"))

    def paths(self, old: str, new: str) -> list[str]:
        return fields(self._git("diff-tree", "-r", "-z", "--name-only", old, new))

    def distance(self, old: str, new: str) -> int:
        """The paths that differ, plus the lines."""
        counts = (
            each.split("\t")[:2] for each in fields(self._git("diff-tree", "-r", "-z", "--numstat", old, new))
        )
        return sum(1 + sum(int(lines) for lines in pair if lines != "-") for pair in counts)

    def patch(self, tip: str) -> bytes:
        return self._git("diff-tree", "--patch", "--binary", "--find-renames", self._start, tip)

    def _git(self, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] = {}) -> bytes:
        return git(self._scratch / "files", *_SETTINGS, *arguments, stdin=stdin, env=self._env | dict(env))

    def _clean(self, changes: Sequence[Change]) -> dict[str, Node | None]:
        """The nodes that `git add` would make of the changed files.

        They are really staged, because what the index held at a path decides how its line endings convert.
        """
        present = {path: node for path, _, node in changes if node}
        for path, node in present.items():
            (self._scratch / "files" / path).parent.mkdir(parents=True, exist_ok=True)
            self._store.write_out(node, self._scratch / "files" / path)
        self._git(
            *self._repository.filters_from_root(),
            "update-index",
            "--add",
            "--replace",
            "-z",
            "--stdin",
            stdin=joined(present),
        )
        listed = fields(self._git("ls-files", "--stage", "-z"))
        ids = {entry.partition("\t")[2]: entry.split(" ", 2)[1] for entry in listed}
        if skipped := sorted(present.keys() - ids.keys()):
            raise Declined(f"git does not accept the path {listing(skipped)}. Export with --dir.")
        files.remove(self._scratch / "files")
        (self._scratch / "files").mkdir()
        return {path: node and Node(node.mode, ids[path]) for path, _, node in changes}

    def _merge_into(
        self, ours: dict[str, Node], base: Mapping[str, Node], changed: Mapping[str, Node | None]
    ) -> dict[str, Node | None]:
        """Returns the edits that this made to `ours`."""
        edits = {}
        for path, theirs in changed.items():
            merged = self._merge(path, base.get(path), ours.get(path), theirs)
            if merged != ours.get(path):
                edits[path] = merged
                _put(ours, path, merged)
        return edits

    def _merge(self, path: str, base: Node | None, ours: Node | None, theirs: Node | None) -> Node | None:
        if ours in (base, theirs):
            return theirs
        if theirs == base:
            return ours
        if not (base and ours and theirs) or {base.mode, ours.mode, theirs.mode} - {FILE, EXECUTABLE}:
            raise Conflict(path)
        sides = [self._scratch / name for name in ("ours", "base", "theirs")]
        for side, node in zip(sides, (ours, base, theirs), strict=True):
            side.write_bytes(self._git("cat-file", "blob", node.id))
        try:
            merged = self._git("merge-file", "--stdout", *map(str, sides))
        except GitError:
            raise Conflict(path) from None
        id = line(self._git("hash-object", "-w", "--no-filters", "--stdin", stdin=merged))
        return Node(theirs.mode if ours.mode == base.mode else ours.mode, id)

    def _stage(self, edits: Mapping[str, Node | None], id_length: int) -> None:
        nodes = sorted((node or Node(0, "0" * id_length), path) for path, node in edits.items())
        lines = joined(f"{node.mode:o} {node.id}\t{path}" for node, path in nodes)
        self._git("update-index", "-z", "--index-info", stdin=lines)

    @cached_property
    def _identity(self) -> dict[str, str]:
        identity: dict[str, str] = {}
        for role in ("AUTHOR", "COMMITTER"):
            try:
                self._git("-c", "user.useConfigOnly=true", "var", f"GIT_{role}_IDENT")
            except GitError:
                identity |= {
                    f"GIT_{role}_NAME": "autoresearch",
                    f"GIT_{role}_EMAIL": "autoresearch@localhost",
                }
        return identity


def _put(nodes: dict[str, Node], path: str, node: Node | None) -> None:
    if node:
        nodes[path] = node
    else:
        nodes.pop(path, None)


def _check_folders(nodes: Mapping[str, Node]) -> None:
    """One side's file where the other has a folder is a conflict, which git would settle by deleting."""
    for folder in {os.path.dirname(path) for path in nodes}:
        while folder:
            if folder in nodes:
                raise Conflict(folder)
            folder = os.path.dirname(folder)
