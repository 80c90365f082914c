"""Puts a run together: the search, with the features that it uses. The search itself knows none of them."""

import os
from functools import partial
from pathlib import Path

from autoresearch.cluster import address
from autoresearch.errors import InputError, Warn
from autoresearch.evaluation import registry
from autoresearch.git.checkout import Checkout
from autoresearch.git.repository import Repository
from autoresearch.home import RunFolder, private_folder
from autoresearch.logbook.recall import Recall
from autoresearch.meta.executor import OuterBackend
from autoresearch.proposers.protocol import Propose
from autoresearch.record import events, lock
from autoresearch.record.state import State
from autoresearch.record.writer import Tracker
from autoresearch.search import consent, freeze, preflight, runs
from autoresearch.search.backend import Backend
from autoresearch.search.consent import permissions
from autoresearch.search.controller import Controller
from autoresearch.search.objective_file import NONE, Adjustments, adjust, load_objective
from autoresearch.util import files


def start(
    objective_path: Path,
    warn: Warn,
    scheduler: str | None = None,
    adjustments: Adjustments = NONE,
    function: Propose | None = None,
    trust: consent.Trust = False,
) -> RunFolder:
    """Make a new run, without starting any job. Its folder appears whole or not at all."""
    objective = load_objective(objective_path, _name(function))
    repository, commit = runs.start_for(objective_path)
    folder = RunFolder(private_folder("runs") / os.urandom(6).hex())
    objective, adjusted = adjust(objective, adjustments)
    consent.require(
        repository, permissions.of_objective(objective, objective_path, repository, commit), trust
    )
    backend = choose_backend(
        scheduler, objective.search.scheduler, registry.find(objective.evaluator), repository
    )
    with files.staged(folder.path, unsynced=frozenset({folder.work.name})) as path:
        draft = RunFolder(path)
        with Checkout(repository, commit, draft.intake) as checkout:
            findings = freeze.freeze_objective(
                objective,
                objective_path,
                checkout,
                draft,
                folder.id,
                backend,
                function=function,
                adjusted=adjusted,
            )
        for warning in preflight.warnings(findings):
            warn(warning)
    return folder


def backend_of(state: State) -> Backend:
    return OuterBackend() if state.start.battery else _backend_at(state.scheduler)


controller = partial(Controller, backend=backend_of, memory=Recall)


def choose_backend(
    given: str | None, in_objective: str | None, evaluator: registry.Registration, repository: Repository
) -> Backend:
    """For a new run. `given` is the command line's `--scheduler`, which wins over the objective's."""
    if scheduler := address.choose(given, in_objective, bool(evaluator.held_out)):
        address.refuse_environments(repository.root, evaluator.evaluator.link)
    return _backend_at(scheduler)


def relocate(folder: RunFolder, given: str) -> None:
    """Have a run that is not live go on with the `--scheduler` that was `given`."""
    scheduler = address.parse(given)
    with lock.writing(folder), Tracker(folder) as tracker:
        state = tracker.state
        if scheduler and state.start.battery:
            raise InputError("An outer run's inner runs stay on this machine. Leave out --scheduler.")
        if scheduler:
            address.refuse_environments(Path(state.checkout), state.start.links)
        if scheduler != state.scheduler:
            tracker.append(events.Relocated(scheduler))


def _backend_at(scheduler: str | None) -> Backend:
    if not scheduler:
        return Backend()
    address.require_dask()
    from autoresearch.cluster.connect import ClusterBackend  # Dask is an extra

    return ClusterBackend(scheduler)


def _name(function: Propose | None) -> str | None:
    if function is None:
        return None
    if not callable(function):
        raise InputError(
            f"`proposer` takes a function, not {function!r}. Name other kinds in the objective file."
        )
    named = function if hasattr(function, "__qualname__") else type(function)
    return f"{named.__module__}.{named.__qualname__}"
