"""`compare`."""

from pathlib import Path

from autoresearch import launch
from autoresearch.config.objective import Selection
from autoresearch.errors import Declined, InputError, Warn
from autoresearch.evaluation import registry
from autoresearch.git.repository import Repository
from autoresearch.home import RunFolder
from autoresearch.record.run import Record
from autoresearch.search import compare as comparing
from autoresearch.search import consent, runs
from autoresearch.search.adjusting import load_objective
from autoresearch.search.consent import Trust, permissions


def compare(
    old: str,
    new: str | None,
    objective_path: Path,
    evaluator: str | None,
    folder: RunFolder,
    warn: Warn,
    scheduler: str | None = None,
    held_out: bool = False,
    trust: Trust = False,
) -> None:
    if evaluator:
        repository, selection, seed, wished = Repository.require(runs.current_folder()), Selection(), 0, None
    else:
        given, repository = load_objective(objective_path), runs.start_for(objective_path)[0]
        evaluator, selection, seed, wished = (
            given.evaluator,
            given.selection,
            given.seed,
            given.search.scheduler,
        )
    registration = registry.find(evaluator)
    if held_out and "holdout" not in registration.held_out:
        raise InputError("The evaluator has no holdout. Add one under its [splits], or leave out --held-out.")
    consent.require(
        repository, permissions.of_evaluator(registration), trust
    )  # nothing else in the files runs
    backend = launch.choose_backend(scheduler, wished, registration, repository)
    comparing.compare(
        repository, old, new, registration, selection, seed, folder, backend, warn, held_out=held_out
    )
    with Record(folder) as record:
        if (second := record.state.attempts[1]).verdict == "failed":
            raise Declined(
                f"{new or 'The working tree'} could not be measured. {record.text(second, 'detail')}"
            )
