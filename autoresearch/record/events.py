"""Every kind of event. Each `kind` and its fields are the stored format: add, but never rename.

Free text is no field of an event: it is a note beside the chain, which holds its salted digest.
"""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from autoresearch.util.values import Obstacle, Verdict

Cause = Literal[
    "try_later", "sleep", "worktree_lost", "supervisor_lost", "worker_lost", "blocked", "duet", "exhausted"
]

Kinds = dict[str, type["Event"]]
KINDS: Kinds = {}  # of a run


class Event:
    kind: ClassVar[str]
    kinds: ClassVar[Kinds] = KINDS

    def __init_subclass__(cls, kind: str | None = None) -> None:
        """`kind` is the stored name. A class without one is the base of another tracker's events."""
        if kind:
            cls.kind = kind
            cls.kinds[kind] = cls


@dataclass(frozen=True)
class RunStarted(Event, kind="run_started"):
    """Notes: `links`, the pins of the linked paths."""

    run: str
    version: str
    objective: dict[str, Any]  # with every default filled in
    objective_digest: str
    objective_path: str
    evaluator: dict[str, Any]  # spec, digest, version, pins and environment
    evaluator_digest: str  # of all that, where evaluator["digest"] leaves the host's part out
    checkout: str
    commit: str
    branch: str | None
    tree: str  # the start commit as it is checked out, in the store
    protected: list[str]  # beyond the objective's own list
    redirect_imports: bool
    links: list[str] = field(default_factory=list)  # the paths that the evaluator's `link` matched
    sandbox: dict[str, str] = field(default_factory=dict)  # each role's setting; off for one that is left out
    held_out: dict[str, str] = field(default_factory=dict)  # each split's digest
    withheld: list[str] = field(default_factory=list)  # held-out paths of the commit, which the tree lacks
    scheduler: str | None = None  # of the cluster that measures, which may differ from the objective's
    battery: dict[str, Any] = field(default_factory=dict)  # of an outer run: digest, tasks and inner settings
    inner: dict[str, Any] = field(default_factory=dict)  # of an inner run: what it knows of the outer one
    adjusted: dict[str, Any] = field(default_factory=dict)  # of the edit boundary, on the command line
    reserved: bool = False  # whether the gate is to leave a part of the holdout for measuring the gain
    rows: dict[str, int] = field(default_factory=dict)  # of each held-out file that can be cut into parts
    fixed_seed: str | None = None  # "PATH:LINE" of a hard-coded seed that the evaluation's does not replace
    reads_data: bool = True  # whether the evaluator's command or code was seen to ask for the split
    capabilities: dict[str, Any] = field(default_factory=dict)  # of each proposer and the verifier
    marked: list[str] | None = None  # mutable files with EVOLVE-BLOCK markers; None from before that rule


@dataclass(frozen=True)
class RunResumed(Event, kind="run_resumed"):
    version: str
    checkout: str


@dataclass(frozen=True)
class Relocated(Event, kind="relocated"):
    """From here on this cluster measures, or with None this machine."""

    scheduler: str | None


@dataclass(frozen=True)
class Confined(Event, kind="confined"):
    """What is enforced from here on."""

    sandbox: dict[str, str]  # for each role that runs a process
    gaps: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class BudgetRaised(Event, kind="budget_raised"):
    limits: dict[str, float]


@dataclass(frozen=True)
class BudgetSet(Event, kind="budget_set"):
    """New totals for an outer run, each of whose commands brings its own bounds. None lifts a limit."""

    limits: dict[str, float | None]


@dataclass(frozen=True)
class Steered(Event, kind="steered"):
    """A person's guidance for every later brief. Notes: `text`."""


@dataclass(frozen=True)
class StopRequested(Event, kind="stop_requested"):
    """The run is to stop once its attempts in flight have their verdicts."""


@dataclass(frozen=True)
class Submitted(Event, kind="submitted"):
    """A person's candidate, which the next attempt takes in place of a proposal.

    Notes: `hypothesis`, `prediction`, `notes`, and an override's `why`.
    """

    tree: str
    base: int | None  # the attempt that it is a change to; None if it is to be measured as it is
    source: str
    owner: str | None = None
    override: bool = False  # it is measured even if the audit would refuse it


@dataclass(frozen=True)
class Tried(Event, kind="tried"):
    """A dev evaluation that a proposer asked for. No decision reads it. Notes: `log`, `answer`."""

    attempt: int
    score: float | None = None
    reason: str | None = None
    usage: dict[str, float] = field(default_factory=dict)
    seconds: float = 0.0


@dataclass(frozen=True)
class Profiled(Event, kind="profiled"):
    """The evaluator's `profile` has run on an accepted tree. No decision reads it. Notes: `output`, `detail`, `log`."""

    attempt: int
    reason: str | None = None  # why there is no output
    usage: dict[str, float] = field(default_factory=dict)
    seconds: float = 0.0


@dataclass(frozen=True)
class AttemptStarted(Event, kind="attempt_started"):
    attempt: int
    parent: int | None
    proposer: str = ""  # its name, if it has one
    tunes: int | None = None  # the attempt whose `tune` it draws from


@dataclass(frozen=True)
class Withdrawn(Event, kind="withdrawn"):
    """The latest attempt never got a proposal, and so is not used up. The next one takes its number."""

    attempt: int


@dataclass(frozen=True)
class Proposed(Event, kind="proposed"):
    """Either a tree, or the reason that there is none.

    Notes: `brief`, `log`, `hypothesis`, `prediction`, `notes`, `detail`, `dropped`, `untuned`.
    """

    attempt: int
    tree: str | None = None
    paths: list[str] = field(default_factory=list)
    reason: str | None = None
    parameters: dict[str, Any] = field(default_factory=dict)
    addresses: list[str] = field(default_factory=list)
    usage: dict[str, float] = field(default_factory=dict)
    seconds: float = 0.0
    edit: str | None = None  # the fingerprint of its change
    submission: int | None = None  # the event that it came from, if it is a person's
    tune: dict[str, Any] = field(default_factory=dict)  # the ranges that it hands to the tuner, by address


@dataclass(frozen=True)
class Merged(Event, kind="merged"):
    """Another attempt has become the best. This one is judged again, against that one, on new samples."""

    attempt: int
    onto: int
    tree: str | None = None  # with the changes of both; None if its own stands as it is
    conflicts: list[str] = field(default_factory=list)  # the paths that kept the two from being merged


@dataclass(frozen=True)
class ChecksRun(Event, kind="checks_run"):
    """One run of the evaluator's `checks` and `same_output` on an attempt's tree.

    Notes: `log`, `feedback`, `detail`; for the baseline also `outputs` and `rewritten`.
    """

    attempt: int
    about: int  # the attempt whose verdict it was made for
    tree: str
    reason: str | None = None  # None if it passed
    failed: list[str] = field(default_factory=list)  # the tests, or else the command
    usage: dict[str, float] = field(default_factory=dict)
    seconds: float = 0.0


@dataclass(frozen=True)
class DuetTried(Event, kind="duet_tried"):
    """Whether pairs may run at the same time on one core, going by the best tree against itself."""

    attempt: int
    obstacle: Obstacle | None
    evaluations: int = 0  # none if its earlier ones have shown an obstacle
    score: float | None = None  # the median in a duet
    noise_in_turn: float | None = None  # the standard deviation of a pair's difference
    noise_in_duet: float | None = None
    usage: dict[str, float] = field(default_factory=dict)
    seconds: float = 0.0


@dataclass(frozen=True)
class Remeasured(Event, kind="remeasured"):
    """One more pair for a close call, merged onto the best, and perhaps `together` with others. Notes: `log`."""

    attempt: int
    together: list[int]
    onto: int
    tree: str | None = None  # None if they could not be merged, or gave no score
    scores: list[float] = field(default_factory=list)  # of that tree, and of the best
    usage: dict[str, float] = field(default_factory=dict)
    seconds: float = 0.0


@dataclass(frozen=True)
class Reopened(Event, kind="reopened"):
    """Further pairs have shown a close call to gain. It loses its verdict, and goes on with this tree."""

    attempt: int
    together: list[int]  # the other close calls whose changes the tree holds
    onto: int
    tree: str


@dataclass(frozen=True)
class Staged(Event, kind="staged"):
    """One of the evaluator's cheap `stages`: a score, or the reason that there is none.

    Notes: `log`, `feedback`, `detail`; for the baseline also `units` and `rewritten`.
    """

    attempt: int
    stage: str
    tree: str
    seed: int
    score: float | None = None
    reason: str | None = None
    usage: dict[str, float] = field(default_factory=dict)
    seconds: float = 0.0
    place: str = ""


@dataclass(frozen=True)
class Deferred(Event, kind="deferred"):
    """A job is to be done again, through no fault of the candidate's. Notes: `log`, `why`."""

    attempt: int
    stage: str  # proposal, evaluation, review, or a held-out split
    usage: dict[str, float] = field(default_factory=dict)
    cause: Cause = "try_later"
    wait: float | None = None  # seconds, where the job said how long
    quick_failure: bool = False  # the provider is only presumed to be at fault: see search/quick_failures.py
    successor: str = ""  # the proposer that takes the attempt over


@dataclass(frozen=True)
class Measured(Event, kind="measured"):
    """One sample: either a score, or the reason that there is none.

    Notes: `log`, `feedback`, `cases`, `case_feedback`, `detail`, `curve`; for the baseline also
    `units` and `rewritten`.
    """

    attempt: int
    tree: str
    evaluator: str
    split: str
    seed: int
    purpose: str
    index: int
    about: int  # the attempt whose verdict or gain it was made for; both halves of a pair share it
    score: float | None = None
    reason: str | None = None
    unit: str = ""
    metrics: dict[str, float] = field(default_factory=dict)
    artifacts: dict[str, dict[str, Any]] = field(default_factory=dict)  # path -> digest, executable
    usage: dict[str, float] = field(default_factory=dict)
    seconds: float = 0.0
    place: str = ""  # the slot or the cluster's worker that made it
    duet: bool = False  # it ran at the same time as the other half of its pair
    obstacle: Obstacle | None = None  # to that


@dataclass(frozen=True)
class MeasuredHeldOut(Event, kind="measured_held_out"):
    """One sample of a held-out split. Its results are kept out of the chain. Notes: `result`, `log`."""

    attempt: int
    tree: str
    evaluator: str
    split: str
    seed: int
    index: int
    about: int
    usage: dict[str, float] = field(default_factory=dict)
    seconds: float = 0.0
    place: str = ""
    purpose: str = ""  # where it is neither the gate's nor a first score on the sealed split
    part: str = ""  # of the split's file; by default all of it
    duet: bool = False


@dataclass(frozen=True)
class InnerEnded(Event, kind="inner_ended"):
    """An inner run is over, or the budget has cut it short. Notes: `outcome`, unless it was cut short."""

    run: str
    researcher: str  # its tree
    task: str
    seed: int  # of the sample that it is part of
    events: int  # in its own chain
    head: str
    usage: dict[str, float] = field(default_factory=dict)  # since its last such event
    unknown: dict[str, int] = field(default_factory=dict)  # its jobs that did not say what they spent


@dataclass(frozen=True)
class Unpaired(Event, kind="unpaired"):
    """The first half of a pair no longer counts, since its slot is gone. Both halves are measured again."""

    attempt: int
    purpose: str  # or a held-out split
    about: int


@dataclass(frozen=True)
class Checked(Event, kind="checked"):
    """One finding about a would-be keep.

    Notes: `detail`, which a proposer may read; `evidence` and `log`; `held_out`, for its figures.
    """

    attempt: int
    check: str
    result: Literal["passed", "skipped", "flagged", "vetoed"]
    reason: str | None = None
    usage: dict[str, float] = field(default_factory=dict)
    won_on: str = ""  # for "selection", unless that was a gain in the metric: "tie_break" or "constraints"


@dataclass(frozen=True)
class Unsealed(Event, kind="unsealed"):
    """A person has opened the sealed split for this attempt. Its samples follow."""

    attempt: int


@dataclass(frozen=True)
class Decided(Event, kind="decided"):
    """Notes: `detail`."""

    attempt: int
    verdict: Verdict
    reason: str | None
    incumbent: int | None
    repeats: dict[str, Any] = field(default_factory=dict)  # run, attempt, score and reason of what it repeats
    confirmed: bool | None = None  # whether a keep passed the full test against the noise
    gain: float = 0.0  # of a keep on the incumbent, in the pairs that selected it
    noise: float = 0.0  # of one of those pairs
    # Where the median of its own samples would mislead: its score, and that of the baseline.
    score: float | None = None
    baseline: float | None = None


@dataclass(frozen=True)
class GainMeasured(Event, kind="gain_measured"):
    """The best over the baseline on one split, positive when better. A later keep voids it.

    Whether it proves anything is not stored: decision/scope.py works that out.
    """

    attempt: int
    estimate: float
    low: float | None  # of its 95% interval
    high: float | None
    pairs: int
    best: float | None = None  # the two means
    baseline: float | None = None
    seed_matters: bool = False  # whether the seed was seen to change the score
    failures: int = 0  # of the best's evaluations
    cases: dict[str, int] = field(default_factory=dict)  # wins, losses, ties
    cases_drawn_again: bool = False  # whether each seed was seen to bring new cases
    split: str = "dev"
    # What the interval is taken over. With "whole" that is the pairs alone; "dev" is a split that scored as dev did,
    # and "size" one whose parts were too small to score as more of it does.
    basis: Literal["whole", "cases", "parts", "dev", "size"] = "whole"
    size: int = 0  # the number of those cases or parts


@dataclass(frozen=True)
class Compared(Event, kind="compared"):
    """One pair of an ablation: two trees on one seed. Notes: `log`, `detail`."""

    attempt: int
    question: str  # the pairs with the same one answer it together
    trees: list[str]
    seed: int
    scores: list[float | None]
    reasons: list[str | None]
    usage: dict[str, float] = field(default_factory=dict)
    seconds: float = 0.0


@dataclass(frozen=True)
class Ablated(Event, kind="ablated"):
    """What each change on the way to the best is worth, and the smallest tree that keeps the gain."""

    attempt: int
    tree: str
    changes: list[dict[str, Any]]  # attempt, finding, effect, dropped
    tolerance: float
    loss: dict[str, Any] | None = None  # of `tree` on the best, in fresh pairs; None if they are the same
    gain: dict[str, Any] | None = None  # of `tree` on the baseline, likewise


@dataclass(frozen=True)
class RunEnded(Event, kind="run_ended"):
    """Notes: `detail`."""

    state: Literal["finished", "stopped", "halted"]
    reason: str


@dataclass(frozen=True)
class Approval(Event, kind="approval"):
    """A person's yes or no to one tree, on the evidence that the chain held. Notes: `comment`."""

    attempt: int
    tree: str
    granted: bool
    owner: str
    seen: int  # events
    head: str  # the hash of the last of those


@dataclass(frozen=True)
class Overridden(Event, kind="overridden"):
    """A person lets an attempt be exported, or a submission be measured, although a gate stopped it. Notes: `why`."""

    attempt: int
    gates: list[str]  # the reasons of those verdicts
    owner: str


@dataclass(frozen=True)
class Exported(Event, kind="exported"):
    attempt: int
    form: Literal["branch", "apply", "patch", "dir", "artifacts"]
    target: str
    commit: str | None = None
    merged: bool = False
    ablated: bool = False
    owner: str | None = None
    tree: str | None = None
    onto: str | None = None  # the commit that the checkout was at, if it was applied


@dataclass(frozen=True)
class Applied(Event, kind="applied"):
    """An export that a person merged or applied by hand was found in this commit."""

    attempt: int
    export: int  # the number of its event
    commit: str
    owner: str


@dataclass(frozen=True)
class AppliedMeasured(Event, kind="applied_measured"):
    """A commit that holds an export, against the run's start commit. Notes: `detail`."""

    attempt: int
    export: int
    commit: str
    owner: str
    verdict: Literal["better", "not_better", "worse", "failed"]
    gain: dict[str, Any] | None  # as in gain_measured
    samples: list[dict[str, Any]]  # side, purpose, seed, and score or reason
    others: list[str]  # the paths in which the commit differs from the exported tree


@dataclass(frozen=True)
class RolledBack(Event, kind="rolled_back"):
    """Notes: `why`."""

    attempt: int
    export: int
    commit: str  # that reverts it
    owner: str


@dataclass(frozen=True)
class Pruned(Event, kind="pruned"):
    """These trees, and the bulky notes of all earlier events, may be gone."""

    trees: list[str]


BULKY_NOTES = ("log", "brief")


@dataclass(frozen=True, slots=True)
class Entry:
    """An event in its place in the chain."""

    seq: int
    event: Event
    time: float = 0.0  # seconds since 1970; for people only, since clocks get set
    elapsed: float = 0.0  # of the `time` budget
    notes: dict[str, str] = field(default_factory=dict)  # name -> salted digest
    request: str | None = None  # the id of the request that it answers
