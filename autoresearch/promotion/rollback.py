"""Revert an applied export with one new commit."""

from autoresearch.errors import Declined, Error, Warn
from autoresearch.evidence.journals import open_journal
from autoresearch.git import export as git
from autoresearch.git.replay import Conflict
from autoresearch.home import scratch_folder
from autoresearch.logbook import rollbacks
from autoresearch.promotion import applied
from autoresearch.promotion.export import commit_message
from autoresearch.record import events
from autoresearch.record.run import Record
from autoresearch.search.person import person, reason
from autoresearch.util.text import listing, one_line

_RETRY = "roll back again"


def rollback(
    record: Record, attempt: int | None, given: str | None, warn: Warn
) -> tuple[events.RolledBack, list[str]]:
    """`given` is --reason. Returns the event, and the paths that changed."""
    owner, why = person("roll an export back"), reason(record.state, given, "--reason")
    candidates = applied.traces(record, attempt)
    repository = candidates[0].repository
    with git.holding(repository, _RETRY):
        head = repository.require_head()
        for trace in candidates:  # a rollback that was killed may have made its commit, but no event
            if commit := repository.find_commit(head, f"^Autoresearch-Reverts: {_name(trace)}$"):
                warn(f"Commit {commit[:12]} has reverted it already, which is now recorded.")
                paths: list[str] = []
                break
        else:
            trace = applied.find(candidates, head, repository.branch() or "HEAD")
            commit, paths = _revert(trace, head, why, warn)
    try:  # before the run's own event, so that a rollback that is killed here can be given again
        with open_journal(repository, write=True) as journal:
            rollbacks.store(journal, record, trace.export, commit, why)
    except (Error, OSError) as error:
        warn(f"Later runs will not know of this rollback. {error}")
    event = events.RolledBack(trace.export.attempt, trace.seq, commit, owner)
    try:
        trace.notice(head, owner, warn)
        trace.report(event, warn, why=why)
    except Declined:
        warn(f"The rollback is done, as commit {commit[:12]}, but the run's record does not show it.")
        raise
    return event, paths


def _name(trace: applied.RecordedExport) -> str:
    return f"run {trace.record.folder.id}, event {trace.seq}"


def _revert(trace: applied.RecordedExport, head: str, why: str, warn: Warn) -> tuple[str, list[str]]:
    number, repository = trace.export.attempt, trace.repository
    message = commit_message(
        f"Roll back attempt {number} of run {trace.record.folder.id}",
        one_line(why, 1000) or "No reason was given.",
        {"Reverts": _name(trace)},
    )
    # A dry run first, so that a conflict or an uncommitted change leaves not even an object behind.
    with trace.diff() as diff:
        replay = diff.replay
        try:
            paths = replay.paths(head, replay.carry(diff.after, diff.before, head, message))
        except Conflict as conflict:
            raise Declined(
                f"Later work in {conflict} overlaps the changes of attempt {number}, and a rollback would lose it. "
                f"Nothing was changed. `autoresearch diff {number} --baseline` shows the changes, to undo by hand."
            ) from None
        shared = sorted(set(replay.paths(diff.before, diff.after)) & set(replay.paths(diff.after, head)))
    git.check_checkout(repository, paths, _RETRY)
    with trace.diff(write=True) as diff:
        commit = diff.replay.carry(diff.after, diff.before, head, message)
    with scratch_folder() as scratch:
        git.fast_forward(repository, head, commit, scratch, _RETRY)
    if not repository.branch():
        warn(
            f"HEAD is detached, so no branch has the rollback. On yours, run `git cherry-pick {commit[:12]}`."
        )
    if shared:
        warn(
            f"Other work has changed {listing(shared)} too. It stays; check that it works without attempt {number}."
        )
    return commit, paths
