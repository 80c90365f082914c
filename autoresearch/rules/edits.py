"""An edit as the lines that it adds and removes, so that it can be recognised in code that has changed since.

A line is known by its text, without layout and comments, and by the definitions or keys that it lies in.
"""

import ast
import hashlib
import json
import re
import tomllib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from autoresearch.rules.cheating import source

Edit = Mapping[
    str, Sequence[Sequence[str]]
]  # by path, the digests of the added lines and of the removed ones

_CONTROL = re.compile(
    r"\W*(?:if|elif|else|for|while|do|loop|try|except|catch|finally|with|switch|match|case)\b"
)
_NAME = re.compile(r"[^(={]*")
_LAYOUT = re.compile(r",\s*(?=[)\]}]|$)|[\s{};]")
_MOST_JOINED = 50  # lines, since a bracket in a string may never be closed


class Lines(NamedTuple):
    single: frozenset[str] = frozenset()
    pairs: frozenset[str] = frozenset()  # of neighbours, by which an edit that only moves lines is known


def lines(path: str, text: str) -> Lines:
    found: list[tuple[int, str]] = []
    around: list[tuple[int, str]] = []
    for line in _statements(path, _one_layout(path, text)):
        if not (bare := _LAYOUT.sub("", line).replace("'", '"')):
            continue
        indent = len(line) - len(line.lstrip())
        around = [each for each in around if each[0] < indent]
        found.append((indent, "/".join([*(name for _, name in around), bare])))
        if not _CONTROL.match(line):
            around.append((indent, _NAME.findall(re.sub(r"^@.*?(?=def|class)", "", bare))[0]))
    steps = [f"{a} {(j > i) - (j < i)} {b}" for (i, a), (j, b) in pairwise(found)]
    return Lines(_digests([line for _, line in found]), _digests(steps))


def _digests(texts: list[str]) -> frozenset[str]:
    numbered = (f"{n} {text}" for text, count in Counter(texts).items() for n in range(count))
    return frozenset(hashlib.sha256(each.encode(errors="replace")).hexdigest()[:12] for each in numbered)


def _one_layout(path: str, text: str) -> str:
    with suppress(ValueError, RecursionError):
        if tree := source.parsed(path, text):
            return ast.unparse(tree)
        if read := {".json": json.loads, ".toml": tomllib.loads}.get(source.suffix(path)):
            return json.dumps(read(text), indent=1, default=str)
    return text


def _statements(path: str, text: str) -> Iterator[str]:
    """Its lines. One that was wrapped, or that follows a decorator, is joined to the one before."""
    is_code, parts = source.is_code(path, text), []
    for line in source.uncommented(path, text, docstrings=False).splitlines():
        parts.append(line)
        joined = " ".join(parts)
        is_open = joined.count("(") > joined.count(")") and not joined.rstrip().endswith("{")
        if not (is_code and (is_open or line.lstrip().startswith("@"))) or len(parts) == _MOST_JOINED:
            yield joined
            parts = []
    yield " ".join(parts)


def between(versions: Mapping[str, tuple[Lines, Lines]]) -> Edit:
    """From the old and the new version of each file. It is empty if only layout and comments differ."""
    edit = {}
    for path, (old, new) in versions.items():
        before, after = (old.single, new.single) if old.single != new.single else (old.pairs, new.pairs)
        if before != after:
            edit[path] = [sorted(after - before), sorted(before - after)]
    return edit


def brings(edit: Edit, old: Callable[[str], Lines], new: Callable[[str], Lines]) -> bool:
    """Whether the new tree holds all of the edit, and the old one did not. Each gives the lines of a path."""

    def holds(tree: Callable[[str], Lines]) -> bool:
        present = ((tree(path).single | tree(path).pairs, change) for path, change in edit.items())
        return all(has.issuperset(added) and has.isdisjoint(removed) for has, (added, removed) in present)

    # To rewrite a line is not to delete it.
    deletes = not any(added for added, _ in edit.values())
    if deletes and sum(len(new(path).single) - len(old(path).single) for path in edit) >= 0:
        return False
    return holds(new) and not holds(old)
