"""Does the work that the loop asks for, and records what came of it."""

from collections.abc import Callable
from pathlib import Path
from typing import Self

from autoresearch.judge import audit, stopping
from autoresearch.search.checking import Checking
from autoresearch.search.measuring import Measuring
from autoresearch.search.proposing import Proposing
from autoresearch.search.repeats import Repeats
from autoresearch.search.workshop import Workshop
from autoresearch.spec.values import Decision
from autoresearch.tracker import events
from autoresearch.tracker.state import Attempt
from autoresearch.tracker.writer import Tracker


class OutOfBudget(Exception):
    """Cuts short the job in flight."""

    def __init__(self, limit: str) -> None:
        super().__init__(f"The `{limit}` budget ran out.")
        self.limit = limit


class Worker:
    def __init__(
        self,
        tracker: Tracker,
        checkout: Path,
        poll: Callable[[], object] = lambda: None,
        *,
        searching: bool = True,
    ) -> None:
        """Making one changes nothing and starts no job. The budget binds only one that is `searching`."""
        self.tracker, self.state, self.poll = tracker, tracker.state, poll
        self._searching = searching
        self.shop = Workshop(tracker, checkout, self._poll_in_job)
        self.boundary = audit.Boundary.of(self.state)
        self.measuring = Measuring(self.shop)
        self.propose = Proposing(self.shop, self.measuring).propose
        self._repeats = Repeats(tracker)
        self.check = Checking(self.shop).check
        self.measure = self.measuring.measure

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.shop.supervisor.close()

    def watch_the_budget(self, *, time_only: bool = False) -> None:
        limit = stopping.spent(self.state, self.tracker.elapsed) if self._searching else None
        if limit == "time" or (limit and not time_only):
            raise OutOfBudget(limit)

    def _poll_in_job(self) -> None:
        self.poll()
        # The baseline and the final measurement are never cut short: without them a run has nothing to show.
        if self.state.best and self.state.in_flight:
            self.watch_the_budget(time_only=True)  # ending a job gives no money back

    def audit(self, attempt: Attempt) -> Decision | None:
        if attempt.parent is None:
            return None
        old, new, store = self.state.attempts[attempt.parent].tree, attempt.tree, self.shop.store
        assert old and new
        return audit.between(self.boundary, store, old, new) or self._repeats.refusal(attempt)

    def decide(self, attempt: Attempt, decision: Decision) -> None:
        accepted = decision.verdict in ("baseline", "kept")
        cached = accepted and self.measuring.save_cache(attempt)
        incumbent = self.state.best.number if self.state.best else None
        self.tracker.append(
            events.Decided(attempt.number, decision.verdict, decision.reason, incumbent, decision.repeats),
            detail=self.shop.redactor.hide_text(decision.detail),
        )
        if cached:
            self.measuring.caches.keep_only(attempt.trees)
        if not accepted:
            self.measuring.artifacts.keep_only(self.state)
