"""The arithmetic behind docs/statistics.md. Differences are positive when the newer tree is the better."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

FEW = 5
_RECENT = 40  # steps between samples that an estimate of the noise rests on
_OUTLIER = 6.0  # times the median step


class Noise(NamedTuple):
    sd: float
    dof: float
    shaky: bool = False  # it rests on so few and such unequal steps that one freak may be all of it


def mean(values: Sequence[float]) -> float:
    """Exact for values that are all the same."""
    return values[0] + math.fsum(value - values[0] for value in values) / len(values)


def sd(values: Sequence[float]) -> float:
    centre = mean(values)
    return math.hypot(*(value - centre for value in values)) / math.sqrt(max(len(values) - 1, 1))


def usual_sd(values: Sequence[float]) -> float:
    """As `sd`, without the freaks."""
    centre = median(values)
    limit = _OUTLIER * median(abs(value - centre) for value in values)
    return sd([value for value in values if abs(value - centre) <= limit])


def pooled(series: Iterable[Sequence[float]]) -> Noise:
    """The noise within these series, the latest series first, from the steps between neighbours.

    Steps ignore slow drift. One freak value spoils only two of them, and those are cut down to size.
    """
    steps: list[float] = []
    dof = 0.0
    for values in series:
        own = [abs(one - other) / math.sqrt(2) for one, other in pairwise(values)]
        steps += own
        dof += 2 * len(own) ** 2 / (3 * len(own) - 1)  # neighbouring steps share a value
        if len(steps) >= _RECENT:
            break
    moving = sorted(step for step in steps if step)  # pass/fail scores often do not move at all
    if not moving or (len(moving) <= 2 and len(steps) >= 6):
        return Noise(0.0, dof)
    shaky = len(steps) < 6 and max(steps) > 30 * min(steps)
    cap = _OUTLIER * moving[(len(moving) - 1) // 2]
    return Noise(math.hypot(*(min(step, cap) for step in moving)) / math.sqrt(len(steps)), dof, shaky)


def p_value(differences: Sequence[float], noise: Noise) -> float:
    """The chance of so high a mean if the true one were zero.

    The spread is the larger of the sample's own and the run's: either can be too small by luck.
    """
    count, centre = len(differences), mean(differences)
    spread = max(sd(differences), noise.sd)
    if centre <= 0:
        return 1.0
    if not spread:
        # Equal values show only their sign, unless the run has shown that such values do not move.
        return (0.05 if noise.dof >= 4 else 0.5) ** count
    return upper_tail(centre, spread / math.sqrt(count), max(noise.dof, count - 1, 1))


def interval(differences: Sequence[float], noise: Noise, level: float = 0.05) -> tuple[float, float, float]:
    """The mean and its interval, from two differences or more."""
    count, centre, own = len(differences), mean(differences), sd(differences)
    if not own and not noise.sd:
        return centre, centre, centre
    # A handful of pairs say little about their own spread, so they lean on the run's if it is like theirs.
    dof = count - 1 + (min(noise.dof, 4) if count < FEW and own <= 2 * noise.sd else 0)
    half = critical(level, dof) * max(own, noise.sd) / math.sqrt(count)
    return centre, centre - half, centre + half


def critical(level: float, dof: float) -> float:
    """Standard errors on each side of an interval that misses so often."""
    from scipy.special import stdtrit

    return float(stdtrit(dof, 1 - level / 2))


def upper_tail(value: float, error: float, dof: float) -> float:
    """The chance of so high a value if the true one were zero."""
    if not error:
        return 0.5 if not value else float(value < 0)
    from scipy.special import stdtr

    return float(stdtr(dof, -value / error))
