"""What the public functions return: the documents of `--json`, whose main keys are also typed attributes."""

from functools import cache
from typing import TYPE_CHECKING, Any, Literal, get_args, get_type_hints

from autoresearch.util.values import Verdict


class TypedDocument(dict[str, Any]):
    if not TYPE_CHECKING:  # so that a misspelt attribute is a type error

        def __getattr__(self, name):
            if name not in self:
                raise AttributeError(f"{type(self).__name__} has no {name!r}")
            kind, value = _nested(type(self)).get(name), self[name]
            return kind(value) if kind and value is not None else value


@cache
def _nested(kind: type[TypedDocument]) -> dict[str, type[TypedDocument]]:
    return {
        name: each
        for name, hint in get_type_hints(kind).items()
        for each in (hint, *get_args(hint))
        if isinstance(each, type) and issubclass(each, TypedDocument)
    }


class Gain(TypedDocument):
    """The best over the baseline, in the metric's units and positive when better, with its 95% interval."""

    attempt: int
    estimate: float
    low: float | None  # None where no honest interval exists
    high: float | None
    proven: bool
    scope: Literal["held_out", "repeats", "exact", "searched"]
    split: Literal["dev", "holdout", "sealed", "left_out"]
    rests_on: str | None
    why_unproven: str | None
    remedy: str | None
    dev: "Gain | None"  # where the figures above are from another split
    pairs: int
    baseline: float | None
    best: float | None


class BaselineScore(TypedDocument):
    score: float | None


class BestScore(TypedDocument):
    attempt: int | None
    score: float | None  # the one that selection saw, and so optimistic


class Status(TypedDocument):
    run: str
    state: Literal["running", "interrupted", "stopped", "halted", "finished"]
    reason: str | None
    detail: str | None
    attempts: int
    evaluations: int
    pid: int | None
    host: str | None  # where that process is, unless it is on this host
    baseline: BaselineScore
    best: BestScore
    gain: Gain | None
    unconfirmed: list[int]
    metric: str
    direction: Literal["minimize", "maximize"]
    elapsed: float
    cost: float | None
    tokens: float | None
    sandbox: str
    tracker: str
    checkout: str
    commit: str
    head: str


class Attempt(TypedDocument):
    attempt: int
    parent: int | None
    verdict: Verdict | None
    reason: str | None
    detail: str | None
    score: float | None
    paths: list[str]
    hypothesis: str | None
    proposer: str | None  # None for the baseline and a submission
    tree: str | None
    flags: list[str]
    confirmed: bool | None  # of a keep
    won_on: Literal["tie_break", "constraints"] | None  # of a keep that was not for its score
    together: list[int]  # the close calls whose changes it was judged with
    kept_with: int | None  # the attempt that was kept with this one's change in it


class Export(TypedDocument):
    run: str
    attempt: int
    form: Literal["branch", "apply", "patch", "dir", "artifacts"]
    target: str
    commit: str | None
    merged: bool
    score: float | None
    gain: Gain | None
    unconfirmed: list[int]
