"""Find an export in the user's history, whether it was applied, merged, squashed or rebased."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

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
class ExportDiff:
    """What an export changes, as two commits that `replay` can read."""

    replay: Replay
    before: str
    after: str


@dataclass(frozen=True)
class ExportMatch:
    """How a commit that contains an export differs from it."""

    distance: int
    others: list[str] | None  # the paths that differ from the measured tree; None if that was pruned


@dataclass(frozen=True)
class RecordedExport:
    """One export, and the repository in which to look for it."""

    record: Record
    repository: Repository
    seq: int
    export: events.Exported
    _matches: dict[str, ExportMatch | None] = field(default_factory=dict)  # by commit

    @contextmanager
    def diff(self, *, write: bool = False) -> Iterator[ExportDiff]:
        """Without `write` it is a dry run, which leaves the repository as it is."""
        start, export = self.record.state.start, self.export
        with scratch_folder() as scratch:
            replay = Replay(
                Store(self.record.folder.store), self.repository, start.commit, scratch, write=write
            )
            # An export whose changes were already in the branch has no commits of its own.
            if export.commit and export.commit != export.onto and self.repository.resolve(export.commit):
                yield ExportDiff(replay, export.onto or start.commit, export.commit)
            elif measured := self._commit_measured_tree(replay):
                yield ExportDiff(replay, start.commit, measured)
            else:
                raise self._pruned()

    def match(self, commit: str) -> ExportMatch | None:
        """None if `commit` does not contain the export. One dry run answers every question about the two."""
        if commit not in self._matches:
            with self.diff() as diff:
                self._matches[commit] = self._compare(diff, commit) if self._is_in(diff, commit) else None
        return self._matches[commit]

    def others(self, commit: str) -> list[str]:
        """The paths in which `commit`, which contains the export, differs from the tree that the run measured."""
        match = self.match(commit)
        assert match
        if match.others is None:
            raise self._pruned()
        return match.others

    def _is_in(self, diff: ExportDiff, commit: str) -> bool:
        """Whether `commit` has all its changes, or has its commits and has not undone them all."""
        if _contains(diff.replay, diff.before, diff.after, commit):
            return diff.before != diff.after
        return self._is_in_history(commit) and not _contains(diff.replay, diff.after, diff.before, commit)

    def _compare(self, diff: ExportDiff, commit: str) -> ExportMatch:
        measured = self._commit_measured_tree(diff.replay) if self.export.merged else diff.after
        others = diff.replay.paths(measured, commit) if measured else None
        return ExportMatch(diff.replay.distance(diff.after, commit), others)

    def _commit_measured_tree(self, replay: Replay) -> str | None:
        state = self.record.state
        tree = self.export.tree or state.attempts[self.export.attempt].tree
        if not tree or tree in state.pruned_trees:
            return None
        changes = Store(self.record.folder.store).changes(state.start.tree, tree)
        return replay.commits([Step(changes, "A dry run\n", 0)], state.start.commit)

    def _pruned(self) -> Declined:
        return Declined(
            f"The exported tree of attempt {self.export.attempt} was dropped by `gc --prune`. "
            "Use `git revert` or `autoresearch compare` instead."
        )

    def _is_in_history(self, commit: str) -> bool:
        applied = promotion.recorded(self.record.state, events.Applied).values()
        ablated = "(, ablated)?" if self.export.ablated else ""
        trailers = (
            f"Autoresearch-Run: {self.record.folder.id}$",
            f"Autoresearch-Attempt: {self.export.attempt}{ablated}$",
        )
        return bool(self.repository.find_commit(commit, *trailers)) or any(
            each.export == self.seq and self.repository.descends(commit, each.commit) for each in applied
        )

    def notice(self, commit: str, owner: str, warn: Warn) -> None:
        """Record that the export was applied, unless the record shows that already."""
        if not promotion.is_applied(self.record.state, self.seq):
            self.report(events.Applied(self.export.attempt, self.seq, commit, owner), warn)

    def report(self, event: events.Applied | events.RolledBack, warn: Warn, **notes: str) -> None:
        """Record the event once. A command that was killed may already have requested the same."""
        try:
            requests.report(self.record.folder, event, warn, **notes)
        except requests.Refused:
            self.record.refresh()
            earlier = promotion.recorded(self.record.state, type(event)).values()
            if not any(vars(each)["export"] == self.seq for each in earlier):
                raise


def _contains(replay: Replay, old: str, new: str, commit: str) -> bool:
    """Whether `commit` already has the changes from `old` to `new`."""
    try:
        return replay.carry(old, new, commit, "A dry run\n") == commit
    except Conflict:
        return False


def traces(record: Record, attempt: int | None) -> list[RecordedExport]:
    """The exports that have not been rolled back, the likeliest first. Declines if there is none."""
    state = record.state
    if record.damage:
        raise Damaged(record.damage[1])
    repository = runs.repository_to_act_on(record.folder, state.checkout)
    # A rollback in another clone has undone nothing in this one.
    not_rolled_back = promotion.open_exports(state, repository.resolve)
    exports = {seq: each for seq, each in not_rolled_back.items() if attempt in (None, each.attempt)}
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
        """Among one attempt's exports, prefer one that is known to have changed a branch."""
        export = exports[seq]
        changed_nothing = export.form == "apply" and export.commit == export.onto
        return order.index(export.attempt), not promotion.is_applied(state, seq), changed_nothing

    return [RecordedExport(record, repository, seq, exports[seq]) for seq in sorted(exports, key=rank)]


def find(candidates: list[RecordedExport], commit: str, name: str) -> RecordedExport:
    """The export that `commit` contains. `name` is what a message calls the commit."""
    found: list[tuple[int, RecordedExport]] = []
    for trace in candidates:
        if match := trace.match(commit):
            if not found and promotion.is_applied(trace.record.state, trace.seq):
                return trace
            found.append((match.distance, trace))
    if found:  # an export that was never applied also matches if it is part of one that was
        return min(found, key=lambda each: each[0])[1]
    export = candidates[0].export
    how = {
        "branch": f"git merge {export.target}",
        "patch": f"git apply --index {export.target} && git commit",
    }
    raise Declined(
        f"{name} does not contain the export of attempt {export.attempt}. Nothing was changed. Switch to the branch "
        f"that has it, or apply it: {how.get(export.form, 'autoresearch export --apply')}"
    )
