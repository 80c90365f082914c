"""Finds named values in a table: CSV, TSV, or cells between semicolons or bars."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator

from autoresearch.datasets.rows import SEPARATORS, records, split_line
from autoresearch.evaluation.results import numbers
from autoresearch.util.text import one_line
from autoresearch.util.values import Failure

_RULE = re.compile(r"[-:=+]*")  # a cell of a horizontal line

_Cells = dict[str, str]  # a row's cells that are not empty, by column


def named_values(source: str, wanted: Collection[str], label: str, is_table: bool) -> dict[str, list[str]]:
    """All columns of the first table that has one of `wanted`. With `is_table`, one column makes a table."""
    by_folded = {name.casefold(): name for name in wanted}
    lines = source.split("\n")
    for index, line in enumerate(lines):
        if not any(name in line.casefold() for name in by_folded):
            continue
        for separator in SEPARATORS:
            cells = split_line(line, separator)
            if (
                len(cells) == 2 and cells[0].casefold() in by_folded and numbers.is_bare(cells[1])
            ):  # name,value
                pairs = (split_line(each, separator) for each in lines)
                rows = [{_wanted_spelling(pair[0], by_folded): pair[1]} for pair in pairs if len(pair) == 2]
                return _by_name(rows)
            if (len(cells) > 1 or is_table) and _is_header(cells, by_folded):
                # Blank lines in place of the titles keep the line numbers right.
                table = "\n" * index + "\n".join(lines[index:])
                rows = list(_rows(table, separator, by_folded, label))
                return _by_name(rows) | {name: [""] for name in wanted if _lacks_last_value(name, rows)}
    return {}


def header(source: str) -> list[str]:
    """The likeliest names of a table's columns, for a message."""
    rows = (split_line(line, each) for line in source.split("\n", 20)[:20] for each in SEPARATORS)
    return max(([cell for cell in row if cell and not numbers.is_bare(cell)] for row in rows), key=len)


def _is_header(cells: list[str], by_folded: dict[str, str]) -> bool:
    return any(cell.casefold() in by_folded for cell in cells) and not any(map(numbers.is_bare, cells))


def _wanted_spelling(cell: str, by_folded: dict[str, str]) -> str:
    return cell if cell in by_folded.values() else by_folded.get(cell.casefold(), cell)


def _rows(table: str, separator: str, by_folded: dict[str, str], label: str) -> Iterator[_Cells]:
    names: list[str] = []
    try:
        for line, source, cells in records(table, separator):
            if _is_header(
                cells, by_folded
            ):  # a program that appends writes it again, perhaps in another order
                names = [
                    cell if _wanted_spelling(cell, by_folded) in cells else _wanted_spelling(cell, by_folded)
                    for cell in cells
                ]
                if twice := [name for name in by_folded.values() if names.count(name) > 1]:
                    raise Failure(
                        "ambiguous_metric", f"{label} has two columns named {twice[0]}; rename one."
                    )
            elif source.startswith("#") or all(map(_RULE.fullmatch, cells)) or len(cells) == 1 < len(names):
                continue
            elif any(cells[len(names) :]):
                raise Failure(
                    "ambiguous_metric",
                    f"Line {line} of {label} has more cells than the header: {one_line(source, 80)}. "
                    f"Write numbers with a decimal point, and put quotes around cells that contain {separator!r}.",
                )
            else:
                yield {name: cell for name, cell in zip(names, cells, strict=False) if name and cell}
    except ValueError as problem:
        raise Failure("bad_result", f"In {label}, {problem}") from None


def _by_name(rows: list[_Cells]) -> dict[str, list[str]]:
    values = defaultdict(list)
    for row in rows:
        for name, cell in row.items():
            values[name].append(cell)
    return dict(values)


def _lacks_last_value(name: str, rows: list[_Cells]) -> bool:
    """Whether a value is missing after the last one: pandas writes NaN as an empty cell.

    A logger leaves cells empty too, but in rows that hold something else, or in a shape seen before.
    """
    last = max((index for index, row in enumerate(rows) if name in row), default=None)
    if last is None:
        return False
    usual = {frozenset(row) for row in rows[:last]}
    return any(row.keys() < rows[last].keys() and frozenset(row) not in usual for row in rows[last + 1 :])
