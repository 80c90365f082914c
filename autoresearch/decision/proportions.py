"""95% intervals for a share of successes, and for the difference between two."""

import math
from typing import NamedTuple

_Z = 1.959963984540054  # the normal distribution's 97.5% point


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float


def wilson(successes: int, count: int) -> Interval:
    """Unlike the usual interval, it stays between 0 and 1, and is not empty when all or none succeed."""
    centre = (successes + _Z**2 / 2) / (count + _Z**2)
    half = _Z * math.sqrt(successes * (count - successes) / count + _Z**2 / 4) / (count + _Z**2)
    low, high = (centre - half if successes else 0.0), (centre + half if successes < count else 1.0)
    return Interval(successes / count, low, high)


def difference(new: Interval, old: Interval) -> Interval:
    """Newcombe's, from the Wilson intervals of two independent samples."""
    change = new.estimate - old.estimate
    down = math.hypot(new.estimate - new.low, old.high - old.estimate)
    up = math.hypot(new.high - new.estimate, old.estimate - old.low)
    return Interval(change, change - down, change + up)
