"""Second looks at the candidates that the noise left undecided: alone, or several together.

Each look is a new test of one merged tree against the best, and only the pairs of those two decide it. Earlier
evidence only chooses what to look at.
"""

import math
from collections.abc import Iterator
from itertools import chain
from typing import Literal, NamedTuple

from autoresearch.decision import budget, confirm, duet, samples, sequential, statistics
from autoresearch.decision.budget import BudgetPlan
from autoresearch.decision.statistics import Noise
from autoresearch.record import events
from autoresearch.record.attempt import Attempt
from autoresearch.record.state import State

# While a proposer thinks; between two attempts; or when the run would end.
Moment = Literal["meanwhile", "between", "end"]
Group = tuple[int, ...]  # of attempts; the first is the one that would be reopened

_FINER = 0.6  # times the gain that a first test looks for
_PROMISING = 2.7  # standard errors. With less, too many useless changes would be kept along with the others.
_TOGETHER = 4  # the most in one tree
_BATCH = 10  # pairs before it may turn to another tree, which has to be built


class SecondLook(NamedTuple):
    attempts: Group


def next_step(state: State, elapsed: float, moment: Moment) -> SecondLook | events.Reopened | None:
    if not (state.close_calls and state.best) or state.config.selection.rule != "confirm":
        return None
    plan = budget.make_plan(state)
    in_spare_time = _disturbs_nothing(state, plan, state.best)
    if not plan.patient or (moment == "meanwhile" and not in_spare_time):
        return None
    calls = _CloseCalls(state, state.best, plan, moment)
    (_, latest), tree = next(reversed(state.second_looks.items()), ((0, ()), None))
    gains = calls.gains(latest) if tree and calls.eligible.issuperset(latest) else []
    if tree and gains and calls.is_shown(latest):
        reopened = events.Reopened(latest[0], list(latest[1:]), state.best.number, tree)
        return None if moment == "meanwhile" else reopened
    if (moment == "between" and in_spare_time) or budget.exhausted(state, plan, elapsed, 2):
        return None
    unfinished = gains and (len(latest) > 1 or (moment == "meanwhile" and len(gains) % _BATCH))
    groups = chain([latest] if unfinished else [], calls.groups())
    return next((SecondLook(group) for group in groups if calls.is_open(group)), None)


def _disturbs_nothing(state: State, plan: BudgetPlan, *trees: Attempt) -> bool:
    """Whether pairs of these are free while a proposer thinks, and neither can spoil the other's measurements."""
    if plan.price["cost"] or plan.price["tokens"] or not state.config.proposes:
        return False
    if samples.reports_a_time(state):
        return duet.is_used(state, *trees) or not any(
            can.starts_programs for can in state.config.proposers_can
        )
    return not any(duet.obstacle(each) in ("device", "port") for each in trees)


class _CloseCalls:
    def __init__(self, state: State, best: Attempt, plan: BudgetPlan, moment: Moment) -> None:
        self._state, self._best, self._plan, self._moment = state, best, plan, moment
        self._noises: dict[bool, Noise] = {}
        promoted = {getattr(entry.event, "attempt", None) for entry in state.promotions}
        attempts = (state.attempts[number] for number in state.close_calls.keys() - promoted)
        # A merge replaces its tree, so nothing may rest on that. One whose job had to wait is not worth a wait.
        self.eligible = {
            each.number
            for each in attempts
            if state.can_merge(each) and state.is_stored(each) and not (each.children or each.deferrals)
        }

    def gains(self, group: Group) -> list[float]:
        """Of their merged tree on the best."""
        tree = self._state.second_looks.get((self._best.number, group)) or ""
        return self._state.earlier_pairs.get((tree, self._best.number), [])

    def groups(self) -> Iterator[Group]:
        """What could be looked at, the most hopeful first."""
        odds, promising = {}, set()
        for number in self.eligible:
            evidence, noise = self._evidence(number), self._noise((number,))
            if evidence and noise.sd and self._merges((number,)):
                lead = sum(evidence) / noise.sd
                odds[number] = lead - len(evidence) * _FINER * sequential.sought(self._plan) / 2
                if lead >= _PROMISING * math.sqrt(len(evidence)):
                    promising.add(number)
        ranked = sorted(odds, key=lambda number: (-odds[number], number))
        leaders = [number for number in ranked if number in promising][:_TOGETHER]
        for size in range(len(leaders), 1, -1):  # a smaller group may merge where a larger one conflicts
            yield tuple(leaders[:size])
        for number in {"meanwhile": ranked, "between": [], "end": leaders}[self._moment]:
            yield (number,)

    def is_open(self, group: Group) -> bool:
        """Whether more pairs could show that group to gain, and may be taken now."""
        state, plan = self._state, self._plan
        trees = (self._best, *(state.attempts[number] for number in group))
        if not self._merges(group) or (
            self._moment == "meanwhile" and not _disturbs_nothing(state, plan, *trees)
        ):
            return False
        gains, most, sought = self.gains(group), plan.max_pairs, sequential.sought(plan)
        if len(group) == 1:
            gains, most, sought = self._evidence(group[0]), 4 * most, _FINER * sought
        return len(gains) < most and not sequential.is_futile(state, gains, self._noise(group), sought)

    def is_shown(self, group: Group) -> bool:
        gains, needed = self.gains(group), confirm.min_gain(self._state, self._best.score or 0)
        enough = not confirm.short_of(statistics.mean(gains), needed)
        return enough and sequential.shows_a_gain(self._state, gains, self._noise(group), self._plan)

    def _merges(self, group: Group) -> bool:
        return self._state.second_looks.get((self._best.number, group), "") is not None

    def _evidence(self, number: int) -> list[float]:
        """The gains of that one change, on whichever tree was the best."""
        return [gain for each in self._state.close_calls[number] for gain in self._state.earlier_pairs[each]]

    def _noise(self, group: Group) -> Noise:
        trees = (self._best, *(self._state.attempts[number] for number in group))
        if (together := duet.is_used(self._state, *trees)) not in self._noises:
            self._noises[together] = samples.noise(self._state, *trees)
        return self._noises[together]
