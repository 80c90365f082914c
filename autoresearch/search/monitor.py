"""What a worker attends to while it waits or a job runs: requests, the budget, and telling the user."""

import math
import shlex
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from autoresearch.decision import budget, stopping
from autoresearch.errors import Halt, Notice, Warn
from autoresearch.record.attempt import Attempt
from autoresearch.record.writer import Tracker
from autoresearch.search import halts
from autoresearch.search.threads import LoopLock, OutOfBudget
from autoresearch.util import files
from autoresearch.util.text import counted, one_line
from autoresearch.util.units import show_seconds

_FIRST_PROGRESS, _LONGEST_SILENCE = 5.0, 60.0  # seconds
# The one that this thread is busy with. A duet's threads inherit it.
_ATTEMPT: ContextVar[Attempt | None] = ContextVar("attempt", default=None)


class Monitor:
    def __init__(
        self,
        tracker: Tracker,
        warn: Warn,
        on_poll: Callable[[], object] = lambda: None,
        *,
        searching: bool = False,
    ) -> None:
        """`on_poll` may raise to end the work. The budget binds only while `searching`."""
        self._tracker, self._state = tracker, tracker.state
        self.warn, self._on_poll, self.searching = warn, on_poll, searching
        self.lock = LoopLock()
        self._waiting_since: dict[int, float] = {}  # by the event with which each wait began
        self._began, self._evaluations_before = time.monotonic(), tracker.state.evaluations
        self._next_progress = 2 * _FIRST_PROGRESS if searching else _FIRST_PROGRESS
        self._command: list[str] = []

    def work_on(self, attempt: Attempt | None) -> None:
        """Say which attempt the calling thread is busy with."""
        _ATTEMPT.set(attempt)

    def on_command(self, command: list[str]) -> None:
        self._command = command

    def poll(self) -> None:
        self._on_poll()
        if not (self.searching and self._state.best):  # from then on a search prints its verdicts
            self._report_progress()

    def poll_in_job(self) -> None:
        """For a caller that may not hold the lock. Raises OutOfBudget when the time is up."""
        with self.lock.held():
            self.poll()
            # The baseline and the final measurement are never cut short: without them a run has nothing to show.
            if self._state.best and self._state.in_flight:
                self.check_budget(time_only=True)  # ending a job gives no money back

    def check_budget(self, *, time_only: bool = False) -> None:
        """A submission is judged in full, whatever is left of the budget."""
        attempt = _ATTEMPT.get()
        if self.searching and not (attempt and attempt.submitted):
            limit = stopping.spent(self._state, self._tracker.elapsed)
            if limit == "time" or (limit and not time_only):
                raise OutOfBudget(limit)

    def back_off(self, attempt: Attempt, on_wait: Callable[[], None]) -> bool:
        """Wait, if the attempt's last job said "try later". False if the run is to stop before its proposal."""
        state = self._state
        pause = min(attempt.backoff, self._patience_left(attempt))
        # A quota resets by the wall clock, also while the machine sleeps.
        until, until_by_wall = time.monotonic() + pause, time.time() + pause
        while attempt.deferrals and time.monotonic() < until and time.time() < until_by_wall:
            if attempt.tree is None and (state.submissions or state.stopping):
                return bool(state.submissions)
            on_wait()
            self.check_budget()
            self.poll()
            self.lock.wait()
        return True

    @contextmanager
    def live_log(self, attempt: int, stage: str) -> Iterator[Path]:
        """The file that `logs --follow` reads. It goes before its job is recorded, or it would be printed twice."""
        path = self._tracker.folder.live_log(attempt, stage)
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield path
        finally:
            files.remove(path)

    def _patience_left(self, attempt: Attempt) -> float:
        """Seconds until a job that says "try later" is started for the last time. Raises Halt after that."""
        longest = budget.longest_wait(self._state, attempt, searching=self.searching)
        if longest is None or not (refusals := budget.try_later_streak(attempt)):
            return math.inf
        (first, _), (last, event) = refusals[0], refusals[-1]
        if first.seq not in self._waiting_since:
            self._waiting_since[first.seq] = time.monotonic()
            self.warn(halts.waiting(event, longest))
        waited = time.monotonic() - self._waiting_since[first.seq]
        left = longest + budget.announced_wait(attempt) - waited
        if left <= 0:
            why = self._tracker.text(last, "why")
            raise Halt("unavailable", halts.waited(event, waited, why, resumable=self.searching))
        return left

    def _report_progress(self) -> None:
        if (elapsed := time.monotonic() - self._began) < self._next_progress:
            return
        self._next_progress = elapsed + min(elapsed, _LONGEST_SILENCE)
        done = self._state.evaluations - self._evaluations_before
        parts = [
            f"Still measuring after {show_seconds(round(elapsed))}.",
            done and f"{counted(done, 'evaluation')} done.",
            self._command and f"Now running: {one_line(shlex.join(self._command), 100)}",
        ]
        self.warn(Notice(" ".join(str(part) for part in parts if part)))
