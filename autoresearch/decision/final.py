"""The gain on dev: best against baseline, on fresh pairs that took no part in selection."""

import math

from autoresearch.decision import cases as by_case
from autoresearch.decision import plan, samples, sampling, statistics
from autoresearch.decision.samples import MeasurementRequest, Pairs
from autoresearch.record.attempt import ECHO, FINAL, Attempt
from autoresearch.record.events import GainMeasured
from autoresearch.record.state import State


def measure(
    state: State, attempt: Attempt, elapsed: float, cases: by_case.Cases
) -> GainMeasured | MeasurementRequest | None:
    """None if there is to be no figure."""
    if attempt.number == 0:
        return GainMeasured(0, 0.0, 0.0, 0.0, 0)
    planned = plan.make(state)
    pairs = Pairs(state, FINAL, attempt, state.attempts[0])
    if pairs.half_done or (len(pairs) < planned.final_pairs and not _enough(state, pairs, planned, elapsed)):
        return pairs.next()
    if len(pairs.scored) < 2:
        return None
    sides = [samples.scores(list(side)) for side in zip(*pairs.scored, strict=True)]
    echoes = attempt.samples_for(ECHO, attempt.number)
    if (
        statistics.sd(sides[0])
        and not echoes
        and not planned.thrifty
        and plan.affords_final(state, planned, elapsed, 1)
    ):
        return MeasurementRequest(attempt.number, ECHO, attempt.number, 0, pairs.scored[0][0].seed)
    noise = samples.noise(state)
    if len(pairs.scored) < statistics.FEW:  # the baseline may be far noisier than the trees of late
        start = samples.scores(samples.recent(state.attempts[0], 20))
        noise = noise._replace(sd=max(noise.sd, statistics.sd(start)))
    estimate, low, high = statistics.interval(pairs.differences, noise)
    return GainMeasured(
        attempt.number,
        estimate,
        low,
        high,
        len(pairs.scored),
        best=statistics.mean(sides[0]),
        baseline=statistics.mean(sides[1]),
        seed_matters=_seed_matters(sides, pairs.differences, samples.scores(echoes)),
        failures=sum(sample.score is None for sample in pairs.new),
        cases=by_case.tally(found) if (found := by_case.gains(state, pairs.scored, cases)) else {},
        cases_drawn_again=all(
            sampling.drawn_again(list(map(cases, side))) for side in zip(*pairs.scored, strict=True)
        ),
    )


def equal_pairs(state: State) -> int:
    """That settle a comparison. Greedy has repeated nothing, and a pass/fail score can easily agree twice."""
    return 4 if state.config.selection.rule == "greedy" else 2


def _enough(state: State, pairs: Pairs, planned: plan.Plan, elapsed: float) -> bool:
    settled = not state.varied and len(pairs.scored) >= equal_pairs(state)
    return settled or (len(pairs) >= 2 and not plan.affords_final(state, planned, elapsed, 2))


def _seed_matters(sides: list[list[float]], differences: list[float], echoes: list[float]) -> bool:
    """Mere variation is no evidence. A score that repeats on its seed is, and so are pairs that move together."""
    best, baseline = map(statistics.sd, sides)
    together = (
        len(differences) >= 2 * statistics.FEW and statistics.sd(differences) < math.hypot(best, baseline) / 2
    )
    return together or any(abs(echo - sides[0][0]) < best / 50 for echo in echoes)
