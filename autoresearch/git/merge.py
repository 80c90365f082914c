"""A three-way merge of trees in the store."""

from pathlib import Path

from autoresearch.git.command import ISOLATED, GitError, git
from autoresearch.git.store import Store
from autoresearch.util import files
from autoresearch.util.values import EXECUTABLE, FILE, Node


def merge(store: Store, base: str, ours: str, theirs: str, scratch: Path) -> tuple[str, list[str]]:
    """The merged tree, and the paths that conflicted. Those are as in `theirs`."""
    moved = {path: new for path, _, new in store.changes(base, ours)}
    edits: dict[str, Node | None] = {}
    conflicts = []
    for path, old, new in store.changes(base, theirs):
        edits[path], own = new, moved.get(path, old)
        if own not in (old, new):
            if own and old and new and (merged := _merge_file(store, own, old, new, scratch)):
                edits[path] = merged
            else:
                conflicts.append(path)
    tree = store.edit(ours, edits)
    # Where one side has a file and the other a folder, one of them has just been overwritten.
    conflicts += [change.path for change in store.changes(ours, tree) if change.path not in edits]
    return tree, conflicts


def _merge_file(store: Store, ours: Node, base: Node, theirs: Node, scratch: Path) -> Node | None:
    if {ours.mode, base.mode, theirs.mode} - {FILE, EXECUTABLE}:
        return None
    files.remove(scratch)
    scratch.mkdir(parents=True)
    sides = {"ours": ours, "base": base, "theirs": theirs}
    for name, node in sides.items():
        store.write_out(node, scratch / name)
    try:
        content = git(scratch, "merge-file", "--stdout", *sides, env=ISOLATED)
    except GitError:
        return None
    return Node(theirs.mode if ours.mode == base.mode else ours.mode, store.write(content))
