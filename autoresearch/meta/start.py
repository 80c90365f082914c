"""Freeze a battery into a new outer run."""

import dataclasses
import os
import sys
from pathlib import Path
from typing import Any

import autoresearch
from autoresearch import demo
from autoresearch.config import timing
from autoresearch.config.battery import Battery, Task
from autoresearch.config.evaluator import Evaluator
from autoresearch.config.load import validate
from autoresearch.config.objective import Objective
from autoresearch.decision.battery import PRIVATE
from autoresearch.errors import InputError, Warn
from autoresearch.evaluation import registry
from autoresearch.evaluation.held_out import HeldOut
from autoresearch.git.checkout import Checkout
from autoresearch.git.repository import Repository
from autoresearch.git.store import Store
from autoresearch.home import RunFolder, private_folder, scratch_folder
from autoresearch.meta import inner, permissions
from autoresearch.meta.researcher import Researcher, is_tuner
from autoresearch.proposers import kinds, money
from autoresearch.record.run import Record
from autoresearch.record.state import State
from autoresearch.search import adjusting, consent, freeze, preflight, runs
from autoresearch.search.backend import Backend
from autoresearch.search.consent import Trust
from autoresearch.util import files


def identity(battery: Battery) -> str:
    """A run goes on for as long as this stays the same."""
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
        tasks = [_task(task, battery, path.resolve().parent, draft) for task in battery.tasks]
        frozen = {
            "identity": identity(battery),
            "path": os.path.relpath(path.resolve(), repository.root),
            "tasks": tasks,
            "inner": battery.inner.model_dump() | {"seeds": seeds},
            "hidden": _to_hide(repository, tasks, draft, warn),
        }
        judge = judge_of(frozen)
        objective = validate(
            Objective, battery.outer() | {"evaluator": judge.name, "budget": budget}, str(path)
        )
        with Checkout(repository, commit, draft.intake) as checkout:
            findings = freeze.freeze_objective(
                objective, path, checkout, draft, folder.id, Backend(), registration=judge, battery=frozen
            )
        evaluators = [task["evaluator"]["digest"] for task in tasks]
        files.write_json(draft.origin, runs.origin(draft) | {"tasks": evaluators})
        said = preflight.warnings(findings)
        with Record(draft) as record:
            said += _try_tasks(record.state, draft)
        for message in said:
            warn(message)
    return folder


def check_meters(state: State, folder: RunFolder, budget: dict[str, Any]) -> None:
    """Raise InputError unless both proposers report what the outer budget limits."""
    outer = Objective.model_validate(state.start.objective | {"budget": budget})
    researcher = _first(state, folder)
    first = researcher.order(state.start.battery["tasks"][0], 0, 0, folder.path)["objective"]
    for settings in (outer.proposer, Objective.model_validate(first).proposer):
        money.check(outer.budget, kinds.create(settings), settings)


def _first(state: State, folder: RunFolder) -> Researcher:
    tree = state.start.tree
    return Researcher(state, Store(folder.store), tree, folder.researchers / tree, Path(state.checkout))


def _task(task: Task, battery: Battery, base: Path, draft: RunFolder) -> dict[str, Any]:
    """Its commit, its objective and its evaluator's version, so that nothing done later can change it."""
    try:
        if task.demo:
            demo.register(task.demo)
            path = demo.make_repository(task.demo, draft.path / "tasks" / task.label)
        else:
            path = (base / os.path.expanduser(task.objective or "")).resolve()
        objective = adjusting.load_objective(path)
        repository = Repository.require(path.parent)
        commit, registration = repository.require_head(), registry.find(objective.evaluator)
        if "holdout" not in registration.held_out:
            raise InputError(
                f"Its evaluator, {registration.name}, has no holdout to score a winner on. Add `holdout` or "
                "`holdout_fraction` under its [splits], and register it again."
            )
        if is_tuner(battery.inner.proposer.model_dump()) and not objective.proposer.parameters:
            raise InputError(
                f"The researcher is the tuner, and {path} names nothing to tune. Add [proposer.parameters] "
                "to it, or choose another proposer under [inner.proposer]."
            )
    except InputError as error:
        raise InputError(f"The task {task.label}: {error}") from None
    return {
        "name": task.label,
        "left_out": task.left_out,
        "scale": task.scale,
        "alone": timing.is_certain(registration.evaluator) or bool(registration.evaluator.slots),
        "checkout": f"tasks/{task.label}" if task.demo else str(repository.root),
        "path": os.path.relpath(path, repository.root),
        "commit": commit,
        "tree": repository.git("rev-parse", f"{commit}^{{tree}}").decode().strip(),
        "links": inner.linked(repository.root, registration),
        "objective": objective.model_dump(),
        "evaluator": dataclasses.asdict(registration),
    }


def _to_hide(repository: Repository, tasks: list[dict[str, Any]], draft: RunFolder, warn: Warn) -> list[str]:
    """From every job of both loops: each task's held-out data, and where an export or a log has private scores."""
    checkouts = [draft.path / task["checkout"] for task in tasks]
    hidden = {str(repository.common)}
    for task, checkout in zip(tasks, checkouts, strict=True):
        hidden.update(HeldOut(registry.Registration(**task["evaluator"]), checkout).places(()).hidden)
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


def judge_of(frozen: dict[str, Any]) -> registry.Registration:
    """It has no files and runs no command. Its digest covers all that a score depends on."""
    spec = Evaluator(name="battery", command=["built-in"], metric=PRIVATE, direction="maximize", bound=1)
    tasks = [
        [
            *(task[key] for key in ("name", "left_out", "scale", "tree", "links", "objective")),
            task["evaluator"]["digest"],
        ]
        for task in frozen["tasks"]
    ]
    digest = files.digest([tasks, frozen["inner"]])
    return registry.Registration(spec.model_dump(), {}, digest, 1, registry.host_environment(), None, 0)


def _try_tasks(state: State, draft: RunFolder) -> list[str]:
    """Freeze an inner run of each, so that what would keep one from starting is said now. Returns the warnings."""
    researcher, said = _first(state, draft), []
    check_meters(state, draft, state.budget.model_dump())
    for task in state.start.battery["tasks"]:
        subject = f"The task {task['name']}: "
        with scratch_folder() as scratch:
            try:
                findings = inner.fill(researcher.order(task, 0, 0, draft.path), RunFolder(scratch), "check")
            except InputError as error:
                raise InputError(f"{subject}{error}") from None
        said += [type(warning)(subject + warning) for warning in preflight.warnings(findings)]
    return said
