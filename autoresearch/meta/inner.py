"""An inner run, in a process of its own: an ordinary search on dev, after which the host scores its winner.

It may be started again at any point, and goes on from its record.
"""

import json
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from autoresearch.config.objective import Objective
from autoresearch.decision import samples
from autoresearch.errors import Error, Halt, StorageError
from autoresearch.evaluation import caches, pins
from autoresearch.evaluation.registry import Registration
from autoresearch.git.checkout import Checkout
from autoresearch.git.repository import Repository
from autoresearch.home import RunFolder
from autoresearch.meta import outcome
from autoresearch.record.run import Record
from autoresearch.record.writer import Tracker
from autoresearch.search import freeze
from autoresearch.search.backend import Backend
from autoresearch.search.controller import Controller, between_searches
from autoresearch.search.measure import Measurer, open_measurer
from autoresearch.search.monitor import Monitor
from autoresearch.search.preflight import Finding
from autoresearch.util import files
from autoresearch.util.limits import LINK_HASH_BYTES


def main() -> None:
    """Prints the reason and the message of what kept it from starting or from going on."""
    report = os.dup(1)
    os.dup2(2, 1)  # a plug-in runs in this process, and may print
    try:
        _run(RunFolder(Path(sys.argv[1])), json.load(sys.stdin))
    except (Error, OSError) as caught:
        error = caught if isinstance(caught, Error) else StorageError(caught)
        os.write(report, json.dumps([getattr(error, "reason", "battery"), str(error)]).encode())


def linked(checkout: Path, registration: Registration) -> str:
    """A digest of what the task's evaluator links. An inner run guards that only while it lasts."""
    return files.digest(
        pins.take({link: checkout / link for link in registration.spec["link"]}, LINK_HASH_BYTES)
    )


def fill(order: Mapping[str, Any], folder: RunFolder, run: str) -> list[Finding]:
    with Checkout(Repository.require(Path(order["checkout"])), order["commit"], folder.intake) as checkout:
        return freeze.freeze_objective(
            Objective.model_validate(order["objective"]),
            Path(order["path"]),
            checkout,
            folder,
            run,
            Backend(),
            registration=Registration(**order["evaluator"]),
            inner=order["inner"],
        )


def _run(folder: RunFolder, order: Mapping[str, Any]) -> None:
    resuming = folder.path.exists()
    if not resuming:
        if not os.path.isdir(order["checkout"]):
            raise Halt(
                "provenance",
                f"The task's repository is no longer at {order['checkout']}. "
                "Put it back and `autoresearch resume`, or start again with `autoresearch meta run --new`.",
            )
        if linked(Path(order["checkout"]), Registration(**order["evaluator"])) != order["links"]:
            raise Halt(
                "provenance",
                f"Something under a `link` in {order['checkout']} has changed since the outer run began. "
                "Put it back and `autoresearch resume`, or start again with `autoresearch meta run --new`.",
            )
        with files.staged(folder.path, unsynced=frozenset({folder.work.name})) as draft:
            fill(order, RunFolder(draft), folder.id)
    if not resuming or _standing(folder)[0] not in ("finished", *outcome.RESEARCHERS_FAULTS):
        Controller(folder, resuming).run()
    if _standing(folder) == ("finished", True):
        with (
            between_searches(folder) as (tracker, checkout),
            open_measurer(tracker, checkout, Backend(), Monitor(tracker, lambda _: None)) as measurer,
        ):
            _score(tracker, measurer)
    caches.discard(folder.caches)


def _standing(folder: RunFolder) -> tuple[str | None, bool]:
    """How it has ended, and whether it has kept anything."""
    with Record(folder) as record:
        ending, improved = record.state.ending, bool(record.state.verdicts.get("kept"))
    if ending is None:
        return None, improved
    return ending.reason if ending.state == "halted" else ending.state, improved


def _score(tracker: Tracker, measurer: Measurer) -> None:
    """One pair, on a seed that is the same for every researcher. Only the baseline gets a second chance."""
    state, best = tracker.state, tracker.state.best
    assert best
    seed = samples.seed(state, "private")
    for attempt in (best, state.attempts[0])[:: 1 if seed % 2 else -1]:
        scored = attempt.held_out_for("holdout", best.number)
        if not scored or (attempt is not best and outcome.private(tracker, attempt) is None):
            measurer.measure_held_out(attempt, best, "holdout", seed)
