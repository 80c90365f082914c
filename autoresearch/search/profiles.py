"""Run the evaluator's `profile` once on each best tree, for the brief. No decision ever reads it."""

from contextlib import suppress

from autoresearch.decision import budget, samples
from autoresearch.evaluation.executor import EvaluationJob, Executor, SlotLost, WorkspaceKey
from autoresearch.evaluation.results import Result
from autoresearch.record import events
from autoresearch.record.attempt import Attempt
from autoresearch.record.writer import Tracker
from autoresearch.search.jobs import Jobs
from autoresearch.search.monitor import Monitor
from autoresearch.search.slots import SlotQueue
from autoresearch.search.threads import OutOfBudget

_ROOM = 3  # evaluations that the budget must still buy: the profile, and an attempt that can use it


def failure(result: Result) -> str:
    """Why there is no profile. Empty if there is one."""
    return 'The `profile` command said "try later".' if result.try_later else result.detail


class Profiles:
    def __init__(
        self, tracker: Tracker, jobs: Jobs, slots: SlotQueue, executor: Executor, monitor: Monitor
    ) -> None:
        self._tracker, self._state = tracker, tracker.state
        self._jobs, self._slots, self._executor, self._monitor = jobs, slots, executor, monitor
        self._busy = False

    def ensure(self, attempt: Attempt | None) -> None:
        """Return once this tree has its profile, or is to go without. Another worker may be taking it."""
        with suppress(OutOfBudget):
            while attempt and self._is_due(attempt):
                if self._busy:
                    self._slots.release()  # which the other may be waiting for
                    self._monitor.lock.wait()
                    continue
                self._busy = True
                try:
                    self._take(attempt)
                finally:
                    self._busy = False

    def _is_due(self, attempt: Attempt) -> bool:
        state, config = self._state, self._state.config
        if attempt.profile or not (attempt.accepted and config.evaluator.profile):
            return False
        if state.stopping or not (self._monitor.searching and config.has_briefs):
            return False
        earlier = (each.profile.event for each in state.accepted if each.profile)
        if any(isinstance(each, events.Profiled) and each.reason == "timeout" for each in earlier):
            return False  # one that hangs would hold up the search after every keep
        return not budget.exhausted(state, budget.make_plan(state), self._tracker.elapsed, _ROOM)

    def _take(self, attempt: Attempt) -> None:
        with self._slots.whole_machine() as slot:
            if not self._is_due(attempt):  # the wait may have been long
                return
            job = self._job(attempt)
            try:
                with self._monitor.lock.released():
                    result = self._executor.evaluate(slot, job, None)
            except SlotLost:
                return
        reason, why = "try_later" if result.try_later else result.reason, failure(result)
        if reason == "timeout" and job.evaluation.profile < self._state.config.evaluator.timeout:
            why = f"It got only half of what was left of the `time` budget. {why}"
        event = events.Profiled(attempt.number, reason, result.usage, result.seconds)
        self._tracker.append(event, output=result.profile, detail=why, log=result.log)
        if reason:
            later = ", and takes no more" if reason == "timeout" else ""
            self._monitor.warn(f"The run goes on without a profile of attempt {attempt.number}{later}. {why}")

    def _job(self, attempt: Attempt) -> EvaluationJob:
        """In a build of its own, so that nothing it leaves is there when the best is measured."""
        state, jobs = self._state, self._jobs
        assert attempt.tree
        seed, seconds = samples.seed(state, "dev", "profile", attempt.number), state.config.evaluator.timeout
        if state.budget.time is not None:  # the final measurement keeps its part
            left = state.budget.time - budget.make_plan(state).reserve["time"] - self._tracker.elapsed
            seconds = min(seconds, max(round(left / 2), 1))
        ancestors = jobs.cached_ancestors(attempt)
        evaluation = jobs.evaluation(attempt.tree, seed, profile=seconds, ancestors=ancestors)
        return EvaluationJob(evaluation, WorkspaceKey(-1 - seed), jobs.in_use())
