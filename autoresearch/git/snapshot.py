"""Turn what a proposer left in its worktree into a tree."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass

from autoresearch.git.ignore import IgnoreRules
from autoresearch.git.store import mode_of
from autoresearch.git.worktree import Worktree, is_file
from autoresearch.util import files, limits
from autoresearch.util.units import show_bytes
from autoresearch.util.values import FOLDER, SUBMODULE, SYMLINK, Failure, Node

# Stands for a nested repository, whose commit is of no interest: the audit refuses it.
_GITLINK = Node(SUBMODULE, "1" * 40)
_LONGEST_PATH = 1024
_SMALL = 4 * limits.KIB  # such files are read only once, even if there are as many as is allowed
# Names that Windows or macOS would take for .git, which git refuses everywhere.
_LIKE_DOT_GIT = re.compile(r"(^|[/\\])(\.git|git~1)[. ]*($|[/\\:])", re.IGNORECASE)
_INVISIBLE = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")


@dataclass(frozen=True)
class Snapshot:
    tree: str
    dropped: list[str]


def snapshot(worktree: Worktree, ignore: IgnoreRules, find_secrets: Callable[[bytes], set[str]]) -> Snapshot:
    """Raises Failure, before anything is stored, for a candidate that is too large or holds a secret."""
    assert worktree.tree
    edits, found, nested = _survey(worktree)
    new = [path for path in [*found, *nested] if path not in worktree.nodes]
    dropped = ignore.covered([f"{path}/.git" if path in nested else path for path in new])
    nested = {path for path in nested if f"{path}/.git" not in dropped}
    found = {
        path: status
        for path, status in found.items()
        if path not in dropped and not files.within_any(path, nested)
    }
    _check_size(found, worktree)
    for path, status in found.items():
        linked_modules = mode_of(status) == SYMLINK and path.lower().endswith(".gitmodules")
        if linked_modules or (path not in worktree.nodes and _LIKE_DOT_GIT.search(_INVISIBLE.sub("", path))):
            raise Failure("bad_name", f"git does not accept the path {path}, so it could never be exported.")
    checked = {}
    for path, status in found.items():
        content = worktree.content(path, status)
        if len(content) <= _SMALL:
            checked[path] = content
        before = worktree.nodes.get(path)
        names = path.split("/")
        new_names = [
            name for depth, name in enumerate(names, 1) if "/".join(names[:depth]) not in worktree.nodes
        ]
        secrets = find_secrets(content) | find_secrets(os.fsencode("\0".join(new_names)))
        if secrets and before and before.mode != FOLDER:
            secrets -= find_secrets(worktree.store.head(before.id, limits.FILE_BYTES))
        if secrets:
            raise Failure(
                "secret", f"{path} holds the value of {min(secrets)}, so the candidate was not stored."
            )
    for path, status in found.items():
        content = checked.get(path) or worktree.content(path, status)
        edits[path] = Node(mode_of(status), worktree.store.write(content))
    edits |= dict.fromkeys(nested, _GITLINK)
    return Snapshot(worktree.store.edit(worktree.tree, edits), sorted(dropped))


def _survey(
    worktree: Worktree,
) -> tuple[dict[str, Node | None], dict[str, os.stat_result], set[str]]:
    """The tracked files that are gone, the files that are new or touched, and the nested repositories."""
    gone: dict[str, Node | None] = {}
    found = {}
    nested = set()
    for count, (path, status) in enumerate(worktree.differing()):
        if count >= limits.LEFTOVER_FILES:
            raise Failure("too_large", f"The proposer left over {limits.LEFTOVER_FILES:,} new paths.")
        if path.count("/") >= limits.NESTING or len(os.fsencode(path)) > _LONGEST_PATH:
            raise Failure("too_large", f"A path is nested too deeply, or too long: {path[:80]}...")
        names = path.split("/")
        depth = next((depth for depth, name in enumerate(names) if name.lower() == ".git"), None)
        if depth is not None:
            nested.add("/".join(names[:depth]) or names[0] + "~")
        elif status and is_file(status):
            found[path] = status
        elif path in worktree.nodes and worktree.nodes[path].mode != FOLDER:
            gone[path] = None
    return gone, found, nested


def _check_size(found: dict[str, os.stat_result], worktree: Worktree) -> None:
    # A file that was only touched is no part of the candidate, however large it is.
    sizes = {path: status.st_size for path, status in found.items()}
    if len(sizes) > limits.CANDIDATE_FILES or sum(sizes.values()) > limits.FILE_BYTES:
        for path in found.keys() & worktree.nodes.keys():
            if worktree.holds(path, found[path]):
                del found[path], sizes[path]
    if len(sizes) > limits.CANDIDATE_FILES:
        raise Failure("too_large", f"{len(sizes):,} files changed; the limit is {limits.CANDIDATE_FILES:,}.")
    largest = max(sizes, key=sizes.__getitem__, default="")
    for what, size, limit in (
        (largest, sizes.get(largest, 0), limits.FILE_BYTES),
        ("The candidate", sum(sizes.values()), limits.CANDIDATE_BYTES),
    ):
        if size > limit:
            raise Failure("too_large", f"{what} takes {show_bytes(size)}; the limit is {show_bytes(limit)}.")
