"""A run without processes: the real state machine and decisions, on scores drawn from a model."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from autoresearch.judge import final, stopping, verifier
from autoresearch.judge.finding import Finding
from autoresearch.judge.samples import Wanted
from autoresearch.spec.evaluator import Evaluator
from autoresearch.spec.objective import Objective
from autoresearch.tracker import events
from autoresearch.tracker.state import State

# What is added to a tree's true score, given the attempt's number, the seed and the evaluations so far.
Noise = Callable[[int, int, int], float]

_EVALUATOR = Evaluator(name="model", command=["none"], metric="score", direction="maximize").model_dump()


@dataclass
class Simulation:
    """Each evaluation takes one second and proposals take none, so a `time` budget counts evaluations."""

    noise: Noise
    effect: Callable[[int], float]  # an attempt's true gain on its parent
    seed: int
    settings: dict[str, Any]  # of the objective
    by_case: Callable[[int], dict[str, float]] = lambda attempt: {}
    holdout_effect: Callable[[int], float] | None = None  # an attempt's true gain there, if there is one
    truth: list[float] = field(default_factory=list)
    holdout_truth: list[float] = field(default_factory=list)

    def run(self) -> State:
        table = {"goal": "More.", "evaluator": "model", "mutable": "**", "seed": self.seed} | self.settings
        objective = Objective.model_validate(table | {"proposer": {"kind": "command", "command": "none"}})
        evaluator = {"spec": _EVALUATOR, "digest": ""}
        start = events.RunStarted(
            "", "", objective.model_dump(), "", "", evaluator, "", "", "", None, "0", [], False
        )
        start.held_out.update({"holdout": ""} if self.holdout_effect else {})
        state = self.state = State(events.Entry(1, start))
        self._notes: dict[int, dict[str, Any]] = {}
        while not state.ending:
            step = loop_step(state, float(state.evaluations), self)
            if isinstance(step, Wanted):
                self._measure(step)
            else:
                self._apply(step)
                if isinstance(step, events.AttemptStarted):
                    parent = step.parent
                    self.truth.append(0 if parent is None else self.truth[parent] + self.effect(step.attempt))
                    if self.holdout_effect:
                        self.holdout_truth.append(
                            0
                            if parent is None
                            else self.holdout_truth[parent] + self.holdout_effect(step.attempt)
                        )
                    if parent is not None:
                        self._apply(events.Proposed(step.attempt, str(step.attempt)))
        return state

    def _apply(self, event: events.Event) -> None:
        self.state.apply(events.Entry(self.state.last.seq + 1, event, elapsed=self.state.evaluations))

    def _measure(self, wanted: Wanted) -> None:
        noise = self.noise(wanted.attempt, wanted.seed, self.state.evaluations)
        if wanted.split != "dev":
            secret = events.MeasuredHeldOut(
                wanted.attempt, str(wanted.attempt), "", wanted.split, wanted.seed, wanted.index, wanted.about
            )
            self._notes[id(secret)] = {"score": self.holdout_truth[wanted.attempt] + noise}
            self._apply(secret)
            return
        score = self.truth[wanted.attempt] + noise
        sample = events.Measured(
            tree=str(wanted.attempt), evaluator="", score=score, seconds=1, **vars(wanted)
        )
        self._notes[id(sample)] = self.by_case(wanted.attempt)
        self._apply(sample)

    def cases(self, sample: events.Event) -> dict[str, Any]:
        return self._notes[id(sample)]

    held_out = cases

    @property
    def true_gain(self) -> float:
        return self.truth[self.state.accepted[-1].number]


def loop_step(state: State, elapsed: float, notes: verifier.Notes) -> events.Event | Wanted:
    best = state.best.number if state.best else None
    for attempt in state.in_flight.values():
        match step := verifier.step(state, attempt, elapsed, notes):
            case Wanted():
                return step
            case Finding():
                return events.Checked(attempt.number, step.check, step.result, step.reason)
            case verifier.Ask():  # there is no diff to read
                return events.Checked(attempt.number, step.check, "passed")
        return events.Decided(attempt.number, step.verdict, step.reason, best)
    ending = stopping.ending(state, elapsed)
    if isinstance(ending, events.RunEnded) and state.best and not state.gain:
        return final.measure(state, state.best, elapsed, notes.cases) or ending
    return ending or events.AttemptStarted(len(state.attempts), best)


def noises(chance: random.Random) -> dict[str, Noise]:
    """Each has a mean of 0 and, in one evaluation, a standard deviation of 1 that pairing cannot remove."""
    phase = chance.uniform(0, 6.3)
    seeds: dict[object, float] = {}

    def fixed(key: object) -> float:
        return seeds.setdefault(key, chance.gauss(0, 1))

    def student(dof: int) -> float:
        return chance.gauss(0, 1) / math.sqrt(chance.gammavariate(dof / 2, 2) / (dof - 2))

    return {
        "Gaussian": lambda *_: chance.gauss(0, 1),
        "skewed": lambda *_: (math.exp(0.5) - chance.lognormvariate(0, 1)) / math.sqrt(math.e * (math.e - 1)),
        "heavy-tailed": lambda *_: student(3),
        "drifting": lambda _, __, step: chance.gauss(0, 1) + 3 * math.sin(phase + step / 30) + step / 100,
        "pass/fail, 20 cases": lambda *_: (
            (sum(chance.random() < 0.8 for _ in range(20)) - 16) / math.sqrt(3.2)
        ),
        "pass/fail, 1 case": lambda *_: chance.choice((-1.0, 1.0)),
        "mostly the seed's": lambda _, seed, __: 5 * fixed(seed) + chance.gauss(0, 1),
    }
