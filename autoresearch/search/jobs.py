"""Turn what the decisions ask for into an executor's jobs, and run those."""

import json
import os
import re
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

from autoresearch.config.evaluator import LINES
from autoresearch.decision import samples
from autoresearch.decision.samples import MeasurementRequest
from autoresearch.errors import Halt
from autoresearch.evaluation import machine_faults
from autoresearch.evaluation.artifacts import Artifacts
from autoresearch.evaluation.commands import Evaluation
from autoresearch.evaluation.executor import EvaluationJob, Executor, SlotLost, WorkspaceKey
from autoresearch.evaluation.local import LocalExecutor
from autoresearch.evaluation.results import Result, comparable, total_usage
from autoresearch.git.store import Store
from autoresearch.record import events
from autoresearch.record.attempt import ECHO, FINAL, GAIN_ON, SEARCH, VERIFY, Attempt
from autoresearch.record.writer import Tracker
from autoresearch.search import curves, reference
from autoresearch.search.lines import LineCounter
from autoresearch.search.monitor import Monitor
from autoresearch.search.sandboxes import Sandboxes
from autoresearch.util.values import Output

_NOTICEABLE_SLEEP = 5.0  # seconds
_CACHED_ANCESTORS = 50


class Jobs:
    def __init__(
        self, tracker: Tracker, store: Store, executor: Executor, sandboxes: Sandboxes, monitor: Monitor
    ) -> None:
        self._tracker, self._state, self._evaluator = tracker, tracker.state, tracker.state.config.evaluator
        self._executor, self._sandboxes, self._monitor = executor, sandboxes, monitor
        self._artifacts, self._lines = Artifacts(tracker.folder.artifacts), LineCounter(tracker.state, store)
        self.can_duet = isinstance(executor, LocalExecutor) and self._evaluator.duet

    def evaluation(self, tree: str, seed: int, *, checks: bool = False, **fields: Any) -> Evaluation:
        """With what every evaluation of this run has in common."""
        second = self._state.config.selection.tie_break
        return Evaluation(
            tree,
            seed,
            checks=checks,
            expected=self._baseline_outputs() if checks else (),
            rewrites=reference.rewritten(self._tracker),
            also=(second.metric,) if second and second.metric != LINES else (),
            timing=samples.reports_a_time(self._state) and not fields.get("trace"),
            **fields,
        )

    def of_attempt(self, attempt: Attempt, seed: int, **fields: Any) -> EvaluationJob:
        """A job on dev, in the attempt's own workspace."""
        assert attempt.tree
        fields |= {"ancestors": self.cached_ancestors(attempt), "trusted": attempt.number == 0}
        return EvaluationJob(
            self.evaluation(attempt.tree, seed, **fields), WorkspaceKey(attempt.number), self.in_use()
        )

    def for_request(self, request: MeasurementRequest) -> EvaluationJob:
        state, held_out = self._state, request.split != "dev"
        attempt, partner = state.attempts[request.attempt], samples.partner(state, request)
        about = state.attempts[request.about]
        assert attempt.tree
        reported = request.purpose in (FINAL, ECHO, "sealed", *GAIN_ON.values())
        cold = reported or (request.purpose == VERIFY and bool(self._evaluator.cache))
        # Both trees of a pair stay built.
        both = (
            (attempt, partner)
            if partner
            else (about, state.attempts[0] if reported else state.rival(about) or about)
        )
        shipped = attempt.with_artifacts if held_out else None
        evaluation = self.evaluation(
            attempt.tree,
            request.seed,
            split=request.split,
            ancestors=() if cold else self.cached_ancestors(attempt),
            keep_artifacts=request.purpose == SEARCH,
            cold=cold or held_out,
            trusted=attempt.number == 0,
            artifacts=shipped.artifacts if shipped else {},
            part=request.part,
            rival=curves.rival(self._tracker, attempt) if request.may_stop else None,
        )
        return EvaluationJob(
            evaluation,
            WorkspaceKey(attempt.number, cold, request.split),
            (
                *(WorkspaceKey(each.number, cold, request.split) for each in both),
                *map(WorkspaceKey, state.in_flight),
            ),
            accepted=attempt is state.best and not evaluation.cold,
            reported=reported,
            pair=(f"{request.purpose} {request.about}", request.index)
            if partner and evaluation.timing
            else None,
        )

    def cached_ancestors(self, attempt: Attempt) -> tuple[str, ...]:
        """A slot keeps the build output of whichever tree was the best when it last saw one."""
        trees = (attempt.tree, *(each.tree for each in self._state.accepted[: -_CACHED_ANCESTORS - 1 : -1]))
        return tuple(filter(None, trees)) if self._evaluator.cache else ()

    def in_use(self) -> tuple[WorkspaceKey, ...]:
        """The incumbent stays built between candidates, and so does a cache that may be saved."""
        best = self._state.best
        return tuple(map(WorkspaceKey, (*self._state.in_flight, best.number if best else 0)))

    def run(
        self, slot: str, jobs: Sequence[EvaluationJob], about: Attempt, *, duet: bool = False
    ) -> list[Result] | None:
        """Run them in order, or as a `duet`. None if they have to be repeated, and then their cost is recorded."""
        results: list[Result] = []

        def defer(cause: events.Cause, lost: dict[str, float], **notes: Any) -> None:
            self._defer(jobs[0], about, cause, [lost, *(each.usage for each in results)], **notes)

        for batch in [jobs] if duet else [[job] for job in jobs]:
            try:
                results += self._execute(slot, batch, about)
            except SlotLost as lost:
                defer("worker_lost", lost.usage, why=str(lost))
                return None
            for result in results[-len(batch) :]:
                if cause := _cause_to_repeat(result, about):
                    defer(cause, {}, log=result.log)
                    return None
                if (
                    about.number
                    and not self._state.scheduler
                    and (name := _unset(self._evaluator.pass_env, result))
                ):
                    defer("blocked", {})
                    raise Halt(
                        "variable",
                        f"The evaluator failed and mentioned {name}, which is in its `pass_env` and is not set "
                        "here. No attempt was used. Export it, then `autoresearch resume`.",
                    )
                self._artifacts.adopt(result.artifacts, self._executor.outbox(slot))
        return results

    def run_pair(
        self, slot: str, jobs: Sequence[EvaluationJob], about: Attempt, *, duet: bool
    ) -> list[Result] | None:
        """As `run`, where the seed decides which of the two goes first. The results are in the order of `jobs`."""
        order = -1 if jobs[0].evaluation.seed % 2 and not duet else 1
        if (results := self.run(slot, jobs[::order], about, duet=duet)) is None:
            return None
        failed = next((each for each in results if each.reason), None)
        if duet and failed and not (jobs[0].reported and results[0].wall):
            # One may have been in the other's way, so they are measured again in turn.
            self._defer(jobs[0], about, "duet", [each.usage for each in results], log=failed.log)
            return None
        return results[::order]

    def complete(self, result: Result, tree: str) -> Result:
        """Add what the host counts to a result on dev, and fail one that cannot be compared with the baseline's."""
        second = self._state.config.selection.tie_break
        if not result.reason and second and second.metric == LINES:
            result.metrics[LINES] = self._lines.count(tree)
        if result.score is not None and second and second.metric not in result.metrics:
            result.score, result.reason = None, "no_metric"
            result.detail = f"The evaluator reported no {second.metric}, which `tie_break` names."
        also = [second.metric] if second else []
        comparable.align(result, self._evaluator, reference.of_baseline(self._tracker), also)
        return result

    def _defer(
        self,
        job: EvaluationJob,
        about: Attempt,
        cause: events.Cause,
        spent: list[dict[str, float]],
        **notes: Any,
    ) -> None:
        stage = "evaluation" if job.evaluation.split == "dev" else job.evaluation.split
        self._tracker.append(events.Deferred(about.number, stage, total_usage(*spent), cause), **notes)

    def _execute(self, slot: str, jobs: Sequence[EvaluationJob], about: Attempt) -> list[Result]:
        """Two jobs are a duet."""
        self._sandboxes.follow_moves()
        if len(jobs) > 1:
            assert isinstance(self._executor, LocalExecutor)
            with self._monitor.lock.released():
                return self._executor.evaluate_duet(slot, jobs)
        # Held-out output gets no live log, since `logs --follow` prints that and it may end up anywhere.
        on_dev = jobs[0].evaluation.split == "dev"
        live_log = self._monitor.live_log(about.number, "evaluation") if on_dev else nullcontext()
        with live_log as path, self._monitor.lock.released():
            return [self._executor.evaluate(slot, jobs[0], path)]

    def _baseline_outputs(self) -> tuple[Output, ...]:
        entries = self._state.attempts[0].entries if self._state.best else ()
        found = next((entry for entry in reversed(entries) if "outputs" in entry.notes), None)
        return tuple(Output(*each) for each in json.loads(self._tracker.text(found, "outputs") or "[]"))


def _unset(variables: Sequence[str], result: Result) -> str | None:
    """A variable that a failed evaluation mentions, and that is not set."""
    if result.reason in (None, "behind"):
        return None
    printed = os.fsdecode(re.sub(rb"(?m)^\$ .*", b"", result.log))  # the log has the commands as headings
    return next(
        (name for name in variables if name not in os.environ and re.search(rf"\b{name}\b", printed)), None
    )


def _cause_to_repeat(result: Result, about: Attempt) -> events.Cause | None:
    if result.try_later:
        return "try_later"
    if result.reason and (cause := machine_faults.retry_cause(about, result.reason, result.worktree_lost)):
        return cause
    # A benchmark that reads the wall clock would count the sleep, and so flatter its rival.
    return "sleep" if result.paused > _NOTICEABLE_SLEEP and about.deferrals < 3 else None
