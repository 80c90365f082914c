"""`file#key.path`: a glob, and keys inside the YAML, JSON and TOML files that it matches."""

import re
from collections.abc import Iterable

import bracex

Pattern = tuple[str, ...]  # a key each, with `*` for any text in it, or `**` for any number of keys

_ADDRESS = re.compile(r"(.*?\.(?:ya?ml|json|toml|\{(?:(?:ya?ml|json|toml),?)+\}))#(.*)", re.I | re.S)


def split(entry: str) -> tuple[str, str | None]:
    """The glob and the key path. Any other `#` is part of a file's name."""
    found = _ADDRESS.fullmatch(entry)
    return (found[1], found[2]) if found else (entry, None)


def whole_files(entries: Iterable[str]) -> list[str]:
    return [entry for entry in entries if split(entry)[1] is None]


def files(entries: Iterable[str]) -> list[str]:
    return [split(entry)[0] for entry in entries]


def dotted(key: str) -> str:
    """`a[0]` is another spelling of `a.0`."""
    return re.sub(r"\[(\d+|\*)\]", r".\1", re.sub(r"^\[(\d+|\*)\]", r"\1", key))


def patterns(key: str) -> frozenset[Pattern]:
    """One for each alternative in braces."""
    return frozenset(tuple(dotted(each).split(".")) for each in bracex.iexpand(key, True, 0))
