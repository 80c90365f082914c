"""Results by case: wins and losses, and a gain whose error allows for the cases being only a sample.

docs/verdict.md gives the method, and scripts/simulate_proof.py what it achieves.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from autoresearch.datasets.parts import MIN_FOR_GATE, Groups
from autoresearch.decision import samples, statistics
from autoresearch.record.events import Measured
from autoresearch.record.state import State

_FEWEST_STRETCHES = 20  # of neighbours that are alike; fewer are categories that every sample would have

Cases = Callable[[Measured], dict[str, float]]  # reads a sample's cases, which are not in the state


class Scored(NamedTuple):
    score: float
    cases: Mapping[str, float]
    unit: str = ""


class Average(NamedTuple):
    """How the metric follows from the cases: `offset + scale * mean`, or their geometric mean."""

    scale: float
    offset: float = 0.0
    geometric: bool = False

    def term(self, value: float) -> float:
        return math.log(max(value, 1e-300)) if self.geometric else value

    def metric(self, mean_term: float) -> float:
        return math.exp(min(mean_term, 690)) if self.geometric else self.offset + self.scale * mean_term

    def explains(self, result: Scored) -> bool:
        """Whether this average of the cases gives the score, which may have been rounded for printing."""
        rebuilt = self.metric(statistics.mean(list(map(self.term, result.cases.values()))))
        size, last_digit = abs(result.score), Decimal(repr(result.score)).normalize().as_tuple().exponent
        rounding = min(0.5 * 10.0 ** min(int(last_digit), 0), 0.01 * max(size, 0.5))
        return abs(rebuilt - result.score) <= rounding + 1e-4 * size


def average_of(results: Sequence[Scored]) -> Average | None:
    """The form that fits all results: a mean, percentage or sum. None for a metric such as AUC or F1."""
    if not results or not all(each.cases for each in results):
        return None
    scales = (1, 100, len(results[0].cases))
    forms = [*map(Average, scales), *(Average(-each, each) for each in scales), Average(1, geometric=True)]
    return next((form for form in forms if all(map(form.explains, results))), None)


def is_pass_fail(cases: Mapping[str, float]) -> bool:
    return bool(cases) and set(cases.values()) <= {0, 1}


@dataclass(frozen=True)
class Estimate:
    """A gain in the units of one case, positive when better."""

    mean: float
    centre: float  # of its interval, which few cases pull towards zero
    error: float
    dof: float
    from_repeats: float = 0.0  # the share of its variance that more pairs would reduce

    def p_value(self) -> float:
        """The chance of so high an estimate if there were no true gain."""
        return statistics.upper_tail(self.centre, self.error, self.dof)

    def bounds(self, level: float) -> tuple[float, float]:
        half = statistics.critical(level, self.dof) * self.error
        return min(self.centre - half, self.mean), max(self.centre + half, self.mean)

    def minus(self, other: "Estimate", share: float = 1.0) -> "Estimate":
        """This gain minus a share of `other`, which was measured on different cases."""
        mean = self.mean - share * other.mean
        return Estimate(mean, mean, math.hypot(self.error, share * other.error), min(self.dof, other.dof))


class ByCase:
    """Two trees on the same cases, in one pair of evaluations or several."""

    def __init__(
        self, pairs: Sequence[tuple[Scored, Scored]], chosen: Groups, average: Average, minimize: bool
    ) -> None:
        self._average, self._minimize = average, minimize
        self._sign = -1 if (average.scale < 0) != minimize else 1
        ids = {id for group in chosen for id in group}
        self._rounds = [
            {
                id: self._sign * (average.term(new.cases[id]) - average.term(before))
                for id, before in old.cases.items()
                if id in ids and id in new.cases
            }
            for new, old in pairs
        ]
        # A tree must not gain by leaving out the cases that it would fail.
        self.incomplete = sum(bool(ids & old.cases.keys() - new.cases.keys()) for new, old in pairs)
        self.gains = by_id(self._rounds)
        self._groups = list(filter(None, ([id for id in group if id in self.gains] for group in chosen)))
        before = by_id([old.cases for _, old in pairs])
        self._before = [statistics.mean(list(map(average.term, before[id]))) for id in self.gains]
        # Both trees' values together show more of how the cases are related than their few differences do.
        self._levels = {
            id: before + self._sign * statistics.mean(values) / 2
            for before, (id, values) in zip(self._before, self.gains.items(), strict=True)
        }
        self._pass_fail = all(is_pass_fail(side.cases) for pair in pairs for side in pair)

    def __bool__(self) -> bool:
        return len(self._groups) >= MIN_FOR_GATE

    def score(self, gain: float = 0.0) -> float:
        """The metric on these cases for a tree that has gained `gain` on the older tree."""
        return self._average.metric(statistics.mean(self._before) + self._sign * gain)

    def in_metric(self, gain: float) -> float:
        change = self.score(gain) - self.score()
        return (-change if self._minimize else change) + 0.0

    def estimate(self) -> Estimate:
        gains = {id: statistics.mean(values) for id, values in self.gains.items()}
        mean, units = statistics.mean(list(gains.values())), _weighted(self._groups, gains)
        # Cases that all agree do not show that none would disagree. So one imagined unit is added
        # for each side, as in Bonett and Price's interval for paired proportions.
        reach = max(map(abs, units)) or float(self._pass_fail)
        padded = [*units, reach, -reach]
        variance, dof = _variance_of_mean(padded), len(padded) - 1.0
        # Related cases tend to be neighbours, even where their ids do not say that they are related.
        if span := _related_neighbours(_weighted(self._groups, self._levels)):
            imagined = 2 * (reach * (span + 1) / len(units)) ** 2  # a whole stretch for each side
            variance = max(variance, _variance_with_neighbours(units, span) + imagined)
            dof = len(units) / (1.5 * span + 1)
        shared = self._shared_noise()
        if total := variance + shared:
            rounds = max(len(self._rounds) - 1, 1)
            dof = 1 / ((variance / total) ** 2 / dof + (shared / total) ** 2 / rounds)
        return Estimate(mean, statistics.mean(padded), math.sqrt(total), dof, total and shared / total)

    def _shared_noise(self) -> float:
        """The variance from luck that all cases of one evaluation share, such as a training seed's."""
        means = [statistics.mean(list(each.values())) for each in self._rounds if each]
        if len(means) < 2:
            return 0.0
        own = statistics.mean([statistics.sd(each) ** 2 for each in self.gains.values()]) / len(self.gains)
        return max(statistics.sd(means) ** 2 - own, 0) / len(means)


def as_rate(gain: float, count: int, noise: float = 0.0) -> Estimate:
    """An estimate for a score from 0 to 1 without cases, as if the fewest cases that explain it had flipped."""
    variance = (abs(gain) * count + 2) / (count + 2) ** 2
    total = variance + noise**2
    return Estimate(gain, gain * count / (count + 2), math.sqrt(total), count + 1, noise**2 / total)


def drawn_again(evaluations: Sequence[Mapping[str, float]]) -> bool:
    """Whether each of a tree's evaluations had new cases, so that hardly an id came back.

    Values cannot show it: fixed cases that a tree has learnt by heart look like new ones under a noisy grader.
    """
    return len(evaluations) > 1 and len(by_id(evaluations)) > 0.95 * sum(map(len, evaluations))


def stands_apart(one: Mapping[str, float], others: Sequence[Mapping[str, float]]) -> bool:
    """Whether an evaluation differs from the others of the same ids by more than they differ from each other."""
    excess = [
        (one[id] - statistics.mean(values)) ** 2 - statistics.sd(values) ** 2 * (1 + 1 / len(values))
        for id, values in by_id(others).items()
    ]
    if all(each == others[0] for each in others):
        return any(each > 1e-18 for each in excess)
    return statistics.p_value(excess) < 0.01


def by_id(evaluations: Iterable[Mapping[str, float]]) -> dict[str, list[float]]:
    found: dict[str, list[float]] = {}
    for each in evaluations:
        for id, value in each.items():
            found.setdefault(id, []).append(value)
    return found


def _weighted(chosen: Groups, gains: Mapping[str, float]) -> list[float]:
    """One value for each group. Their mean is that of the cases, and a large group lies further from it."""
    mean, share = statistics.mean(list(gains.values())), len(chosen) / len(gains)
    return [mean + share * math.fsum(gains[id] - mean for id in group) for group in chosen]


def _related_neighbours(levels: Sequence[float]) -> int:
    """How many neighbours on each side are more alike than chance allows. 0 for a few long stretches."""
    count, covariances = len(levels), _autocovariances(levels)
    chance = 2 * covariances[0] / math.sqrt(count)
    return next((lag for lag in range(count // _FEWEST_STRETCHES) if covariances[lag + 1] <= chance), 0)


def _variance_with_neighbours(values: Sequence[float], span: int) -> float:
    own, *others = _autocovariances(values)[: span + 1]
    return (own + 2 * math.fsum(others)) / (len(values) - 2 * span - 1)


def _autocovariances(values: Sequence[float]) -> list[float]:
    """The autocovariance at each lag, from 0."""
    import numpy as np

    centred = np.subtract(values, statistics.mean(values))
    return list(np.correlate(centred, centred, "full")[len(values) - 1 :] / len(values))


def _variance_of_mean(values: Sequence[float]) -> float:
    return statistics.sd(values) ** 2 / len(values)


def gains(state: State, pairs: Sequence[tuple[Measured, Measured]], cases: Cases) -> dict[str, list[float]]:
    """Each case's gain in each pair of samples that both have it."""
    sign = 1 if higher_is_better(state, [each for pair in pairs for each in pair], cases) else -1
    return by_id(
        {id: sign * (value - old[id]) + 0.0 for id, value in new.items() if id in old}
        for new, old in (map(cases, pair) for pair in pairs)
    )


def higher_is_better(state: State, taken: Sequence[Measured], cases: Cases) -> bool:
    """Whether a higher value of one case is better. A 1 is a pass, unless a minimized metric counts the ones."""
    if not samples.minimizes(state):
        return True
    results = [Scored(each.score or 0, cases(each)) for each in taken]
    if not (results and all(is_pass_fail(each.cases) for each in results)):
        return False
    average = average_of(results)
    return average is None or average.scale < 0


def tally(by_case: dict[str, list[float]]) -> dict[str, int]:
    means = [statistics.mean(values) for values in by_case.values()]
    return {"wins": sum(m > 0 for m in means), "losses": sum(m < 0 for m in means), "ties": means.count(0)}
