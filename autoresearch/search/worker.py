"""Does the work that the loop asks for, one attempt at a time, and records what came of it."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from autoresearch.decision import confirm, final, patience, proof, selection
from autoresearch.decision.samples import MeasurementRequest
from autoresearch.errors import Halt, Warn
from autoresearch.git import merge
from autoresearch.home import RunFolder
from autoresearch.process.supervisor import Supervisor, settle
from autoresearch.record import events, lock
from autoresearch.record.attempt import Attempt
from autoresearch.record.writer import Tracker
from autoresearch.rules import boundary
from autoresearch.search import halts, runs
from autoresearch.search.measuring import Measuring
from autoresearch.search.proposing import Proposing
from autoresearch.search.turns import OutOfBudget
from autoresearch.search.verifying import Verifying
from autoresearch.search.workshop import Workshop, clear_work
from autoresearch.util.values import Decision

T = TypeVar("T")


class Worker:
    def __init__(self, shop: Workshop, number: int = 0) -> None:
        self.shop, self.tracker, self.state = shop, shop.tracker, shop.state
        supervisor = shop.closing.enter_context(Supervisor(shop.tracker.folder.supervisors, shop.poll_in_job))
        self.measuring = Measuring(shop)
        self.propose = Proposing(shop, supervisor, number, self.measuring).propose
        self.check = Verifying(shop, supervisor, number).check
        self._waiting_since = (0, 0.0)  # the event with which the latest wait began, and the time then

    def audit(self, attempt: Attempt) -> Decision | None:
        shop, rival = self.shop, self.state.rival(attempt)
        if rival is None or attempt.merges:
            return None
        old, new = self.state.attempts[attempt.parent or 0].tree, attempt.tree
        assert old and new
        if new == rival.tree != old:
            return Decision(
                "failed", "empty", f"Its files are those of attempt {rival.number}, the best so far."
            )
        return self._refusal(attempt, old, new, shop.repeats.refusal(attempt))

    def _refusal(
        self, attempt: Attempt, old: str, new: str, repeat: Decision | None = None
    ) -> Decision | None:
        """None also where a person has submitted it with an override, whose use is recorded here."""
        review = boundary.review(self.shop.boundary, self.shop.store, old, new)
        refusal, seq = review.refusal or repeat, attempt.proposal and attempt.proposal.submission
        entry = self.tracker.entries[seq - 1] if refusal and seq and review.can_be_overridden else None
        if not (entry and isinstance(entry.event, events.Submitted) and entry.event.override):
            return refusal
        gates = [each.reason for each in review.breaches] + ["repeat"] * bool(repeat)
        event = events.Overridden(attempt.number, gates, entry.event.owner or "")
        if all(each.event != event for each in self.state.promotions):
            self.tracker.append(event, why=self.tracker.text(entry, "why"))
        return None

    def measure(self, wanted: MeasurementRequest) -> None:
        self.back_off(self.state.attempts[wanted.about])
        self.measuring.measure(wanted)
        self.shop.poll()

    def measure_for(self, decide: Callable[[], MeasurementRequest | T]) -> T:
        """Make each measurement that `decide` wants, until it has its answer."""
        while isinstance(step := decide(), MeasurementRequest):
            self.measure(step)
        return step

    def select(self, attempt: Attempt) -> Decision:
        """The rule's verdict alone, on dev, and however poor the first measurement is."""
        state, tracker = self.state, self.tracker
        return self.measure_for(
            lambda: selection.select(state, attempt, tracker.elapsed, tracker.cases, screened=False)
        )

    def record_gain(self, attempt: Attempt, *, on_holdout: bool) -> None:
        """Dev's is recorded last, so that a run which is killed meanwhile comes back here."""
        state, tracker = self.state, self.tracker
        on_dev = self.measure_for(lambda: final.measure(state, attempt, tracker.elapsed, tracker.cases))
        if on_dev is None:
            return
        if on_holdout and attempt.number and "holdout" not in state.held_out_gains:
            found = self.measure_for(
                lambda: proof.on_holdout(state, attempt, tracker.elapsed, tracker, on_dev)
            )
            if found:
                tracker.append(found)
        tracker.append(on_dev)

    def measure_held_out(
        self, attempt: Attempt, about: Attempt, split: str, seed: int
    ) -> events.MeasuredHeldOut:
        """One more sample, outside any gate, however often it is put off."""
        index = len(attempt.held_out_for(split, about.number))
        while len(taken := attempt.held_out_for(split, about.number)) == index:
            self.measure(MeasurementRequest(attempt.number, split, about.number, index, seed, split))
        return taken[-1]

    def back_off(self, attempt: Attempt) -> bool:
        """Wait, if the last job was put off. False if the run is to stop, and need not wait for a proposal."""
        state, shop = self.state, self.shop
        pause = min(attempt.backoff, self._patience_left(attempt))
        # A quota resets by the wall clock, also while the machine sleeps.
        until, by_the_wall = time.monotonic() + pause, time.time() + pause
        while attempt.deferrals and time.monotonic() < until and time.time() < by_the_wall:
            if attempt.tree is None and (state.submissions or state.stopping):
                return bool(state.submissions)
            self.measuring.leave()
            shop.watch_the_budget()
            shop.poll()
            shop.turns.wait()
        return True

    def _patience_left(self, attempt: Attempt) -> float:
        """Seconds until a job that says "try later" is asked for the last time. Raises Halt after that."""
        shop = self.shop
        longest = patience.longest_wait(self.state, attempt, searching=shop.searching)
        if longest is None or not (refusals := patience.refusals(attempt)):
            return math.inf
        (first, _), (last, event) = refusals[0], refusals[-1]
        if self._waiting_since[0] != first.seq:
            self._waiting_since = first.seq, time.monotonic()
            shop.warn(halts.waiting(event, longest))
        waited = time.monotonic() - self._waiting_since[1]
        left = longest + patience.announced(attempt) - waited
        if left <= 0:
            why = self.tracker.text(last, "why")
            raise Halt("unavailable", halts.waited(event, waited, why, resumable=shop.searching))
        return left

    def merge(self, attempt: Attempt, trees: bool) -> None:
        shop, best = self.shop, self.state.best
        base = self.state.attempts[attempt.parent or 0].tree
        assert best and best.tree and base and attempt.tree
        tree, conflicts = attempt.tree, list[str]()
        if trees:
            tree, conflicts = merge.merge(
                shop.store, base, best.tree, tree, shop.tracker.folder.work / "merge"
            )
        if tree == best.tree and attempt.score is not None:
            detail = f"Attempt {best.number}, which was kept meanwhile, has this change already."
            self.decide(attempt, Decision("rejected", "superseded", detail))
            return
        if trees and not conflicts and self._refusal(attempt, best.tree, tree):
            conflicts = attempt.paths  # as when the symlinks of the two together lead out of the worktree
        merged = tree if trees and not conflicts else None
        self.tracker.append(events.Merged(attempt.number, best.number, merged, conflicts))
        if merged:
            shop.store.name(attempt.number, merged)

    def decide(self, attempt: Attempt, decision: Decision) -> None:
        kept = decision.verdict == "kept"
        confirmed = confirm.is_confirmed(self.state, attempt) if kept else None
        self.tracker.append(
            events.Decided(
                attempt.number,
                decision.verdict,
                decision.reason,
                attempt.incumbent,
                decision.repeats,
                confirmed,
            ),
            detail=self.shop.redactor.hide_text(decision.detail),
        )
        if attempt is self.state.best:
            with suppress(OutOfBudget):
                self.measuring.save_cache(attempt)
        else:
            self.shop.artifacts.keep_only(self.state)
        self.measuring.leave()


@contextmanager
def between_searches(folder: RunFolder, warn: Warn) -> Iterator[Worker]:
    """A worker for a run that has no controller. No budget binds it."""
    with lock.writing(folder), Tracker(folder) as tracker:
        settle(folder.supervisors)
        clear_work(folder)
        checkout = runs.checkout_of(folder, tracker.state.checkout)
        try:
            with Workshop(tracker, checkout, searching=False, warn=warn) as shop:
                shop.pins.check()
                yield Worker(shop)
        finally:
            clear_work(folder)
