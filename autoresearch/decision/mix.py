"""Which proposer an attempt goes to. docs/proposers.md gives the method.

It is Thompson sampling on the gain for the price. Every draw comes from the run's seed, and measured seconds
count only under a `time` budget, so a resumed run chooses as an undisturbed one would.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean

from autoresearch.config.run import Member
from autoresearch.decision import budget, confirm, samples
from autoresearch.record.attempt import Attempt
from autoresearch.record.standing import Standing
from autoresearch.record.state import State

_WINDOW = 500  # the latest attempts
_MEMORY = 0.96  # what is left of an attempt's weight after each later one of the same proposer
_EXPLORING = 0.06  # the share of attempts that are drawn by price alone
_PRIOR = 0.6  # keeps that each is credited with in advance
_PRIOR_SIZE, _HOPE = 0.3, 1.5  # likewise for the size of its gains, and theirs as a multiple of the usual
_SHARPNESS = 5  # narrows each draw: a run is too short for the exploring that pays in the end
_OUTLIER = 10  # a gain counts for at most this many times the largest since
_DOUBT = 0.25  # the weight of an unconfirmed gain
_THRIFT = 0.5  # how much more the most expensive has to gain than a free one, where money is not limited
_FREE = 0.2  # the price of one that draws on no budget, as a share of the cheapest that does


def choose(state: State, elapsed: float) -> Member:
    """The proposer of the next attempt. If all are in trouble, the one that is likeliest to be over it."""
    everyone = list(state.config.proposers.values())
    if state.best is None or len(everyone) == 1:
        return everyone[0]
    able = _affordable(state, everyone, elapsed) or everyone
    if ready := _ready(state, able, elapsed):
        return _draw(state, ready, len(state.attempts), elapsed)
    return _soonest(state, able)


def has_hope(state: State, elapsed: float) -> bool:
    """After too many failures in a row, whether the next attempt goes to one that had no part in them."""
    everyone = list(state.config.proposers.values())
    return len(everyone) > 1 and bool(_ready(state, _affordable(state, everyone, elapsed), elapsed))


def successor(state: State, attempt: Attempt, cause: str, wait: float | None, elapsed: float) -> str:
    """Who takes over an attempt whose proposer cannot go on, for that cause. Empty if nobody does."""
    others = [each for each in state.config.proposers.values() if each is not state.proposer_of(attempt)]
    others = _affordable(state, others, elapsed, attempt)
    if ready := _ready(state, others, elapsed):
        return _draw(state, ready, attempt.number, elapsed).name
    # One that needs a person is asked again only where the run would otherwise end as if nothing were wrong.
    causes = ("try_later", "failures", "blocked") if cause == "exhausted" else ("try_later", "failures")
    waiting = [each for each in others if state.rest(each.name, elapsed) in causes]
    if not waiting:
        return ""
    name = _soonest(state, waiting).name
    sooner = cause != "try_later" or state.standings[name].until_elapsed <= elapsed + (wait or 0)
    return name if sooner else ""


def _affordable(
    state: State, members: list[Member], elapsed: float, attempt: Attempt | None = None
) -> list[Member]:
    plan = budget.make_plan(state)
    return [each for each in members if not budget.too_expensive(state, plan, elapsed, each, attempt)]


def _ready(state: State, members: Sequence[Member], elapsed: float) -> list[Member]:
    ready = [each for each in members if not state.rest(each.name, elapsed)]
    if state.failures >= state.budget.failures:  # the run goes on only for those that had no part in that
        ready = [each for each in ready if not state.standings.get(each.name, Standing()).failures]
    # Left alone with a budget that they do not draw on, these would go on for ever.
    endless = not state.budget.limits.keys() & {"attempts", "time", "plateau"}
    return [] if endless and all(budget.is_free(state, each) for each in ready) else ready


def _soonest(state: State, members: Sequence[Member]) -> Member:
    def order(member: Member) -> tuple[bool, bool, float, int]:
        standing = state.standings.get(member.name, Standing())
        return (
            standing.cause == "exhausted",
            standing.cause == "blocked",
            standing.until_elapsed,
            standing.since,
        )

    troubled = [each for each in members if each.name in state.standings]
    return min(troubled or members, key=order)


def earned(state: State, attempt: Attempt, *, confirmed: bool = True) -> float:
    """Its confirmed gain, or its unconfirmed one. Close calls that were kept together share theirs."""
    keep = state.attempts[attempt.kept_with] if attempt.kept_with else attempt
    keep = keep if keep.reopened else attempt  # one that built on it has all of its own gain
    if keep.verdict != "kept" or confirm.was_confirmed(state, keep) != confirmed:
        return 0.0
    return max(keep.gain, 0) / (1 + len(keep.reopened.together) if keep.reopened else 1)


def _draw(state: State, members: list[Member], number: int, elapsed: float) -> Member:
    recent = [each for each in state.attempts[1:][-_WINDOW:] if not each.submitted]
    # Tuning counts for the proposer that handed the constants over.
    owners = [state.attempts[each.tunes or each.number].proposer for each in recent]
    own = {
        each.name: [one for one, by in zip(recent, owners, strict=True) if by == each.name]
        for each in members
    }
    if untried := [each for each in members if not own[each.name]]:
        return untried[0]

    def chance(purpose: str) -> float:
        return (samples.seed(state, f"proposer {purpose}", number) + 0.5) / 2**31

    prices = _prices(state, own, elapsed)
    if chance("explore") < _EXPLORING:  # the winner of this race is drawn in inverse proportion to its price
        return min(members, key=lambda each: -math.log(chance(f"race {each.name}")) * prices[each.name])

    gains = _gains(state, recent)
    tallies = {name: _tally(attempts, gains) for name, attempts in own.items()}
    tried, keeps, gained = map(sum, zip(*tallies.values(), strict=True))
    # In advance, each is taken to do as well as all of them together.
    usual_rate, usual_size = (keeps + 1) / (tried + 2), gained / keeps if keeps else 1

    def worth(member: Member) -> float:
        tried, keeps, gained = tallies[member.name]
        drawn = _gamma(_SHARPNESS * (keeps + _PRIOR), chance(f"rate {member.name}"))
        size = (gained + _PRIOR_SIZE * _HOPE * usual_size) / (keeps + _PRIOR_SIZE)
        return drawn / (tried + _PRIOR / usual_rate) * size / prices[member.name]

    return max(members, key=worth)


def _gamma(shape: float, share: float) -> float:
    """That quantile of the gamma distribution, by Wilson and Hilferty's approximation."""
    return shape * max(1 - 1 / (9 * shape) + NormalDist().inv_cdf(share) / (3 * math.sqrt(shape)), 0) ** 3


def _gains(state: State, attempts: list[Attempt]) -> dict[int, float]:
    """By attempt. An early gain that nothing since has come near says little about the next."""
    gains: dict[int, float] = {}
    largest = 0.0
    # Some runs can confirm little or nothing. So the rest counts too, but luck stays below any confirmed gain.
    cap = min(filter(None, (earned(state, each) for each in attempts)), default=math.inf)
    for attempt in reversed(attempts):
        if gain := earned(state, attempt) or _DOUBT * min(earned(state, attempt, confirmed=False), cap):
            gains[attempt.number] = min(gain, _OUTLIER * largest) if len(gains) >= 3 else gain
            largest = max(largest, gain)
    return gains


def _tally(attempts: list[Attempt], gains: dict[int, float]) -> tuple[float, float, float]:
    """Attempts, keeps and gain, with the old ones fading. One in flight counts as if it will gain nothing."""
    tried = keeps = gained = 0.0
    for attempt in attempts:
        gain = gains.get(attempt.number, 0)
        tried, keeps, gained = tried * _MEMORY + 1, keeps * _MEMORY + bool(gain), gained * _MEMORY + gain
    return tried, keeps, gained


def _prices(state: State, own: dict[str, list[Attempt]], elapsed: float) -> dict[str, float]:
    """What an attempt of each takes from the budgets. The one that is nearest to its end counts most."""
    usual = {name: _usual_spending(state, attempts) for name, attempts in own.items()}
    used = budget.amounts(state.usage, elapsed) | {"attempts": len(state.attempts)}
    limits = {name: limit for name, limit in state.budget.limits.items() if name in used and limit}
    fullest = max((used[name] / limit for name, limit in limits.items()), default=0) or 1
    prices = {
        member: sum(
            spent.get(name, 1) / limit * (used[name] / limit / fullest) ** 4 for name, limit in limits.items()
        )
        for member, spent in usual.items()
    }
    free = _FREE * min(filter(None, prices.values()), default=1)
    money = "cost" if any(each["cost"] for each in usual.values()) else "tokens"
    highest = max(each[money] for each in usual.values()) or 1
    return {name: (prices[name] or free) * (1 + _THRIFT * usual[name][money] / highest) for name in own}


def _usual_spending(state: State, attempts: list[Attempt]) -> dict[str, float]:
    """With its evaluations. Until one has its verdict, it is taken to be as expensive as any so far."""
    done = [each for each in attempts if each.verdict][-20:]
    spent = [budget.spent_on(each) for each in done]
    if not spent:
        known = [budget.spent_on(each) for each in state.attempts[-20:] if each.verdict]
        return {name: max((each[name] for each in known), default=0) for name in budget.amounts({}, 0)}
    usual = {name: fmean(each[name] for each in spent) for name in spent[0]}
    return usual | {"time": usual["time"] / budget.workers(state)}
