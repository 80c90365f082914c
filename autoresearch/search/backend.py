"""Where a run's trees are measured. This is the one seam by which a cluster or the outer loop joins the search."""

import json
from collections.abc import Iterable
from pathlib import Path

from autoresearch.config import secrets
from autoresearch.decision import budget
from autoresearch.evaluation.executor import Executor
from autoresearch.evaluation.local import EvaluatorSetup, LocalExecutor
from autoresearch.evaluation.pins import Pinned
from autoresearch.evaluation.registry import Registration
from autoresearch.git.store import Store
from autoresearch.home import RunFolder
from autoresearch.record.database import Damaged
from autoresearch.record.run import Record
from autoresearch.record.state import State
from autoresearch.record.writer import Tracker
from autoresearch.search.monitor import Monitor
from autoresearch.search.sandboxes import Sandboxes


class Backend:
    """This machine. A feature derives its own, and hands it to the controller."""

    scheduler: str | None = None  # the address of the machines that measure, if they are others

    def executor(
        self, tracker: Tracker, setup: EvaluatorSetup, sandboxes: Sandboxes, monitor: Monitor
    ) -> Executor:
        return LocalExecutor(setup, budget.slots(tracker.state), monitor.poll_in_job)

    def recover(self, tracker: Tracker) -> None:
        """Record what an earlier controller left unrecorded."""

    def hidden_paths(self) -> Iterable[str]:
        """What no job on this machine may read, beside what every run hides."""
        return ()

    def gaps(self) -> Iterable[str]:
        """The weaknesses that it adds to the sandbox, for the record."""
        return ()

    def sandboxes(self, state: State, folder: RunFolder, checkout: Path) -> Sandboxes:
        return Sandboxes(state, folder, checkout, self.hidden_paths, list(self.gaps()))


def pinned_links(record: Record, checkout: Path) -> Pinned:
    """The evaluator's `link` paths, as they were when the run began."""
    pins = record.text(record.state.first, "links")
    if pins is None:
        raise Damaged("the note `links` of event 1 is missing or altered")
    return Pinned(
        {link: checkout / link for link in record.state.start.links},
        json.loads(pins),
        f"Something under a `link` in {checkout}",
        "Put it back and `autoresearch resume`, or start a new run. If the repository has moved, resume "
        "from its new place. If the evaluator itself writes there, list that path under `cache` instead.",
    )


def evaluator_setup(record: Record, checkout: Path, sandboxes: Sandboxes, monitor: Monitor) -> EvaluatorSetup:
    state, registration = record.state, Registration(**record.state.start.evaluator)
    return EvaluatorSetup(
        record.folder,
        Store(record.folder.store),
        registration,
        registration.pinned(),
        checkout,
        {link: checkout / link for link in state.start.links},
        pinned_links(record, checkout),
        state.start.redirect_imports,
        secrets.of_run(state.config),
        sandboxes.confinement("evaluator"),
        monitor.on_command,
    )
