"""A run's attempts, as a file for other programs."""

import csv
import io
import json
from collections.abc import Callable, Sequence

from autoresearch.util.units import show_score
from autoresearch.views import escaping, terminal
from autoresearch.views.documents import Document

_COLUMNS = (
    "attempt",
    "parent",
    "verdict",
    "reason",
    "score",
    "paths",
    "hypothesis",
    "detail",
    "flags",
    "submitted",
    "tree",
    "confirmed",
)


def markdown(attempts: Sequence[Document], result: str) -> str:
    def row(each: Document) -> tuple[object, ...]:
        prose = (", ".join(each["paths"]), each["hypothesis"] or "", each["detail"] or "")
        parent = "" if each["parent"] is None else each["parent"]
        score = "" if each["score"] is None else show_score(each["score"])
        return each["attempt"], parent, terminal.verdict(each), score, *map(escaping.markdown, prose)

    header = ("attempt", "parent", "verdict", "score", "paths", "hypothesis", "detail")
    rule = ("---:", "---:", "---", "---:", "---", "---", "---")
    table = (f"| {' | '.join(map(str, cells))} |\n" for cells in (header, rule, *map(row, attempts)))
    return f"Result of the run: {result}\n\n{''.join(table)}"


def spreadsheet(attempts: Sequence[Document], _: str) -> str:
    def cell(value: object) -> object:
        value = "\n".join(value) if isinstance(value, list) else value
        return escaping.spreadsheet(value) if isinstance(value, str) else value

    rows = [[cell(each[key]) for key in _COLUMNS] for each in attempts]
    csv.writer(text := io.StringIO()).writerows([_COLUMNS, *rows])
    return text.getvalue()


def lines(attempts: Sequence[Document], _: str) -> str:
    return "".join(json.dumps(each).replace("\x7f", "\\u007f") + "\n" for each in attempts)


# Each takes the attempts, and the run's result in a phrase.
FORMATS: dict[str, Callable[[Sequence[Document], str], str]] = {
    "markdown": markdown,
    "csv": spreadsheet,
    "jsonl": lines,
}
SUFFIXES = {".md": "markdown", ".markdown": "markdown", ".csv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl"}
