"""How the budget is shared between new ideas, repeats and the final gain, and how long a run waits."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from statistics import median

from autoresearch.config import timing
from autoresearch.config.run import Member
from autoresearch.datasets.parts import MIN_GROUPS
from autoresearch.decision.samples import reports_a_time
from autoresearch.record.attempt import Attempt
from autoresearch.record.events import Deferred, Entry, Measured, MeasuredHeldOut, Proposed
from autoresearch.record.state import State
from autoresearch.util.limits import ANNOUNCED_WAIT_SECONDS, QUICK_SECONDS, WAIT_SECONDS

_SPENT = ("cost", "tokens")
_METERED = ("time", *_SPENT)
_THRIFTY_BELOW = 300  # evaluations: a budget that buys fewer cannot afford to confirm each keep in full
_LEAST = 10  # evaluations: a budget that buys fewer has no room to measure its gain
_TRIES = 3  # by default, where an evaluation is quick
_FULL_PAIRS, _STRICT_PAIRS = 10, 20
PATIENT_PAIRS, MOST_PAIRS = 30, 300
_EFFORT = 2.5  # the longest test may cost this many proposals; most stop after a quarter of that
_HASTE = 0.67  # weighs a small gain against the time that it takes from other ideas
_UNPRICED = 30.0  # seconds that a candidate is taken to have cost, where its proposal does not show that
_FINAL_ERRORS = 6  # standard errors in the expected gain, which selection has overstated


@dataclass(frozen=True)
class BudgetPlan:
    max_pairs: int  # for showing a gain
    check_pairs: int  # for the holdout gate, the limits on cases and the target
    final_pairs: int  # for the final gain
    thrifty: bool  # evaluations are scarce, so a keep needs less evidence
    attempts: int | None  # expected; None until the baseline has shown what an evaluation takes
    evaluations: int | None  # that the budget buys; None if only `attempts` limits it
    reserve: dict[str, float]  # of each budget, for the final measurement
    price: dict[str, float]  # of one evaluation
    proof: dict[str, float]  # the part of `reserve` that is for the holdout

    @property
    def patient(self) -> bool:
        """Whether there are enough pairs to look for gains below the noise of one evaluation."""
        return self.max_pairs >= PATIENT_PAIRS


def amounts(usage: dict[str, float], seconds: float) -> dict[str, float]:
    """A job's usage, under the keys of the budget."""
    tokens = usage.get("input_tokens", 0) + usage.get("output_tokens", 0)
    return {"time": seconds, "cost": usage.get("cost", 0), "tokens": tokens}


def workers(state: State) -> int:
    return state.config.search.workers


def concurrent_proposals(state: State) -> int:
    """How many proposals may run at once. Under a cost or token budget the first runs alone, to learn its price."""
    metered = any(name in state.budget.limits for name in _SPENT)
    unknown = (each for each in state.config.proposers.values() if not is_priced(state, each))
    if metered and any(
        not state.rest(each.name, state.last.elapsed) or each.name in _asked(state) for each in unknown
    ):
        return 1
    return state.config.search.proposals or workers(state)


def _asked(state: State) -> set[str]:
    return {each.proposer for each in state.unproposed}


def is_priced(state: State, proposer: Member) -> bool:
    """Whether it has shown what it spends, which may be nothing."""
    return proposer.settings.key in state.most_spent or any(
        each.verdict in ("kept", "rejected") and state.proposer_of(each) is proposer
        for each in state.attempts
    )


def is_free(state: State, proposer: Member) -> bool:
    """Whether its attempts are known to take nothing from the limits on cost and tokens."""
    prices = (_proposal_price(state, proposer), _price(state.attempts[0].samples[:1]))
    limited = [name for name in _SPENT if name in state.budget.limits]
    return not any(price[name] for price in prices for name in limited) and is_priced(state, proposer)


def spent_on(attempt: Attempt, *, held_out: bool = True) -> dict[str, float]:
    """What its proposal and its evaluations took. The final measurement of the best is no part of that."""
    verdicts = [each.seq for each in attempt.own_entries[-1:]] if attempt.verdict else [math.inf]
    totals = dict.fromkeys(_METERED, 0.0)
    for job in (each.event for each in attempt.entries if each.seq <= verdicts[0]):
        if not isinstance(job, Deferred) and (held_out or not isinstance(job, MeasuredHeldOut)):
            for name, amount in amounts(getattr(job, "usage", {}), getattr(job, "seconds", 0)).items():
                totals[name] += amount
    return totals


def slots(state: State) -> list[dict[str, str]]:
    """The environment variables of each evaluation that may run at once. By default a timing runs alone."""
    return list(
        state.config.evaluator.slots
        or [{}] * (1 if timing.is_certain(state.config.evaluator) else workers(state))
    )


def _parallel_evaluations(state: State) -> int:
    return workers(state) if state.scheduler else min(workers(state), len(slots(state)))


def make_plan(state: State) -> BudgetPlan:
    selection, budget = state.config.selection, state.budget
    limits = {name: limit for name, limit in budget.limits.items() if name in _METERED}
    samples = state.attempts[0].samples[:3] if state.attempts else []
    # The first evaluation also builds from nothing, as the final measurement will, twice.
    first = _price(samples[:1])
    first["time"] += sum(each.seconds for each in state.attempts[0].check_runs[:1]) if samples else 0
    price = _price(samples[1:] or samples)
    # Jobs that run side by side share their time.
    shared = price | {"time": price["time"] / _parallel_evaluations(state)}
    bought = min((limit / shared[name] for name, limit in limits.items() if price[name]), default=math.inf)

    attempts, rule = budget.attempts, selection.rule
    ample = attempts is not None and bought >= 3 * attempts + 4 * _FULL_PAIRS
    share = math.inf if ample else bought
    thrifty = rule == "confirm" and share < _THRIFTY_BELOW and selection.max_pairs is None
    scaled = int(max(min(share / 40, _FULL_PAIRS), 2))
    check_pairs = selection.max_pairs or (_STRICT_PAIRS if rule == "strict" else scaled)
    max_pairs, final_pairs = check_pairs, scaled if selection.final_pairs is None else selection.final_pairs
    if samples and not thrifty and rule != "greedy":
        worth = int(min(pairs_worth(_candidate_price(state, share == math.inf), price), bought / 20))
        if selection.max_pairs is None and worth >= PATIENT_PAIRS:
            max_pairs = worth if share == math.inf else _in_haste(state, worth)
        if selection.final_pairs is None:
            most = min(2 * max(worth, pairs_worth(unpriced(), price)), bought / 30)
            final_pairs = max(int(min(_pairs_to_prove(state), most)), scaled)
    if bought < _LEAST:
        final_pairs = 0

    on_holdout, proof_pairs = _holdout_price(state, price), _proof_pairs(state, final_pairs)
    proof, reserve = {}, {}
    for name, limit in limits.items():
        proof[name] = min(2 * proof_pairs * on_holdout[name], limit / 3)
        on_dev = 2 * (first[name] + (final_pairs - 1) * price[name]) + (0 if thrifty else price[name])
        on_dev += 2 * first[name] if state.duet and not state.duet.obstacle else 0  # built on both sides
        reserve[name] = min(on_dev + proof[name], limit / 2) if final_pairs else 0

    each = 1 if rule == "greedy" else 1.3 if thrifty else 2.5  # evaluations in an average attempt
    each += max_pairs / 4 if max_pairs >= PATIENT_PAIRS else 0
    proposal = _price([attempt.proposal for attempt in state.attempts[1:6] if limits and attempt.proposal])
    proposal["time"] /= workers(state)
    costs = {name: each * shared[name] + proposal[name] for name in limits}
    affordable = min(
        ((limits[name] - reserve[name] - first[name]) / cost for name, cost in costs.items() if cost),
        default=math.inf,
    )
    expected = min(math.inf if attempts is None else attempts, max(affordable, 0))
    known = expected < math.inf and (samples or not limits)
    return BudgetPlan(
        max_pairs,
        check_pairs,
        final_pairs,
        thrifty,
        int(expected) if known else None,
        int(bought) if bought < math.inf else None,
        reserve,
        price,
        proof,
    )


def pairs_worth(candidate: dict[str, float], evaluation: dict[str, float]) -> int:
    """The most pairs to spend on a candidate, at these prices."""
    ratio = min((candidate[name] / price for name, price in evaluation.items() if price), default=0)
    return int(min(_EFFORT * ratio / 2, MOST_PAIRS))


def unpriced(seconds: float = _UNPRICED) -> dict[str, float]:
    return amounts({}, seconds)


def _candidate_price(state: State, has_time: bool) -> dict[str, float]:
    """What a candidate usually costs to make. `has_time` says that measuring takes no time from other ideas."""
    config = state.config
    if all(can.draws_points for can in config.proposers_can):
        return unpriced(0)
    made = (each for each in reversed(state.attempts) if not state.proposer_of(each).can.draws_points)
    latest = [each.proposal for each in islice(made, 9) if each.proposal and each.proposal.tree]
    prices = [amounts(each.usage, _UNPRICED if each.submission else each.seconds) for each in latest]
    price = {name: median([each[name] for each in prices] or [0]) for name in _METERED}
    # A timing's gains are small, and a tie is shown only by many pairs, however quickly they were proposed.
    if not config.proposes or (has_time and (reports_a_time(state) or config.selection.tie_break)):
        price["time"] = max(price["time"], _UNPRICED)
    return price


def _in_haste(state: State, pairs: int) -> int:
    """Where measuring takes time from other ideas, and those have been gaining much, small gains are worth less."""
    if state.gained <= 0 or not (state.best and state.best.noise):
        return pairs
    usual = state.gained / state.best.noise / len(state.attempts)  # for an attempt, in standard deviations
    return int(max(min(_HASTE * (pairs / usual) ** (2 / 3), pairs), PATIENT_PAIRS))


def _pairs_to_prove(state: State) -> float:
    """It rests only on what selection saw. To stop for what the final pairs show would bias their interval."""
    return (
        math.ceil((_FINAL_ERRORS * state.best.noise / state.gained) ** 2)
        if state.best and state.gained > 0
        else 0
    )


def _proof_pairs(state: State, final_pairs: int) -> int:
    if not (final_pairs and state.gated):
        return 0
    return max(final_pairs, MIN_GROUPS) if "holdout" in state.start.rows else final_pairs


def _holdout_price(state: State, on_dev: dict[str, float]) -> dict[str, float]:
    """The price of one evaluation on the holdout. Until there has been one, that on dev."""
    taken = next(iter(state.attempts[0].held_out.values()), []) if state.attempts else []
    return _price(taken[:1]) if taken and taken[0].split == "holdout" else on_dev


def affords_final(state: State, plan: BudgetPlan, elapsed: float, evaluations: int) -> bool:
    """Whether so many more evaluations for the gain on dev leave the holdout's part of the reserve."""
    return not exhausted(state, replace(plan, reserve=plan.proof), elapsed, evaluations)


def affords_proof(state: State, plan: BudgetPlan, elapsed: float) -> bool:
    """Whether all that is left pays for one more pair on the holdout."""
    last = replace(plan, reserve=dict.fromkeys(plan.reserve, 0), price=_holdout_price(state, plan.price))
    return not exhausted(state, last, elapsed, 2)


def _price(jobs: Sequence[Measured | MeasuredHeldOut | Proposed]) -> dict[str, float]:
    totals = dict.fromkeys(_METERED, 0.0)
    for job in jobs:
        for name, amount in amounts(job.usage, job.seconds).items():
            totals[name] += amount
    return {name: total / max(len(jobs), 1) for name, total in totals.items()}


def tries(state: State, proposer: Member) -> int:
    """How many dev evaluations a proposer may ask for in one attempt."""
    settings = proposer.settings
    if settings.tries is not None:
        return settings.tries
    plan = make_plan(state)
    expensive = (
        plan.thrifty or plan.price["time"] > QUICK_SECONDS or plan.price["cost"] or plan.price["tokens"]
    )
    return 0 if expensive or not proposer.can.starts_programs else _TRIES


def has_room(state: State, plan: BudgetPlan, elapsed: float, attempt: Attempt) -> bool:
    """Whether another pair may be measured. For a person's submission it always may."""
    return attempt.submitted or not exhausted(state, plan, elapsed, 2)


def exhausted(state: State, plan: BudgetPlan, elapsed: float, evaluations: int) -> str | None:
    """The name of a budget that cannot pay for so many more evaluations and the reserve, or None.

    A budget that evaluations do not draw on always has room, however much the proposer has spent.
    """
    needed = {name: evaluations * price for name, price in plan.price.items()}
    return _short_budget(state, plan, elapsed, needed, len(state.in_flight) - 1)


def unaffordable(state: State, plan: BudgetPlan, elapsed: float) -> str | None:
    """The name of a budget that cannot pay for another attempt by any proposer that draws on it, or None."""
    short = [(each, too_expensive(state, plan, elapsed, each)) for each in state.config.proposers.values()]
    limit = next((name for _, name in short if name), None)
    able = (
        each
        for each, name in short
        if not name and state.rest(each.name, elapsed) not in ("blocked", "exhausted")
    )
    return limit if limit and all(is_free(state, each) for each in able) else None


def too_expensive(
    state: State, plan: BudgetPlan, elapsed: float, proposer: Member, begun: Attempt | None = None
) -> str | None:
    """A budget that cannot pay for its costliest proposal so far, in a new attempt or one that has `begun`."""
    proposal, extras = _proposal_price(state, proposer), _extras_price(state)
    needed = {name: plan.price[name] + proposal[name] + extras[name] for name in _METERED}
    waits_for_a_slot = len(state.in_flight) // _parallel_evaluations(state)
    needed["time"] += plan.price["time"] * waits_for_a_slot
    return _short_budget(state, plan, elapsed, needed, len(state.in_flight) - bool(begun))


def _short_budget(
    state: State, plan: BudgetPlan, elapsed: float, needed: dict[str, float], others: int
) -> str | None:
    """Allows for `others` attempts in flight, each with a proposal or a pair that is not recorded yet."""
    if not plan.reserve:
        return None
    used = amounts(state.usage, elapsed)
    for name in _SPENT if others > 0 else ():
        used[name] += others * (2 * plan.price[name] + _extras_price(state)[name])
        used[name] += sum(_proposal_price(state, state.proposer_of(each))[name] for each in state.unproposed)
    for name, reserve in plan.reserve.items():
        if needed[name] and used[name] + reserve + needed[name] > state.budget.limits[name] * (1 + 1e-9):
            return name
    return None


def _proposal_price(state: State, proposer: Member) -> dict[str, float]:
    return amounts(state.most_spent.get(proposer.settings.key, {}), 0)


def _extras_price(state: State) -> dict[str, float]:
    """What an attempt may spend on its stages and its review."""
    jobs = [state.most_spent.get("verifier", {}), *(each.usage for each in state.attempts[0].stages.values())]
    return {name: sum(amounts(usage, 0)[name] for usage in jobs) for name in _METERED}


def longest_wait(state: State, attempt: Attempt, *, searching: bool = True) -> float | None:
    """Seconds to wait for a job that keeps saying "try later". None if the `time` budget ends the wait."""
    given = state.config.policy.max_wait
    timed = searching and not attempt.submitted and state.budget.time is not None
    return given or (None if timed else WAIT_SECONDS)


def try_later_streak(attempt: Attempt) -> list[tuple[Entry, Deferred]]:
    """The "try later" answers since the attempt's last completed job. Empty unless the last job gave one."""
    deferred = [(each, each.event) for each in attempt.entries if isinstance(each.event, Deferred)]
    row = deferred[-attempt.deferrals :] if attempt.deferrals else []
    return [each for each in row if each[1].cause == "try_later" == row[-1][1].cause]


def announced_wait(attempt: Attempt) -> float:
    """The seconds that the job asked for, as until a usage limit resets. They are added to `longest_wait`."""
    return min(sum(event.wait or 0 for _, event in try_later_streak(attempt)), ANNOUNCED_WAIT_SECONDS)
