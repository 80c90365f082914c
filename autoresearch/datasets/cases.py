"""Reads the cases in a file, and assigns each to a split by a hash of its id."""

import codecs
import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from autoresearch.datasets import parts, totals
from autoresearch.datasets.rows import BY_HAND, FileRow, id_column, normalized, parse
from autoresearch.errors import InputError
from autoresearch.util.text import counted, decode, listing, one_line

_UTF_16 = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_UNDECODED = re.compile("[\udc80-\udcff]")  # what surrogateescape makes of a byte that is not UTF-8


class Case(NamedTuple):
    id: str | None
    cells: dict[str, str]  # without the id


def split(data: bytes, name: str, fractions: Mapping[str, float], id_key: str | None) -> dict[str, bytes]:
    """Divide a file into "dev" and the splits in `fractions`, each in the file's own format and encoding."""
    holdout, sealed = fractions.get("holdout", 0), fractions.get("sealed", 0)
    if not all(each > 0 for each in fractions.values()) or holdout + sealed >= 1:
        raise InputError(
            "`holdout_fraction` and `sealed_fraction` must each be above 0, and together below 1, "
            "so that cases are left for dev. Try 0.2."
        )
    file = _CaseFile(data, name, id_key, strict=True)
    if not file.ids:
        raise InputError(f"{name} has no cases. Add some, or name another file under [splits].")
    sides: dict[str, set[str]] = {side: set() for side in ("dev", *fractions)}
    for id in file.ids:
        position = int.from_bytes(hashlib.sha256(id.encode()).digest()[:8]) / 2**64
        # The two grow from opposite ends, so that raising one takes cases from dev only.
        side = "holdout" if position < holdout else "sealed" if sealed and position >= 1 - sealed else "dev"
        sides[side].add(id)
    for side, ids in sides.items():
        if not ids:
            change = "lower the fractions" if side == "dev" else f"raise `{side}_fraction`"
            raise InputError(
                f"{name} has {counted(len(file.ids), 'distinct id')}, and none falls to {side}. "
                f"Add cases, {change}, {BY_HAND}."
            )
    return {side: file.with_only(ids) for side, ids in sides.items()}


def part(data: bytes, name: str, id_key: str | None, split: str, which: str) -> bytes:
    """One part of a held-out split's file, in the file's own format and encoding."""
    file = _CaseFile(data, name, id_key)
    return file.with_only(parts.members(file.ids, split, which))


def count(data: bytes, name: str, id_key: str | None, *, named_only: bool) -> int:
    """The number of distinct ids. With `named_only` it is 0 unless a column or a key gives them."""
    file = _CaseFile(data, name, id_key)
    return 0 if named_only and not file.named else len(file.ids)


class _CaseFile:
    """A file of cases that can be written again with only some of them, each byte for byte as it was."""

    def __init__(self, data: bytes, name: str, id_key: str | None, strict: bool = False) -> None:
        """`strict` also refuses rows that would end up in the wrong split, or that are not cases."""
        self._encoding = _UTF_16.get(data[:2], "utf-8")
        self._errors = "surrogateescape" if self._encoding == "utf-8" else "surrogatepass"
        try:
            text = data.decode(self._encoding, self._errors)
            self._mark = "\ufeff" if text.startswith("\ufeff") else ""
            self._layout = parse(text.removeprefix(self._mark), name, id_key)
            rows = list(self._layout.rows)
            if strict:
                totals.refuse(rows)
            self._rows = [(_id(row, id_key, strict), row) for row in rows]
        except UnicodeError:
            raise InputError(
                f"{name} is not valid {self._encoding.upper()}. Save it again, as UTF-8."
            ) from None
        except RecursionError:
            raise InputError(f"{name} is nested too deeply to be read. Flatten it, {BY_HAND}.") from None
        except ValueError as problem:
            raise InputError(f"{name} cannot be divided: {problem}") from None
        self.ids = {id for id, _ in self._rows}
        self.named = bool(id_key) or all(row.id is None for _, row in self._rows)

    def with_only(self, ids: set[str]) -> bytes:
        layout = self._layout
        rows = layout.between.join(row.source for id, row in self._rows if id in ids)
        return (self._mark + layout.head + rows + layout.tail).encode(self._encoding, self._errors)


def read(data: bytes, name: str, id_key: str | None = None) -> list[Case]:
    """The cases up to the first flaw, and none from a file in an unknown format. Never raises."""
    cases = []
    with suppress(ValueError, RecursionError):
        for row in parse(decode(data), name, id_key, tolerant=True).rows:
            key = id_column(row.fields, id_key)
            cells = dict(_flat({column: cell for column, cell in row.fields.items() if column != key}))
            cases.append(Case(row.id if key is None else _as_text(row.fields[key]).strip(), cells))
    return cases


def _id(row: FileRow, id_key: str | None, strict: bool) -> str:
    id = row.id if row.id is not None and not id_key else _id_cell(row, id_key)
    if strict and _UNDECODED.search(id):  # it would get another split once the file was saved as UTF-8
        raise ValueError(f"the id at line {row.line} is not valid UTF-8. Save the file again, as UTF-8.")
    return normalized(id)


def _id_cell(row: FileRow, id_key: str | None) -> str:
    key = id_column(row.fields, id_key)
    if key is None:
        columns = listing((one_line(normalized(column), 40) for column in row.fields), 12) or "none"
        raise ValueError(
            f"the case at line {row.line} has no column or key {id_key or 'id'!r}; it has {columns}. "
            'Name the one that identifies a case with `id = "COLUMN"` under [splits].'
        )
    if not (id := _as_text(row.fields[key])).strip():
        raise ValueError(f"the case at line {row.line} has an empty {key!r}. Give it one, or delete it.")
    return id


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return "" if value is None else json.dumps(value, ensure_ascii=False, sort_keys=True)


def _flat(fields: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in fields.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, _as_text(value)
