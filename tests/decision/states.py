"""Builds a run's state from events, without processes or files."""

from autoresearch.config.evaluator import Evaluator
from autoresearch.config.objective import Objective
from autoresearch.decision import schedule
from autoresearch.decision.case_results import Scored
from autoresearch.decision.samples import MeasurementRequest
from autoresearch.record import events
from autoresearch.record.state import State
from autoresearch.util.values import Decision

GREEDY = {"rule": "greedy"}
HOLDOUT = {"held_out": {"holdout": "digest"}, "reserved": True}


class Run:
    """A higher score is better, and an evaluation takes one second. It also serves as the decisions' `notes`."""

    def __init__(self, evaluator=None, start=None, **objective):
        spec = {"name": "e", "command": ["none"], "metric": "score", "direction": "maximize"}
        table = {
            "goal": "More.",
            "evaluator": "e",
            "mutable": "**",
            "proposer": {"kind": "command", "command": "none"},
        }
        spec = Evaluator.model_validate(spec | (evaluator or {})).model_dump()
        started = events.RunStarted(
            run="run",
            version="",
            objective=Objective.model_validate(table | objective).model_dump(),
            objective_digest="",
            objective_path="",
            evaluator={"spec": spec, "digest": "", "environment": {}},
            evaluator_digest="",
            checkout="",
            commit="",
            branch=None,
            tree="tree 0",
            protected=[],
            redirect_imports=False,
            **start or {},
        )
        self.state = State(events.Entry(1, started))
        self.requests = []  # every measurement so far
        self._notes = {}

    def cases(self, sample):
        return self._notes[id(sample)]

    held_out = cases

    def add(self, event):
        self.state.apply(events.Entry(self.state.last.seq + 1, event))
        return event

    def begin(self, parent=None):
        """An attempt without a proposal yet. Its parent is the best, unless one is given."""
        parent = parent or self.state.best
        self.add(events.AttemptStarted(len(self.state.attempts), parent and parent.number))
        return self.state.attempts[-1]

    def propose(self, parent=None, **fields):
        attempt = self.begin(parent)
        if attempt.number:
            self.add(events.Proposed(attempt.number, **{"tree": f"tree {attempt.number}"} | fields))
        return attempt

    def measure(self, wanted, result, **fields):
        """`result` is a score, a `Scored`, or None for a crash."""
        score, cases, unit = result if isinstance(result, Scored) else (result, {}, "")
        fields |= {"tree": self.state.attempts[wanted.attempt].tree, "evaluator": "", "seconds": 1}
        if wanted.split == "dev":
            reason = "crash" if score is None else None
            sample, note = events.Measured(score=score, reason=reason, **wanted.position, **fields), cases
        else:
            sample = events.MeasuredHeldOut(part=wanted.part, **wanted.position, **fields)
            note = {"score": score, "cases": cases, "unit": unit}
        self._notes[id(sample)] = note
        self.requests.append(wanted)
        self.add(sample)

    def candidate(self, result, parent=None, **fields):
        """An attempt in flight, with its first measurement."""
        attempt = self.propose(parent)
        self.measure(MeasurementRequest(attempt.number, "search", attempt.number, 0, 0), result, **fields)
        return attempt

    def repeat(self, attempt, *results):
        """More samples of a tree, each on a new seed, for the latest attempt."""
        about = len(self.state.attempts) - 1
        for result in results:
            index = len(attempt.samples_for("repeat", about))
            self.measure(
                MeasurementRequest(attempt.number, "repeat", about, index, len(self.requests)), result
            )

    def decide(self, attempt, verdict, reason=None):
        self.add(schedule.decided(self.state, attempt, Decision(verdict, reason)))
        return attempt

    def baseline(self, result, *repeats, **fields):
        attempt = self.candidate(result, **fields)
        self.repeat(attempt, *repeats)
        self.decide(attempt, "baseline")
        return self

    def keep(self, result):
        return self.decide(self.candidate(result), "kept")

    def reject(self, result, reason="not_better", parent=None):
        return self.decide(self.candidate(result, parent), "rejected", reason)

    def crash(self, parent=None):
        return self.decide(self.candidate(None, parent), "failed", "crash")

    def answer(self, ask, evaluate):
        """Make each measurement that `ask()` wants, with the result `evaluate(request)`. Returns its last answer."""
        while isinstance(step := ask(), MeasurementRequest):
            self.measure(step, evaluate(step))
        return step

    def count(self, purpose):
        return sum(each.purpose == purpose for each in self.requests)


def by_attempt(*results):
    """An evaluator that always gives attempt N the Nth result."""
    return lambda wanted: results[wanted.attempt]


def passing(share, split="dev", count=200):
    """Pass/fail cases. A tree with a larger share passes all that one with a smaller share does."""
    cases = {f"{split}{n}": float(n * 0.618034 % 1 < share) for n in range(count)}
    return Scored(sum(cases.values()) / count, cases)
