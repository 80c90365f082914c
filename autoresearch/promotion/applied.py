"""Finding an export in the user's history, however it got there: applied, merged, squashed or rebased."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from autoresearch.decision import promotion
from autoresearch.errors import Declined, Warn
from autoresearch.git.replay import Conflict, Replay, Step
from autoresearch.git.repository import Repository
from autoresearch.git.store import Store
from autoresearch.home import scratch_folder
from autoresearch.record import events
from autoresearch.record.database import Damaged
from autoresearch.record.run import Record
from autoresearch.search import requests, runs


@dataclass(frozen=True)
class Change:
    """What one export brings, as two commits."""

    replay: Replay
    before: str
    after: str


@dataclass(frozen=True)
class Trace:
    """One export, and the repository in which to look for it."""

    record: Record
    repository: Repository
    seq: int
    export: events.Exported

    @contextmanager
    def change(self, *, write: bool = False) -> Iterator[Change]:
        start, export = self.record.state.start, self.export
        with scratch_folder() as scratch:
            replay = Replay(
                Store(self.record.folder.store), self.repository, start.commit, scratch, write=write
            )
            # An export that found its changes in place has no commits of its own.
            if export.commit and export.commit != export.onto and self.repository.resolve(export.commit):
                yield Change(replay, export.onto or start.commit, export.commit)
            else:
                yield Change(replay, start.commit, self._as_measured(replay))

    def others(self, commit: str) -> list[str]:
        """The paths in which `commit` is not the tree that the run measured."""
        with self.change() as change:
            measured = self._as_measured(change.replay) if self.export.merged else change.after
            return change.replay.paths(measured, commit)

    def distance(self, commit: str) -> int:
        with self.change() as change:
            return change.replay.distance(change.after, commit)

    def _as_measured(self, replay: Replay) -> str:
        state = self.record.state
        tree = self.export.tree or state.attempts[self.export.attempt].tree
        if not tree or tree in state.pruned_trees:
            raise Declined(
                f"The exported tree of attempt {self.export.attempt} was dropped by `gc --prune`. "
                "Use `git revert` or `autoresearch compare` instead."
            )
        changes = Store(self.record.folder.store).changes(state.start.tree, tree)
        return replay.commits([Step(changes, "A rehearsal\n", 0)], state.start.commit)

    def is_in(self, commit: str) -> bool:
        """Either all of it is there, or its commits are and later work has left some of it."""
        with self.change() as change:
            if _holds(change.replay, change.before, change.after, commit):
                return change.before != change.after
            return self._is_in_history(commit) and not _holds(
                change.replay, change.after, change.before, commit
            )

    def _is_in_history(self, commit: str) -> bool:
        noticed = promotion.recorded(self.record.state, events.Applied).values()
        trailers = (
            f"Autoresearch-Run: {self.record.folder.id}$",
            f"Autoresearch-Attempt: {self.export.attempt}{'(, ablated)?' * self.export.ablated}$",
        )
        return bool(self.repository.find_commit(commit, *trailers)) or any(
            each.export == self.seq and self.repository.descends(commit, each.commit) for each in noticed
        )

    def notice(self, commit: str, owner: str, warn: Warn) -> None:
        """Record that it was applied, unless the record shows that already."""
        if not promotion.is_applied(self.record.state, self.seq):
            self.report(events.Applied(self.export.attempt, self.seq, commit, owner), warn)

    def report(self, event: events.Applied | events.RolledBack, warn: Warn, **notes: str) -> None:
        """Each is recorded once, and the request of a command that was killed may have come first."""
        try:
            requests.report(self.record.folder, event, warn, **notes)
        except requests.Refused:
            self.record.refresh()
            earlier = promotion.recorded(self.record.state, type(event)).values()
            if not any(vars(each)["export"] == self.seq for each in earlier):
                raise


def _holds(replay: Replay, old: str, new: str, commit: str) -> bool:
    try:
        return replay.carry(old, new, commit, "A rehearsal\n") == commit
    except Conflict:
        return False


def traces(record: Record, attempt: int | None) -> list[Trace]:
    """Of the exports that have not been rolled back, the likeliest first. There is at least one."""
    state = record.state
    if record.damage:
        raise Damaged(record.damage[1])
    repository = runs.repository_to_act_on(record.folder, state.checkout)
    # A rollback in another clone has undone nothing in this one.
    still = promotion.open_exports(state, repository.resolve)
    exports = {seq: each for seq, each in still.items() if attempt in (None, each.attempt)}
    if not exports:
        which, undone = "" if attempt is None else f" of attempt {attempt}", ""
        for each in promotion.recorded(state, events.RolledBack).values():
            if attempt in (None, each.attempt):
                undone = (
                    " that has not been rolled back. If this branch lacks that rollback, "
                    f"`git cherry-pick {each.commit[:12]}` brings it"
                )
        raise Declined(
            f"Run {record.folder.id} has no export{which}{undone}. "
            "Export with `autoresearch export`, or name an earlier run with --run; `autoresearch runs` lists them."
        )
    if not repository.resolve(state.start.commit):
        raise Declined(
            f"The run's start commit, {state.start.commit}, is no longer in {repository.root}. Fetch it back."
        )
    order = [each.attempt for each in exports.values()]

    def rank(seq: int) -> tuple[int, bool, bool]:
        """Of one attempt's exports, the one that is known to have changed a branch says best what it changed."""
        export = exports[seq]
        idle = export.form == "apply" and export.commit == export.onto
        return order.index(export.attempt), not promotion.is_applied(state, seq), idle

    return [Trace(record, repository, seq, exports[seq]) for seq in sorted(exports, key=rank)]


def find(candidates: list[Trace], commit: str, name: str) -> Trace:
    """`name` is the commit's, for people."""
    held = (each for each in candidates if each.is_in(commit))
    if first := next(held, None):
        if promotion.is_applied(first.record.state, first.seq) or not (rest := list(held)):
            return first
        # One that was never applied is there all the same, if it is a part of one that was.
        return min(first, *rest, key=lambda each: each.distance(commit))
    export = candidates[0].export
    how = {
        "branch": f"git merge {export.target}",
        "patch": f"git apply --index {export.target} && git commit",
    }
    raise Declined(
        f"{name} does not hold the export of attempt {export.attempt}. Nothing was changed. Switch to the branch "
        f"that has it, or apply it: {how.get(export.form, 'autoresearch export --apply')}"
    )
