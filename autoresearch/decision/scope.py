"""What a gain rests on, and so whether it can be proven. docs/statistics.md has the rule."""

import dataclasses
import math
from collections.abc import Sequence
from statistics import median
from typing import Literal, NamedTuple

from autoresearch.decision import samples, statistics
from autoresearch.record.attempt import Attempt
from autoresearch.record.events import GainMeasured
from autoresearch.record.state import State

Name = Literal["held_out", "repeats", "exact", "searched"]
Obstacle = Literal[
    "fixed_cases",  # the data is the same in every evaluation
    "fixed_seed",  # the code has a seed of its own
    "constant",  # the score never varied
    "lucky_draw",  # the best's score does not follow the seed, and one lucky seed could have given it
    "fixed_tasks",  # of an outer run
    "undivided",  # the gate had to look at the whole holdout
    "same_data",  # the held-out split scored just as dev did
    "small_parts",  # the score depends on how many cases the evaluator is given
    "no_interval",
]

_LUCKIEST = 0.002  # the level that puts one seed in a thousand on each side
_STEADIER = 20  # times, before a spread counts as gone


class Scope(NamedTuple):
    name: Name
    obstacle: Obstacle | None = None  # to a proof, whatever the figures are


@dataclasses.dataclass(frozen=True)
class Claim:
    """A measured gain, with only as much of an interval as is honest."""

    measured: GainMeasured
    scope: Scope

    @property
    def bounds(self) -> tuple[float, float] | None:
        gain = self.measured
        if self.scope.name == "exact" and gain.low is None and gain.pairs:
            return gain.estimate, gain.estimate
        return None if self.scope.obstacle or gain.low is None or gain.high is None else (gain.low, gain.high)

    @property
    def proven(self) -> bool:
        return bool(self.bounds and self.bounds[0] > 0 and not self.measured.failures)


def claim(state: State, gain: GainMeasured, on_dev_too: GainMeasured | None = None) -> Claim:
    """`on_dev_too` is the same tree's gain on dev, where `gain` is not."""
    if gain.split == "dev":
        return Claim(gain, on_dev(state, gain))
    dev = on_dev(state, on_dev_too or gain)
    if gain.basis == "size":  # its figure is of another task, and may even have the wrong sign
        return Claim(on_dev_too or gain, Scope("searched", "small_parts"))
    return Claim(gain, _held_out(gain, dev))


def on_dev(state: State, gain: GainMeasured) -> Scope:
    best, baseline = state.attempts[gain.attempt], state.attempts[0]
    evidence = Evidence(
        varies=any(varies(samples.scores(each.samples)) for each in (best, baseline)),
        is_time=samples.reports_a_time(state),
        has_cases=bool(gain.cases),
        cases_drawn_again=gain.cases_drawn_again,
    )
    found = expected(state, evidence)
    return Scope("searched", "lucky_draw") if found.name == "repeats" and is_one_draw(state, best) else found


def of_best(state: State) -> Scope:
    """On dev, also before its gain is measured."""
    assert state.best
    reported = any("cases" in entry.notes for entry in state.attempts[0].own_entries)
    unmeasured = GainMeasured(state.best.number, 0.0, None, None, 0, cases={"ties": 0} if reported else {})
    return on_dev(state, state.gain or unmeasured)


class Evidence(NamedTuple):
    """What repeated evaluations on dev have shown."""

    varies: bool
    is_time: bool
    has_cases: bool
    cases_drawn_again: bool


def expected(state: State, seen: Evidence) -> Scope:
    """On dev. `check` asks this before a run, and a run's gain gets the same answer."""
    if state.start.battery:
        return Scope("searched", "fixed_tasks")
    if state.config.evaluator.exact:
        return Scope("exact")
    if samples.timed(state) or (seen.varies and seen.is_time):
        return Scope("repeats")
    if not seen.cases_drawn_again and (state.start.held_out or state.config.evaluator.splits.dev):
        return Scope("searched", "fixed_cases")
    if state.start.fixed_seed:
        return Scope("searched", "fixed_seed")
    if seen.has_cases and not seen.cases_drawn_again:
        return Scope("searched", "fixed_cases")
    return Scope("repeats") if seen.varies else Scope("searched", "constant")


def _held_out(gain: GainMeasured, dev: Scope) -> Scope:
    if gain.basis in ("cases", "parts") and gain.low is not None:
        return Scope("held_out")
    # Repeats alone give its interval, which is enough just where they are enough on dev.
    if dev.name == "exact" or (dev.name == "repeats" and gain.low is not None):
        return dev
    if gain.basis == "dev":
        return Scope("searched", "same_data")
    if gain.split == "holdout" and gain.basis == "whole" and gain.pairs:
        return Scope("searched", "undivided")
    return Scope("held_out", "no_interval")


def varies(scores: Sequence[float]) -> bool:
    """By more than the order of a sum's terms could cause."""
    return bool(scores) and max(scores) - min(scores) > 1e-9 * max(map(abs, scores))


def is_one_draw(state: State, attempt: Attempt, least: int = 3) -> bool:
    """Whether its score has stopped following the seed, at a level that a lucky seed could reach.

    The measure of luck is the spread of the nearest tree before it whose score varies.
    """
    own = samples.by_seed(attempt)
    if (
        len(own) < least
        or samples.reports_a_time(state)
        or own[0] in (state.config.evaluator.bound, 0, 1, 100)
    ):
        return False
    earlier = (samples.by_seed(each) for each in reversed(state.accepted) if each.number != attempt.number)
    theirs = next((each for each in earlier if len(each) > 2 and statistics.usual_sd(each)), None)
    if theirs is None:
        return False
    spread, level, count = statistics.usual_sd(theirs), median(theirs), len(theirs)
    # A smaller score may well have a smaller spread.
    shrunk = min(abs(statistics.mean(own) / level), 1) if level else 1
    if statistics.sd(own) * _STEADIER >= spread * shrunk:
        return False
    luckiest = statistics.critical(_LUCKIEST, max(count - 1, 4)) * spread * math.sqrt(1 + 1 / count)
    return samples.gain(state, statistics.mean(own), level) < luckiest
