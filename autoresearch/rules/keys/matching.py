"""Key paths, followed down two versions of a document at once."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from autoresearch.config.keypaths import Pattern
from autoresearch.rules.keys.values import ABSENT, NULL, Key, Scalar, Value, children
from autoresearch.util.text import one_line

Patterns = frozenset[Pattern]  # what is left of each, at some place; an empty one has matched
Path = tuple[Key, ...]


class Place(NamedTuple):
    path: Path
    old: Value
    new: Value
    exact: bool = True  # false: a parent of the named key, which no longer shows it


def spell(path: Path) -> str:
    parts = (f"[{key}]" if isinstance(key, int) else f".{key}" for key in path)
    return one_line("".join(parts).removeprefix(".")) or "(the top)"


def changed(patterns: Patterns, old: Value, new: Value, path: Path = ()) -> Iterator[Place]:
    """The named keys whose values differ."""
    if not patterns or old == new:
        return
    if _matched(patterns):
        yield Place(path, old, new)
    elif _tagged(old) or _tagged(new) or (_retyped(old, new) and any(_below(patterns, old, ABSENT, path))):
        yield Place(path, old, new, exact=False)
    else:
        yield from _below(patterns, old, new, path)


def _below(patterns: Patterns, old: Value, new: Value, path: Path) -> Iterator[Place]:
    for key, one, other in _pairs(old, new):
        yield from changed(descend(patterns, str(key), wide=True), one, other, (*path, key))


def present(patterns: Patterns, document: Value) -> list[Path]:
    return [place.path for place in changed(patterns, document, ABSENT) if place.exact]


def outside(patterns: Patterns, old: Value, new: Value, path: Path = ()) -> Iterator[Path]:
    """The innermost keys whose values differ, but for the named keys and what is below them."""
    if _matched(patterns) or old == new:
        return
    if _retyped(old, new) or not (children(old) or children(new)):
        yield path
    for key, one, other in _pairs(old, new):
        yield from outside(descend(patterns, str(key)), one, other, (*path, key))


def edits(old: Value, new: Value) -> list[Path]:
    """The keys that differ. A list of plain values is one."""
    found = {}
    for path in outside(frozenset(), old, new):
        while path and isinstance(path[-1], int):
            path = path[:-1]
        found[path] = True
    return list(found)


@lru_cache(4096)
def descend(patterns: Patterns, key: str, wide: bool = False) -> Patterns:
    """What is left of the patterns below `key`.

    `a.b` also names a key that is spelled "a.b". With `wide` so does `a`, which is the safe reading of a ban.
    """
    if _matched(patterns):
        return patterns
    found, parts = set(), tuple(key.split("."))
    for pattern in _skipping(patterns):
        if pattern[0] == "**":
            found.add(pattern)
        elif fnmatchcase(key, pattern[0].replace("[", "[[]")):
            found.add(pattern[1:])
        elif pattern[: len(parts)] == parts:
            found.add(pattern[len(parts) :])
    if wide and len(parts) > 1:
        for part in parts:
            if not (patterns := descend(patterns, part)):
                break
        found |= patterns
    return frozenset(found)


def _skipping(patterns: Patterns) -> Iterator[Pattern]:
    """`**` can stand for no key at all."""
    for pattern in patterns:
        yield pattern
        while pattern[:1] == ("**",):
            yield (pattern := pattern[1:])


def _matched(patterns: Patterns) -> bool:
    return () in _skipping(patterns)


def _pairs(old: Value, new: Value) -> Iterator[tuple[Key, Value, Value]]:
    before, after = children(old), children(new)
    return ((key, before.get(key, ABSENT), after.get(key, ABSENT)) for key in before | after)


def _retyped(old: Value, new: Value) -> bool:
    return type(old) is not type(new) and all(each not in (ABSENT, NULL) for each in (old, new))


def _tagged(value: Value) -> bool:
    return isinstance(value, Scalar) and value.kind == "tagged"
