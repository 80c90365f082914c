"""Globs from the repository's root."""

from collections.abc import Iterable

from wcmatch import glob

from autoresearch.files import within

_FLAGS = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE | glob.FORCEUNIX | glob.CASE


class Globs:
    """`path in globs`. A pattern also matches its own spelling, and a folder all that is in it."""

    def __init__(self, patterns: Iterable[str]) -> None:
        patterns = list(patterns)
        self._literal = [pattern.rstrip("/") for pattern in patterns]
        expanded = [pattern + "**" if pattern.endswith("/") else pattern for pattern in patterns]
        self._matcher = glob.compile(expanded, flags=_FLAGS, limit=0)

    def __contains__(self, path: str) -> bool:
        return any(within(path, literal) for literal in self._literal) or self._matcher.match(path)

    def among(self, paths: Iterable[str]) -> list[str]:
        return [path for path in paths if path in self]


def literal(path: str) -> str:
    return glob.escape(path, unix=True)
