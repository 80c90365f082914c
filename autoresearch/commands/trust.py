"""Agree to a file's settings without running anything."""

from pathlib import Path

from autoresearch.config.battery import Battery
from autoresearch.config.load import read, validate
from autoresearch.config.objective import Objective
from autoresearch.git.repository import Repository
from autoresearch.meta.permissions import of_battery, of_tasks
from autoresearch.search import consent, runs
from autoresearch.search.consent import Permission, Trust, permissions


def trust(path: Path, given: Trust) -> tuple[Repository, list[Permission]]:
    """Returns all that an objective or a battery needs, which is allowed by then."""
    table = read(path, "Name an objective or a battery file.")
    repository, commit = runs.start_for(path)
    if "tasks" in table:
        battery = validate(Battery, table, str(path))
        needed = [
            *of_battery(battery, path, repository, commit),
            *of_tasks(battery, path),
        ]
    else:
        needed = list(
            permissions.of_objective(validate(Objective, table, str(path)), path, repository, commit)
        )
    consent.require(repository, needed, given)
    return repository, needed
