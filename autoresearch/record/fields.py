"""What a run's state consists of. Only the functions in `transitions` change it."""

from dataclasses import dataclass, field
from functools import cached_property

from autoresearch.config.objective import Budget
from autoresearch.config.run import Member, RunConfig
from autoresearch.record import events
from autoresearch.record.attempt import Attempt
from autoresearch.record.config import config_of
from autoresearch.record.events import Entry
from autoresearch.record.standing import Standing


@dataclass(eq=False)
class StateFields:
    # The run as a whole.
    start: events.RunStarted
    first: Entry
    last: Entry
    checkout: str
    scheduler: str | None
    confinements: list[events.Confined] = field(default_factory=list)  # each change of the sandbox
    stopping: bool = False  # once the attempts in flight have their verdicts
    ending: events.RunEnded | None = None
    ending_entry: Entry | None = None
    inner_runs: dict[str, list[Entry]] = field(default_factory=dict)  # of an outer run, by id

    # Attempts.
    attempts: list[Attempt] = field(default_factory=list)
    in_flight: dict[int, Attempt] = field(default_factory=dict)  # those without a verdict
    accepted: list[Attempt] = field(default_factory=list)  # the baseline, then each keep
    best: Attempt | None = None
    last_decided: Attempt | None = None  # forgotten when a person resumes a halted run
    verdicts: dict[str, int] = field(default_factory=dict)  # how many attempts have each
    since_keep: int = 0  # verdicts since the last keep
    failures: int = 0  # in a row
    standings: dict[str, Standing] = field(default_factory=dict)  # of the proposers in trouble, by name
    flagged: set[int] = field(default_factory=set)  # the attempts that a check ever flagged
    rejected: dict[str, int] = field(default_factory=dict)  # the attempt with each of `identities`
    # The latest attempts with a merge conflict, and how many attempts had started by then.
    conflicts: dict[int, int] = field(default_factory=dict)

    # Noise.
    scores_vary: bool = False  # whether any tree has given two different scores
    tested: list[int] = field(default_factory=list)  # the attempts that were measured in pairs
    tests: int = 0  # how many such tests began; an attempt begins another after a merge
    duet: events.DuetTried | None = None
    flaky: dict[str, None] = field(default_factory=dict)  # the tests that one tree has both passed and failed

    # Candidates that the noise left undecided. A comparison is a tree, and the attempt that it is measured against.
    undecided: set[str] = field(default_factory=set)  # their `identities`
    earlier_pairs: dict[tuple[str, int], list[float]] = field(default_factory=dict)  # gains, by comparison
    close_calls: dict[int, list[tuple[str, int]]] = field(
        default_factory=dict
    )  # the comparisons of each alone
    # For the best and a group of close calls, their merged tree; None once that is of no use. The latest is last.
    second_looks: dict[tuple[int, tuple[int, ...]], str | None] = field(default_factory=dict)

    # The gain of the best. A keep clears the first four.
    gain: events.GainMeasured | None = None  # on dev
    held_out_gains: dict[str, events.GainMeasured] = field(default_factory=dict)  # by split
    comparisons: dict[str, list[events.Compared]] = field(
        default_factory=dict
    )  # for an ablation, by question
    ablation: events.Ablated | None = None
    gained: float = 0.0  # the sum over all keeps, as selection saw them
    holdout_looks: int = 0  # how many bests have had their gain measured on the holdout
    unsealed: Attempt | None = None  # the latest that the sealed split was opened for

    # The budget, and what was spent.
    changed_limits: dict[str, float | None] = field(default_factory=dict)
    evaluations: int = 0
    usage: dict[str, float] = field(default_factory=dict)
    # How many jobs spent money or tokens and did not report the amount.
    unknown: dict[str, int] = field(default_factory=lambda: {"cost": 0, "tokens": 0})
    usage_of: dict[str, dict[str, float]] = field(default_factory=dict)  # each program's, by its key
    # For each program that has reported any usage, the most that one job has spent.
    most_spent: dict[str, dict[str, float]] = field(default_factory=dict)

    # What people have asked for and done.
    requests: set[str] = field(default_factory=set)  # the ids of those that were recorded
    steering: list[Entry] = field(default_factory=list)
    submissions: list[Entry] = field(default_factory=list)  # that no attempt has taken yet
    exports: list[events.Exported] = field(default_factory=list)
    promotions: list[Entry] = field(default_factory=list)  # approvals, exports and what followed them
    latest_evidence: int = 1  # the number of the latest event that an approver must have seen

    # What `gc --prune` has deleted.
    pruned_trees: set[str] = field(default_factory=set)
    pruned_before: int = 0  # the bulky notes of events before this one

    @cached_property
    def config(self) -> RunConfig:
        return config_of(self.start)

    @property
    def budget(self) -> Budget:
        return self.config.budget.model_copy(update=self.changed_limits)

    @property
    def unproposed(self) -> list[Attempt]:
        return [each for each in self.in_flight.values() if not (each.tree or each.proposal)]

    def proposer_of(self, attempt: Attempt) -> Member:
        """For the baseline, which has none, the first."""
        proposers = self.config.members
        return proposers.get(attempt.proposer) or next(iter(proposers.values()))

    def rest(self, name: str, elapsed: float) -> str | None:
        """Why that proposer is passed over now, if it is."""
        standing = self.standings.get(name)
        if not (standing and self.best):
            return None
        if standing.cause == "exhausted":
            return standing.cause if standing.best == self.best.number else None
        rests = len(self.attempts) < standing.until_attempt or elapsed < standing.until_elapsed
        return standing.cause if rests else None

    def identities(self, attempt: Attempt) -> list[str]:
        """Its tree and its edit's fingerprint. Another attempt with either one repeats it.

        The edit counts only if its parent was accepted: two edits that fail alone may win together.
        """
        direct = self.attempts[attempt.parent or 0].accepted
        edit = attempt.proposal.edit if attempt.proposal and direct else None
        return list(filter(None, (attempt.tree, edit)))

    def gain_of(self, score: float, over: float) -> float:
        """How much better `score` is than `over`. Negative if it is worse."""
        return over - score if self.config.evaluator.direction == "minimize" else score - over

    def needed_trees(self) -> set[str]:
        """The trees that are kept, in flight or submitted, and their ancestors. These are never pruned."""
        wanted: set[int] = set()
        for attempt in (*self.accepted, *self.in_flight.values()):
            number: int | None = attempt.number
            while number is not None and number not in wanted:
                wanted.add(number)
                number = self.attempts[number].parent
        trees = {self.start.tree, *(tree for number in wanted for tree in self.attempts[number].trees)}
        trees.update(each.event.tree for each in self.submissions if isinstance(each.event, events.Submitted))
        if self.ablation:
            trees.add(self.ablation.tree)
        return trees
