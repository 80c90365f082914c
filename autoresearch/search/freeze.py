"""Freeze an objective, an evaluator and a commit into a new run."""

import dataclasses
import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import autoresearch
from autoresearch.cluster import address
from autoresearch.config.objective import Objective
from autoresearch.errors import Halt, InputError
from autoresearch.evaluation import pins, python, registry
from autoresearch.evaluation.held_out import HeldOut
from autoresearch.git.checkout import Checkout
from autoresearch.git.intake import take_in
from autoresearch.git.repository import Repository
from autoresearch.git.store import Store
from autoresearch.home import RunFolder
from autoresearch.proposers import brief, kinds, money
from autoresearch.proposers.protocol import Propose
from autoresearch.record import events, lock
from autoresearch.record.config import config_of
from autoresearch.record.state import State
from autoresearch.record.writer import Tracker
from autoresearch.rules.boundary import Boundary
from autoresearch.search import on_finish, runs, sandboxing
from autoresearch.search.adjusting import load_objective
from autoresearch.search.preflight import Finding, accounts, advice, refusals, seeds, surfaces
from autoresearch.util import files, globs, limits


def read(objective_path: Path) -> tuple[Objective, Repository]:
    return load_objective(objective_path), runs.start_for(objective_path)[0]


def freeze(
    objective: Objective,
    objective_path: Path,
    repository: Repository,
    folder: RunFolder,
    run: str,
    commit: str | None = None,
    scheduler: str | None = None,
) -> list[Finding]:
    with Checkout(repository, commit or repository.require_head(), folder.intake) as checkout:
        return fill(objective, objective_path, checkout, folder, run, scheduler)


def fill(
    objective: Objective,
    objective_path: Path,
    checkout: Checkout,
    folder: RunFolder,
    run: str,
    scheduler: str | None,
    *,
    registration: registry.Registration | None = None,
    battery: Mapping[str, Any] = {},
    inner: Mapping[str, Any] = {},
    adjusted: Mapping[str, Any] = {},
    function: Propose | None = None,
    reserve: bool = True,
) -> list[Finding]:
    """Fill an empty folder with a run that has not begun. `scheduler` is the command line's.

    An outer run has a `battery`, and each of its runs `inner`. Both bring their own `registration`.
    Without `reserve`, no part of the holdout counts as unseen.
    """
    repository, commit = checkout.repository, checkout.commit
    objective_path = objective_path.parent.resolve() / objective_path.name
    registration = registration or registry.find(objective.evaluator)
    evaluator = registration.evaluator
    refusals.check_host(repository, registration)
    if scheduler := address.choose(scheduler, objective.search.scheduler, bool(registration.held_out)):
        address.refuse_environments(repository.root, evaluator.link)
    try:
        registration.pinned().check()
    except Halt as halt:
        raise InputError(str(halt).replace("autoresearch resume", "autoresearch run")) from None
    held_out = HeldOut(registration, repository.root)
    held_out.refuse_links(evaluator.link)
    with ThreadPoolExecutor() as meanwhile:  # most of the intake is waiting for git
        meanwhile.submit(import_module, "autoresearch.search.controller")
        uncommitted, branch = meanwhile.submit(repository.uncommitted), meanwhile.submit(repository.branch)
        intake = take_in(checkout, folder.store, held_out.in_commit, folder.work)
    links = refusals.links(repository, evaluator, intake.paths)
    refusals.check_tree(evaluator, links, intake.paths)

    environment = registration.environment | {
        name: os.environ[name] for name in ["CUDA_VISIBLE_DEVICES"] if name in os.environ
    }
    frozen = dataclasses.asdict(dataclasses.replace(registration, environment=environment))
    own = {os.path.relpath(path, repository.root) for path in (objective_path, objective_path.resolve())}
    protected = [*sorted(path for path in own if not path.startswith("../")), *intake.submodules]
    protected += () if inner else filter(None, [objective.proposer.template])
    store, measures_gain = Store(folder.store), not inner and objective.selection.final_pairs != 0
    seeding = seeds.look(registration, store, intake.tree)
    programs = kinds.for_objective(objective, function)
    event = events.RunStarted(
        run=run,
        version=autoresearch.__version__,
        objective=objective.model_dump(),
        objective_digest=files.digest(objective.model_dump()),
        objective_path=str(objective_path),
        evaluator=frozen,
        evaluator_digest=files.digest(frozen),
        checkout=str(repository.root),
        commit=commit,
        branch=branch.result(),
        tree=intake.tree,
        protected=[globs.literal(path) for path in protected],
        links=links,
        capabilities={role: dataclasses.asdict(each.capabilities) for role, each in programs.items()},
        held_out=registration.held_out,
        withheld=intake.withheld,
        scheduler=scheduler,
        battery=dict(battery),
        inner=dict(inner),
        adjusted=dict(adjusted),
        reserved=reserve and measures_gain and "holdout" in registration.held_out,
        rows={} if inner else registration.rows(),
        fixed_seed=seeding.fixed,
        reads_data=seeding.reads_the_split,
        redirect_imports=python.imports_checkout(evaluator, repository.root, environment | evaluator.env),
    )
    event = dataclasses.replace(event, sandbox=sandboxing.settings(config_of(event)))
    state = State(events.Entry(1, event))
    content = partial(store.content, intake.tree)
    editable = store.paths(intake.tree, Boundary.of(state).editable)
    if not inner:  # whose template is the researcher's, and has been checked
        brief.check_template(objective.proposer, content)
    for role, program in programs.items():
        money.check(objective.budget, program, state.config.program(role))
        program.check([*intake.paths, *links], sorted(editable), content)
    keys = list(surfaces.findings(state, store))
    protection = list(sandboxing.findings(state, folder, repository))
    pinned = pins.take({link: repository.root / link for link in links}, limits.LINK_HASH_BYTES)
    folder.requests.mkdir()
    lock.prepare(folder)
    Tracker.create(folder, event, links=files.canonical(pinned))
    tasks = [task["evaluator"]["digest"] for task in battery.get("tasks", ())]
    files.write_json(folder.origin, runs.describe(repository, commit, registration.digest, tasks))
    incomplete = [Finding("checkout", "warning", message) for message in intake.warnings]
    return [
        *incomplete,
        *advice.findings(state, store, repository, uncommitted.result()),
        *seeding.findings(evaluator),
        *keys,
        *accounts.findings(state.config),
        *protection,
        *on_finish.findings(state, store),
    ]
