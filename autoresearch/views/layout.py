"""Tables and labelled fields. They are wrapped only inside a `with fitting(width)` block."""

import os
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from itertools import zip_longest
from typing import TextIO

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from autoresearch.util.text import printable

_width: ContextVar[int | None] = ContextVar("width", default=None)
_GAP = "  "
_PROSE = 24  # the fewest columns in which a sentence is easy to read
_NARROWEST = 20


def width_of(stream: TextIO) -> int | None:
    """None unless it is a terminal that knows its width."""
    with suppress(OSError, ValueError):
        if columns := os.get_terminal_size(stream.fileno()).columns:
            return max(columns, _NARROWEST)
    return None


def can_redraw(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM", "").lower() not in ("dumb", "unknown")


@contextmanager
def fitting(width: int | None) -> Iterator[None]:
    token = _width.set(width)
    try:
        yield
    finally:
        _width.reset(token)


def fits(text: str) -> bool:
    width = _width.get()
    return width is None or all(_length(line) <= width for line in text.split("\n"))


def hanging(label: str, text: str) -> str:
    """`text` beside `label`, or under it where too little room is left."""
    width = _width.get()
    if width is None:
        return label + textwrap.indent(text, " " * len(label)).lstrip()
    indent = " " * len(label)
    if width - len(label) < _PROSE and not fits(textwrap.indent(text, indent)):
        label, indent = f"{label.rstrip()}\n{_GAP}", _GAP
    return label + f"\n{indent}".join(_wrap(text, width - len(indent)))


def fields(pairs: Iterable[tuple[str, object]]) -> str:
    """One labelled value a line. Empty values are left out."""
    shown = [(label, str(value).strip()) for label, value in pairs if value not in (None, "")]
    width = max(len(label) for label, _ in shown) + len(_GAP)
    return "\n".join(hanging(label.ljust(width), value) for label, value in shown)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """To fit, prose in the last column is wrapped, or goes under its row. Failing that, each row is `fields`."""
    cells = [
        [each.upper() for each in header],
        *(["-" if cell is None else str(cell) for cell in row] for row in rows),
    ]
    room = _width.get()
    if room is None:
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        return "\n".join(_GAP.join(map(str.ljust, row, widths)).rstrip() for row in cells)
    columns = list(zip(*cells, strict=True))
    widths = [max(map(_length, column)) for column in columns]
    if shares := _share(room, widths, [*widths[:-1], min(widths[-1], _PROSE)]):
        return "\n".join(_row(row, shares) for row in cells)
    # The first column names the row, and may draw a tree, so it is never wrapped.
    words = [widths[0], *(max(map(_length, " ".join(column).split())) for column in columns[1:])]
    beside = len(widths) - (widths[-1] > _PROSE)
    if shares := _share(room, widths[:beside], words[:beside]):
        under = _GAP * 2
        return "\n".join(
            "\n".join([_row(row, shares), *(hanging(under, cell) for cell in row[beside:] if cell)])
            for row in cells
        )
    return "\n\n".join(fields(zip(header, row, strict=True)) for row in cells[1:])


def _share(room: int, widths: list[int], least: list[int]) -> list[int] | None:
    """Narrow the widest columns until all fit, if they can."""
    room -= len(_GAP) * (len(widths) - 1)
    for cap in range(room, 0, -1):
        shares = [max(min(width, cap), floor) for width, floor in zip(widths, least, strict=True)]
        if sum(shares) <= room:
            return shares
    return None


def _row(cells: Sequence[str], widths: list[int]) -> str:
    return "\n".join(
        _GAP.join(
            part + " " * (width - _length(part)) for part, width in zip(parts, widths, strict=True)
        ).rstrip()
        for parts in zip_longest(*map(_wrap, cells, widths), fillvalue="")
    )


def _length(text: str) -> int:
    """In columns, as it will be printed."""
    return cell_len(printable(text).expandtabs())


def _wrap(text: str, width: int) -> list[str]:
    lines = []
    for line in printable(text).expandtabs().split("\n"):
        if _length(line) <= width:
            lines.append(line)
        elif line.isascii():
            lines += textwrap.wrap(line, width, break_on_hyphens=False)
        else:  # textwrap counts characters, and some take two columns
            lines += [part.plain.rstrip() for part in Text(line).wrap(Console(), width)]
    return lines
