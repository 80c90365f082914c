"""Freeze a battery into a new outer run."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import autoresearch
from autoresearch import demo
from autoresearch.config import timing
from autoresearch.config.evaluator import Evaluator
from autoresearch.config.load import validate
from autoresearch.config.objective import Objective
from autoresearch.errors import InputError, Warn
from autoresearch.evaluation import registry
from autoresearch.evaluation.held_out import HeldOut
from autoresearch.git.checkout import Checkout
from autoresearch.git.repository import Repository
from autoresearch.git.store import Store
from autoresearch.home import RunFolder, private_folder, scratch_folder
from autoresearch.meta import inner, permissions
from autoresearch.meta.battery import PRIVATE
from autoresearch.meta.frozen import FrozenBattery, FrozenTask
from autoresearch.meta.researcher import ResearcherTree
from autoresearch.meta.settings import Battery, Task
from autoresearch.proposers import kinds
from autoresearch.record.run import Record
from autoresearch.record.state import State
from autoresearch.search import consent, freeze, objective_file, preflight, runs
from autoresearch.search.backend import Backend
from autoresearch.search.consent import Trust
from autoresearch.util import files


def identity(battery: Battery) -> str:
    """An outer run is continued for as long as this digest stays the same."""
    return files.digest(battery.model_dump(exclude={"budget"}, exclude_defaults=True))


def start(
    battery: Battery, path: Path, seeds: int, budget: dict[str, Any], warn: Warn, trust: Trust
) -> RunFolder:
    repository, commit = runs.start_for(path)
    needed = [
        *permissions.of_battery(battery, path, repository, commit),
        *permissions.of_tasks(battery, path),
    ]
    consent.require(repository, needed, trust)
    folder = RunFolder(private_folder("runs") / os.urandom(6).hex())
    with files.staged(folder.path, unsynced=frozenset({folder.work.name})) as drafted:
        draft = RunFolder(drafted)
        tasks = [_freeze_task(task, battery, path, draft) for task in battery.tasks]
        frozen = FrozenBattery(
            identity=identity(battery),
            path=os.path.relpath(path.resolve(), repository.root),
            tasks=tasks,
            inner=battery.inner.model_copy(update={"seeds": seeds}),
            hidden=_paths_to_hide(repository, tasks, draft, warn),
        ).dump()
        evaluator = evaluator_of_battery(frozen)
        table = battery.outer() | {"evaluator": evaluator.name, "budget": budget}
        objective = validate(Objective, table, str(path))
        with Checkout(repository, commit, draft.intake) as checkout:
            findings = freeze.freeze_objective(
                objective, path, checkout, draft, folder.id, Backend(), registration=evaluator, battery=frozen
            )
        evaluators = [task.evaluator.digest for task in tasks]
        files.write_json(draft.origin, runs.origin(draft) | {"tasks": evaluators})
        warnings = preflight.warnings(findings)
        with Record(draft) as record:
            warnings += _try_tasks(record.state, tasks, draft)
        for message in warnings:
            warn(message)
    return folder


def check_meters(state: State, folder: RunFolder, budget: dict[str, Any]) -> None:
    """Raise InputError unless both proposers report what the outer budget limits."""
    outer = Objective.model_validate(state.start.objective | {"budget": budget})
    first = _first_researcher(state, folder).objective(FrozenBattery.load(state.start.battery).tasks[0], 0)
    for settings in (*outer.all_proposers, *first.all_proposers):
        kinds.create(settings).check_budget(outer.budget)


def _first_researcher(state: State, folder: RunFolder) -> ResearcherTree:
    tree = state.start.tree
    return ResearcherTree(state, Store(folder.store), tree, folder.researchers / tree, Path(state.checkout))


def _freeze_task(task: Task, battery: Battery, battery_path: Path, draft: RunFolder) -> FrozenTask:
    try:
        path = task.objective_path(battery_path)
        if path is None:
            assert task.demo is not None
            demo.register(task.demo)
            path = demo.make_repository(task.demo, draft.path / "tasks" / task.label)
        objective = objective_file.load_objective(path)
        repository = Repository.require(path.parent)
        commit, registration = repository.require_head(), registry.find(objective.evaluator)
        if "holdout" not in registration.held_out:
            raise InputError(
                f"Its evaluator, {registration.name}, has no holdout to score a winner on. Add `holdout` or "
                "`holdout_fraction` under its [splits], and register it again."
            )
        if objective.proposer is None:
            raise InputError(
                f"{path} has [[proposers]], and an inner run has one. Give the task a [proposer]."
            )
        if battery.inner.proposer.is_tuner and not objective.proposer.parameters:
            raise InputError(
                f"The researcher is the tuner, and {path} names nothing to tune. Add [proposer.parameters] "
                "to it, or choose another proposer under [inner.proposer]."
            )
    except InputError as error:
        raise InputError(f"The task {task.label}: {error}") from None
    return FrozenTask(
        name=task.label,
        left_out=task.left_out,
        scale=task.scale,
        alone=timing.is_certain(registration.evaluator) or bool(registration.evaluator.slots),
        checkout=f"tasks/{task.label}" if task.demo else str(repository.root),
        path=os.path.relpath(path, repository.root),
        commit=commit,
        tree=repository.git("rev-parse", f"{commit}^{{tree}}").decode().strip(),
        links=inner.links_digest(repository.root, registration),
        objective=objective.model_dump(),
        evaluator=registration,
    )


def _paths_to_hide(
    repository: Repository, tasks: list[FrozenTask], draft: RunFolder, warn: Warn
) -> list[str]:
    """Each task's held-out data, and the researcher's repository, where an export or a log may hold private scores."""
    checkouts = [draft.path / task.checkout for task in tasks]
    hidden = {str(repository.common)}
    for task, checkout in zip(tasks, checkouts, strict=True):
        hidden.update(HeldOut(task.evaluator, checkout).places(()).hidden)
    needed = map(
        os.path.realpath, [sys.prefix, autoresearch.__file__, *map(str, checkouts), *os.get_exec_path()]
    )
    if inside := next((each for each in needed if files.within(each, str(repository.root))), None):
        warn(
            f"Proposers can read {repository.root}, since {inside} is needed. Keep no output of `meta` there."
        )
    else:
        hidden.add(str(repository.root))
    return sorted(place for place in hidden if not files.within(place, str(draft.path)))


def evaluator_of_battery(frozen: Mapping[str, Any]) -> registry.Registration:
    """The outer run's evaluator. It has no files and no command, and its digest covers all that a score depends on."""
    spec = Evaluator(name="battery", command=["built-in"], metric=PRIVATE, direction="maximize", bound=1)
    tasks = [
        [task.name, task.left_out, task.scale, task.tree, task.links, task.objective, task.evaluator.digest]
        for task in FrozenBattery.load(frozen).tasks
    ]
    digest = files.digest([tasks, frozen["inner"]])  # as stored, without the defaults of a later release
    return registry.Registration(spec.model_dump(), {}, digest, 1, registry.host_environment(), None, 0)


def _try_tasks(state: State, tasks: list[FrozenTask], draft: RunFolder) -> list[str]:
    """Freeze a scratch inner run of each task, so that a task that cannot start fails now. Returns the warnings."""
    researcher, warnings = _first_researcher(state, draft), []
    check_meters(state, draft, state.budget.model_dump())
    for task in tasks:
        subject = f"The task {task.name}: "
        with scratch_folder() as scratch:
            try:
                findings = inner.create(researcher.order(task, 0, 0, draft.path), RunFolder(scratch), "check")
            except InputError as error:
                raise InputError(f"{subject}{error}") from None
        warnings += [
            type(each)(subject + each) for each in preflight.warnings(findings)
        ]  # a Notice stays one
    return warnings
