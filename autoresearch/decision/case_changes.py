"""Which cases of a tree fail on dev, and which ones an attempt fixed or broke."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from autoresearch.decision import case_results, samples
from autoresearch.record.attempt import Attempt
from autoresearch.record.events import Measured
from autoresearch.record.state import State

_SAMPLES = 8  # of each tree
_BY_CHANCE = 0.05  # of calling any case fixed or broken where the two trees are alike


@dataclass(frozen=True)
class Changes:
    now_pass: list[str] = field(default_factory=list)
    now_fail: list[str] = field(default_factory=list)
    beyond_noise: bool = False  # so they were fixed and broken


def failing(
    scores: Mapping[str, float], feedback: Mapping[str, str], higher_is_better: bool = True
) -> dict[str, str]:
    """Each failing case's feedback. Where scores are graded, a case fails if it has feedback and no full marks."""
    graded, full_marks = not case_results.is_pass_fail(scores), float(higher_is_better)
    has_full_marks = not higher_is_better or max(scores.values(), default=0) <= 1
    return {
        id: feedback.get(id, "")
        for id, score in scores.items()
        if not (has_full_marks and score == full_marks) and (feedback.get(id) or not graded)
    }


def failing_in(
    state: State,
    sample: Measured | None,
    cases: case_results.Cases,
    feedback: Callable[[Measured], dict[str, str]],
) -> dict[str, str]:
    if not (sample and (scores := cases(sample))):
        return {}
    return failing(scores, feedback(sample), case_results.higher_is_better(state, [sample], lambda _: scores))


def against_parent(state: State, attempt: Attempt, cases: case_results.Cases) -> Changes:
    """Of cases that pass or fail."""
    if attempt.parent is None or attempt.score is None:
        return Changes()
    trees = (attempt, state.attempts[attempt.parent])
    taken = [[each for each in tree.samples if each.score is not None][:_SAMPLES] for tree in trees]
    if not (all(taken) and case_results.is_pass_fail(cases(taken[0][0]))):
        return Changes()
    new, old = ([cases(each) for each in side] for side in taken)
    if not all(map(case_results.is_pass_fail, (*new, *old))):
        return Changes()
    passed = float(case_results.higher_is_better(state, taken[1][:1], cases))
    return between(new, old, passed, steady=samples.known_noise(state) == 0)


def between(
    new: list[dict[str, float]], old: list[dict[str, float]], passed: float = 1.0, *, steady: bool
) -> Changes:
    """A case is named if each tree always gave the same.

    `steady` says that the evaluator's score has repeated exactly. Its cases may vary all the same.
    """
    after, before = case_results.by_id(new), case_results.by_id(old)
    shared = [id for id in before if id in after]
    flipped = [id for id in shared if set(after[id]).isdisjoint(before[id])]
    varying = sum(len(set(after[id])) > 1 or len(set(before[id])) > 1 for id in shared)
    # A case that is a toss of a coin flips so cleanly in 2 of its 2^n outcomes, and one more may be unseen.
    by_chance = (varying + 1) * 2.0 ** (1 - 2 * min(len(new), len(old)))
    return Changes(
        [id for id in flipped if after[id][0] == passed],
        [id for id in flipped if after[id][0] != passed],
        (steady and not varying) or by_chance <= _BY_CHANCE,
    )
