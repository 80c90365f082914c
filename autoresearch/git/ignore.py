"""The start commit's ignore rules, as git itself applies them."""

from collections.abc import Sequence
from pathlib import Path

from autoresearch.git.command import ISOLATED, fields, git, joined
from autoresearch.git.store import Store
from autoresearch.util import files
from autoresearch.util.values import SYMLINK

# Left by merely running a project's code or tools. Most hide from git with a .gitignore of their own,
# which does not count here. A compiled file could also stand in for source that nobody reviewed.
LITTER = frozenset({"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".DS_Store"})


class IgnoreRules:
    def __init__(self, store: Store, tree: str, folder: Path, also: Sequence[str]) -> None:
        """`folder` is scratch space. The paths in `also` are ignored with all that is in them."""
        self._store, self._tree, self._folder = store, tree, folder
        self._also = frozenset(also)
        self._ready = False
        self._last: tuple[list[str], set[str]] = ([], set())  # proposers tend to leave the same files

    def covered(self, paths: Sequence[str]) -> set[str]:
        covered = {
            path
            for path in paths
            if not LITTER.isdisjoint(path.split("/")) or files.within_any(path, self._also)
        }
        asked = [path for path in paths if path not in covered]
        if asked and asked != self._last[0]:
            self._last = asked, self._ask_git(asked)
        return covered | self._last[1] if asked else covered

    def _ask_git(self, paths: list[str]) -> set[str]:
        if not self._store.paths(self._tree, _is_rules):
            return set()
        self._lay_out()
        # "./" keeps a leading colon from being read as pathspec magic.
        asked = joined(f"./{path}" for path in paths)
        where = (f"--git-dir={self._store.path}", "--work-tree=.")
        command = ("check-ignore", "--no-index", "--stdin", "-z")
        answer = git(self._folder, *where, *command, stdin=asked, env=ISOLATED, ok=(0, 1))
        return {path[2:] for path in fields(answer)}

    def _lay_out(self) -> None:
        """A folder with the .gitignore files alone, so that a candidate's own have no say."""
        if not self._ready or not self._folder.is_dir():
            files.remove(self._folder)
            self._folder.mkdir(parents=True)
            for path in self._store.paths(self._tree, _is_rules):
                node = self._store.file(self._tree, path)
                if node.mode != SYMLINK:
                    (self._folder / path).parent.mkdir(parents=True, exist_ok=True)
                    self._store.write_out(node, self._folder / path)
            self._ready = True


def _is_rules(path: str) -> bool:
    return path.rpartition("/")[2] == ".gitignore"
