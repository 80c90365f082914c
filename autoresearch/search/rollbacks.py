"""An edit that a person rolled back is not measured or exported again, unless a person overrides that."""

from collections.abc import Sequence
from functools import lru_cache, partial

from autoresearch.git.store import Store
from autoresearch.proposers.memory import Rollback
from autoresearch.rules import edits
from autoresearch.util.limits import MIB
from autoresearch.util.text import decode, one_line
from autoresearch.util.values import EXECUTABLE, FILE, Decision, Node


class Rollbacks:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._lines = lru_cache(64)(self._read)

    def edit(self, old: str, new: str) -> edits.Edit:
        changes = self._store.changes(old, new)
        return edits.between({path: (self._lines(path, a), self._lines(path, b)) for path, a, b in changes})

    def refusal(self, rollbacks: Sequence[Rollback], old: str, new: str) -> Decision | None:
        """If the change from the tree `old` to `new` brings back what one of `rollbacks` undid."""
        changed = {each.path for each in self._store.changes(old, new)} if rollbacks else set()
        before, after = partial(self._lines_in, old), partial(self._lines_in, new)
        for rollback in rollbacks:
            if any(changed & each.keys() and edits.brings(each, before, after) for each in rollback.edits):
                detail = (
                    f"It brings back an edit that a person rolled back, with attempt {rollback.attempt} of run "
                    f"{rollback.run}, so it needs a person's --override. "
                    f"The reason: {one_line(rollback.why, 500) or 'none was given.'}"
                )
                return Decision("refused", "rolled_back", detail)
        return None

    def _lines_in(self, tree: str, path: str) -> edits.Lines:
        try:
            return self._lines(path, self._store.file(tree, path))
        except KeyError:
            return edits.Lines()

    def _read(self, path: str, node: Node | None) -> edits.Lines:
        if node is None:
            return edits.Lines()
        is_small = node.mode in (FILE, EXECUTABLE) and self._store.size(node.id) <= MIB
        text = decode(self._store.read(node.id)) if is_small else "\0"
        return edits.lines("", node.id) if "\0" in text else edits.lines(path, text)
