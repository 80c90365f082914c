"""The size of a brief, and the CPU time that it and the history file take, as a run grows.

python -m scripts.memory_trial
"""

import os
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

from autoresearch.git.store import Store
from autoresearch.home import RunFolder
from autoresearch.logbook.recall import Recall
from autoresearch.proposers import brief
from autoresearch.proposers.run_view import project
from autoresearch.record.writer import Tracker
from autoresearch.search.history_file import HistoryFile
from tests.harness import Project, value
from tests.long_runs import lengthen


def main() -> None:
    with tempfile.TemporaryDirectory() as root, closing(Project(Path(root)).init()) as made:
        made.search(value(11))
        os.environ["AUTORESEARCH_HOME"] = str(made.home)
        folder = RunFolder(made.folder)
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
