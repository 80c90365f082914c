"""Find named values in a table: CSV, TSV, or cells between semicolons or bars."""

import csv
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress

from autoresearch.datasets import rows as case_rows
from autoresearch.evaluation import numbers
from autoresearch.util.text import one_line
from autoresearch.util.values import Failure

_DELIMITERS = ",\t;|"
_RULE = re.compile(r"[-:=+]*")

Row = dict[str, str]  # its cells that are not empty


def named_values(source: str, wanted: Collection[str], where: str, is_table: bool) -> dict[str, list[str]]:
    """Each column of the table that has one of `wanted`. `is_table` says that the file is named as one."""
    spelled = {name.casefold(): name for name in wanted}
    lines = source.split("\n")
    for index, line in enumerate(lines):
        if not any(name in line.casefold() for name in spelled):
            continue
        for delimiter in _DELIMITERS:
            cells = _cells(line, delimiter)
            if len(cells) == 2 and cells[0].casefold() in spelled and numbers.is_bare(cells[1]):
                pairs = (_cells(each, delimiter) for each in lines)
                rows = [{_named(pair[0], spelled): pair[1]} for pair in pairs if len(pair) == 2]
                return _by_name(rows)
            if (len(cells) > 1 or is_table) and _is_header(cells, spelled):
                # Blank lines in place of the titles keep the numbers of the lines.
                table = "\n" * index + "\n".join(lines[index:])
                rows = list(_rows(table, delimiter, spelled, where))
                return _by_name(rows) | {name: [""] for name in wanted if _ends_without(name, rows)}
    return {}


def header(source: str) -> list[str]:
    """The likeliest names of a table's columns, for a message."""
    rows = (_cells(line, each) for line in source.split("\n", 20)[:20] for each in _DELIMITERS)
    return max(([cell for cell in row if cell and not numbers.is_bare(cell)] for row in rows), key=len)


def _cells(line: str, delimiter: str) -> list[str]:
    with suppress(csv.Error):
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
    return []


def _is_header(cells: list[str], spelled: dict[str, str]) -> bool:
    return any(cell.casefold() in spelled for cell in cells) and not any(map(numbers.is_bare, cells))


def _named(cell: str, spelled: dict[str, str]) -> str:
    return cell if cell in spelled.values() else spelled.get(cell.casefold(), cell)


def _rows(table: str, delimiter: str, spelled: dict[str, str], where: str) -> Iterator[Row]:
    names: list[str] = []
    try:
        for line, source, cells in case_rows.records(table, delimiter, quoted=True):
            if _is_header(cells, spelled):  # a program that appends writes it again, perhaps in another order
                names = [cell if _named(cell, spelled) in cells else _named(cell, spelled) for cell in cells]
                if twice := [name for name in spelled.values() if names.count(name) > 1]:
                    raise Failure(
                        "ambiguous_metric", f"{where} has two columns named {twice[0]}; rename one."
                    )
            elif source.startswith("#") or all(map(_RULE.fullmatch, cells)) or len(cells) == 1 < len(names):
                continue
            elif any(cells[len(names) :]):
                raise Failure(
                    "ambiguous_metric",
                    f"Line {line} of {where} has more cells than the header: {one_line(source, 80)}. "
                    f"Write numbers with a decimal point, and put quotes around cells that contain {delimiter!r}.",
                )
            else:
                yield {name: cell for name, cell in zip(names, cells, strict=False) if name and cell}
    except ValueError as problem:
        raise Failure("bad_result", f"In {where}, {problem}") from None


def _by_name(rows: list[Row]) -> dict[str, list[str]]:
    values = defaultdict(list)
    for row in rows:
        for name, cell in row.items():
            values[name].append(cell)
    return dict(values)


def _ends_without(name: str, rows: list[Row]) -> bool:
    """Whether a value is missing after the last one: pandas writes NaN as an empty cell.

    A logger leaves cells empty too, but in rows that hold something else, or in a shape seen before.
    """
    last = max((index for index, row in enumerate(rows) if name in row), default=None)
    if last is None:
        return False
    usual = {frozenset(row) for row in rows[:last]}
    return any(row.keys() < rows[last].keys() and frozenset(row) not in usual for row in rows[last + 1 :])
