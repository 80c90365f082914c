"""Give disk space back. Events and kept trees always stay."""

from autoresearch.evaluation import caches
from autoresearch.evaluation.artifacts import Artifacts
from autoresearch.git.store import Store
from autoresearch.home import RunFolder, home
from autoresearch.process.supervisor import settle
from autoresearch.record import events, lock
from autoresearch.record.run import Record
from autoresearch.record.writer import Tracker
from autoresearch.search.controller import clear_work
from autoresearch.util import files


def collect(folder: RunFolder, prune: bool) -> int:
    """Returns the bytes freed. Raises lock.Busy for a live run."""
    before = files.size(folder.path)
    with lock.writing(folder):
        Record(folder).close()  # a newer release's run is left untouched
        settle(folder.supervisors)
        clear_work(folder)
        caches.discard(folder.caches)
        for leftover in folder.path.glob(".*"):
            files.remove(leftover)
        if prune:
            with Tracker(folder) as tracker:
                _prune(tracker)
        for draft in files.abandoned(folder.inner):
            files.remove(draft)
        for inner in folder.inner_runs():
            collect(inner, prune)
    return max(before - files.size(folder.path), 0)


def _prune(tracker: Tracker) -> None:
    tracker.answer_requests()
    state = tracker.state
    needed = state.needed_trees()
    named = {tree for entry in tracker.entries if (tree := getattr(entry.event, "tree", None))}
    unkept = sorted(named - state.pruned_trees - needed)
    if unkept or any(
        name in entry.notes for entry in tracker.entries[state.pruned_before :] for name in events.BULKY_NOTES
    ):
        tracker.append(events.Pruned(unkept))
    tracker.drop_pruned_notes()
    store = Store(tracker.folder.store)
    store.rebuild_refs(state.stored_trees())
    store.keep_only(needed)
    Artifacts(tracker.folder.artifacts).keep_only(state)


def sweep_drafts() -> int:
    """Remove what a killed process was in the middle of making."""
    freed = 0
    for name in ("runs", "journals", "scratch", "evaluators/versions", "evaluators/names"):
        for path in files.abandoned(home() / name):
            freed += files.size(path)
            settle(RunFolder(path).supervisors)
            files.remove(path)
    return freed
