"""TOML. tomlkit only locates values, because its own output regroups scattered [[tables]]."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import Item
from tomlkit.parser import Parser

from autoresearch.proposers.constants.binding import Binding, Obstacle, Value, line_at, quoted, syntax_error


class _Locator(Parser):
    """tomlkit keeps no positions, so each value is replaced by a placeholder that leads to its binding."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.placeholders: dict[str, Binding] = {}

    def _parse_value(self) -> Item:
        start = self._idx
        item = super()._parse_value()
        value = item.unwrap()
        if isinstance(value, list | dict):
            return item
        if isinstance(value, Value):
            binding = Binding((), start, self._idx, value)
        else:
            binding = Binding((), start, obstacle="is a date or a time. Put it in quotes.")
        self.placeholders[f"@{start}"] = binding
        return tomlkit.string(f"@{start}")


def bindings(text: str) -> Iterator[Binding]:
    parser = _Locator(text)
    try:
        document = parser.parse().unwrap()
    except TOMLKitError as error:
        raise _explain(text, error) from error
    return _walk(document, (), parser.placeholders)


def spell(value: Value, old: str) -> str:
    return quoted(value, old) if isinstance(value, str) else repr(value).lower()


def _explain(text: str, error: Exception) -> Obstacle:
    """Ask tomllib, because tomlkit notices a repeated key or table only on a later line."""
    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError as better:
        error = better
    cause = re.sub(r" \(?at (line \d+,? col(umn)? \d+|end of document)\)?$", "", str(error))
    line = re.search(r"\d+", str(error).removeprefix(cause))
    return syntax_error(int(line[0]) if line else line_at(text, len(text.rstrip())), cause)


def _walk(node: Any, path: tuple[str, ...], placeholders: dict[str, Binding]) -> Iterator[Binding]:
    if not isinstance(node, dict | list):
        yield replace(placeholders[node], path=path)
        return
    yield Binding(path, 0, group=True)
    for name, child in node.items() if isinstance(node, dict) else enumerate(node):
        yield from _walk(child, (*path, str(name)), placeholders)
