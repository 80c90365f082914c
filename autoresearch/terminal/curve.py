"""Scores by attempt, drawn in characters: a dot for each, and a line for the best so far."""

from collections.abc import Mapping
from itertools import accumulate

from autoresearch.util.units import show_score

KEPT, LINE, DOT = "●", "─", "·"


def draw(
    scores: Mapping[int, float], keeps: Mapping[int, float], last: int, width: int, height: int
) -> list[str]:
    """`keeps` begins with the baseline, and `last` is the attempt at the right edge."""
    low, high = _range(sorted(scores.values()), list(keeps.values()))
    rows = height - 1
    labels = {0: show_score(high), rows - 1: show_score(low)} if low < high else {rows // 2: show_score(low)}
    margin = max(map(len, labels.values()))
    columns = width - margin - 2
    if columns < 8 or rows < 2:
        return []

    def column(attempt: int) -> int:
        return round(attempt / max(last, 1) * (columns - 1))

    def row(score: float) -> int:
        span = high / 2 - low / 2  # halved, since the difference of two finite scores may not be finite
        return round((high / 2 - score / 2) / span * (rows - 1)) if span else rows // 2

    grid = [[" "] * columns for _ in range(rows)]
    for attempt, score in scores.items():
        if low <= score <= high:
            grid[row(score)][column(attempt)] = DOT
        else:
            grid[0 if score > high else -1][column(attempt)] = "^" if score > high else "v"
    starts = list(accumulate(map(column, keeps), max))  # side by side, a later attempt may be kept first
    for start, end, score in zip(starts, [*starts[1:], columns], keeps.values(), strict=True):
        grid[row(score)][start:end] = LINE * (end - start)
    for start, score in zip(starts, keeps.values(), strict=True):
        grid[row(score)][start] = KEPT
    lines = [f"{labels.get(n, ''):>{margin}} │{''.join(cells)}".rstrip() for n, cells in enumerate(grid)]
    return [*lines, f"{'':{margin}}  0{f'attempt {last}' if columns > 16 else last:>{columns - 1}}"]


def _range(ordered: list[float], keeps: list[float]) -> tuple[float, float]:
    """Every keep, and the other scores but for those so far out that they would flatten the rest."""
    low, high = min(keeps), max(keeps)
    if low == high:  # there is no gain yet to set the scale, so the middle half does
        low, high = (
            min([low, *ordered[len(ordered) // 4 :]]),
            max([high, *ordered[: -(len(ordered) // 4) or None]]),
        )
    near = [score for score in ordered if low == high or low - (high - low) <= score <= high + (high - low)]
    return min([low, *near]), max([high, *near])
