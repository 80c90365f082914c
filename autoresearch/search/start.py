"""Start a run. git checks the commit out while the rest of the program is imported, so this imports little."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from autoresearch.errors import Error, InputError, Warn
from autoresearch.git.checkout import Checkout
from autoresearch.home import RunFolder, private_folder
from autoresearch.search import consent, preflight, runs
from autoresearch.search.adjusting import NONE, Adjustments, adjust, load_objective
from autoresearch.util import files

if TYPE_CHECKING:
    from autoresearch.proposers.protocol import Propose


def start(
    objective_path: Path,
    warn: Warn,
    scheduler: str | None = None,
    adjustments: Adjustments = NONE,
    function: "Propose | None" = None,
    trust: consent.Trust = False,
) -> RunFolder:
    """The run's folder appears whole or not at all. No job is started."""
    name = _name(function)
    try:
        repository, commit = runs.start_for(objective_path)
    except Error:
        load_objective(objective_path, name)  # what is wrong with the file itself is said first
        raise
    folder = RunFolder(private_folder("runs") / os.urandom(6).hex())
    with files.staged(folder.path, unsynced=frozenset({folder.work.name})) as path:
        draft = RunFolder(path)
        with Checkout(repository, commit, draft.intake) as checkout:
            from autoresearch.search import freeze
            from autoresearch.search.consent import permissions

            objective, adjusted = adjust(load_objective(objective_path, name), adjustments)
            needed = permissions.of_objective(objective, objective_path, repository, commit)
            consent.require(repository, needed, trust)
            findings = freeze.fill(
                objective,
                objective_path,
                checkout,
                draft,
                folder.id,
                scheduler,
                adjusted=adjusted,
                function=function,
            )
        for warning in preflight.warnings(findings):
            warn(warning)
    return folder


def _name(function: "Propose | None") -> str | None:
    if function is None:
        return None
    if not callable(function):
        raise InputError(
            f"`proposer` takes a function, not {function!r}. Name other kinds in the objective file."
        )
    named = function if hasattr(function, "__qualname__") else type(function)
    return f"{named.__module__}.{named.__qualname__}"
