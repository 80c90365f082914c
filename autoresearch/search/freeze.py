"""Freeze an objective, an evaluator and a commit into a new run."""

import dataclasses
import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import autoresearch
from autoresearch.config.objective import Objective
from autoresearch.errors import Halt, InputError
from autoresearch.evaluation import pins, python, registry
from autoresearch.evaluation.held_out import HeldOut
from autoresearch.git.checkout import Checkout
from autoresearch.git.intake import take_in
from autoresearch.git.repository import Repository
from autoresearch.git.store import Store
from autoresearch.home import RunFolder
from autoresearch.proposers import brief, kinds
from autoresearch.proposers.base import BaseProposer
from autoresearch.proposers.protocol import Propose
from autoresearch.record import events, lock
from autoresearch.record.config import config_of
from autoresearch.record.state import State
from autoresearch.record.writer import Tracker
from autoresearch.rules.boundary import Boundary
from autoresearch.search import on_finish, runs, sandboxes
from autoresearch.search.backend import Backend
from autoresearch.search.preflight import Finding, accounts, advice, protection, refusals, seeds, surfaces
from autoresearch.util import files, globs, limits


def freeze_objective(
    objective: Objective,
    objective_path: Path,
    checkout: Checkout,
    folder: RunFolder,
    run: str,
    backend: Backend,
    *,
    registration: registry.Registration | None = None,
    function: Propose | None = None,
    **more: Any,
) -> list[Finding]:
    """Freeze a run that searches. `function` is its proposer, if that is a Python function."""
    registration = registration or registry.find(objective.evaluator)
    try:
        programs = kinds.for_objective(objective, function)
    except InputError as error:
        raise InputError(f"{objective_path}: {error}") from None
    return freeze(
        registration, objective.model_dump(), objective_path, checkout, folder, run, backend, programs, **more
    )


def freeze(
    registration: registry.Registration,
    settings: dict[str, Any],
    objective_path: Path | None,
    checkout: Checkout,
    folder: RunFolder,
    run: str,
    backend: Backend,
    programs: Mapping[str, BaseProposer] = {},
    *,
    reserve: bool = True,
    **more: Any,
) -> list[Finding]:
    """Fill an empty folder with a run that has not begun. Returns what the checks before a run have found.

    `settings` are the keys of an objective that apply. A run that only measures needs none, nor any `programs`.
    Without `reserve`, no part of the holdout counts as unseen. `more` are further fields of the first event.
    """
    repository, evaluator = checkout.repository, registration.evaluator
    # Both a symlink and what it leads to.
    own_files = (
        [objective_path.parent.resolve() / objective_path.name, objective_path.resolve()]
        if objective_path
        else []
    )
    refusals.check_host(repository, registration)
    try:
        registration.pinned().check()
    except Halt as halt:  # there is no run to halt yet
        raise InputError(str(halt)) from None
    held_out = HeldOut(registration, repository.root)
    held_out.refuse_links(evaluator.link)
    intake = take_in(checkout, folder.store, held_out.in_commit, folder.work)
    links = refusals.links(repository, evaluator, intake.paths)
    refusals.check_tree(evaluator, links, intake.paths)

    gpus = {name: os.environ[name] for name in ["CUDA_VISIBLE_DEVICES"] if name in os.environ}
    environment = registration.environment | gpus
    frozen = dataclasses.asdict(dataclasses.replace(registration, environment=environment))
    store = Store(folder.store)
    seeding = seeds.look(registration, store, intake.tree)
    event = events.RunStarted(
        run=run,
        version=autoresearch.__version__,
        objective=settings,
        objective_digest=files.digest(settings),
        objective_path=str(own_files[0]) if own_files else "",
        evaluator=frozen,
        evaluator_digest=files.digest(frozen),
        checkout=str(repository.root),
        commit=checkout.commit,
        branch=repository.branch(),
        tree=intake.tree,
        protected=[],
        links=links,
        capabilities={role: dataclasses.asdict(each.capabilities) for role, each in programs.items()},
        held_out=registration.held_out,
        withheld=intake.withheld,
        scheduler=backend.scheduler,
        fixed_seed=seeding.fixed,
        reads_data=seeding.reads_the_split,
        redirect_imports=python.imports_checkout(evaluator, repository.root, environment | evaluator.env),
        **more,
    )
    config = config_of(event)
    own = {os.path.relpath(path, repository.root) for path in own_files}
    protected = [*sorted(path for path in own if not path.startswith("../")), *intake.submodules]
    if not config.proposer_folder:
        protected += filter(None, (each.settings.template for each in config.proposers.values()))
    measures_gain = reserve and not config.independent and config.selection.final_pairs != 0
    event = dataclasses.replace(
        event,
        protected=[globs.literal(path) for path in protected],
        sandbox=sandboxes.settings(config),
        reserved=measures_gain and "holdout" in registration.held_out,
        rows={} if config.independent else registration.rows(),
    )

    state = State(events.Entry(1, event))
    if settings:  # without any, this only finds out what a command does
        event = dataclasses.replace(event, marked=surfaces.marked(state, store))
        state = State(events.Entry(1, event))
        refusals.check_outputs(state, intake.paths)
    _check_programs(state, store, programs, [*intake.paths, *links])
    findings = [
        *(Finding("checkout", "warning", message) for message in intake.warnings),
        *advice.findings(state, store, repository, repository.uncommitted()),
        *seeding.findings(evaluator),
        *surfaces.findings(state, store),
        *accounts.findings(config),
        *protection.findings(state, _sandboxes(state, folder, repository, backend), repository),
        *on_finish.findings(state, store),
    ]
    pinned = pins.take({link: repository.root / link for link in links}, limits.LINK_HASH_BYTES)
    folder.requests.mkdir()
    lock.prepare(folder)
    Tracker.create(folder, event, links=files.canonical(pinned))
    files.write_json(folder.origin, runs.describe(repository, checkout.commit, registration.digest))
    return findings


def _check_programs(
    state: State, store: Store, programs: Mapping[str, BaseProposer], paths: list[str]
) -> None:
    config, content = state.config, partial(store.content, state.start.tree)
    if programs and not config.proposer_folder:  # a template from there has been checked already
        for proposer in config.proposers.values():
            brief.check_template(proposer.settings, content)
    editable = sorted(store.paths(state.start.tree, Boundary.of(state).editable))
    for program in programs.values():
        program.check_budget(config.budget)
        program.check(paths, editable, content)


def _sandboxes(
    state: State, folder: RunFolder, repository: Repository, backend: Backend
) -> sandboxes.Sandboxes:
    try:
        return backend.sandboxes(state, folder, repository.root)
    except Halt as halt:  # there is no run to halt yet
        if halt.reason != "sandbox":
            raise
        raise InputError(str(halt)) from None
