"""Per-case results: wins and losses, and the vetoes of `must_pass`, `max_regressions` and `max_case_loss`."""

from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase

from autoresearch.decision import samples, sampling, statistics
from autoresearch.decision.plan import Plan
from autoresearch.decision.samples import MeasurementRequest, Pairs
from autoresearch.decision.statistics import Noise
from autoresearch.record.attempt import CASES, Attempt
from autoresearch.record.events import Measured
from autoresearch.record.state import State
from autoresearch.util.text import counted, listing
from autoresearch.util.units import Margin, show_score
from autoresearch.util.values import Decision

Cases = Callable[[Measured], dict[str, float]]  # they stand beside the chain, so the state lacks them
_LEVEL = 0.05  # of a false veto, for one candidate
_EQUAL_PAIRS = 5  # before a loss that never varies is believed: a flaky pass/fail case can repeat itself


def gains(state: State, pairs: Iterable[tuple[Measured, Measured]], cases: Cases) -> dict[str, list[float]]:
    """Each case's gain in each pair of samples that both have it."""
    found: dict[str, list[float]] = {}
    pairs = list(pairs)
    sign = 1 if higher_is_better(state, [each for pair in pairs for each in pair], cases) else -1
    for new, old in pairs:
        before = cases(old)
        for id, value in cases(new).items():
            if id in before:
                found.setdefault(id, []).append(sign * (value - before[id]) + 0.0)
    return found


def higher_is_better(state: State, taken: Sequence[Measured], cases: Cases) -> bool:
    """For a case. A 1 is a pass even where the metric is minimized, unless the metric counts the ones."""
    results = [sampling.Scored(each.score or 0, cases(each)) for each in taken]
    if not (
        samples.minimizes(state) and results and all(sampling.is_pass_fail(each.cases) for each in results)
    ):
        return not samples.minimizes(state)
    average = sampling.average_of(results)
    return average is None or average.scale < 0


def must_pass(state: State, attempt: Attempt, cases: Cases) -> Decision | None:
    """The named cases have to pass in each of the attempt's evaluations. The baseline only has to report them."""
    names, first = state.config.selection.must_pass, state.attempts[0].sample
    if not (names and first):
        return None
    if problem := unusable(names, cases(first)):
        return Decision("failed", "must_pass", problem)
    passing = float(higher_is_better(state, [first, *attempt.samples], cases))
    named = [id for name in names for id in _named(name, cases(first))]
    results = list(map(cases, attempt.samples))
    if failed := [id for id in dict.fromkeys(named) if any(each.get(id) != passing for each in results)]:
        return Decision(
            "rejected", "must_pass", f"These cases are in `must_pass`, and failed: {listing(failed)}."
        )
    return None


def unusable(names: Sequence[str], reported: dict[str, float]) -> str | None:
    """Why `must_pass` cannot be applied to the cases that the baseline reports."""
    for name in names:
        if not (found := _named(name, reported)):
            known = f"It reports {listing(reported)}" if reported else "It reports no `cases`"
            return f"`must_pass` names {name!r}, which is no case of the evaluator on dev. {known}. Correct the name."
        if graded := [id for id in found if reported[id] not in (0, 1)]:
            return f"`must_pass` names {listing(graded)}, which is not true or false. Use `max_case_loss` for a number."
    return None


def _named(name: str, ids: Iterable[str]) -> list[str]:
    return [id for id in ids if id == name or fnmatchcase(id, name)]


def tally(by_case: dict[str, list[float]]) -> dict[str, int]:
    means = [statistics.mean(values) for values in by_case.values()]
    return {"wins": sum(m > 0 for m in means), "losses": sum(m < 0 for m in means), "ties": means.count(0)}


def veto(
    state: State, attempt: Attempt, plan: Plan, room: bool, cases: Cases
) -> Decision | MeasurementRequest | None:
    """None unless more than `max_regressions` cases are worse than at the baseline, by over `max_case_loss`."""
    selection, baseline = state.config.selection, state.attempts[0]
    allowed, most = selection.max_case_loss, selection.max_regressions
    if allowed is None and most is None:
        return None
    assert attempt.sample and baseline.sample
    margin, expected = Margin.parse(allowed or 0), cases(baseline.sample)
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
    if len(suspects) <= (most or 0):
        return None
    steady = len(compared) > 1 and not state.varied
    level = _LEVEL / len(excess) / (max(plan.max_pairs, _EQUAL_PAIRS) - 1)

    def proven(values: list[float]) -> bool:
        if not statistics.sd(values):
            return steady or len(pairs.scored) >= _EQUAL_PAIRS
        return bool(pairs.scored) and statistics.p_value(values, Noise(0, 0)) < level

    if len(losers := [id for id, values in suspects.items() if proven(values)]) > (most or 0):
        losses = (
            f"{id} by {show_score(statistics.mean(excess[id]) + margin.of(expected[id]))}" for id in losers
        )
        beyond = "" if allowed is None else " by more than `max_case_loss`"
        count = (
            "" if most is None else f" in {counted(len(losers), 'case')}, where `max_regressions` is {most}"
        )
        return Decision(
            "rejected", "case_loss", f"Worse than the baseline{beyond}{count}: {listing(losses)}."
        )
    # A loss that every pair shows is worth a few more pairs than a small budget gives a keep.
    glaring = any(min(values) > 3 * statistics.sd(values) for values in suspects.values())
    if len(pairs) >= max(plan.max_pairs, _EQUAL_PAIRS * glaring):
        return None
    unsettled = f"The budget has no room to rule out a loss in the cases {listing(suspects)}."
    return pairs.next() if room else Decision("rejected", "unconfirmed", unsettled)
