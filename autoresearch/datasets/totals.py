"""Refuses the rows that a spreadsheet adds around the cases: totals, averages and a closing note."""

import re
from collections import Counter
from collections.abc import Sequence

from autoresearch.datasets.rows import FileRow, normalized
from autoresearch.util.text import one_line

_LABEL = re.compile(
    r"""(?: (?:.{1,40}\ )?(?:sub-?)?totals? | total\ g[e\u00e9]n[e\u00e9]ral | totale | totaal
        | (?:overall\ |weighted\ |macro\ )?(?:average|avg\.?|mean) | sum | median | overall | all | count
        | min | max | std\.?(?:\ ?dev)? | summe | gesamt(?:ergebnis|summe)? | mittelwert | durchschnitt
        | somme | moyenne | suma | promedio | \u0438\u0442\u043e\u0433\u043e | [\u5408\u603b][\u8ba1\u8a08]
    )\ ?(?:\(.*\))?:?""",
    re.VERBOSE | re.IGNORECASE,
)
_FIGURE = re.compile(r"[\W\d]*(?:e[-+]?\d+)?|=.*|#.*[!?]|n/?a|nan", re.IGNORECASE)


def refuse(rows: Sequence[FileRow]) -> None:
    """Raise ValueError for the first row that has a label such as Total, and otherwise only numbers.

    A case may itself be called `sum`, so the row must also stand at an end, or lack a cell that all cases have.
    """
    _refuse_note(rows)
    labels = {index: label for index, row in enumerate(rows) if (label := _label(row))}
    if not labels:
        return
    others = [index for index in range(len(rows)) if index not in labels]
    filled = Counter(column for index in others for column in _filled(rows[index]))
    usual = {column for column, count in filled.items() if count == len(others)}
    repeats = Counter(labels.values())
    for index, label in labels.items():
        at_an_end = bool(others) and not others[0] < index < others[-1] and repeats[label] == 1
        if at_an_end or usual - _filled(rows[index]).keys():
            raise ValueError(
                f"the row {one_line(label, 60)!r} at line {rows[index].line} seems to sum up the cases. "
                "Delete it; or, if it is a case, give it another name."
            )


def _refuse_note(rows: Sequence[FileRow]) -> None:
    """A note is a last row of one cell that does not look like an id, under rows that all have more cells."""
    cells = [*_filled(rows[-1]).values()] if len(rows) > 1 else []
    if len(cells) == 1 and re.search(r"\s|^\W+$", cells[0]):
        above = ([*_filled(row).values()] for row in rows[:-1])
        if all(len(each) > 1 and " " not in each[0] for each in above):
            raise ValueError(
                f"the row {one_line(cells[0], 60)!r} at line {rows[-1].line} seems to be a note under the cases. "
                "Delete it; or, if it is a case, fill in its other cells."
            )


def _filled(row: FileRow) -> dict[str, str]:
    cells = ((column, str(cell).strip()) for column, cell in row.fields.items() if cell is not None)
    return {column: cell for column, cell in cells if cell}


def _label(row: FileRow) -> str:
    words = (cell for cell in _filled(row).values() if not _FIGURE.fullmatch(cell))
    first = next(words, "")
    is_label = len(row.fields) > 1 and len(first) < 100 and _LABEL.fullmatch(normalized(first))
    return normalized(first) if is_label and all(word == first for word in words) else ""
