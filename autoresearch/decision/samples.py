"""Samples on dev: their seeds, their pairs, and the noise that they show. No clock or run id plays a part."""

import hashlib
import json
import math
from collections.abc import Sized
from dataclasses import dataclass
from itertools import islice
from typing import Any, Generic, TypeVar

from autoresearch.config import timing
from autoresearch.decision import duet, statistics
from autoresearch.decision.statistics import Noise
from autoresearch.record.attempt import CASES, CONFIRM, FINAL, GAIN_ON, PAIRED, REPEAT, SEARCH, TIE, Attempt
from autoresearch.record.events import Measured, MeasuredHeldOut
from autoresearch.record.state import State

Result = TypeVar("Result")

_ENOUGH_PAIRS = 4  # degrees of freedom, before the pairs alone say what the noise is
_TREES = 50  # until then, the repeats of so many of the latest accepted trees say it


@dataclass(frozen=True)
class MeasurementRequest:
    """A measurement of `attempt`'s tree that a decision about attempt `about` needs."""

    attempt: int
    purpose: str
    about: int
    index: int
    seed: int
    split: str = "dev"
    part: str = ""  # of a held-out split's file; by default all of it
    may_stop: bool = False  # under `stop_early`

    @property
    def position(self) -> dict[str, Any]:
        """The fields that the `Measured` event for it must have."""
        return {name: value for name, value in vars(self).items() if name not in ("part", "may_stop")}


def seed(state: State, *position: object) -> int:
    """A 31-bit seed that depends only on the objective's seed, the start tree and `position`."""
    text = json.dumps([state.config.seed, state.start.tree, *position])
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:4]) >> 1


def gain(state: State, score: float, over: float) -> float:
    """How much better `score` is than `over`. Negative if it is worse."""
    return state.gain_of(score, over)


def minimizes(state: State) -> bool:
    return state.config.evaluator.direction == "minimize"


def timed(state: State) -> bool:
    """Whether the evaluator certainly measures a time."""
    return timing.is_certain(state.config.evaluator)


def reports_a_time(state: State) -> bool:
    """Whether the metric is a time or a speed, as far as its name or unit shows."""
    first = state.attempts[0].sample if state.attempts else None
    return timed(state) or timing.is_likely(state.config.evaluator.metric, first.unit if first else "")


def rests_on_a_time(state: State) -> bool:
    """Whether a cache across repeated inputs could raise the score."""
    return reports_a_time(state) or state.config.evaluator.timed


def next_request(state: State, attempt: Attempt, purpose: str, about: int) -> MeasurementRequest:
    """The tree's next sample for this purpose, on a seed that is new to it."""
    index = len(attempt.samples_for(purpose, about))
    return MeasurementRequest(
        attempt.number, purpose, about, index, fresh_seed(state, about, "dev", purpose, about, index)
    )


def fresh_seed(state: State, about: int, *position: object) -> int:
    """As `seed`, but different after each merge: the attempt got that far by doing well on the old seeds."""
    merges = len(state.attempts[about].merges)
    return seed(state, *position, merges) if merges else seed(state, *position)


class BasePairs(Generic[Result]):
    """Two trees measured on the same seeds, one right after the other."""

    new: list[Result]
    old: list[Result]
    scored: Sized  # the pairs in which both sides have a score

    def __init__(self, state: State, purpose: str, new: Attempt, old: Attempt) -> None:
        self._state, self._purpose, self._sides, self._about = state, purpose, (new, old), new.number

    def __len__(self) -> int:
        return min(len(self.new), len(self.old))

    @property
    def half_done(self) -> bool:
        return len(self.new) != len(self.old)

    @property
    def failed(self) -> int:
        return len(self) - len(self.scored)

    def _next_side(self) -> Attempt:
        """A coin decides which tree goes first, so that drift and warm-up favour neither."""
        if self.half_done:
            return self._sides[len(self.new) > len(self.old)]
        return self._sides[seed(self._state, "order", self._purpose, self._about, len(self)) % 2]


class Pairs(BasePairs[Measured]):
    """The pairs on dev that have one purpose."""

    def __init__(self, state: State, purpose: str, new: Attempt, old: Attempt) -> None:
        super().__init__(state, purpose, new, old)
        self.new, self.old = (side.samples_for(purpose, new.number) for side in (new, old))
        self.scored: list[tuple[Measured, Measured]] = [
            (one, other)
            for one, other in zip(self.new, self.old, strict=False)
            if one.score is not None and other.score is not None
        ]
        sign = gain(state, 1, 0)
        self.differences = [sign * ((one.score or 0) - (other.score or 0)) for one, other in self.scored]

    def next(self) -> MeasurementRequest:
        return next_request(self._state, self._next_side(), self._purpose, self._about)


def keeps_before(state: State, attempt: Attempt) -> list[Attempt]:
    """The accepted attempts, up to the one that it has to beat."""
    return state.accepted[: [each.number for each in state.accepted].index(attempt.incumbent or 0) + 1]


def anchor(state: State, attempt: Attempt) -> Attempt:
    """The last of those that did not win on `tie_break`."""
    return next(each for each in reversed(keeps_before(state, attempt)) if each.won_on != "tie_break")


def partner(state: State, wanted: MeasurementRequest) -> Attempt | None:
    """The attempt whose tree is the other half of the pair. None if `wanted` is not half of one."""
    about = state.attempts[wanted.about]
    if wanted.purpose not in PAIRED:
        return None
    if wanted.attempt != about.number:
        return about
    if wanted.purpose == TIE:
        return anchor(state, about)
    return state.attempts[0 if wanted.purpose in (CASES, FINAL, *GAIN_ON.values()) else about.incumbent or 0]


def first_half(state: State, wanted: MeasurementRequest) -> Measured | MeasuredHeldOut | None:
    """The recorded half of the pair that `wanted` completes, if there is one."""
    if (other := partner(state, wanted)) is None:
        return None
    key = (wanted.purpose, wanted.about)
    taken = other.groups.get(key) or other.held_out.get(key) or []
    return taken[wanted.index] if wanted.index < len(taken) else None


def recent(attempt: Attempt, count: int) -> list[Measured]:
    """A tree's latest scored samples that selection may use. Half of a duet says little without the other."""
    usable = (each for each in reversed(attempt.samples) if each.purpose in (SEARCH, REPEAT, CONFIRM))
    return list(islice((each for each in usable if each.score is not None and not each.duet), count))[::-1]


def unselected(attempt: Attempt, count: int) -> list[Measured]:
    """As `recent`, without the first score of a keep, which was picked for being good."""
    return [sample for sample in recent(attempt, count) if sample.purpose != SEARCH or not attempt.number]


def scores(samples: list[Measured]) -> list[float]:
    return [sample.score for sample in samples if sample.score is not None]


def by_seed(attempt: Attempt) -> list[float]:
    """One score for each seed that the tree has had."""
    return list({each.seed: each.score for each in attempt.samples if each.score is not None}.values())


def matched(state: State, attempt: Attempt, rival: Attempt) -> list[tuple[Measured, Measured]]:
    """The attempt's samples, each with its rival's on the same seed."""
    first = attempt.sample
    assert first
    twins = [each for each in rival.samples if each.seed == first.seed and each.score is not None]
    return Pairs(state, CONFIRM, attempt, rival).scored or [(first, each) for each in twins[:1]]


def gains(state: State, attempt: Attempt, rival: Attempt) -> list[float]:
    """The gains in all the pairs that the attempt's tree has had with its rival, also in earlier attempts."""
    # Under `strict` each test has its own share of the error rate, so it may not build on another.
    shared = state.config.selection.rule == "confirm" and attempt.tree
    earlier = state.earlier_pairs.get((shared, rival.number), []) if shared else []
    return [*earlier, *Pairs(state, CONFIRM, attempt, rival).differences]


def paired_noise(state: State, *trees: Attempt) -> Noise | None:
    """The noise of one pair's difference, once enough pairs have shown it. `trees` say if that is a duet."""
    together = duet.is_used(state, *trees)

    def differences(number: int) -> list[float]:
        new = state.attempts[number]
        pairs = Pairs(state, CONFIRM, new, state.attempts[new.incumbent or 0])
        found = zip(pairs.differences, pairs.scored, strict=True)
        return [difference for difference, (half, _) in found if half.duet == together]

    noise = statistics.pooled_noise(map(differences, reversed(state.tested)))
    if noise.dof >= _ENOUGH_PAIRS:
        return noise
    return Noise(state.duet.noise_in_duet or 0, duet.TRIAL_PAIRS) if together and state.duet else None


def noise(state: State, *trees: Attempt) -> Noise:
    """The noise of one pair. Until there are pairs it comes from single trees' repeats, and may be too high."""
    if paired := paired_noise(state, *trees):
        return paired
    spread = statistics.pooled_noise(
        scores(unselected(attempt, 20)) for attempt in reversed(_repeated(state))
    )
    return spread._replace(sd=spread.sd * math.sqrt(2))


def known_noise(state: State) -> float | None:
    """The standard deviation of one pair, or None until a tree has been measured twice."""
    if not state.scores_vary:
        return 0.0 if any(len(unselected(each, 2)) > 1 for each in _repeated(state)) else None
    found = noise(state)
    return found.sd if found.dof else None


def _repeated(state: State) -> list[Attempt]:
    """The baseline always counts: in a run without noise no other tree is measured as often."""
    return [*state.accepted[:1], *state.accepted[max(len(state.accepted) - _TREES, 1) :]]
