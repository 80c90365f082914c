"""`trust`: agree to a file's settings without running anything."""

from pathlib import Path

import click

from autoresearch.config.load import read, validate
from autoresearch.config.objective import Objective
from autoresearch.git.repository import Repository
from autoresearch.meta.permissions import of_battery, of_tasks
from autoresearch.meta.settings import Battery
from autoresearch.search import consent, runs
from autoresearch.search.consent import Trust, permissions
from autoresearch.terminal import options, output
from autoresearch.terminal.help import command
from autoresearch.util.text import counted


@command("trust", example="battery.toml")
@click.argument("file", type=options.PATH, default="autoresearch.toml")
@click.option(
    "--yes",
    "-y",
    "--trust",
    "trust",
    is_flag=True,
    callback=options.agree_or_ask,
    help="Agree without being asked.",
)
@click.option("--revoke", is_flag=True, help="Forget all that was agreed to for this repository.")
@options.as_json
def cli(file: Path, trust: Trust, revoke: bool, as_json: bool) -> None:
    """Agree to a file's settings that reach outside the sandbox, and run nothing.

    FILE is an objective or a battery, by default autoresearch.toml. The answer holds for this repository
    until those settings change.
    """
    if revoke:
        repository, needed = runs.start_for(file)[0], list[consent.Permission]()
        consent.revoke(repository)
        text = f"Forgot the consent for {repository.root}. Runs that have started keep their settings."
    else:
        repository, needed = _needed(file)
        consent.require(repository, needed, trust)
        keys = ", ".join(dict.fromkeys(each.key for each in needed))
        text = f"Allowed {counted(len(needed), 'setting')} in {repository.root}: {keys}."
        if not needed:
            text = f"Nothing in {file} needs consent."
    allowed = [
        {"file": str(each.file), "key": each.key, "value": each.value, "allows": each.allows}
        for each in needed
    ]
    output.show({"repository": str(repository.root), "allowed": allowed}, as_json, text)


def _needed(path: Path) -> tuple[Repository, list[consent.Permission]]:
    content = read(path, "Name an objective or a battery file.")
    repository, commit = runs.start_for(path)
    if "tasks" in content:
        battery = validate(Battery, content, str(path))
        own = of_battery(battery, path, repository, commit)
        return repository, [*own, *of_tasks(battery, path)]
    objective = validate(Objective, content, str(path))
    return repository, list(permissions.of_objective(objective, path, repository, commit))
