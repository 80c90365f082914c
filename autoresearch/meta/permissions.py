"""The settings of a battery, and of its tasks, that need the user's consent."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from autoresearch.config.load import parse
from autoresearch.errors import InputError
from autoresearch.git.command import GitError
from autoresearch.git.repository import Repository
from autoresearch.meta.settings import RESEARCHER, Battery, Researcher
from autoresearch.search.consent import Permission
from autoresearch.search.consent.permissions import of_agents, of_program, of_registered, of_search
from autoresearch.search.objective_file import load_objective


def of_battery(battery: Battery, path: Path, repository: Repository, commit: str) -> Iterator[Permission]:
    """Those of the battery file. The researcher's command counts too, since `sandbox = "off"` would unconfine it."""
    yield from of_search([battery.proposer], battery.verifier, battery.on_finish, path, repository, commit)
    inner = battery.inner.proposer.model_dump() | {"command": _researcher_command(repository, commit)}
    yield from of_program(inner, path, "inner.proposer.")
    for task in battery.tasks:
        file = task.objective_path(path)
        if file and Repository.find(file.parent) != repository:
            allows = "Runs the researcher on a repository of yours other than this one."
            yield Permission(path, "tasks.objective", str(file), allows)


def of_tasks(battery: Battery, path: Path) -> Iterator[Permission]:
    """An inner run uses its task's evaluator and verifier, but neither its proposer nor its `on_finish`."""
    for task in battery.tasks:
        if not (file := task.objective_path(path)):
            continue
        try:
            objective, repository = load_objective(file), Repository.require(file.parent)
        except InputError as error:
            raise InputError(f"The task {task.label}: {error}") from None
        yield from of_program(objective.verifier.model_dump(), file, "verifier.")
        agents = (battery.inner.proposer.agent, objective.verifier.agent)
        yield from of_agents(agents, file, repository, repository.require_head())
        yield from of_registered(objective.evaluator)


def _researcher_command(repository: Repository, commit: str) -> list[str] | None:
    with suppress(GitError):  # a missing file is reported later, with the remedy
        content = repository.git("cat-file", "blob", f"{commit}:{RESEARCHER}")
        return parse(Researcher, content, Path(RESEARCHER)).proposer.command
    return None
