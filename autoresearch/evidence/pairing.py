"""Compare two generations task by task. A task counts once, however often it was tried."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import NormalDist, fmean
from typing import Any

from autoresearch.decision.statistics import FEW, Interval, wilson, wilson_difference
from autoresearch.evidence.schema import FAILURES, Work, short_digest

Trials = dict[object, list[bool]]  # whether each trial of each task succeeded

_LEVEL = 0.05
_STEPS = 60  # to which a task's change is rounded for the test, which is exact for any rounding


def change(old: Sequence[Work], new: Sequence[Work]) -> dict[str, Any] | None:
    """The change in the share of successes, with its interval and finding."""
    before, after = _trials(old), _trials(new)
    if not (before and after):
        return None
    shared, fewest = before.keys() & after.keys(), min(len(before), len(after))
    # Other tasks may be easier, so they are used only if there is next to nothing to pair.
    if len(shared) < min(FEW, fewest / 2):
        found = wilson_difference(_share(after), _share(before))
        # From a handful of tasks the interval is too narrow: 0 of 1 would be worse than 3 of 3.
        return _finding(found, fewest >= FEW and (found.low > 0 or found.high < 0), None)
    changes = sorted(_task_change(before[task], after[task]) for task in shared)
    paired = {
        "tasks": len(shared),
        "fixed": sum(each > 0 for each in changes),
        "broken": sum(each < 0 for each in changes),
        "left_out": len(before.keys() ^ after.keys()),
        "p_value": (p := p_value(changes)),
    }
    found = _interval(changes)
    if p > _LEVEL:  # the interval is approximate, and must not claim more than the test
        found = found._replace(low=min(found.low, 0.0), high=max(found.high, 0.0))
    return _finding(found, p <= _LEVEL, paired)


def _finding(found: Interval, clear: bool, paired: object) -> dict[str, Any]:
    finding = "unclear" if not clear else "better" if found.estimate > 0 else "worse"
    return found._asdict() | {"finding": finding, "paired": paired}


def _trials(records: Sequence[Work]) -> Trials:
    """In an order that has nothing to do with their outcomes. A record without a task stands alone."""
    trials: Trials = {}
    for work in sorted(records, key=lambda each: short_digest(each.id)):
        task = (work.task_class, work.task) if work.task else object()
        trials.setdefault(task, []).append(work.observed not in FAILURES)
    return trials


def _share(trials: Trials) -> Interval:
    return wilson(sum(fmean(each) for each in trials.values()), len(trials))


def _task_change(before: list[bool], after: list[bool]) -> float:
    """From as many trials on each side, since only then is a rise as likely as a fall if nothing changed."""
    return fmean(new - old for old, new in zip(before, after, strict=False))


def p_value(changes: Sequence[float]) -> float:
    """The chance of a sum so far from zero if each change had a random sign. With single trials, McNemar's."""
    import numpy as np
    from scipy.stats import binom

    steps = [round(each * _STEPS) for each in changes]
    tail = min(sum(each for each in steps if each > 0), -sum(each for each in steps if each < 0))
    chances = np.ones(1)  # of each sum of the rises, up to `tail`
    for size, count in Counter(abs(each) for each in steps if each).items():
        before, chances = chances, np.zeros(tail + 1)
        for rises, chance in enumerate(binom.pmf(np.arange(min(count, tail // size) + 1), count, 0.5)):
            part = before[: tail + 1 - rises * size]
            chances[rises * size : rises * size + len(part)] += chance * part
    return min(1.0, 2 * float(chances.sum()))


def _interval(changes: Sequence[float]) -> Interval:
    """Bonett and Price's: one made-up rise and one fall give it a width even if no task changed."""
    typical = math.sqrt(fmean([each**2 for each in changes if each] or [1]))
    padded = [*changes, typical, -typical]
    centre, estimate = fmean(padded), fmean(changes)
    error = math.sqrt(fmean((each - centre) ** 2 for each in padded) / len(padded))
    half = NormalDist().inv_cdf(1 - _LEVEL / 2) * error
    return Interval(estimate, max(min(centre - half, estimate), -1.0), min(max(centre + half, estimate), 1.0))
