"""The arithmetic behind docs/verdict.md. Differences are positive when the newer tree is the better."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

FEW = 5  # fewer values than this say little about their own spread
_RECENT = 40  # steps between samples that an estimate of the noise rests on
_OUTLIER = 6.0  # times the median step
_GAINS = 0.5  # the scale of the gains that `e_value` looks for, in standard deviations of a pair

_Z = 1.959963984540054  # the normal distribution's 97.5% point


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float


class Noise(NamedTuple):
    sd: float
    dof: float
    shaky: bool = False  # the estimate rests on so few steps that one outlier may be all of it


UNKNOWN_NOISE = Noise(0, 0)


def mean(values: Sequence[float]) -> float:
    """The mean, without a rounding error if the values are all the same."""
    return values[0] + math.fsum(value - values[0] for value in values) / len(values)


def sd(values: Sequence[float]) -> float:
    centre = mean(values)
    return math.hypot(*(value - centre for value in values)) / math.sqrt(max(len(values) - 1, 1))


def robust_sd(values: Sequence[float]) -> float:
    """The standard deviation, with outliers left out."""
    centre = median(values)
    limit = _OUTLIER * median(abs(value - centre) for value in values)
    return sd([value for value in values if abs(value - centre) <= limit])


def pooled_noise(series: Iterable[Sequence[float]]) -> Noise:
    """The noise within these series (the latest first), from the steps between neighbouring values.

    Steps ignore slow drift. One outlier spoils only two of them, and those are capped.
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


def p_value(differences: Sequence[float], noise: Noise = UNKNOWN_NOISE) -> float:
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


def e_value(differences: Sequence[float], noise: Noise = UNKNOWN_NOISE) -> float:
    """The evidence for a gain. Without one it reaches E with a chance of at most 1/E, however often it is looked at.

    It is the likelihood ratio of the t statistic, averaged over a half-normal distribution of gains. The spread
    is chosen as in `p_value`.
    """
    from scipy.special import stdtr

    count, centre = len(differences), mean(differences)
    if centre <= 0:
        return 0.0
    dof, width = max(noise.dof, count - 1, 1), 1 + count * _GAINS**2
    # The share of the sum of squares that the mean explains: t^2 / (t^2 + dof).
    explained = count * centre**2 / (count * centre**2 + dof * max(sd(differences), noise.sd) ** 2)
    shrunk = explained * (1 - 1 / width)
    upward = float(stdtr(dof + 1, math.sqrt((dof + 1) * shrunk / (1 - shrunk))))
    return 2 * upward * math.exp(min(-(dof + 1) / 2 * math.log1p(-shrunk), 700)) / math.sqrt(width)


def interval(differences: Sequence[float], noise: Noise = UNKNOWN_NOISE, level: float = 0.05) -> Interval:
    """The mean and its interval, from two differences or more."""
    count, centre, own = len(differences), mean(differences), sd(differences)
    if not own and not noise.sd:
        return Interval(centre, centre, centre)
    # A handful of pairs say little about their own spread, so they lean on the run's if it is like theirs.
    dof = count - 1 + (min(noise.dof, 4) if count < FEW and own <= 2 * noise.sd else 0)
    half = critical(level, dof) * max(own, noise.sd) / math.sqrt(count)
    return Interval(centre, centre - half, centre + half)


def critical(level: float, dof: float) -> float:
    """The half-width, in standard errors, of a t interval that misses with probability `level`."""
    from scipy.special import stdtrit

    return float(stdtrit(dof, 1 - level / 2))


def tolerance(share: float, count: int) -> float:
    """How far above the mean of `count` normal values, in their standard deviations, only `share` of all values lie.

    The bound itself is too low with the probability `share`.
    """
    from scipy.special import nctdtrit, ndtri

    root = math.sqrt(count)
    return float(nctdtrit(count - 1, ndtri(1 - share) * root, 1 - share)) / root


def upper_tail(value: float, error: float, dof: float) -> float:
    """The chance of so high a value if the true one were zero."""
    if not error:
        return 0.5 if not value else float(value < 0)
    from scipy.special import stdtr

    return float(stdtr(dof, -value / error))


def varies(scores: Sequence[float]) -> bool:
    """Whether the scores differ by more than floating-point rounding could cause."""
    return bool(scores) and max(scores) - min(scores) > 1e-9 * max(map(abs, scores))


def wilson(successes: float, count: int) -> Interval:
    """A 95% interval for a share of successes. It stays in [0, 1], and has a width even at the ends."""
    centre = (successes + _Z**2 / 2) / (count + _Z**2)
    half = _Z * math.sqrt(successes * (count - successes) / count + _Z**2 / 4) / (count + _Z**2)
    low, high = (centre - half if successes else 0.0), (centre + half if successes < count else 1.0)
    return Interval(successes / count, low, high)


def wilson_difference(new: Interval, old: Interval) -> Interval:
    """Newcombe's interval for the difference between two independent shares."""
    change = new.estimate - old.estimate
    down = math.hypot(new.estimate - new.low, old.high - old.estimate)
    up = math.hypot(new.high - new.estimate, old.estimate - old.low)
    return Interval(change, change - down, change + up)
