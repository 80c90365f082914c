"""A run without processes: the real state machine and decisions, on scores drawn from a model."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from autoresearch.config.evaluator import Evaluator
from autoresearch.config.objective import Objective
from autoresearch.decision import budget, final_gain, samples, schedule, stopping
from autoresearch.decision.case_results import Scored
from autoresearch.decision.close_calls import SecondLook
from autoresearch.decision.keep_checks import CheckRequest, CheckResult
from autoresearch.decision.samples import MeasurementRequest
from autoresearch.decision.scope import Claim
from autoresearch.record import events
from autoresearch.record.attempt import Attempt
from autoresearch.record.state import State
from autoresearch.util.values import Decision

# What is added to a tree's true score, given the attempt's number, the seed and the evaluations so far.
Noise = Callable[[int, int, int], float]

_EVALUATOR = Evaluator(name="model", command=["none"], metric="score", direction="maximize").model_dump()


@dataclass
class Simulation:
    """Each evaluation takes one second, so a `time` budget counts evaluations, and so does `proposal`."""

    noise: Noise
    effect: Callable[[int], float]  # an attempt's true gain on its parent
    seed: int
    settings: dict[str, Any]  # of the objective
    by_case: Callable[[int], dict[str, float]] = lambda attempt: {}
    holdout_effect: Callable[[int], float] | None = None  # an attempt's true gain there, if there is one
    conflicts: float = 0.0  # the share of merges
    rows: dict[str, int] = field(default_factory=dict)  # of a holdout that can be cut into parts
    proposal: float = 0.0  # seconds that each takes, with one worker
    spare: bool = True  # whether evaluations can run meanwhile
    strategy: str = "best"  # so that an attempt's own effect is what a rule has to find
    truth: list[float] = field(default_factory=list)
    holdout_truth: list[float] = field(default_factory=list)

    def run(self) -> State:
        table = {"goal": "More.", "evaluator": "model", "mutable": "**", "seed": self.seed} | self.settings
        table["search"] = {"strategy": self.strategy} | self.settings.get("search", {})
        single = {} if "proposers" in table else {"proposer": {"kind": "command", "command": "none"}}
        objective = Objective.model_validate(table | single)
        evaluator = {"spec": _EVALUATOR, "digest": "", "environment": {}}
        start = events.RunStarted(
            "", "", objective.model_dump(), "", "", evaluator, "", "", "", None, "0", [], False
        )
        if self.holdout_effect:
            reserved = objective.selection.final_pairs != 0
            start = replace(start, held_out={"holdout": ""}, reserved=reserved, rows=self.rows)
        state = self.state = State(events.Entry(1, start))
        self._notes: dict[int, dict[str, Any]] = {}
        self._thinking = 0.0  # seconds of it without an evaluation
        self.effects: list[float] = []  # of each attempt's own change
        turns = random.Random(f"turns {self.seed}")
        while not state.ending:
            match step := schedule.onward(state, self._elapsed):
                case None:  # a worker is picked at random
                    self._advance(turns.choice(list(state.in_flight.values())), turns)
                case MeasurementRequest():
                    self._measure(step)
                case events.AttemptStarted():
                    self._start(step)
                case SecondLook():
                    self._look_again(step)
                case events.Reopened():
                    self.truth[step.attempt] = self._merged_truth((step.attempt, *step.together))
                    self._apply(step)
                case events.RunEnded():
                    if state.best:
                        self._measure_gain(state.best)
                    self._apply(step)
        return state

    @property
    def _elapsed(self) -> float:
        return self.state.evaluations / budget.workers(self.state) + self._thinking

    def _measure_gain(self, best: Attempt) -> None:
        state = self.state
        while step := schedule.next_gain_step(state, best, self._elapsed, self, on_holdout=state.gated):
            if isinstance(step, MeasurementRequest):
                self._measure(step)
            else:
                self._apply(step)

    @property
    def claim(self) -> Claim | None:
        return final_gain.headline(self.state, self)

    def _start(self, event: events.AttemptStarted) -> None:
        self._apply(event)
        for truth, effect in ((self.truth, self.effect), (self.holdout_truth, self.holdout_effect)):
            truth.append(
                truth[event.parent] + effect(event.attempt) if effect and event.parent is not None else 0
            )
        self.effects.append(self.truth[-1] - self.truth[event.parent or 0])

    def _propose(self, attempt: Attempt) -> None:
        until = self._elapsed + self.proposal
        while (
            self.spare and self._elapsed < until and (look := schedule.meanwhile(self.state, self._elapsed))
        ):
            self._look_again(look)
        self._thinking += max(until - self._elapsed, 0)
        if stopping.spent(self.state, self._elapsed) and self.proposal:
            self._apply(schedule.decided(self.state, attempt, Decision("failed", "out_of_budget")))
        else:
            self._apply(events.Proposed(attempt.number, str(attempt.number), seconds=self.proposal))

    def _merged_truth(self, numbers: tuple[int, ...]) -> float:
        return self.true_gain + sum(self.effects[number] for number in numbers)

    def _look_again(self, look: SecondLook) -> None:
        state, (first, *others) = self.state, look.attempts
        best, now = state.accepted[-1].number, int(self._elapsed)
        same = not others and state.attempts[first].parent == best
        tree = str(first) if same else f"{sorted(look.attempts)} on {best}"
        seed = samples.seed(state, "second look", state.evaluations)
        scores = [
            self._merged_truth(look.attempts) + self.noise(first, seed, now),
            self.true_gain + self.noise(best, seed, now + 1),
        ]
        self._apply(events.Remeasured(first, others, best, tree, scores, seconds=2))

    def _advance(self, attempt: Attempt, chance: random.Random) -> None:
        """Take the attempt as far as its next measurement."""
        state = self.state
        if not attempt.tree:
            self._propose(attempt)
        while not attempt.verdict:
            match step := schedule.advance(state, attempt, self._elapsed, self):
                case MeasurementRequest():
                    self._measure(step)
                    return
                case CheckResult():
                    self._apply(schedule.checked(attempt, step))
                case CheckRequest():  # there is no diff to read
                    self._apply(schedule.checked(attempt, CheckResult(step.check)))
                case Decision():
                    self._apply(schedule.decided(state, attempt, step))
                case schedule.Merge():
                    self._merge(attempt, step.trees, step.trees and chance.random() < self.conflicts)
                case _:
                    return

    def _merge(self, attempt: Attempt, trees: bool, conflict: bool) -> None:
        """In a merge the true gains of both trees add up."""
        number, onto = attempt.number, self.state.accepted[-1].number
        tree = f"{number} on {onto}" if trees and not conflict else None
        for truth in (self.truth, self.holdout_truth) if tree else ():
            truth[number] += truth[onto] - truth[attempt.parent or 0]
        self._apply(events.Merged(number, onto, tree, ["file"] if conflict else []))

    def _apply(self, event: events.Event) -> None:
        self.state.apply(events.Entry(self.state.last.seq + 1, event, elapsed=self._elapsed))

    def _measure(self, wanted: MeasurementRequest) -> None:
        (score, cases, _), tree = self.score(wanted), str(self.state.attempts[wanted.attempt].tree)
        sample: events.Event
        if wanted.split == "dev":
            sample = events.Measured(tree=tree, evaluator="", score=score, seconds=1, **wanted.position)
            self._notes[id(sample)] = dict(cases)
        else:
            sample = events.MeasuredHeldOut(
                tree=tree, evaluator="", seconds=1, part=wanted.part, **wanted.position
            )
            self._notes[id(sample)] = {"score": score, "cases": cases}
        self._apply(sample)

    def score(self, wanted: MeasurementRequest) -> Scored:
        noise = self.noise(wanted.attempt, wanted.seed, int(self._elapsed))
        if wanted.split == "dev":
            return Scored(self.truth[wanted.attempt] + noise, self.by_case(wanted.attempt))
        return Scored(self.holdout_truth[wanted.attempt] + noise, {})

    def cases(self, sample: events.Event) -> dict[str, Any]:
        return self._notes[id(sample)]

    held_out = cases

    def is_kept(self, attempt: Attempt) -> bool:
        return attempt.verdict == "kept" or attempt.kept_with is not None

    @property
    def true_gain(self) -> float:
        return self.truth[self.state.accepted[-1].number]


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
