"""Parsed values, which are equal only if every loader would find them so."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from autoresearch.util import limits
from autoresearch.util.text import one_line

_KEY_CHARACTERS = 1024  # YAML's own limit


class UnreadableKeys(Exception):
    """A file's keys cannot be read reliably. The message continues a sentence that starts with its name."""


@dataclass(frozen=True)
class Scalar:
    """A single value. Unlike in Python, true differs from 1 and from 1.0, and NaN equals NaN."""

    kind: str  # a Python type's name; "disputed" if loaders read it differently; "tagged"; "absent"
    text: str
    reading: Any = field(default=None, compare=False)  # of a disputed one, what YAML 1.1 is likely to make

    def __str__(self) -> str:
        return self.text


Key: TypeAlias = str | int | Scalar  # an int is a place in a list
Value: TypeAlias = "Scalar | list[Value] | dict[Key, Value]"

ABSENT = Scalar("absent", "absent")


def scalar(value: object) -> Scalar:
    text = json.dumps(value) if value is None or isinstance(value, int | float) else str(value)
    return Scalar(type(value).__name__, text, value)


NULL = scalar(None)


@dataclass
class Size:
    """Counts what has been read so far, so that no file can keep the host busy for long."""

    items: int = 0
    characters: int = 0

    def add(self, items: int, characters: int = 0) -> None:
        self.items += items
        self.characters += characters
        if self.items > limits.KEYED_ITEMS:
            raise UnreadableKeys(
                f"has over {limits.KEYED_ITEMS:,} keys and values, with any aliases written out"
            )
        if self.characters > limits.KEYED_BYTES:
            raise UnreadableKeys("is too large with its aliases written out")


def convert(root: object) -> Value:
    """Convert what `json` or `tomllib` gives. A tuple holds a mapping's pairs."""
    size = Size()

    def visit(value: object, depth: int) -> Value:
        check_depth(depth)
        size.add(1)
        if isinstance(value, dict | tuple):
            size.add(len(value))
            pairs = value.items() if isinstance(value, dict) else value
            return mapping((scalar(key), visit(each, depth + 1)) for key, each in pairs)
        return [visit(each, depth + 1) for each in value] if isinstance(value, list) else scalar(value)

    return visit(root, 0)


def check_depth(depth: int) -> None:
    if depth > limits.NESTING:
        raise UnreadableKeys(f"nests more than {limits.NESTING} deep")


def mapping(pairs: Iterable[tuple[Scalar, Value]]) -> dict[Key, Value]:
    """Build a mapping. A repeated key is refused, since loaders differ on which one wins."""
    found: dict[Key, Value] = {}
    seen: set[object] = set()
    for key, value in pairs:
        if len(key.text) > _KEY_CHARACTERS:
            raise UnreadableKeys(f"has a key of over {_KEY_CHARACTERS} characters")
        if seen & {key.text, key.reading}:
            raise _twice(key.text)
        seen |= {key.text, key.reading}
        found[key.text if key.kind == "str" else key] = value
    for name in (name for name in found if isinstance(name, str) and "." in name):
        nested: Value = found
        for part in name.split("."):
            nested = nested.get(part, ABSENT) if isinstance(nested, dict) else ABSENT
        if nested != ABSENT:  # one key path would name both
            raise _twice(name)
    return found


def _twice(name: str) -> UnreadableKeys:
    return UnreadableKeys(f"sets the key `{one_line(name, 80)}` twice")


def children(value: Value) -> dict[Key, Value]:
    return dict(enumerate(value)) if isinstance(value, list) else value if isinstance(value, dict) else {}


def identity(value: Value) -> str:
    """A text that is the same for equal values."""
    if isinstance(value, Scalar):
        return repr((value.kind, value.text))
    entries = sorted(f"{key!r}:{identity(each)}" for key, each in children(value).items())
    return f"{type(value).__name__}({','.join(entries)})"


def show(value: Value, limit: int = 80) -> str:
    if isinstance(value, Scalar):
        return one_line(f'"{value.text[: 2 * limit]}"' if value.kind == "str" else value.text, limit)
    entries = [
        (f"{key}: " if isinstance(value, dict) else "") + show(each, limit // 2)
        for key, each in list(children(value).items())[: limit // 10]
    ]
    text = ", ".join([*entries, "..."] if len(value) > len(entries) else entries)
    return one_line(f"[{text}]" if isinstance(value, list) else f"{{{text}}}", max(limit, 5))
