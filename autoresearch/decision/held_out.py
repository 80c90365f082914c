"""Pairs of evaluations on a held-out split, and how that split is divided."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Protocol

from autoresearch.datasets import parts
from autoresearch.decision import protection, samples, sampling, statistics
from autoresearch.decision.cases import Cases
from autoresearch.decision.samples import MeasurementRequest
from autoresearch.decision.sampling import Average, Scored
from autoresearch.record.attempt import Attempt
from autoresearch.record.events import MeasuredHeldOut
from autoresearch.record.state import State

Results = Callable[[MeasuredHeldOut], dict[str, Any]]
Side = list[Scored | None]
Cased = Mapping[str, float]
_MANY_CASES = 20  # fewer are likely to be folds or categories, and not the rows of the file


class Notes(Protocol):
    """What stands beside the chain, and so is not in the state."""

    @property
    def cases(self) -> Cases: ...

    @property
    def held_out(self) -> Results: ...


def read(notes: Notes, sample: MeasuredHeldOut) -> Scored | None:
    result = notes.held_out(sample)
    return (
        None
        if result["score"] is None
        else Scored(result["score"], result.get("cases", {}), result.get("unit", ""))
    )


def in_one_unit(new: Iterable[Scored | None], old: Iterable[Scored | None]) -> tuple[Side, Side]:
    """A score in another unit than the older tree's first is no score."""
    sides = list(new), list(old)
    unit = next((each.unit for each in sides[1] if each), None)
    one, other = ([each if each and unit in (None, each.unit) else None for each in side] for side in sides)
    return one, other


class HeldOutPairs:
    """Two trees on the same seeds, one right after the other. A side that failed is None."""

    def __init__(
        self, state: State, notes: Notes, split: str, purpose: str, new: Attempt, old: Attempt
    ) -> None:
        self._state, self._split, self._purpose, self._sides = state, split, purpose, (new, old)
        self.new, self.old = in_one_unit(
            *([read(notes, each) for each in side.held_out_for(purpose, new.number)] for side in self._sides)
        )
        self.scored = [(one, other) for one, other in zip(self.new, self.old, strict=False) if one and other]

    def __len__(self) -> int:
        return min(len(self.new), len(self.old))

    @property
    def half_done(self) -> bool:
        return len(self.new) != len(self.old)

    def next(self, part: str = "") -> MeasurementRequest:
        state, about = self._state, self._sides[0].number
        position = (self._purpose, about, len(self))
        old_first = samples.seed(state, "order", *position) % 2
        side = self._sides[len(self.new) > len(self.old) if self.half_done else old_first]
        seed = samples.fresh_seed(state, about, *position)
        return MeasurementRequest(side.number, self._purpose, about, len(self), seed, self._split, part)


def in_parts(state: State, split: str, cases: Cases, *others: Attempt) -> bool:
    """Whether the split's file is cut up, because the cases that the evaluator reports cannot give an interval.

    The baseline on dev settles it for the gate. A metric that is their mean there may not be for `others`.
    """
    if split not in state.start.rows or (split == "holdout" and not state.start.reserved):
        return False
    firsts = filter(None, (each.sample for each in (state.attempts[0], *others)))
    return needs_parts([Scored(first.score or 0, cases(first)) for first in firsts])


def needs_parts(on_dev: Sequence[Scored]) -> bool:
    return len(on_dev[0].cases) < _MANY_CASES or not sampling.average_of(on_dev)


def is_dev_again(state: State, *trees: tuple[Cased, Sequence[Cased]]) -> bool:
    """So it is when the evaluator reads a file of its own, whatever split it is given.

    Each tree has its cases on dev, and those of its held-out evaluations. The same ids are the same cases,
    unless their values show otherwise.
    """
    return "public" in protection.gaps(state.confinements) or all(
        len(on_dev) >= _MANY_CASES
        and all(each.keys() == on_dev.keys() for each in held_out)
        and not sampling.stands_apart(on_dev, held_out)
        for on_dev, held_out in trees
    )


def ignores_parts(state: State, on_parts: Sequence[float]) -> bool:
    """By the baseline's scores. Small parts must differ by more than its noise, unless the code plainly reads them."""
    noise = statistics.sd(samples.by_seed(state.attempts[0]))
    return not state.start.reads_data and statistics.sd(on_parts) <= 2 * noise


def depends_on_size(on_more: float, on_parts: Sequence[float], share: float) -> bool:
    """Whether a tree's scores on parts are unlike its score on more such cases, as an average and as a sum.

    A part has this `share` of as many cases. So it is when the command trains on the file that it is given.
    """
    mean, error = statistics.mean(on_parts), statistics.sd(on_parts) * math.sqrt(1 / len(on_parts) + share)
    return all(abs(mean - like) > max(4 * error, 0.15 * abs(like)) for like in (on_more, on_more * share))


def first_result(state: State, split: str, notes: Notes, part: str = "") -> Scored | None:
    """The baseline's first result on the split, or on that part of it."""
    taken = (each for group in state.attempts[0].held_out.values() for each in group)
    results = (read(notes, each) for each in taken if each.split == split and each.part == part)
    return next(filter(None, results), None)


def holdout_average(state: State, notes: Notes) -> Average | None:
    """How the holdout's score follows from its cases, if it does and there are enough of them to divide.

    The baseline's first result settles it for the whole run, so that no candidate can change what the gate sees.
    """
    first = first_result(state, "holdout", notes)
    return sampling.average_of([first]) if first and parts.divide(first.cases) else None
