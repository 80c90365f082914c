"""Pairs of evaluations on a held-out split, and how that split is divided."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

from autoresearch.judge import protection, samples, sampling
from autoresearch.judge.cases import Cases
from autoresearch.judge.samples import Wanted
from autoresearch.judge.sampling import Average, Scored
from autoresearch.tracker.attempt import Attempt
from autoresearch.tracker.events import MeasuredHeldOut
from autoresearch.tracker.state import State

Results = Callable[[MeasuredHeldOut], dict[str, Any]]
_MANY_CASES = 20  # fewer are likely to be folds or categories, and not the rows of the file


class Notes(Protocol):
    """What stands beside the chain, and so is not in the state."""

    @property
    def cases(self) -> Cases: ...

    @property
    def held_out(self) -> Results: ...


def read(notes: Notes, sample: MeasuredHeldOut) -> Scored | None:
    result = notes.held_out(sample)
    return None if result["score"] is None else Scored(result["score"], result.get("cases", {}))


class HeldOutPairs:
    """Two trees on the same seeds, one right after the other. A side that failed is None."""

    def __init__(
        self, state: State, notes: Notes, split: str, purpose: str, new: Attempt, old: Attempt
    ) -> None:
        self._state, self._split, self._purpose, self._sides = state, split, purpose, (new, old)
        self.new, self.old = (
            [read(notes, each) for each in side.held_out_for(purpose, new.number)] for side in self._sides
        )
        self.scored = [(one, other) for one, other in zip(self.new, self.old, strict=False) if one and other]

    def __len__(self) -> int:
        return min(len(self.new), len(self.old))

    @property
    def half_done(self) -> bool:
        return len(self.new) != len(self.old)

    def next(self, part: str = "") -> Wanted:
        state, about = self._state, self._sides[0].number
        position = (self._purpose, about, len(self))
        old_first = samples.seed(state, "order", *position) % 2
        side = self._sides[len(self.new) > len(self.old) if self.half_done else old_first]
        seed = samples.fresh_seed(state, about, *position)
        return Wanted(side.number, self._purpose, about, len(self), seed, self._split, part)


def in_parts(state: State, split: str, cases: Cases) -> bool:
    """Whether the split's file is cut up, because the cases that the evaluator reports cannot give an interval."""
    first = state.attempts[0].sample
    if split not in state.start.rows or (split == "holdout" and not state.start.reserved):
        return False
    assert first and first.score is not None
    return needs_parts(Scored(first.score, cases(first)))


def needs_parts(on_dev: Scored) -> bool:
    return len(on_dev.cases) < _MANY_CASES or not sampling.average_of([on_dev])


def is_dev_again(state: State, on_dev: Mapping[str, float], held_out: Sequence[Mapping[str, float]]) -> bool:
    """By the baseline's cases. So it is when the evaluator reads a file of its own, whatever split it is given."""
    telling = len(on_dev) >= _MANY_CASES and len(set(on_dev.values())) > 1
    copied = "public" in protection.gaps(state.confinements)
    return copied or (telling and all(each == on_dev for each in held_out))


def holdout_average(state: State, notes: Notes) -> Average | None:
    """How the holdout's score follows from its cases, if it does and there are enough of them to divide.

    The baseline's first result settles it for the whole run, so that no candidate can change what the gate sees.
    """
    taken = (each for group in state.attempts[0].held_out.values() for each in group)
    results = (read(notes, each) for each in taken if each.split == "holdout" and not each.part)
    first = next(filter(None, results), None)
    return sampling.average_of([first]) if first and sampling.divide(first.cases) else None
