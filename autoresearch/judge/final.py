"""The reported gain: best against baseline, on fresh pairs that took no part in selection."""

from autoresearch.judge import cases as by_case
from autoresearch.judge import plan, samples, statistics
from autoresearch.judge.samples import Pairs, Wanted
from autoresearch.tracker.events import GainMeasured
from autoresearch.tracker.state import FINAL, Attempt, State


def measure(
    state: State, attempt: Attempt, elapsed: float, cases: by_case.Cases
) -> GainMeasured | Wanted | None:
    """None if there is to be no figure."""
    if attempt.number == 0:
        return GainMeasured(0, 0.0, 0.0, 0.0, 0)
    budget = plan.make(state)
    pairs = Pairs(state, FINAL, attempt, state.attempts[0])
    if pairs.half_done or (len(pairs) < budget.final_pairs and not _enough(state, pairs, budget, elapsed)):
        return pairs.next()
    if len(pairs.scored) < 2:
        return None
    sides = [samples.scores(list(side)) for side in zip(*pairs.scored, strict=True)]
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
        varied=any(map(statistics.sd, sides)),
        failures=sum(sample.score is None for sample in pairs.new),
        cases=by_case.tally(found) if (found := by_case.gains(state, pairs.scored, cases)) else {},
    )


def _enough(state: State, pairs: Pairs, budget: plan.Plan, elapsed: float) -> bool:
    if len(pairs) < 2:
        return False
    used = plan.amounts(state.usage, elapsed)
    overdrawn = any(
        used[name] + 2 * budget.price[name] > state.budget[name] * (1 + 1e-9) for name in budget.reserve
    )
    return overdrawn or (not state.varied and len(pairs.scored) >= 2)
