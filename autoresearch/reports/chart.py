"""The geometry of the progress chart. Positions run from 0 to 100, from the top left."""

import math
from collections.abc import Iterator, Sequence
from statistics import median
from typing import NamedTuple

from autoresearch.util.units import show_score
from autoresearch.views.documents import Document

Score = tuple[int, str | None, float | None]  # attempt, verdict, score
ABOVE, BELOW = -5.5, 105.5  # the rows for scores that are off the scale
_LOGARITHMIC = 30  # accepted scores that differ by more than this factor get a logarithmic scale
_FLAT = 1e-9  # a range narrower than this share of a score is drawn as flat
_MAX_LABELS = 12
_LETTER, _LINE, _DOT = 7.2, 15, 10  # pixels
_SHIFTS = {"start": 0.5, "middle": 0, "end": -0.5}  # of a text's centre from its anchor, in widths


class Dot(NamedTuple):
    attempt: int
    x: float
    y: float = 0
    score: float = 0


class Scale:
    """Fits the accepted scores and those near them, so that no outlier can flatten the steps."""

    def __init__(self, accepted: Sequence[float], others: Sequence[float], margin: float) -> None:
        least, most = min(accepted), max(accepted)
        self.logarithmic = least > 0 and most > _LOGARITHMIC * least
        low, high = self._transform(least), self._transform(most)
        if not self.logarithmic:
            low, high = low - margin, high + margin
        transformed = [self._transform(each) for each in others]
        usual = median(
            [max(low - each, each - high) for each in transformed if not low <= each <= high] or [0]
        )
        span = high - low if least < most else max(high - low, min(usual, abs(most) or usual))
        reach = min(max(0.75 * span, usual), 2 * span) if least < most else 3 * span
        near = [low, high, *(each for each in transformed if low - reach <= each <= high + reach)]
        low, high = min(near), max(near)
        flat = high - low <= max(_FLAT * abs(high), 1e-300)
        padding = max(abs(high) / 10, 1e-300) if flat and high else 1 if flat else (high - low) * 0.11
        self._low, self._high = low - padding, high + padding

    def _transform(self, score: float) -> float:
        if self.logarithmic:
            return math.log10(max(score, 1e-320))
        return max(min(score, 1e300), -1e300)  # so that no difference overflows

    def place(self, score: float) -> float:
        y = 100 * (self._high - self._transform(score)) / (self._high - self._low)
        return ABOVE if y < 0 else BELOW if y > 100 else round(y, 1)

    def ticks(self) -> list[tuple[float, str]]:
        if not self.logarithmic:
            values = round_numbers(self._low, self._high)
        else:
            powers = range(max(math.floor(self._low), -300), min(math.ceil(self._high), 300) + 1)
            digits = (1, 3) if len(powers) < 6 else (1,)
            values = [digit * 10.0**power for power in powers[:: len(powers) // 8 + 1] for digit in digits]
        digits_needed = next(
            (n for n in range(6, 13) if len({f"{v:.{n}g}" for v in values}) == len(values)), 13
        )
        labelled = (
            (self.place(v), show_score(v) if digits_needed == 6 else f"{v:.{digits_needed}g}") for v in values
        )
        return [(y, text) for y, text in labelled if 0 <= y <= 100]


def round_numbers(low: float, high: float, least_step: float = 0) -> list[float]:
    """Three to six round numbers between `low` and `high`."""
    rough = max((high - low) / 6, least_step)
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next(unit * digit for digit in (1, 2, 5, 10, 20) if unit * digit >= rough)
    return [n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1)]


class Chart:
    """`noise` is the standard deviation of a pair's difference, and the band is twice that on each side."""

    def __init__(
        self,
        scores: Sequence[Score],
        accepted: Sequence[int],
        noise: float | None,
        axes: tuple[int, Scale] | None = None,  # the last attempt and the scale, to share them with another
    ) -> None:
        last, self.margin = max(len(scores) - 1, 1), 2 * (noise or 0)
        measured = {number: score for number, _, score in scores if score is not None}
        self._last, self.scale = axes or (
            last,
            Scale([measured[each] for each in accepted], list(measured.values()), self.margin),
        )
        self._end = 100 if last == self._last else self.x(last)
        dots = {n: Dot(n, self.x(n), self.scale.place(score), score) for n, score in measured.items()}
        self.places = {number: dot.y for number, dot in dots.items()}
        self.keeps = [dots.pop(each) for each in accepted]
        self.others = list(dots.values())
        self.unscored = [Dot(n, self.x(n)) for n, verdict, score in scores if verdict and score is None]
        self.above, self.below = (sum(dot.y == lane for dot in self.others) for lane in (ABOVE, BELOW))

    def x(self, attempt: float) -> float:
        return round(1.5 + 97 * attempt / self._last, 2)

    def x_ticks(self) -> list[tuple[float, str]]:
        return [(self.x(each), f"{each:,.0f}") for each in round_numbers(0, self._last, 1)]

    def steps(self, shift: float = 0) -> list[tuple[float, float]]:
        """The corners of the best-so-far line. With several workers, attempts can be kept out of order."""
        corners: list[tuple[float, float]] = []
        for keep in self.keeps:
            x = max(keep.x, corners[-1][0]) if corners else keep.x
            y = min(max(self.scale.place(keep.score + shift), 0), 100)
            corners += [(x, corners[-1][1]), (x, y)] if corners else [(x, y)]
        return list(dict.fromkeys([*corners, (self._end, corners[-1][1])]))

    def band(self) -> list[tuple[float, float]]:
        return self.steps(self.margin) + self.steps(-self.margin)[::-1] if self.margin else []


def short(score: float, digits: int = 4) -> str:
    """Rounded to `digits` digits, but without an exponent for mere thousands."""
    return show_score(score, digits) if abs(score) < 10**digits else show_score(round(score))


def of(report: Document) -> Chart | None:
    """None until there is a baseline."""
    return Chart(report["scores"], report["accepted"], report["noise"]) if report["accepted"] else None


def together(reports: Sequence[Document]) -> list[Chart]:
    """On the same axes. Each must have a baseline."""
    kept = [report["scores"][number][2] for report in reports for number in report["accepted"]]
    axes = max(1, *(len(report["scores"]) - 1 for report in reports)), Scale(kept, [], 0)
    return [Chart(report["scores"], report["accepted"], None, axes) for report in reports]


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

    def overlaps(self, other: "_Box") -> bool:
        across, down = abs(self.x - other.x), abs(self.y - other.y)
        return 2 * across < self.width + other.width and 2 * down < self.height + other.height


def labels(keeps: Sequence[Dot], width: int, height: int) -> list[Label]:
    """Label the first and last kept attempts, and then the largest steps while they fit. Sizes are in pixels.

    No label covers another, and only the first two may cover a dot.
    """
    across, down = width / 100, height / 100
    dots = {_Box(round(each.x) * across, round(each.y) * down, _DOT, _DOT) for each in keeps}
    steps = sorted(range(1, len(keeps) - 1), key=lambda n: -abs(keeps[n].y - keeps[n - 1].y))
    room = (
        _LINE if len(keeps) <= _MAX_LABELS else 3 * _LINE
    )  # in a crowd, it must be clear which dot a label names
    placed: dict[_Box, Label] = {}
    for rank, keep in enumerate(dict.fromkeys([keeps[-1], keeps[0], *(keeps[n] for n in steps)])):
        text = f"#{keep.attempt}" if keep.attempt else "baseline"
        if width > 500 or rank < 2:
            text += f" \N{MIDDLE DOT} {short(keep.score)}"
        length = _LETTER * len(text)
        for anchor, offset in _spots(keep, falls=keeps[-1].y >= keeps[0].y):
            box = _Box(keep.x * across + _SHIFTS[anchor] * length, keep.y * down + offset, length + 4, _LINE)
            fits = length / 2 <= box.x <= width - length / 2
            if fits and not any(map(box.overlaps, placed)) and (rank < 2 or not any(map(box.overlaps, dots))):
                placed[box._replace(height=room)] = Label(keep.x, round(box.y / down, 1), text, anchor)
                break
        if len(placed) == _MAX_LABELS:
            break
    return list(placed.values())


def _spots(keep: Dot, falls: bool) -> Iterator[tuple[str, int]]:
    """Where a label may go. First comes the better side of the line, which has few dots."""
    side = 16 if falls == bool(keep.attempt) else -16
    yield from (("middle", side), ("end", side), ("start", side if not keep.attempt else -side))
    yield from (("middle", -side), ("end", -side))
