"""Find a repository's outer run, and decide whether a command continues it or starts a new one."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from autoresearch.config.load import load, validate
from autoresearch.config.objective import Budget
from autoresearch.decision.budget import amounts
from autoresearch.errors import InputError, Warn
from autoresearch.git.repository import Repository
from autoresearch.home import RunFolder, private_folder
from autoresearch.meta import account, start
from autoresearch.meta.frozen import FrozenBattery
from autoresearch.meta.settings import Battery
from autoresearch.process.supervisor import settle
from autoresearch.record import events, lock
from autoresearch.record.state import State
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
    """The run, and whether it existed already. `bounds` override the battery's [budget], and count from now."""
    private_folder("runs")  # raises if this is called from inside an inner run
    battery = load(Battery, path, "`autoresearch meta init` makes a repository that has one; run this there.")
    budget = _budget(battery, bounds, path, warn)
    repository, commit = runs.start_for(path)
    folder = _latest([each for each in runs.everywhere() if runs.belongs(each, repository)])
    if folder and not new:
        with lock.writing(folder), Tracker(folder) as tracker:
            changed = _what_changed(tracker.state, battery, seeds, repository, commit)
            if not changed:
                ending = tracker.state.ending
                if bounds or (ending and ending.state == "finished"):
                    _extend_budget(tracker, budget)
                return folder, True
        warn(f"{changed} has changed, so this is a new run. The last one stays, as --run {folder.id}.")
    return start.start(battery, path, seeds or battery.inner.seeds, budget, warn, trust), False


def _what_changed(
    state: State, battery: Battery, seeds: int | None, repository: Repository, commit: str
) -> str | None:
    frozen = FrozenBattery.load(state.start.battery)

    def researcher_at(commit: str) -> object:
        return repository.files(commit) | {frozen.path: None}  # the battery file is no part of it

    if frozen.identity != start.identity(battery):
        return "The battery"
    if not repository.resolve(state.start.commit) or researcher_at(state.start.commit) != researcher_at(
        commit
    ):
        return "The committed researcher"
    return None if seeds in (None, frozen.inner.seeds) else "The number of seeds"


def _budget(battery: Battery, bounds: Mapping[str, float | None], path: Path, warn: Warn) -> dict[str, Any]:
    table = battery.budget | dict(bounds)
    only_tuners = battery.proposer.kind == "tune" and battery.inner.proposer.is_tuner
    is_free = only_tuners and not battery.verifier.kind and all(task.demo for task in battery.tasks)
    for name in ("tokens", "cost") if is_free else ():
        if table.pop(name, None) is not None:
            warn(f"Nothing in this battery uses a model, so the limit on {name} has no effect.")
    return validate(Budget, table, f"{path}, [budget]").model_dump()


def _extend_budget(tracker: Tracker, budget: dict[str, Any]) -> None:
    """Allow the run `budget` on top of what it has used."""
    state = tracker.state
    settle(tracker.folder.supervisors)
    account.charge_unfinished(tracker, tracker.folder.inner_runs())
    used = amounts(state.usage, tracker.elapsed) | {"attempts": state.used}
    start.check_meters(state, tracker.folder, budget)
    limits = {name: limit if limit is None else limit + used.get(name, 0) for name, limit in budget.items()}
    if limits != state.budget.model_dump():
        tracker.append(events.BudgetSet(limits))
