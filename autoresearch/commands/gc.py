"""`gc`: free disk space. Events and kept trees always stay."""

import click

from autoresearch.cluster import worker_disk
from autoresearch.errors import Declined, InputError
from autoresearch.evaluation import caches
from autoresearch.evaluation.artifacts import Artifacts
from autoresearch.git.store import Store
from autoresearch.home import RunFolder, home
from autoresearch.process.supervisor import settle
from autoresearch.record import events, lock
from autoresearch.record.run import Record
from autoresearch.record.writer import Tracker
from autoresearch.search import runs
from autoresearch.search.controller import clear_work
from autoresearch.terminal import options, output
from autoresearch.terminal.help import command
from autoresearch.util import files
from autoresearch.util.text import counted
from autoresearch.util.units import show_bytes


@command("gc", example="--all")
@options.run
@click.option(
    "--all", "everywhere", is_flag=True, help="Every run on this host that is not live, and a worker's cache."
)
@click.option("--prune", is_flag=True, help="Also drop logs, briefs and the trees that were not kept.")
@options.as_json
def cli(run: str | None, everywhere: bool, prune: bool, as_json: bool) -> None:
    """Remove a run's worktrees and caches. Events and kept trees always stay."""
    if run and everywhere:
        raise InputError("Choose one of --run and --all.")
    freed, collected = _remove_abandoned(), []
    if everywhere:
        freed += worker_disk.clear()
    for folder in runs.everywhere() if everywhere else [runs.find(run)]:
        try:
            freed += _collect(folder, prune)
            collected.append(folder.id)
        except Declined as declined:
            if not everywhere:
                raise
            output.warn(f"Left out: {declined}")
    text = f"Freed {show_bytes(freed)} in {counted(len(collected), 'run')}."
    output.show({"runs": collected, "freed": freed, "pruned": prune}, as_json, text)


def _collect(folder: RunFolder, prune: bool) -> int:
    """Returns the bytes freed. Raises lock.Busy for a live run."""
    before = files.size(folder.path)
    with lock.writing(folder):
        Record(folder).close()  # raises for a newer release's run, which must stay untouched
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
            _collect(inner, prune)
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


def _remove_abandoned() -> int:
    """Remove what a killed process was in the middle of making."""
    freed = 0
    for name in ("runs", "journals", "scratch", "evaluators/versions", "evaluators/names"):
        for path in files.abandoned(home() / name):
            freed += files.size(path)
            settle(RunFolder(path).supervisors)
            files.remove(path)
    return freed
