"""The limits that a guarded file sets on its own editing. They are read from the version before the change."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from autoresearch.config import keypaths
from autoresearch.rules.keys import matching
from autoresearch.rules.keys.matching import Path
from autoresearch.rules.keys.values import ABSENT, NULL, Scalar, Unreadable, Value, show

Where = Mapping[str, Any]  # a spec.guards.Limits, as a run stores it
KINDS = ("max_edits", "editable", "protected")


def declared(where: Where, kind: str, document: Value) -> dict[str, Value]:
    """The keys that set one kind of limit, with their values."""
    places = matching.changed(keypaths.patterns(where[kind]), document, ABSENT) if where[kind] else ()
    return {matching.spell(each.path): each.old for each in places if each.exact and each.old != NULL}


def passed(where: Where, old: Value, new: Value) -> Iterator[tuple[str, str, list[Path]]]:
    """For each limit that is passed: the reason, the limit, and the edits. Raises Unreadable."""
    edits = matching.edits(old, new)
    for key, value in declared(where, "max_edits", old).items():
        if not (isinstance(value, Scalar) and value.kind == "int"):
            raise Unreadable(f"has {show(value)} as `{key}`, which must be a whole number")
        if len(edits) > value.reading:
            yield "max_edits", f"`{key}` is {value}", edits
    names = {path: _name(where, path) for path in edits}
    for key, surfaces in _surfaces(where, "protected", old):
        # A parent that is replaced takes its keys with it.
        found = [
            path
            for path, name in names.items()
            if any(_within(name, each) or _within(each, name) for each in surfaces)
        ]
        if found:
            yield "protected", f"in the file's own `{key}`", found
    for key, surfaces in _surfaces(where, "editable", old):
        if found := [path for path, name in names.items() if not any(_within(name, s) for s in surfaces)]:
            yield "outside_mutable", f"not in the file's own `{key}`", found


def _surfaces(where: Where, kind: str, document: Value) -> Iterator[tuple[str, list[list[str]]]]:
    for key, value in declared(where, kind, document).items():
        items = value if isinstance(value, list) else [value]
        if not all(isinstance(each, Scalar) and each.kind == "str" for each in items):
            raise Unreadable(f"has {show(value)} as `{key}`, which must be a list of names")
        names = [str(each).strip() for each in items] or where[f"{kind}_if_empty"]
        yield key, [each.split(".") for name in names for each in (name, *where["aliases"].get(name, ()))]


def _name(where: Where, path: Path) -> list[str]:
    """A surface names no place in a list: `agents.tools` is every agent's."""
    name = [part for key in path if not isinstance(key, int) for part in str(key).split(".")]
    return name[1:] if name[:1] == [where["wrapper"]] else name


def _within(name: Sequence[str], surface: Sequence[str]) -> bool:
    return name[: len(surface)] == surface
