"""How the budget is shared between new ideas and repeats."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from autoresearch.config import timing
from autoresearch.datasets.parts import FEWEST
from autoresearch.record.attempt import Attempt
from autoresearch.record.events import Measured, MeasuredHeldOut, Proposed
from autoresearch.record.state import State

_SPENT = ("cost", "tokens")
_METERED = ("time", *_SPENT)
_DEAR = 300  # evaluations: a budget that buys fewer cannot afford to confirm each keep in full
_LEAST = 10  # evaluations: a budget that buys fewer has no room to measure its gain
_TRIES, _QUICK = 3, 60  # by default, where an evaluation takes at most so many seconds
_FULL_PAIRS, _STRICT_PAIRS = 10, 20


@dataclass(frozen=True)
class Plan:
    max_pairs: int
    final_pairs: int
    thrifty: bool
    attempts: int | None  # expected; None until the baseline has shown what an evaluation takes
    evaluations: int | None  # that the budget buys; None if only `attempts` limits it
    reserve: dict[str, float]  # of each budget, for the final measurement
    price: dict[str, float]  # of one evaluation
    proof: dict[str, float]  # the part of `reserve` that is for the holdout


def amounts(usage: dict[str, float], seconds: float) -> dict[str, float]:
    """In the units of the budget's keys."""
    tokens = usage.get("input_tokens", 0) + usage.get("output_tokens", 0)
    return {"time": seconds, "cost": usage.get("cost", 0), "tokens": tokens}


def workers(state: State) -> int:
    return int(state.config.search.workers)


def proposals(state: State) -> int:
    """At one time. Under a budget that they draw on, one alone must first show what a proposal takes."""
    metered = any(name in state.budget.limits for name in _SPENT)
    measured = state.verdicts.get("kept") or state.verdicts.get("rejected")
    if metered and "proposer" not in state.most_spent and not measured:
        return 1
    return int(state.config.search.proposals or workers(state))


def slots(state: State) -> list[dict[str, str]]:
    """The variables of each evaluation that may run at one time. A timing is alone unless told otherwise."""
    return list(
        state.config.evaluator.slots
        or [{}] * (1 if timing.is_certain(state.config.evaluator) else workers(state))
    )


def _abreast(state: State) -> int:
    return workers(state) if state.scheduler else min(workers(state), len(slots(state)))


def make(state: State) -> Plan:
    selection, budget = state.config.selection, state.budget
    limits = {name: limit for name, limit in budget.limits.items() if name in _METERED}
    samples = state.attempts[0].samples[:3] if state.attempts else []
    # The first evaluation also builds from nothing, as the final measurement will, twice.
    first = _price(samples[:1])
    price = _price(samples[1:] or samples)
    shared = price | {"time": price["time"] / _abreast(state)}  # jobs side by side use the same time
    bought = min((limit / shared[name] for name, limit in limits.items() if price[name]), default=math.inf)

    attempts, rule = budget.attempts, selection.rule
    ample = attempts is not None and bought >= 3 * attempts + 4 * _FULL_PAIRS
    share = math.inf if ample else bought
    thrifty = rule == "confirm" and share < _DEAR and selection.max_pairs is None
    scaled = int(max(min(share / 40, _FULL_PAIRS), 2))
    max_pairs = selection.max_pairs or (_STRICT_PAIRS if rule == "strict" else scaled)
    final_pairs = scaled if selection.final_pairs is None else selection.final_pairs
    final_pairs *= bought >= _LEAST
    on_holdout = _holdout_price(state, price)
    proof = {
        name: min(2 * _proof_pairs(state, final_pairs) * on_holdout[name], limits[name] / 3)
        for name in limits
    }
    on_dev = {
        name: 2 * (first[name] + (final_pairs - 1) * price[name]) + (0 if thrifty else price[name])
        for name in limits
    }
    reserve = {
        name: min(on_dev[name] + proof[name], limits[name] / 2) if final_pairs else 0 for name in limits
    }
    each = 1 if rule == "greedy" else 1.3 if thrifty else 2.5
    proposal = _price([attempt.proposal for attempt in state.attempts[1:6] if limits and attempt.proposal])
    proposal["time"] /= workers(state)
    costs = {name: each * shared[name] + proposal[name] for name in limits}
    affordable = min(
        ((limits[name] - reserve[name] - first[name]) / cost for name, cost in costs.items() if cost),
        default=math.inf,
    )
    expected = min(math.inf if attempts is None else attempts, max(affordable, 0))
    known = expected < math.inf and (samples or not limits)
    return Plan(
        max_pairs,
        final_pairs,
        thrifty,
        int(expected) if known else None,
        int(bought) if bought < math.inf else None,
        reserve,
        price,
        proof,
    )


def _proof_pairs(state: State, final_pairs: int) -> int:
    if not (final_pairs and state.gated):
        return 0
    return max(final_pairs, FEWEST) if "holdout" in state.start.rows else final_pairs


def _holdout_price(state: State, on_dev: dict[str, float]) -> dict[str, float]:
    """Dev's stands in until the gate has been asked."""
    taken = next(iter(state.attempts[0].held_out.values()), []) if state.attempts else []
    return _price(taken[:1]) if taken and taken[0].split == "holdout" else on_dev


def affords_final(state: State, plan: Plan, elapsed: float, evaluations: int) -> bool:
    """On dev. What was reserved is for this, but for the holdout's part."""
    return not exhausted(state, replace(plan, reserve=plan.proof), elapsed, evaluations)


def affords_proof(state: State, plan: Plan, elapsed: float) -> bool:
    """One more pair on the holdout, with all that is left."""
    last = replace(plan, reserve=dict.fromkeys(plan.reserve, 0), price=_holdout_price(state, plan.price))
    return not exhausted(state, last, elapsed, 2)


def _price(jobs: Sequence[Measured | MeasuredHeldOut | Proposed]) -> dict[str, float]:
    totals = dict.fromkeys(_METERED, 0.0)
    for job in jobs:
        for name, amount in amounts(job.usage, job.seconds).items():
            totals[name] += amount
    return {name: total / max(len(jobs), 1) for name, total in totals.items()}


def tries(state: State) -> int:
    """The dev evaluations that a proposer may ask for in one attempt."""
    settings = state.config.proposer
    if settings.tries is not None:
        return int(settings.tries)
    plan = make(state)
    dear = plan.thrifty or plan.price["time"] > _QUICK or plan.price["cost"] or plan.price["tokens"]
    return 0 if dear or not state.config.proposer_can.starts_programs else _TRIES


def has_room(state: State, plan: Plan, elapsed: float, attempt: Attempt) -> bool:
    """For another pair. A submission is judged in full, whatever is left of the budget."""
    return attempt.submitted or not exhausted(state, plan, elapsed, 2)


def exhausted(state: State, plan: Plan, elapsed: float, evaluations: int) -> str | None:
    """The budget that has no room for so many more evaluations and the final measurement, if any.

    One that evaluations do not draw on always has room, however much the proposer has spent.
    """
    needed = {name: evaluations * price for name, price in plan.price.items()}
    return _lacking(state, plan, elapsed, needed, len(state.in_flight) - 1)


def unaffordable(state: State, plan: Plan, elapsed: float) -> str | None:
    """The budget that has no room for another attempt, if its proposal is as dear as the dearest so far."""
    proposal, extras = _proposal(state), _extras(state)
    needed = {name: plan.price[name] + proposal[name] + extras[name] for name in _METERED}
    needed["time"] += plan.price["time"] * (len(state.in_flight) // _abreast(state))  # its wait for a slot
    return _lacking(state, plan, elapsed, needed, len(state.in_flight))


def _lacking(state: State, plan: Plan, elapsed: float, needed: dict[str, float], others: int) -> str | None:
    """Each of the `others` in flight may be at its proposal, or at a pair, none of which is on record yet."""
    if not plan.reserve:
        return None
    used = amounts(state.usage, elapsed)
    for name in _SPENT if others > 0 else ():
        used[name] += others * (2 * plan.price[name] + _extras(state)[name])
        used[name] += len(state.unproposed) * _proposal(state)[name]
    for name, reserve in plan.reserve.items():
        if needed[name] and used[name] + reserve + needed[name] > state.budget.limits[name] * (1 + 1e-9):
            return name
    return None


def _proposal(state: State) -> dict[str, float]:
    return amounts(state.most_spent.get("proposer", {}), 0)


def _extras(state: State) -> dict[str, float]:
    """What an attempt may spend on its stages and its review."""
    jobs = [state.most_spent.get("verifier", {}), *(each.usage for each in state.attempts[0].stages.values())]
    return {name: sum(amounts(usage, 0)[name] for usage in jobs) for name in _METERED}
