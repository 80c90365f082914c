"""Make the measurements that the decisions ask for, and record them."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TypeVar

from autoresearch.config.secrets import Secrets
from autoresearch.decision import samples, schedule, selection
from autoresearch.decision.samples import MeasurementRequest
from autoresearch.decision.selection import StageRequest, broken_constraint
from autoresearch.errors import Halt
from autoresearch.evaluation import machine_faults
from autoresearch.evaluation.artifacts import Artifacts
from autoresearch.evaluation.executor import EvaluationJob, Executor, SlotLost, WorkspaceKey
from autoresearch.evaluation.local import EvaluatorSetup
from autoresearch.evaluation.results import Result, unit_in_log
from autoresearch.evaluation.workspace import Evaluation
from autoresearch.record import events, ledger
from autoresearch.record.attempt import ECHO, FINAL, GAIN_ON, SEARCH, VERIFY, Attempt
from autoresearch.record.writer import Tracker
from autoresearch.search.backend import Backend, evaluator_setup
from autoresearch.search.monitor import Monitor
from autoresearch.search.sandboxes import Sandboxes
from autoresearch.search.slots import SlotQueue
from autoresearch.search.threads import OutOfBudget
from autoresearch.util import files
from autoresearch.util.text import listing
from autoresearch.util.values import Decision

T = TypeVar("T")

_NOTICEABLE_SLEEP = 5.0  # seconds
_CACHED_ANCESTORS = 50


@contextmanager
def open_measurer(
    tracker: Tracker, checkout: Path, backend: Backend, monitor: Monitor
) -> Iterator["Measurer"]:
    """The calling thread holds the loop's lock for as long as this is open."""
    sandboxes = backend.sandboxes(tracker.state, tracker.folder, checkout)
    setup = evaluator_setup(tracker, checkout, sandboxes, monitor)
    with monitor.lock.held(), closing(backend.executor(tracker, setup, sandboxes, monitor)) as executor:
        yield Measurer(tracker, executor, setup, sandboxes, monitor)


class Measurer:
    """All workers share one. Each keeps its slot from one measurement to the next, until it releases it."""

    def __init__(
        self,
        tracker: Tracker,
        executor: Executor,
        setup: EvaluatorSetup,
        sandboxes: Sandboxes,
        monitor: Monitor,
    ) -> None:
        self._tracker, self._state, self._evaluator = tracker, tracker.state, tracker.state.config.evaluator
        self.executor, self.setup, self.sandboxes, self._monitor = executor, setup, sandboxes, monitor
        self.secrets = Secrets(setup.secrets)
        self._slots = SlotQueue(executor, monitor)
        self._artifacts = Artifacts(tracker.folder.artifacts)

    def release_slot(self) -> None:
        self._slots.release()

    def back_off(self, attempt: Attempt) -> bool:
        """As `Monitor.back_off`, without keeping a slot from others meanwhile."""
        return self._monitor.back_off(attempt, self.release_slot)

    def measure(self, request: MeasurementRequest) -> None:
        """A job that has to be repeated records that in slot of a sample, so the request comes again."""
        self.back_off(self._state.attempts[request.about])
        self._measure(request)
        self._monitor.poll()

    def measure_until(self, decide: Callable[[], MeasurementRequest | T]) -> T:
        """Make each measurement that `decide` asks for, until it has its answer."""
        while isinstance(step := decide(), MeasurementRequest):
            self.measure(step)
        return step

    def select(self, attempt: Attempt) -> Decision:
        """The verdict of the selection rule alone, on dev, however poor the first measurement is."""
        state, tracker = self._state, self._tracker
        return self.measure_until(
            lambda: selection.select(state, attempt, tracker.elapsed, tracker.cases, screened=False)
        )

    def measure_gain(self, attempt: Attempt, *, on_holdout: bool) -> None:
        state, tracker = self._state, self._tracker
        while step := schedule.next_gain_step(
            state, attempt, tracker.elapsed, tracker, on_holdout=on_holdout
        ):
            if isinstance(step, MeasurementRequest):
                self.measure(step)
            else:
                tracker.append(step)

    def measure_held_out(
        self, attempt: Attempt, about: Attempt, split: str, seed: int
    ) -> events.MeasuredHeldOut:
        """Take one more sample, outside any gate."""
        index = len(attempt.held_out_for(split, about.number))
        while len(taken := attempt.held_out_for(split, about.number)) == index:
            self.measure(MeasurementRequest(attempt.number, split, about.number, index, seed, split))
        return taken[-1]

    def decide(self, attempt: Attempt, decision: Decision) -> None:
        """Record the verdict, and keep or discard what was built for the attempt."""
        event = schedule.decided(self._state, attempt, decision)
        self._tracker.append(event, detail=self.secrets.redactor.hide_text(decision.detail))
        if attempt is not self._state.best:
            self._artifacts.keep_only(self._state)
        elif self._evaluator.cache and attempt.sample:
            with suppress(OutOfBudget, SlotLost):
                slot = self._slots.take(attempt.sample.place)
                with self._monitor.lock.released():
                    self.executor.save_cache(slot, WorkspaceKey(attempt.number))
        self.release_slot()

    def _measure(self, request: MeasurementRequest) -> None:
        state = self._state
        attempt, about = state.attempts[request.attempt], state.attempts[request.about]
        assert attempt.tree
        held_out = request.split != "dev"
        half = samples.first_half(state, request)
        slot = self._slots.take(half.place if half else None)
        if half and half.place not in (slot, ""):
            self._tracker.append(events.Unpaired(half.attempt, request.purpose, request.about))
            return
        if held_out:
            ledger.add_query(
                state.start.held_out[request.split], state.start.run, request.split, about.number
            )
        if (result := self._evaluate(slot, self._job(request, attempt, about), about)) is None:
            return
        if held_out:
            self._record_held_out(request, attempt.tree, result, slot)
            return
        if not result.reason and (mismatch := self._unlike_baseline(result)):
            result.score, result.reason, result.detail = None, *mismatch
        self._tracker.append(
            events.Measured(
                **request.position,
                tree=attempt.tree,
                evaluator=state.config.evaluator_digest,
                score=result.score,
                reason=result.reason,
                unit=result.unit,
                metrics=result.metrics,
                artifacts=result.artifacts,
                usage=result.usage,
                seconds=result.seconds,
                place=slot,
            ),
            log=result.log,
            feedback=result.feedback,
            cases=files.canonical(result.cases) if result.cases else None,
            detail=result.detail,
        )

    def measure_stage(self, attempt: Attempt, stage: StageRequest) -> None:
        self.back_off(attempt)
        assert attempt.tree
        evaluation = Evaluation(
            attempt.tree,
            stage.seed,
            ancestors=self._cached_ancestors(attempt),
            trusted=attempt.number == 0,
            stage=stage.number,
        )
        slot = self._slots.take()
        if result := self._evaluate(
            slot, EvaluationJob(evaluation, WorkspaceKey(attempt.number), self._in_use()), attempt
        ):
            event = events.Staged(
                attempt.number,
                stage.name,
                attempt.tree,
                stage.seed,
                result.score,
                result.reason,
                result.usage,
                result.seconds,
                slot,
            )
            detail = result.detail and f"In the stage {stage.name}: {result.detail}"
            self._tracker.append(event, log=result.log, feedback=result.feedback, detail=detail)

    def measure_pair(self, best: Attempt, question: str, trees: Sequence[str]) -> None:
        """One pair of an ablation. Both trees are built from nothing, as for the reported gain."""
        self.back_off(best)
        state, results = self._state, dict[int, Result]()
        seed = samples.seed(state, "ablation", question, len(state.comparisons.get(question, ())))
        slot = self._slots.take()
        keys = tuple(WorkspaceKey(-1 - side, cold=True) for side in range(2))
        for side in (seed % 2, 1 - seed % 2):
            job = EvaluationJob(Evaluation(trees[side], seed, cold=True), keys[side], keys)
            if (result := self._evaluate(slot, job, best, list(results.values()))) is None:
                return
            if not result.reason and (mismatch := self._unlike_baseline(result)):
                result.score, result.reason, result.detail = None, *mismatch
            elif not result.reason and broken_constraint(state, result.metrics):
                result.reason = "constraint"
            results[side] = result
        pair = [results[0], results[1]]
        event = events.Compared(
            best.number,
            question,
            list(trees),
            seed,
            [each.score for each in pair],
            [each.reason for each in pair],
            _total(*(each.usage for each in pair)),
            sum(each.seconds for each in pair),
        )
        self._tracker.append(event, log=pair[0].log + pair[1].log, detail=pair[0].detail or pair[1].detail)

    def try_out(self, attempt: Attempt, tree: str, until: float) -> Result:
        """Evaluate for a proposer at work. No attempt owns the workspace, so nothing in it is used again."""
        seed = samples.seed(self._state, "dev", "try", attempt.number, len(attempt.tries))
        evaluation = Evaluation(tree, seed, ancestors=self._cached_ancestors(attempt))
        try:
            slot = self._slots.take(until=until)
            job = EvaluationJob(evaluation, WorkspaceKey(-1 - seed), self._in_use())
            with self._monitor.lock.released():
                return self.executor.evaluate(slot, job, None)
        except SlotLost:
            return Result()
        finally:
            self.release_slot()

    def _evaluate(
        self, slot: str, job: EvaluationJob, about: Attempt, unrecorded: Sequence[Result] = ()
    ) -> Result | None:
        """None if it has to be repeated. The cost of the `unrecorded` half of its pair is then recorded too."""
        split, monitor = job.evaluation.split, self._monitor
        stage = "evaluation" if split == "dev" else split

        def defer(
            usage: dict[str, float], cause: events.Cause, why: str | None = None, log: bytes | None = None
        ) -> None:
            spent = _total(usage, *(each.usage for each in unrecorded))
            self._tracker.append(events.Deferred(about.number, stage, spent, cause), why=why, log=log)

        self.sandboxes.follow_moves()
        # Held-out output gets no live log, since `logs --follow` prints that and it may end up anywhere.
        live_log = monitor.live_log(about.number, stage) if split == "dev" else nullcontext()
        try:
            with live_log as path, monitor.lock.released():
                result = self.executor.evaluate(slot, job, path)
        except SlotLost as lost:
            defer(lost.usage, "worker_lost", why=str(lost))
            return None
        if cause := _cause_to_repeat(result, about):
            defer(result.usage, cause, log=result.log)
            return None
        if about.number and not self._state.scheduler and (name := _unset(self._evaluator.pass_env, result)):
            defer(result.usage, "blocked")
            raise Halt(
                "variable",
                f"The evaluator failed and mentioned {name}, which is in its `pass_env` and is not set here. "
                "No attempt was used. Export it, then `autoresearch resume`.",
            )
        self._artifacts.adopt(result.artifacts, self.executor.outbox(slot))
        return result

    def _cached_ancestors(self, attempt: Attempt) -> tuple[str, ...]:
        """A slot keeps the build output of whichever tree was the best when it last saw one."""
        trees = (attempt.tree, *(each.tree for each in self._state.accepted[: -_CACHED_ANCESTORS - 1 : -1]))
        return tuple(filter(None, trees)) if self._evaluator.cache else ()

    def _in_use(self) -> tuple[WorkspaceKey, ...]:
        """The incumbent stays built between candidates, and so does a cache that may be saved."""
        best = self._state.best
        return tuple(map(WorkspaceKey, (*self._state.in_flight, best.number if best else 0)))

    def _job(self, request: MeasurementRequest, attempt: Attempt, about: Attempt) -> EvaluationJob:
        state, held_out = self._state, request.split != "dev"
        assert attempt.tree
        reported = request.purpose in (FINAL, ECHO, "sealed", *GAIN_ON.values())
        cold = reported or (request.purpose == VERIFY and bool(self._evaluator.cache))
        # Both trees of a pair stay built.
        partners = (about, state.attempts[0] if reported else state.rival(about) or about)
        needed = [WorkspaceKey(each.number, cold, request.split) for each in partners]
        shipped = attempt.with_artifacts if held_out else None
        evaluation = Evaluation(
            attempt.tree,
            request.seed,
            request.split,
            ancestors=() if cold else self._cached_ancestors(attempt),
            keep_artifacts=request.purpose == SEARCH,
            cold=cold or held_out,
            trusted=attempt.number == 0,
            artifacts=shipped.artifacts if shipped else {},
            part=request.part,
        )
        return EvaluationJob(
            evaluation,
            WorkspaceKey(attempt.number, cold, request.split),
            (*needed, *map(WorkspaceKey, state.in_flight)),
            accepted=attempt is state.best and not evaluation.cold,
            reported=reported,
        )

    def _record_held_out(self, request: MeasurementRequest, tree: str, result: Result, slot: str) -> None:
        event = events.MeasuredHeldOut(
            request.attempt,
            tree,
            self._state.config.evaluator_digest,
            request.split,
            request.seed,
            request.index,
            request.about,
            result.usage,
            result.seconds,
            slot,
            "" if request.purpose == request.split else request.purpose,
            request.part,
        )
        shown = ("score", "unit", "reason", "detail", "metrics", "cases", "feedback", "remade")
        self._tracker.append(
            event, result=files.canonical({key: getattr(result, key) for key in shown}), log=result.log
        )

    def _unlike_baseline(self, result: Result) -> tuple[str, str] | None:
        """Why the score could not be compared with the baseline's."""
        baseline = self._state.attempts[0].sample
        if baseline is None:
            return None
        unit: str | None = baseline.unit
        # That release stored no unit from outside a pattern's group.
        if not unit and self._state.start.version == "0.1.0":
            entry = next(each for each in self._state.attempts[0].entries if each.event is baseline)
            unit = unit_in_log(self._evaluator, self._tracker.text(entry, "log") or "")
        if unit not in (None, result.unit):
            return "unit_changed", (
                f"The metric came in {result.unit or 'no unit'}, and the baseline's in "
                f"{unit or 'no unit'}. Have the evaluator always print the same unit."
            )
        if self._evaluator.format and (odd := self._tracker.cases(baseline).keys() ^ result.cases.keys()):
            return "cases_changed", (
                f"The metric is a mean over the baseline's benchmarks, and these came or went: {listing(sorted(odd))}."
            )
        return None


def _total(*usages: dict[str, float]) -> dict[str, float]:
    return {name: sum(each.get(name, 0) for each in usages) for usage in usages for name in usage}


def _unset(variables: Sequence[str], result: Result) -> str | None:
    """A variable that a failed evaluation mentions, and that is not set."""
    if not result.reason:
        return None
    printed = os.fsdecode(re.sub(rb"(?m)^\$ .*", b"", result.log))  # the log has the commands as headings
    return next(
        (name for name in variables if name not in os.environ and re.search(rf"\b{name}\b", printed)), None
    )


def _cause_to_repeat(result: Result, about: Attempt) -> events.Cause | None:
    if result.score is None and result.reason is None:
        return "try_later"
    if result.reason and (cause := machine_faults.retry_cause(about, result.reason, result.worktree_lost)):
        return cause
    # A benchmark that reads the wall clock would count the sleep, and so flatter its rival.
    return "sleep" if result.paused > _NOTICEABLE_SLEEP and about.deferrals < 3 else None
