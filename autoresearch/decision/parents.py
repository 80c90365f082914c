"""Which attempt the next one starts from. docs/scaling.md gives the method, and what it achieves."""

import math
from bisect import bisect_left, bisect_right
from itertools import accumulate

from autoresearch.config.capabilities import Capabilities
from autoresearch.config.reasons import MERELY_NOT_BETTER, VIOLATIONS
from autoresearch.config.run import RunConfig
from autoresearch.decision import plateau, samples
from autoresearch.decision.case_results import Cases
from autoresearch.record.attempt import Attempt
from autoresearch.record.state import State

_WINDOW = 200  # the latest attempts; the archive is the valid ones among them, and the best
_STEEPNESS, _ON_A_PLATEAU = 10, 5  # how much a better rank counts; a valley is crossed through low ones
_CLIMBING = 0.25  # the share of attempts that start from the best, however large the archive grows
_FOR_CASES, _CASES_READ = 1 / 3, 50  # the share of a plateau's parents that are chosen so, from how many
_VALID = (None, *MERELY_NOT_BETTER, "conflict")


def choose(state: State, cases: Cases = lambda sample: {}, can: Capabilities | None = None) -> Attempt | None:
    """The parent of the next attempt, for a proposer that `can` do that. None if it is the baseline."""
    can = can or state.config.proposers_can[0]
    if state.best is None or state.submissions or not can.proposes:
        return state.best
    if can.reads_brief and (broken := _to_repair(state)):
        return broken
    strategy = state.config.search.strategy
    if strategy == "archive":
        pool = archive(state)
        return state.best if _chance(state, "climb") < _CLIMBING else _draw(state, pool, weights(state, pool))
    # A point of the tuner's does not depend on its parent.
    if strategy == "best" or can.draws_points or _limits_edits(state.config):
        return state.best
    return _off_a_plateau(state, state.best, cases) or state.best


def _limits_edits(config: RunConfig) -> bool:
    """A keep that built on a rejected attempt would bring in the edits of both, and so more than the limit."""
    own = (each.limits.max_edits for each in config.guards if each.limits)  # which a guarded file may set
    return config.policy.max_edits is not None or any(own)


def _off_a_plateau(state: State, best: Attempt, cases: Cases) -> Attempt | None:
    """Another parent than the best, if it is time for one."""
    since = state.attempts[max(best.number + 1, len(state.attempts) - _WINDOW) :]
    if _chance(state, "explore") >= plateau.share_to_explore(state, since):
        return None
    # A child would cost a close call its second look.
    pool = [each for each in archive(state) if each is not best and each.number not in state.close_calls]
    if _chance(state, "cases") < _FOR_CASES and (leads := plateau.leads(state, pool[-_CASES_READ:], cases)):
        pool = [state.attempts[number] for number in leads]
        return _draw(state, pool, [len(leads[each.number]) / (1 + each.children) for each in pool])
    pool = [each for each in pool if each.number > best.number]  # older ones lack what was kept since
    return _draw(state, pool, weights(state, pool, _ON_A_PLATEAU)) if pool else None


def _chance(state: State, name: str) -> float:
    """From 0 to 1. It follows from the run's seed, so a resumed run chooses alike."""
    return samples.seed(state, name, len(state.attempts)) / 2**31


def _draw(state: State, pool: list[Attempt], by: list[float]) -> Attempt:
    edges = list(accumulate(by))
    return pool[bisect_right(edges, _chance(state, "parent") * edges[-1])]


def archive(state: State) -> list[Attempt]:
    """The attempts that may be drawn. A tree that was reached twice is listed once, or it would seem unexplored."""
    assert state.best
    found = {state.best.tree: state.best}
    for each in state.attempts[-_WINDOW:]:
        if each.reason in _VALID and each.score is not None and _is_usable(state, each):
            found.setdefault(each.tree, each)
    return list(found.values())


def weights(state: State, pool: list[Attempt], steepness: float = _STEEPNESS) -> list[float]:
    """High for a good score and few children. Scores count by rank, since a metric has no set scale."""
    scores = [samples.gain(state, each.score or 0, 0) for each in pool]
    ranked = sorted(scores)
    ranks = [(bisect_left(ranked, score) + bisect_right(ranked, score)) / (2 * len(pool)) for score in scores]
    return [
        1 / (1 + math.exp(-steepness * (rank - 0.5))) / (1 + each.children)
        for each, rank in zip(pool, ranks, strict=True)
    ]


def _to_repair(state: State) -> Attempt | None:
    search = state.config.search
    allowed = search.repairs
    allowed = search.strategy == "archive" if allowed is None else allowed
    if not allowed:
        return None
    for each in reversed(state.attempts[-_WINDOW:]):
        untried = _is_repairable(each) and not (each.children or each.tunes) and _is_usable(state, each)
        if untried and _failures_in_a_row(state, each) < allowed:
            return each
    return None


def _is_repairable(attempt: Attempt) -> bool:
    """Whether its own tree failed on dev, in a way that the brief can show and that broke no rule."""
    if attempt.verdict != "failed" or attempt.reason in VIOLATIONS or attempt.submitted or not attempt.number:
        return False
    jobs = (attempt.samples, attempt.stages.values(), attempt.check_runs)
    return any(each.reason for group in jobs for each in group)


def _failures_in_a_row(state: State, attempt: Attempt) -> int:
    """How many failed attempts end its lineage, counting itself."""
    parent = state.attempts[attempt.parent or 0]
    return 1 + _failures_in_a_row(state, parent) if parent.verdict == "failed" else 0


def _is_usable(state: State, attempt: Attempt) -> bool:
    return bool(attempt.verdict and attempt.tree) and state.has_lineage(attempt)
