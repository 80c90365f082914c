"""Make the measurements that the decisions ask for, and record them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from autoresearch.config.secrets import Secrets
from autoresearch.decision import checks, duet, samples, schedule, selection
from autoresearch.decision.checks import ChecksRequest
from autoresearch.decision.samples import MeasurementRequest
from autoresearch.decision.selection import StageRequest, broken_constraint
from autoresearch.evaluation.artifacts import Artifacts
from autoresearch.evaluation.executor import EvaluationJob, Executor, SlotLost, WorkspaceKey
from autoresearch.evaluation.local import EvaluatorSetup
from autoresearch.evaluation.results import Result, comparable, total_usage
from autoresearch.record import events, ledger
from autoresearch.record.attempt import SEARCH, Attempt
from autoresearch.record.writer import Tracker
from autoresearch.search import curves, duet_trial, reference
from autoresearch.search.backend import Backend, evaluator_setup
from autoresearch.search.jobs import Jobs
from autoresearch.search.monitor import Monitor
from autoresearch.search.profiles import Profiles
from autoresearch.search.sandboxes import Sandboxes
from autoresearch.search.slots import SlotQueue
from autoresearch.search.threads import OutOfBudget
from autoresearch.util import files
from autoresearch.util.values import Decision

T = TypeVar("T")

_FLAKY_TRIES = 6  # for a pair of an ablation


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
        self.slots = SlotQueue(executor, monitor)
        self.lock = monitor.lock
        self.jobs = Jobs(tracker, setup.store, executor, sandboxes, monitor)
        self.profiles = Profiles(tracker, self.jobs, self.slots, executor, monitor)
        self._artifacts = Artifacts(tracker.folder.artifacts)

    def release_slot(self) -> None:
        self.slots.release()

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
        """The verdict of the evaluator's checks and the selection rule alone, however poor the first score is."""
        state, tracker = self._state, self._tracker
        while isinstance(
            step := checks.before_measuring(state, attempt)
            or checks.before_keeping(state, attempt, room=True),
            ChecksRequest,
        ):
            self.run_checks(step)
        return step or self.measure_until(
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
        detail = self.secrets.redactor.hide_text(decision.detail)
        if (
            decision.reason == "check" and detail
        ):  # it compares the failures, and the last one shows the cause
            detail = f"{detail} {self._tracker.text(attempt, 'detail')}"
        self._tracker.append(event, detail=detail)
        if attempt is not self._state.best:
            self._artifacts.keep_only(self._state)
        elif self._evaluator.cache and attempt.sample:
            with suppress(OutOfBudget, SlotLost):
                slot = self.slots.take(attempt.sample.place)
                with self._monitor.lock.released():
                    self.executor.save_cache(slot, WorkspaceKey(attempt.number))
        self.profiles.ensure(attempt)
        self.release_slot()

    def run_checks(self, request: ChecksRequest) -> None:
        attempt, about = (self._state.attempts[number] for number in (request.attempt, request.about))
        self.back_off(about)
        job = self.jobs.of_attempt(attempt, request.seed, checks=True, measure=False)
        for result in self.jobs.run(self.slots.take(), [job], about) or ():
            event = events.ChecksRun(
                attempt.number,
                about.number,
                job.evaluation.tree,
                result.reason,
                result.failed_tests,
                result.usage,
                result.seconds,
            )
            outputs = files.canonical(result.outputs) if result.outputs and about.number == 0 else None
            self._tracker.append(
                event,
                log=result.log,
                feedback=result.feedback,
                detail=result.detail,
                outputs=outputs,
                rewritten=reference.rewritten_note(about, result),
            )

    def measure_stage(self, attempt: Attempt, stage: StageRequest) -> None:
        self.back_off(attempt)
        job, slot = self.jobs.of_attempt(attempt, stage.seed, stage=stage.number), self.slots.take()
        for result in self.jobs.run(slot, [job], attempt) or ():
            comparable.align(result, self._evaluator, reference.of_baseline(self._tracker, stage.name))
            event = events.Staged(
                attempt.number,
                stage.name,
                job.evaluation.tree,
                stage.seed,
                result.score,
                result.reason,
                result.usage,
                result.seconds,
                slot,
            )
            detail = result.detail and f"In the stage {stage.name}: {result.detail}"
            self._tracker.append(
                event,
                log=result.log,
                feedback=result.feedback,
                detail=detail,
                units=reference.units_note(self._tracker, attempt, result),
                rewritten=reference.rewritten_note(attempt, result),
            )

    def measure_pair(self, best: Attempt, question: str, trees: Sequence[str]) -> None:
        """One pair of an ablation. Both trees are built from nothing, as for the reported gain."""
        self.back_off(best)
        state = self._state
        index = len(state.comparisons.get(question, ()))
        seed = samples.seed(state, "ablation", question, index)
        keys = tuple(WorkspaceKey(-1 - side, cold=True) for side in range(2))
        # The checks need only run once for a question, and a failure of theirs is never a duet's fault.
        passed = any(not any(each.reasons) for each in state.comparisons.get(question, ()))
        evaluations = [self.jobs.evaluation(tree, seed, checks=not passed, cold=True) for tree in trees]
        jobs = [
            EvaluationJob(each, key, keys, pair=(question, index) if each.timing else None)
            for each, key in zip(evaluations, keys, strict=True)
        ]
        together = passed and duet.is_used(state, *state.accepted)
        pair: list[Result] = []
        for _ in range(_FLAKY_TRIES):
            if not (pair := self.jobs.run_pair(self.slots.take(), jobs, best, duet=together) or []):
                return
            if (
                not (failed := {name for each in pair for name in each.failed_tests})
                or failed - state.flaky.keys()
            ):
                break
        for result, tree in zip(pair, trees, strict=True):
            if not self.jobs.complete(result, tree).reason and broken_constraint(state, result.metrics):
                result.reason = "constraint"
        event = events.Compared(
            best.number,
            question,
            list(trees),
            seed,
            [each.score for each in pair],
            [each.reason for each in pair],
            total_usage(*(each.usage for each in pair)),
            sum(each.seconds for each in pair),
        )
        self._tracker.append(event, log=pair[0].log + pair[1].log, detail=pair[0].detail or pair[1].detail)

    def try_out(self, attempt: Attempt, tree: str, until: float) -> Result:
        """Evaluate for a proposer at work. No attempt owns the workspace, so nothing in it is used again."""
        seed = samples.seed(self._state, "dev", "try", attempt.number, len(attempt.tries))
        evaluation = self.jobs.evaluation(
            tree, seed, checks=True, ancestors=self.jobs.cached_ancestors(attempt)
        )
        try:
            slot = self.slots.take(until=until)
            job = EvaluationJob(evaluation, WorkspaceKey(-1 - seed), self.jobs.in_use())
            with self._monitor.lock.released():
                result = self.executor.evaluate(slot, job, None)
            comparable.align(result, self._evaluator, reference.of_baseline(self._tracker))
            return result
        except SlotLost:
            return Result(try_later=True)
        finally:
            self.release_slot()

    def trace(self, about: Attempt, attempt: Attempt, paths: Sequence[str]) -> bytes:
        """The calls that the evaluator's command makes into these files of the attempt's tree."""
        job = self.jobs.of_attempt(attempt, samples.seed(self._state, "trace"), trace=tuple(paths))
        while (results := self.jobs.run(self.slots.take(), [job], about)) is None:
            self.back_off(about)
        return b"" if results[0].reason else results[0].trace

    def _measure(self, request: MeasurementRequest) -> None:
        state = self._state
        attempt, about = state.attempts[request.attempt], state.attempts[request.about]
        half, partner = samples.first_half(state, request), samples.partner(state, request)
        slot = self.slots.take(half.place if half else None)
        if half and (half.duet or half.place not in (slot, "")):
            self._tracker.append(events.Unpaired(half.attempt, request.purpose, request.about))
            return
        if partner and not half and duet_trial.is_due(self._tracker, self.jobs):
            duet_trial.run(self._tracker, self.jobs, slot, about)
            return
        requests = [request]
        if partner and not half and self.jobs.can_duet and duet.is_used(state, attempt, partner):
            other = replace(request, attempt=partner.number)
            requests = [request, other] if attempt is about else [other, request]
        if request.split != "dev":
            ledger.add_query(
                state.start.held_out[request.split], state.start.run, request.split, about.number
            )
        jobs, together = list(map(self.jobs.for_request, requests)), len(requests) > 1
        results = (
            self.jobs.run_pair(slot, jobs, about, duet=True) if together else self.jobs.run(slot, jobs, about)
        )
        for each, job, result in zip(requests, jobs, results or (), strict=False):
            record = self._record if each.split == "dev" else self._record_held_out
            record(each, job.evaluation.tree, result, slot, together)

    def _record(self, request: MeasurementRequest, tree: str, result: Result, slot: str, duet: bool) -> None:
        self.jobs.complete(result, tree)
        about, first = self._state.attempts[request.about], request.purpose == SEARCH
        self._tracker.append(
            events.Measured(
                **request.position,
                tree=tree,
                evaluator=self._state.config.evaluator_digest,
                score=result.score,
                reason=result.reason,
                unit=result.unit,
                metrics=result.metrics,
                artifacts=result.artifacts,
                usage=result.usage,
                seconds=result.seconds,
                place=slot,
                duet=duet,
                obstacle=result.obstacle,
            ),
            log=result.log,
            feedback=result.feedback,
            cases=files.canonical(result.cases) if result.cases else None,
            case_feedback=files.canonical(result.case_feedback) if first and result.case_feedback else None,
            curve=curves.note(result),
            units=reference.units_note(self._tracker, about, result),
            rewritten=reference.rewritten_note(about, result),
            detail=result.detail,
        )

    def _record_held_out(
        self, request: MeasurementRequest, tree: str, result: Result, slot: str, duet: bool
    ) -> None:
        comparable.convert(result, self._evaluator, reference.of_baseline(self._tracker).units)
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
            duet,
        )
        shown = ("score", "unit", "reason", "detail", "metrics", "cases", "feedback", "remade")
        stored = {key: getattr(result, key) for key in (*shown, "is_test_report")}
        self._tracker.append(event, result=files.canonical(stored), log=result.log)
