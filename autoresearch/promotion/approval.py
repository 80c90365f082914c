"""Approvals and denials, and the checks that an export must pass."""

from autoresearch.decision import promotion
from autoresearch.errors import Declined, Error, InputError, Warn
from autoresearch.evidence.journals import open_journal
from autoresearch.git.store import Store
from autoresearch.logbook import rollbacks
from autoresearch.record import events
from autoresearch.record.attempt import Attempt
from autoresearch.record.database import Damaged
from autoresearch.record.run import Record
from autoresearch.search import requests, runs
from autoresearch.search.person import person, reason
from autoresearch.search.rollbacks import Rollbacks
from autoresearch.util.text import listing
from autoresearch.util.values import Decision

_SHORTEST_HEAD = 8


def approve(
    record: Record, attempt: Attempt, tree: str, granted: bool, head: str | None, comment: str | None
) -> events.Approval:
    """`head` is the record's head when the person read the evidence. The default is the current one."""
    owner = person("approve or deny a result")
    if record.damage:
        raise Damaged(record.damage[1])
    if tree == record.state.start.tree:
        raise Declined("There is nothing to approve: the tree is the baseline's.")
    seen = len(record.entries) if head is None else _event_with_head(record, head)
    event = events.Approval(attempt.number, tree, granted, owner, seen, record.entries.hash_at(seen))
    try:
        requests.insist(record.folder, event, comment=reason(record.state, comment, "--comment"))
    except requests.Refused:
        record.refresh()
        if record.state.latest_evidence <= seen:
            raise
        raise Declined(
            "The run has just found new evidence. Look at `autoresearch status`, and approve again."
        ) from None
    return event


def _event_with_head(record: Record, head: str) -> int:
    """The number of the event with this hash. Declines if new evidence came after it."""
    if len(head) < _SHORTEST_HEAD:
        raise InputError(f"Give --head at least {_SHORTEST_HEAD} characters of the head that `status` shows.")
    for seq in range(len(record.entries), record.state.latest_evidence - 1, -1):
        if record.entries.hash_at(seq).startswith(head.lower()):
            return seq
    raise Declined(
        f"{head} is not this run's head, or the evidence has changed since it was. "
        "Read `autoresearch status` again, and approve with the head that it shows."
    )


def _check_approval(record: Record, attempt: Attempt, tree: str) -> None:
    state = record.state
    standing = promotion.approval_status(state, attempt, tree)
    if standing.status == "approved":
        return
    which = "" if attempt is state.best else f" --attempt {attempt.number}"
    command = f"`autoresearch approve{which if tree == attempt.tree else ' --ablated'}`"
    if standing.status == "denied" and (decision := promotion.latest_approval(state, attempt, tree)):
        number = decision[1].attempt
        whose = f"attempt {number}"
        if number != attempt.number:
            whose += f", which attempt {attempt.number} builds on"
        raise Declined(f"{standing.owner} denied {whose}. It is exported only after {command}.")
    if promotion.is_required(state):
        problem = f"Attempt {attempt.number} has no approval"
        if standing.status == "void":
            problem = (
                f"{standing.owner} approved attempt {attempt.number}, but {_latest_evidence(record)} since"
            )
        raise Declined(
            f"{problem}, and the objective has `require_approval`. Read `autoresearch diff`, then {command}."
        )


def _latest_evidence(record: Record) -> str:
    match record.entries[record.state.latest_evidence - 1].event:
        case events.Decided(attempt=number):
            return f"attempt {number} was kept"
        case events.GainMeasured(split="dev" | "holdout"):
            return "the gain was measured"
        case events.RolledBack():
            return "an export was rolled back"
    return "the sealed split was scored"


def admit(record: Record, attempt: Attempt, tree: str, override: str | None, owner: str, warn: Warn) -> None:
    """Decline unless the tree may be exported. An override is recorded before the export, so none goes unrecorded."""
    why = reason(record.state, override, "--override")
    stopped = list(promotion.blocked_ancestors(record.state, attempt))
    undone = _rolled_back(record, attempt, tree, warn)
    if undone and not why:
        raise Declined(f"Attempt {attempt.number} is not exported. {undone.detail}")
    if why or not stopped:
        _check_approval(record, attempt, tree)
    if not (stopped or undone):
        if why:
            warn(f"Nothing blocks the export of attempt {attempt.number}, so --override changes nothing.")
        return
    first = stopped[0] if stopped else attempt
    what = "broke a rule" if first.verdict == "refused" else "failed the holdout"
    problem = f"Attempt {first.number} " + (
        f"{what} ({first.reason})" if stopped else "holds a rolled-back edit"
    )
    if first is not attempt:
        problem += f", and attempt {attempt.number} builds on it"
    if not why:
        raise Declined(
            f"{problem}, so it is not exported. `autoresearch diff {first.number}` shows it, "
            "and --override REASON exports it anyway."
        )
    if record.damage:
        raise Damaged(record.damage[1])
    gates = list(dict.fromkeys(str(each.reason) for each in (*stopped, undone) if each))
    requests.insist(record.folder, events.Overridden(attempt.number, gates, owner), why=why)
    warn(f"{problem}. {owner}'s override of {listing(gates)} is recorded.")


def _rolled_back(record: Record, attempt: Attempt, tree: str, warn: Warn) -> Decision | None:
    """An override of the attempt or of an ancestor settles the rollbacks before it."""
    state = record.state
    line = {each.number for each in state.lineage(attempt)}
    overrides = promotion.recorded(state, events.Overridden).items()
    seqs = (seq for seq, each in overrides if each.attempt in line and "rolled_back" in each.gates)
    settled = max((record.entries[seq - 1].time for seq in seqs), default=0)
    try:
        repository = runs.repository_of(record.folder, state.checkout, prefer_current=True)
        if not repository or tree in state.pruned_trees:
            return None
        with open_journal(repository) as journal:
            since = [each for each in rollbacks.read(journal) if each.time > settled]
    except Error as error:  # a result is never held hostage
        warn(f"It is not known whether this edit was rolled back before. {error}")
        return None
    return Rollbacks(Store(record.folder.store)).refusal(since, state.start.tree, tree)
