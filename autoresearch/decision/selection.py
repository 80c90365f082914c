"""Is a candidate better on dev? The evaluator's stages, its constraints, the rule, and the limits on cases."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import NamedTuple

from autoresearch.config import evaluator
from autoresearch.config.reasons import MERELY_NOT_BETTER
from autoresearch.decision import budget, case_results, confirm, samples, second_metric, statistics
from autoresearch.decision.budget import BudgetPlan
from autoresearch.decision.case_results import Cases
from autoresearch.decision.samples import MeasurementRequest, Pairs
from autoresearch.record.attempt import CASES, SEARCH, Attempt
from autoresearch.record.state import State
from autoresearch.util.text import counted, listing
from autoresearch.util.units import Margin, show_score
from autoresearch.util.values import Decision

_CASE_LOSS_LEVEL = 0.05  # of a false veto, for one candidate
_EQUAL_PAIRS = 5  # before a loss that never varies is believed: a flaky pass/fail case can repeat itself


class StageRequest(NamedTuple):
    """One of the evaluator's cheap `stages`, which is to be run next."""

    number: int
    name: str
    seed: int


def next_stage(state: State, attempt: Attempt) -> StageRequest | Decision | None:
    """The stage to run or the verdict of one that was missed. None once all are passed.

    The baseline only has to score.
    """
    rival = state.rival(attempt)
    for number, stage in enumerate(state.config.evaluator.stages):
        name = stage.name
        if (result := attempt.stages.get(name)) is None:
            # One seed for a stage, so that each score is paired with the incumbent's.
            return StageRequest(number, name, samples.seed(state, "stage", name))
        if result.score is None:
            return Decision("failed", result.reason)
        if rival and (miss := _stage_shortfall(state, stage, result.score, rival)):
            return Decision(
                "rejected", "stage", f"Scored {show_score(result.score)} in the stage {name}, {miss}."
            )
    return None


def _stage_shortfall(state: State, stage: evaluator.Stage, score: float, rival: Attempt) -> str | None:
    if stage.threshold is not None and samples.gain(state, score, stage.threshold) < 0:
        return f"short of its `threshold` of {show_score(stage.threshold)}"
    theirs = rival.stages[stage.name].score
    if stage.within is None or theirs is None:
        return None
    allowed = Margin.parse(stage.within).of(theirs)
    if -samples.gain(state, score, theirs) > allowed * (1 + 1e-9):
        return f"not `within` {show_score(allowed)} of attempt {rival.number}'s {show_score(theirs)}"
    return None


def select(
    state: State, attempt: Attempt, elapsed: float, cases: Cases, *, screened: bool = True
) -> Decision | MeasurementRequest:
    """The rule's verdict on dev, or the next measurement that it needs.

    Without `screened`, a poor first measurement does not end the comparison.
    """
    best, greedy = state.rival(attempt), state.config.selection.rule == "greedy"
    plan = budget.make_plan(state)
    room = budget.has_room(state, plan, elapsed, attempt)
    if attempt.sample is None:
        if best is None or greedy:
            seed = samples.seed(state, "dev", SEARCH, 0)
            request = MeasurementRequest(attempt.number, SEARCH, attempt.number, 0, seed)
        else:
            request = confirm.screen(state, attempt, best, plan, room)
        return replace(request, may_stop=screened and request.purpose == SEARCH and _may_stop(state, attempt))
    if failure := next((sample for sample in attempt.samples if sample.reason), None):
        return Decision("rejected" if failure.reason == "behind" else "failed", failure.reason)
    means = {
        name: statistics.mean([s.metrics[name] for s in attempt.samples])
        for name in state.config.evaluator.constraints
    }
    broken = broken_constraint(state, means)
    unmet = _must_pass(state, attempt, cases)
    if best is None:
        if unmet and unmet.verdict == "failed":
            return unmet
        caveats = [
            broken and f"The baseline breaks a constraint: {broken}",
            unmet.detail if unmet else "",
        ]
        return Decision("baseline", None, " ".join(filter(None, caveats)))
    if broken:
        return Decision("rejected", "constraint", broken)
    if unmet:
        return unmet
    step = second_metric.meets_constraints(state, attempt, best, plan, room)
    if step is None and greedy:
        assert attempt.score is not None and best.score is not None
        step = confirm.at_face_value(state, attempt.score, best.score, best)
    step = step or confirm.decide(state, attempt, best, plan, room, screened)
    if isinstance(step, Decision) and step.reason in MERELY_NOT_BETTER:
        step = second_metric.break_tie(state, attempt, best, plan, room) or step
    if isinstance(step, Decision) and step.verdict == "kept":
        return _case_losses(state, attempt, plan, room, cases) or step
    return step


def _may_stop(state: State, attempt: Attempt) -> bool:
    """Not while the baseline may be outside the constraints, since a worse score can then be kept."""
    best = state.rival(attempt)
    if not (best and state.config.evaluator.stop_early) or attempt.submitted:
        return False
    if attempt.proposal and attempt.proposal.tune:  # its numbers are guesses, and tuning needs its score
        return False
    scored = (each for each in best.samples if each.score is not None)
    return bool(best.number) or not any(broken_constraint(state, each.metrics) for each in scored)


def broken_constraint(state: State, metrics: Mapping[str, float]) -> str | None:
    for name, bounds in state.config.evaluator.constraints.items():
        value = metrics[name]
        if bounds.max is not None and value > bounds.max:
            return f"{name} is {show_score(value)}, above its limit of {show_score(bounds.max)}."
        if bounds.min is not None and value < bounds.min:
            return f"{name} is {show_score(value)}, below its limit of {show_score(bounds.min)}."
    return None


def _must_pass(state: State, attempt: Attempt, cases: Cases) -> Decision | None:
    """The named cases have to pass in each of the attempt's evaluations. The baseline only has to report them."""
    names, first = state.config.selection.must_pass, state.attempts[0].sample
    if not (names and first):
        return None
    if problem := must_pass_problem(names, cases(first)):
        return Decision("failed", "must_pass", problem)
    passing = float(case_results.higher_is_better(state, [first, *attempt.samples], cases))
    named = [id for name in names for id in _matching_ids(name, cases(first))]
    results = list(map(cases, attempt.samples))
    if failed := [id for id in dict.fromkeys(named) if any(each.get(id) != passing for each in results)]:
        return Decision(
            "rejected", "must_pass", f"These cases are in `must_pass`, and failed: {listing(failed)}."
        )
    return None


def must_pass_problem(names: Sequence[str], reported: dict[str, float]) -> str | None:
    """Why `must_pass` cannot be applied to the cases that the baseline reports."""
    for name in names:
        if not (found := _matching_ids(name, reported)):
            known = f"It reports {listing(reported)}" if reported else "It reports no `cases`"
            return f"`must_pass` names {name!r}, which is not a case on dev. {known}. Correct the name."
        if graded := [id for id in found if reported[id] not in (0, 1)]:
            return f"`must_pass` names {listing(graded)}, which is not true or false. Use `max_case_loss` for a number."
    return None


def _matching_ids(name: str, ids: Iterable[str]) -> list[str]:
    return [id for id in ids if id == name or fnmatchcase(id, name)]


def _case_losses(
    state: State, attempt: Attempt, plan: BudgetPlan, room: bool, cases: Cases
) -> Decision | MeasurementRequest | None:
    """A rejection if more than `max_regressions` cases are below the baseline by over `max_case_loss`."""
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
        for id, values in case_results.gains(state, compared, cases).items()
        if id in expected
    }
    suspects = {
        id: values for id, values in excess.items() if statistics.mean(values) > 1e-12 * abs(expected[id])
    }
    if len(suspects) <= (most or 0):
        return None
    steady = len(compared) > 1 and not state.scores_vary
    level = _CASE_LOSS_LEVEL / len(excess) / (max(plan.check_pairs, _EQUAL_PAIRS) - 1)

    def proven(values: list[float]) -> bool:
        if not statistics.sd(values):
            return steady or len(pairs.scored) >= _EQUAL_PAIRS
        return bool(pairs.scored) and statistics.p_value(values) < level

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
    if len(pairs) >= max(plan.check_pairs, _EQUAL_PAIRS if glaring else 0):
        return None
    unsettled = f"The budget has no room to rule out a loss in the cases {listing(suspects)}."
    return pairs.next() if room else Decision("rejected", "unconfirmed", unsettled)
