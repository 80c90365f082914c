"""The gain on held-out data: best against baseline, on the holdout's reserved part or on the sealed split."""

import dataclasses
from typing import Literal

from autoresearch.datasets import parts
from autoresearch.decision import cases, held_out, plan, samples, sampling, scope, statistics
from autoresearch.decision.held_out import HeldOutPairs, Notes
from autoresearch.decision.samples import MeasurementRequest
from autoresearch.decision.sampling import ByCase, Scored
from autoresearch.record.attempt import GAIN_ON, Attempt
from autoresearch.record.events import GainMeasured
from autoresearch.record.state import State

_LEVEL = 0.05


def on_holdout(
    state: State, attempt: Attempt, elapsed: float, notes: Notes, on_dev: GainMeasured
) -> GainMeasured | MeasurementRequest | None:
    """None if the holdout cannot be divided and the gain on dev can be proven without it, as a timing's can."""
    pairs, total = _pairs(state, attempt, "holdout", notes), _parts(state, attempt, "holdout", notes)
    if pairs.half_done:
        return _next(pairs, total)
    known = pairs.scored or attempt.held_out_for("holdout", attempt.number)
    divided = state.start.reserved and (total or held_out.holdout_average(state, notes))
    if known and not divided and scope.on_dev(state, on_dev).name != "searched":
        return None
    planned = plan.make(state)
    least = parts.FEWEST if total else 1 + state.varied
    affordable = len(pairs.scored) < least or plan.affords_proof(state, planned, elapsed)
    if affordable and _lacks_pairs(pairs, total, planned.final_pairs if state.varied else 1):
        return _next(pairs, total)
    return figures(state, attempt, "holdout", notes)


def on_sealed(state: State, attempt: Attempt, notes: Notes) -> GainMeasured | MeasurementRequest:
    """Both trees have their first score on the whole split by now."""
    pairs, total = _pairs(state, attempt, "sealed", notes), _parts(state, attempt, "sealed", notes)
    more = max(plan.make(state).final_pairs, 3) - 1 if state.varied else 0
    if pairs.half_done or _lacks_pairs(pairs, total, more):
        return _next(pairs, total)
    return figures(state, attempt, "sealed", notes)


def first_sealed_pair(state: State, attempt: Attempt, notes: Notes) -> list[tuple[Scored, Scored]]:
    """Empty until both have a score. An opening that gave none may have been tried again."""
    new, old = (
        filter(None, (held_out.read(notes, each) for each in side.held_out_for("sealed", attempt.number)))
        for side in (attempt, state.attempts[0])
    )
    return [(one, other) for one, other in zip(new, old, strict=False) if one.unit == other.unit][:1]


def figures(state: State, attempt: Attempt, split: str, notes: Notes) -> GainMeasured:
    """From the pairs that are on record. Held-out scores are made public only beside an interval."""
    found = _figures(state, attempt, split, notes)
    return dataclasses.replace(found, best=None, baseline=None) if found.low is None else found


def _figures(state: State, attempt: Attempt, split: str, notes: Notes) -> GainMeasured:
    pairs = _pairs(state, attempt, split, notes)
    in_parts = bool(len(pairs) and _parts(state, attempt, split, notes))
    first = first_sealed_pair(state, attempt, notes) if split == "sealed" and not in_parts else []
    scored = [*first, *pairs.scored]
    failures = sum(bool(old and not new) for new, old in zip(pairs.new, pairs.old, strict=False))
    found = GainMeasured(attempt.number, 0.0, None, None, len(scored), failures=failures, split=split)
    if not scored:
        return found
    gains = [samples.gain(state, new.score, old.score) for new, old in scored]
    best, baseline = (statistics.mean([each.score for each in side]) for side in zip(*scored, strict=True))
    found = dataclasses.replace(found, estimate=statistics.mean(gains), best=best, baseline=baseline)
    # Each later best of a resumed run is one more chance of luck there. The levels sum to twice the first.
    look = state.holdout_looks + 1 if split == "holdout" else 1
    level = _LEVEL / (look * (look + 1) / 2)
    sides = zip((attempt.sample, state.attempts[0].sample), zip(*scored, strict=True), strict=True)
    if held_out.is_dev_again(
        state, *((notes.cases(first), [each.cases for each in side]) for first, side in sides if first)
    ):
        return dataclasses.replace(found, basis="dev")
    if in_parts:
        if _gate_saw(state, scored, split, notes):
            return found
        found = dataclasses.replace(found, basis="parts", size=len(gains))
        if len(gains) < parts.FEWEST:
            return found
        if flaw := _flaw_of_parts(state, [old.score for _, old in scored], split, notes):
            return dataclasses.replace(found, basis=flaw)
        return _from_pairs(found, gains, level)
    if by_case := _by_case(state, scored, split, notes):
        return _from_cases(found, by_case, level)
    return _from_pairs(found, gains, level) if len(gains) > 1 else found


def _pairs(state: State, attempt: Attempt, split: str, notes: Notes) -> HeldOutPairs:
    return HeldOutPairs(state, notes, split, GAIN_ON[split], attempt, state.attempts[0])


def _parts(state: State, attempt: Attempt, split: str, notes: Notes) -> int:
    """0 if the split is evaluated whole."""
    cut = held_out.in_parts(state, split, notes.cases, attempt)
    return parts.count(state.start.rows[split], split) if cut else 0


def _gate_saw(state: State, scored: list[tuple[Scored, Scored]], split: str, notes: Notes) -> bool:
    """Any case of these parts. It can have, if it divided reported cases whose ids are not the file's."""
    whole = held_out.first_result(state, "holdout", notes) if split == "holdout" else None
    if whole is None:
        return False
    division = held_out.holdout_average(state, notes) and parts.divide(whole.cases)
    kept = {id for group in division.reserved for id in group} if division else set()
    return not all(old.cases and old.cases.keys() <= kept for _, old in scored)


def _flaw_of_parts(
    state: State, scores: list[float], split: str, notes: Notes
) -> Literal["dev", "size"] | None:
    """By the baseline's scores on them."""
    if held_out.ignores_parts(state, scores):
        return "dev"
    more = held_out.first_result(state, split, notes, parts.GATE if split == "holdout" else "")
    share = parts.share(state.start.rows[split], split)
    if more and not samples.reports_a_time(state) and held_out.depends_on_size(more.score, scores, share):
        return "size"
    return None


def _next(pairs: HeldOutPairs, total: int) -> MeasurementRequest:
    return pairs.next(f"{len(pairs) + 1}/{total}" if total else "")


def _lacks_pairs(pairs: HeldOutPairs, total: int, wanted: int) -> bool:
    if total:
        return len(pairs) < total
    return len(pairs.scored) < wanted and len(pairs) - len(pairs.scored) < 2


def _by_case(state: State, scored: list[tuple[Scored, Scored]], split: str, notes: Notes) -> ByCase | None:
    ids = {id for _, old in scored for id in old.cases}
    chosen = parts.groups(ids)
    if split == "holdout":
        division = state.start.reserved and held_out.holdout_average(state, notes) and parts.divide(ids)
        chosen = division.reserved if division else []
    average = sampling.average_of([side for pair in scored for side in pair])
    enough = len(chosen) >= parts.FEWEST
    return ByCase(scored, chosen, average, samples.minimizes(state)) if average and enough else None


def _from_cases(found: GainMeasured, by_case: ByCase, level: float) -> GainMeasured:
    estimate = by_case.estimate()
    low, high = map(by_case.in_metric, estimate.bounds(level)) if estimate.error else (None, None)
    return dataclasses.replace(
        found,
        estimate=by_case.in_metric(estimate.mean),
        low=low,
        high=high,
        best=by_case.score(estimate.mean),
        baseline=by_case.score(),
        failures=found.failures + by_case.incomplete,
        cases=cases.tally(by_case.gains),
        basis="cases",
        size=len(by_case.gains),
    )


def _from_pairs(found: GainMeasured, gains: list[float], level: float) -> GainMeasured:
    if not scope.varies(gains):
        return found
    _, low, high = statistics.interval(gains, statistics.Noise(0, 0), level)
    return dataclasses.replace(found, low=low, high=high)
