"""Which outer run a command goes on with, and how far."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from autoresearch.config.battery import Battery
from autoresearch.config.load import load, validate
from autoresearch.config.objective import Budget
from autoresearch.decision import plan
from autoresearch.errors import InputError, Warn
from autoresearch.git.repository import Repository
from autoresearch.home import RunFolder, private_folder
from autoresearch.meta import account, start
from autoresearch.meta.researcher import is_tuner
from autoresearch.process.supervisor import settle
from autoresearch.record import events, lock
from autoresearch.record.writer import Tracker
from autoresearch.search import runs
from autoresearch.search.consent import Trust


def find_outer(prefix: str | None) -> RunFolder:
    """The outer run whose id starts with `prefix`, or else this repository's latest."""
    prefix = runs.requested(prefix)
    if folder := _latest([runs.find(prefix, to_read=True)] if prefix else runs.here()):
        return folder
    problem = f"Run {prefix} is no outer run" if prefix else "This repository has no outer run yet"
    raise InputError(f"{problem}. Start one with `autoresearch meta run`, in a repository from `meta init`.")


def _latest(folders: list[RunFolder]) -> RunFolder | None:
    return next((folder for folder in reversed(folders) if runs.origin(folder).get("tasks")), None)


def prepare(
    path: Path, bounds: Mapping[str, float | None], seeds: int | None, new: bool, warn: Warn, trust: Trust
) -> tuple[RunFolder, bool]:
    """The run, and whether it was there before. `bounds` win over the battery's [budget], and count from now."""
    private_folder("runs")  # which refuses a researcher
    battery = load(Battery, path, "`autoresearch meta init` makes a repository that has one; run this there.")
    budget = _budget(battery, bounds, path, warn)
    repository, commit = runs.start_for(path)
    folder = None if new else _latest([each for each in runs.everywhere() if runs.belongs(each, repository)])
    if folder:
        with lock.writing(folder), Tracker(folder) as tracker:
            frozen = tracker.state.start.battery
            changes = {
                "The battery": frozen["identity"] != start.identity(battery),
                "The committed researcher": _changed(
                    repository, tracker.state.start.commit, commit, frozen["path"]
                ),
                "The number of seeds": seeds not in (None, frozen["inner"]["seeds"]),
            }
            if not (changed := next((what for what, differs in changes.items() if differs), None)):
                ending = tracker.state.ending
                if bounds or (ending and ending.state == "finished"):
                    _allow(tracker, budget)
                return folder, True
        warn(f"{changed} has changed, so this is a new run. The last one stays, as --run {folder.id}.")
    return start.start(battery, path, seeds or battery.inner.seeds, budget, warn, trust), False


def _changed(repository: Repository, old: str, new: str, battery: str) -> bool:
    if not repository.resolve(old):
        return True
    before, after = (repository.files(commit) | {battery: None} for commit in (old, new))
    return before != after


def _budget(battery: Battery, bounds: Mapping[str, float | None], path: Path, warn: Warn) -> dict[str, Any]:
    table = battery.budget | dict(bounds)
    proposers = (battery.proposer.model_dump(), battery.inner.proposer.model_dump())
    free = all(map(is_tuner, proposers)) and all(task.demo for task in battery.tasks)
    for name in ("tokens", "cost") if free and not battery.verifier.kind else ():
        if table.pop(name, None) is not None:
            warn(f"Nothing in this battery uses a model, so the limit on {name} has no effect.")
    return validate(Budget, table, f"{path}, [budget]").model_dump()


def _allow(tracker: Tracker, budget: dict[str, Any]) -> None:
    state = tracker.state
    settle(tracker.folder.supervisors)
    account.settle(tracker, tracker.folder.inner_runs())
    used = plan.amounts(state.usage, tracker.elapsed) | {"attempts": state.used}
    start.check_meters(state, tracker.folder, budget)
    limits = {name: limit if limit is None else limit + used.get(name, 0) for name, limit in budget.items()}
    if limits != state.budget.model_dump():
        tracker.append(events.BudgetSet(limits))
