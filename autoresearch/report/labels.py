"""Naming the chart's keeps: its two ends, then its largest steps, while there is room."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from autoresearch.report.chart import Dot, short

_MOST = 12
_LETTER, _LINE, _DOT = 7.2, 15, 10  # pixels
_SHIFTS = {"start": 0.5, "middle": 0, "end": -0.5}  # of a text's centre from its anchor, in widths


class Label(NamedTuple):
    x: float
    y: float
    text: str
    anchor: str


class _Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float

    def meets(self, other: "_Box") -> bool:
        across, down = abs(self.x - other.x), abs(self.y - other.y)
        return 2 * across < self.width + other.width and 2 * down < self.height + other.height


def labels(keeps: Sequence[Dot], width: int, height: int) -> list[Label]:
    """For a plot of so many pixels. No label covers another, and only those of the ends may cover a keep."""
    across, down = width / 100, height / 100
    dots = {_Box(round(each.x) * across, round(each.y) * down, _DOT, _DOT) for each in keeps}
    steps = sorted(range(1, len(keeps) - 1), key=lambda n: -abs(keeps[n].y - keeps[n - 1].y))
    room = _LINE if len(keeps) <= _MOST else 3 * _LINE  # in a crowd, a label must clearly be one dot's
    placed: dict[_Box, Label] = {}
    for rank, keep in enumerate(dict.fromkeys([keeps[-1], keeps[0], *(keeps[n] for n in steps)])):
        text = f"#{keep.attempt}" if keep.attempt else "baseline"
        text += f" \N{MIDDLE DOT} {short(keep.score)}" * (width > 500 or rank < 2)
        length = _LETTER * len(text)
        for anchor, offset in _spots(keep, falls=keeps[-1].y >= keeps[0].y):
            box = _Box(keep.x * across + _SHIFTS[anchor] * length, keep.y * down + offset, length + 4, _LINE)
            fits = length / 2 <= box.x <= width - length / 2
            if fits and not any(map(box.meets, placed)) and (rank < 2 or not any(map(box.meets, dots))):
                placed[box._replace(height=room)] = Label(keep.x, round(box.y / down, 1), text, anchor)
                break
        if len(placed) == _MOST:
            break
    return list(placed.values())


def _spots(keep: Dot, falls: bool) -> Iterator[tuple[str, int]]:
    """First on the side that beats the best so far, where few dots are. The baseline has its step there."""
    side = 16 if falls == bool(keep.attempt) else -16
    yield from (("middle", side), ("end", side), ("start", side if not keep.attempt else -side))
    yield from (("middle", -side), ("end", -side))
