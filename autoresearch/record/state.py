"""A run's state, which changes only by applying an event. Its fields are listed in `fields`."""

from autoresearch.record import events
from autoresearch.record.attempt import Attempt
from autoresearch.record.events import Entry
from autoresearch.record.fields import StateFields
from autoresearch.record.transitions import attempts, run, samples, spending, standings
from autoresearch.record.transitions.rules import IllegalTransition, require


class State(StateFields):
    def __init__(self, first: Entry) -> None:
        start = first.event
        if not isinstance(start, events.RunStarted) or first.seq != 1:
            raise IllegalTransition("a run begins with run_started")
        super().__init__(start, first, first, start.checkout, start.scheduler)

    def apply(self, entry: Entry) -> None:
        """Raises IllegalTransition, with nothing changed, if the entry may not come next."""
        require(entry.seq == self.last.seq + 1, "events are numbered in order")
        require(entry.elapsed >= self.last.elapsed, "elapsed time never shrinks")
        require(entry.request not in self.requests, "a request is answered once")
        event, cut_short = entry.event, spending.proposals_cut_short(self, entry)
        handled = samples.apply(self, entry) or attempts.apply(self, entry) or run.apply(self, entry)
        require(handled, "a run starts once")
        number = getattr(event, "about", getattr(event, "attempt", None))
        if number is not None and not isinstance(event, events.Withdrawn):
            self.attempts[number].entries.append(entry)
        spending.account(self, event, cut_short)
        standings.apply(self, entry)
        if run.voids_approvals(event):
            self.latest_evidence = entry.seq
        if entry.request:
            self.requests.add(entry.request)
        self.last = entry

    @property
    def gated(self) -> bool:
        """Whether a keep must pass the holdout. An inner run uses its holdout only to score its winner."""
        return "holdout" in self.start.held_out and not self.config.independent

    @property
    def used(self) -> int:
        """How many attempts have a verdict, not counting the baseline."""
        return max(len(self.attempts) - len(self.in_flight) - 1, 0)

    def lineage(self, attempt: Attempt) -> list[Attempt]:
        """From the baseline to `attempt`."""
        line = [attempt]
        while (parent := line[-1].parent) is not None:
            line.append(self.attempts[parent])
        return line[::-1]

    def rival(self, attempt: Attempt) -> Attempt | None:
        """The attempt that it has to beat."""
        return None if attempt.incumbent is None else self.attempts[attempt.incumbent]

    def is_by_hand(self, attempt: Attempt) -> bool:
        """Whether a person is waiting for its verdict, as after `submit` or in `compare`."""
        return attempt.submitted or not self.config.proposes

    def can_merge(self, attempt: Attempt) -> bool:
        """Only a change to the incumbent can be merged. A tuner's draw or an exact submission stands as a whole."""
        drawn = self.proposer_of(attempt).can.draws_points and not attempt.submitted
        return attempt.parent == attempt.incumbent and not (drawn or attempt.as_is)

    def nearest_accepted(self, attempt: Attempt) -> Attempt:
        """Its nearest accepted ancestor. The changes since that one have not been verified."""
        step = self.attempts[attempt.parent or 0]
        while not step.accepted and step.parent is not None:
            step = self.attempts[step.parent]
        return step

    def is_stored(self, attempt: Attempt) -> bool:
        return bool(attempt.tree) and attempt.tree not in self.pruned_trees

    def has_lineage(self, attempt: Attempt) -> bool:
        """Whether its tree and all its ancestors' trees are still stored."""
        while self.pruned_trees and attempt.parent is not None and attempt.verdict != "kept":
            if attempt.tree in self.pruned_trees:
                return False
            attempt = self.attempts[attempt.parent]
        return True

    def stored_trees(self, first: int = 0) -> dict[int, str]:
        """The tree of each attempt from `first` on, unless it was pruned."""
        return {
            each.number: each.tree for each in self.attempts[first:] if each.tree and self.is_stored(each)
        }
