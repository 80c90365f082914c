"""Per-case results: wins and losses, and the veto of `max_case_loss`."""

from collections.abc import Callable, Iterable

from autoresearch.judge import samples, statistics
from autoresearch.judge.plan import Plan
from autoresearch.judge.samples import Pairs, Wanted
from autoresearch.judge.statistics import Noise
from autoresearch.spec.text import listing
from autoresearch.spec.units import Margin, show_score
from autoresearch.spec.values import Decision
from autoresearch.tracker.attempt import CASES, Attempt
from autoresearch.tracker.events import Measured
from autoresearch.tracker.state import State

Cases = Callable[[Measured], dict[str, float]]  # they stand beside the chain, so the state lacks them
_LEVEL = 0.05  # of a false veto, for one candidate
_EQUAL_PAIRS = 5  # before a loss that never varies is believed: a flaky pass/fail case can repeat itself


def gains(state: State, pairs: Iterable[tuple[Measured, Measured]], cases: Cases) -> dict[str, list[float]]:
    """Each case's gain in each pair of samples that both have it."""
    found: dict[str, list[float]] = {}
    for new, old in pairs:
        before = cases(old)
        for id, value in cases(new).items():
            if id in before:
                found.setdefault(id, []).append(samples.gain(state, value, before[id]))
    return found


def tally(by_case: dict[str, list[float]]) -> dict[str, int]:
    means = [statistics.mean(values) for values in by_case.values()]
    return {"wins": sum(m > 0 for m in means), "losses": sum(m < 0 for m in means), "ties": means.count(0)}


def veto(state: State, attempt: Attempt, plan: Plan, room: bool, cases: Cases) -> Decision | Wanted | None:
    """None if no case is worse than at the baseline by more than `max_case_loss`."""
    allowed, baseline = state.objective["selection"]["max_case_loss"], state.attempts[0]
    if allowed is None:
        return None
    assert attempt.sample and baseline.sample
    margin, expected = Margin.parse(allowed), cases(baseline.sample)
    if missing := sorted(expected.keys() - cases(attempt.sample).keys()):
        return Decision(
            "rejected", "case_loss", f"The baseline's cases {listing(missing)} were not reported."
        )
    pairs = Pairs(state, CASES, attempt, baseline)
    if pairs.half_done:
        return pairs.next()
    # What has been measured anyway only raises the suspicion. Fresh pairs decide.
    compared = pairs.scored or list(
        zip(samples.recent(attempt, 5), samples.recent(baseline, 5) * 5, strict=False)
    )
    excess = {
        id: [-gain - margin.of(expected[id]) for gain in values]
        for id, values in gains(state, compared, cases).items()
        if id in expected
    }
    suspects = {
        id: values for id, values in excess.items() if statistics.mean(values) > 1e-12 * abs(expected[id])
    }
    if not suspects:
        return None
    steady = len(compared) > 1 and not state.varied
    level = _LEVEL / len(excess) / (max(plan.max_pairs, _EQUAL_PAIRS) - 1)

    def proven(values: list[float]) -> bool:
        if not statistics.sd(values):
            return steady or len(pairs.scored) >= _EQUAL_PAIRS
        return bool(pairs.scored) and statistics.p_value(values, Noise(0, 0)) < level

    if losers := [id for id, values in suspects.items() if proven(values)]:
        losses = (
            f"{id} by {show_score(statistics.mean(excess[id]) + margin.of(expected[id]))}" for id in losers
        )
        return Decision(
            "rejected",
            "case_loss",
            f"Worse than the baseline by more than `max_case_loss`: {listing(losses)}.",
        )
    # A loss that every pair shows is worth a few more pairs than a small budget gives a keep.
    glaring = any(min(values) > 3 * statistics.sd(values) for values in suspects.values())
    if len(pairs) >= max(plan.max_pairs, _EQUAL_PAIRS * glaring):
        return None
    unsettled = f"The budget has no room to rule out a loss in the cases {listing(suspects)}."
    return pairs.next() if room else Decision("rejected", "unconfirmed", unsettled)
