"""The size of a brief, and the CPU time that it and the history file take, as a run grows."""

import statistics
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import autoresearch
from autoresearch.git.store import Store
from autoresearch.logbook.recall import Recall
from autoresearch.proposers import brief
from autoresearch.proposers.run_view import project
from autoresearch.record import events
from autoresearch.record.writer import Tracker
from autoresearch.search import runs
from autoresearch.search.history_file import HistoryFile
from scenario import Scenario


def lengthen(tracker: Tracker, count: int) -> None:
    """Add rejected attempts, each with a hypothesis and a note of its own, without a process for any."""
    state = tracker.state
    if state.ending:
        tracker.append(events.BudgetRaised({"attempts": 10**6}))
        tracker.append(events.RunResumed("", state.checkout))
    best, first = state.best, len(state.attempts)
    assert best and best.sample
    for n in range(first, first + count):
        tracker.append(events.AttemptStarted(n, best.number))
        tracker.append(
            events.Proposed(n, tree=best.tree, paths=[f"src/part{n % 7}.py"]),
            hypothesis=f"Idea{n}: caching what the inner loop looks up should save most of its time. " * 2,
            notes=f"Lesson{n}: the lookups are not what is slow here, so look at the allocations instead. "
            * 2,
        )
        tracker.append(replace(best.sample, attempt=n, about=n, score=100.0 + n))
        tracker.append(events.Decided(n, "rejected", "not_better", best.number), detail="It is no better.")


def main() -> None:
    with tempfile.TemporaryDirectory() as root:
        made = Scenario(Path(root), "command", attempts=1, pause=0)
        folder = runs.find(autoresearch.run(made.repo / "autoresearch.toml", trust=True).run)
        with Tracker(folder) as tracker:
            store, recall, file = (
                Store(folder.store),
                Recall(tracker, print),
                HistoryFile(folder.history, str),
            )
            for size in (30, 300, 10_000):
                lengthen(tracker, size - 20 - tracker.state.used)
                briefs, updates = [], []
                for _ in range(20):
                    lengthen(tracker, 1)
                    start = time.process_time()
                    run = project(tracker, store, len(tracker.state.attempts), 0, recall)
                    page = brief.build(run)
                    briefs.append(time.process_time() - start)
                    file.update(run)
                    updates.append(time.process_time() - start - briefs[-1])
                print(
                    f"{size} attempts: {len(page)} characters, brief {statistics.median(briefs) * 1000:.1f} ms, "
                    f"history file {statistics.median(updates) * 1000:.1f} ms"
                )


if __name__ == "__main__":
    main()
