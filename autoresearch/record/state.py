"""A run's state, which changes only by applying an entry."""

from functools import cached_property

from autoresearch.config.objective import Budget
from autoresearch.config.run import RunConfig
from autoresearch.record import events, transitions
from autoresearch.record.attempt import Attempt
from autoresearch.record.config import config_of
from autoresearch.record.events import Entry
from autoresearch.record.transitions.rules import IllegalTransition


class State:
    def __init__(self, first: Entry) -> None:
        if not isinstance(first.event, events.RunStarted) or first.seq != 1:
            raise IllegalTransition("a run begins with run_started")
        self.start = first.event
        self.first = self.last = first
        self.checkout = self.start.checkout
        self.changed_limits: dict[str, float | None] = {}  # of the budget
        self.attempts: list[Attempt] = []
        self.in_flight: dict[int, Attempt] = {}
        self.best: Attempt | None = None
        self.accepted: list[Attempt] = []
        self.verdicts: dict[str, int] = {}  # how many attempts have each
        self.flagged: set[int] = set()  # the attempts that ever were
        self.tested: list[int] = []  # the attempts that were measured in pairs
        self.tests = 0  # each of them, and again after a merge
        self.varied = False  # whether any tree has given two different scores
        self.gain: events.GainMeasured | None = None  # on dev
        self.held_out_gains: dict[str, events.GainMeasured] = {}  # by split
        self.holdout_looks = 0  # how many bests have had their gain measured there
        self.comparisons: dict[str, list[events.Compared]] = {}  # of the best's ablation, by question
        self.ablation: events.Ablated | None = None
        self.ending: events.RunEnded | None = None
        self.ending_entry: Entry | None = None
        self.evaluations = 0
        self.usage: dict[str, float] = {}
        self.unknown = {"cost": 0, "tokens": 0}  # jobs that spent some, and did not say how much
        self.most_spent: dict[str, dict[str, float]] = {}  # by role, the most that one job has spent
        self.spenders: set[str] = set()  # the roles that have reported any
        self.rejected: dict[str, int] = {}  # attempts by tree, and by the fingerprint of the edit
        self.conflicts: dict[int, int] = {}  # the latest attempts with one, and how many had started by then
        self.since_keep = 0
        self.failures = 0  # in a row
        self.last_decided: Attempt | None = None  # forgotten once a person resumes a halted run
        self.confinements: list[events.Confined] = []
        self.scheduler = self.start.scheduler
        self.unsealed: Attempt | None = None
        self.steering: list[Entry] = []
        self.submissions: list[Entry] = []  # that no attempt has taken yet
        self.stopping = False
        self.exports: list[events.Exported] = []
        self.promotions: list[Entry] = []  # approvals, exports and what came of them
        self.news = first.seq  # the latest event that an approver must have seen
        self.pruned_trees: set[str] = set()
        self.pruned_before = 0
        self.requests: set[str] = set()
        self.inner_runs: dict[str, list[Entry]] = {}

    def apply(self, entry: Entry) -> None:
        """Raises IllegalTransition, with nothing changed, if the entry may not come next."""
        transitions.apply(self, entry)

    @cached_property
    def config(self) -> RunConfig:
        return config_of(self.start)

    @property
    def budget(self) -> Budget:
        return self.config.budget.model_copy(update=self.changed_limits)

    @property
    def gated(self) -> bool:
        """Whether the holdout has a say in a keep. An inner run's serves only to score its winner."""
        return "holdout" in self.start.held_out and not self.config.independent

    @property
    def used(self) -> int:
        """Attempts that have a verdict, the baseline aside."""
        return max(len(self.attempts) - len(self.in_flight) - 1, 0)

    @property
    def unproposed(self) -> list[Attempt]:
        return [each for each in self.in_flight.values() if not (each.tree or each.proposal)]

    def lineage(self, attempt: Attempt) -> list[Attempt]:
        """From the baseline to `attempt`."""
        line = [attempt]
        while (parent := line[-1].parent) is not None:
            line.append(self.attempts[parent])
        return line[::-1]

    def rival(self, attempt: Attempt) -> Attempt | None:
        return None if attempt.incumbent is None else self.attempts[attempt.incumbent]

    def has_lineage(self, attempt: Attempt) -> bool:
        """Whether its tree is stored, and all those on the way to it."""
        while self.pruned_trees and attempt.parent is not None and attempt.verdict != "kept":
            if attempt.tree in self.pruned_trees:
                return False
            attempt = self.attempts[attempt.parent]
        return True

    def identities(self, attempt: Attempt) -> list[str]:
        """What another attempt must share in order to repeat it.

        An edit on a stepping stone is not the same try as that edit on the best: two that fail alone may win together.
        """
        direct = self.attempts[attempt.parent or 0].accepted
        edit = attempt.proposal.edit if attempt.proposal and direct else None
        return list(filter(None, (attempt.tree, edit)))

    def footing(self, attempt: Attempt) -> Attempt:
        """Its nearest ancestor that was accepted. What came after that one has not been verified."""
        step = self.attempts[attempt.parent or 0]
        while not step.accepted and step.parent is not None:
            step = self.attempts[step.parent]
        return step

    def stored_trees(self, first: int = 0) -> dict[int, str]:
        """The tree of each attempt from `first` on, unless it was pruned."""
        return {
            each.number: each.tree
            for each in self.attempts[first:]
            if each.tree and each.tree not in self.pruned_trees
        }

    def is_stored(self, attempt: Attempt) -> bool:
        return bool(attempt.tree) and attempt.tree not in self.pruned_trees

    def needed_trees(self) -> set[str]:
        """The trees that are kept or in flight, and those that they came from."""
        wanted: set[int] = set()
        for attempt in (*self.accepted, *self.in_flight.values()):
            number: int | None = attempt.number
            while number is not None and number not in wanted:
                wanted.add(number)
                number = self.attempts[number].parent
        waiting = [
            entry.event.tree for entry in self.submissions if isinstance(entry.event, events.Submitted)
        ]
        return {
            self.start.tree,
            *waiting,
            *([self.ablation.tree] if self.ablation else ()),
            *(tree for number in wanted for tree in self.attempts[number].trees),
        }
