"""Annotations that add to a field's JSON Schema the other forms that its validator accepts."""

from collections.abc import Callable, Iterable
from typing import Any

Schema = dict[str, Any]
NUMBER = r"[-+]?(\d[\d_]*\.?\d*|\.\d+)([eE][-+]?\d+)?"


class Also:
    """In an Annotated type: the file may hold any of these too."""

    def __init__(self, *others: Schema) -> None:
        self._others = others

    def __get_pydantic_json_schema__(self, core: Any, handler: Any) -> Schema:
        return {"anyOf": [handler(core), *self._others]}


class OrOne:
    """In an Annotated list: one item may stand for a list of one."""

    def __get_pydantic_json_schema__(self, core: Any, handler: Any) -> Schema:
        several = handler(core)
        return {"anyOf": [several, several["items"]]}


def optional(key: str) -> Callable[[Schema], None]:
    """As a model's `json_schema_extra`: a validator fills this key in."""
    return lambda table: table["required"].remove(key)


def text(pattern: str) -> Schema:
    return {"type": "string", "pattern": rf"^\s*({pattern})\s*$"}


def any_case(words: Iterable[str]) -> str:
    """A schema's patterns have no flags."""
    return "|".join("".join(f"[{c}{c.upper()}]" if c.isalpha() else c for c in word) for word in words)
