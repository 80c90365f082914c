"""Freeze an objective, an evaluator and a commit into a new run."""

import dataclasses
import os
from collections.abc import Callable
from pathlib import Path

import autoresearch
from autoresearch import files
from autoresearch.errors import Halt, InputError
from autoresearch.evaluation import pins, python, registry
from autoresearch.evaluation.held_out import HeldOut
from autoresearch.git.intake import take_in
from autoresearch.git.repository import Repository
from autoresearch.git.store import Store
from autoresearch.home import RunFolder, private_folder
from autoresearch.judge.audit import Boundary
from autoresearch.proposers import brief, kinds, money
from autoresearch.search import preflight, runs, sandboxing
from autoresearch.search.preflight import Finding
from autoresearch.spec import globs, limits
from autoresearch.spec.load import load
from autoresearch.spec.objective import Objective
from autoresearch.tracker import events, lock
from autoresearch.tracker.state import State
from autoresearch.tracker.writer import Tracker


def start(objective_path: Path, warn: Callable[[str], None]) -> RunFolder:
    """The run's folder appears whole or not at all. Nothing is spawned."""
    objective, repository = read(objective_path)
    folder = RunFolder(private_folder("runs") / os.urandom(6).hex())
    with files.staged(folder.path) as draft:
        for finding in freeze(objective, objective_path, repository, RunFolder(draft), folder.id):
            if finding.level in ("warning", "problem"):
                warn(finding.message)
    return folder


def read(objective_path: Path) -> tuple[Objective, Repository]:
    """An objective that is kept outside any repository is for the one around the current folder."""
    objective = load(Objective, objective_path)
    folder = objective_path.parent.resolve()
    return objective, Repository.require(folder if Repository.find(folder) else runs.current_folder())


def freeze(
    objective: Objective,
    objective_path: Path,
    repository: Repository,
    folder: RunFolder,
    run: str,
    commit: str | None = None,
) -> list[Finding]:
    """Fill an empty folder with a run that has not begun."""
    objective_path = objective_path.parent.resolve() / objective_path.name
    registration = registry.find(objective.evaluator)
    evaluator = registration.evaluator
    preflight.check_host(repository, registration)
    try:
        registration.guard().check()
    except Halt as halt:
        raise InputError(str(halt).replace("autoresearch resume", "autoresearch run")) from None
    commit = commit or repository.head()
    assert commit
    held_out = HeldOut(registration, repository.root)
    held_out.refuse_links(evaluator.link)
    intake = take_in(repository, commit, folder.store, held_out.in_commit)
    links = preflight.links(repository, evaluator, intake.paths)
    preflight.check_tree(evaluator, links, intake.paths)

    environment = registration.environment | {
        name: os.environ[name] for name in ["CUDA_VISIBLE_DEVICES"] if name in os.environ
    }
    frozen = dataclasses.asdict(dataclasses.replace(registration, environment=environment))
    own = {os.path.relpath(path, repository.root) for path in (objective_path, objective_path.resolve())}
    protected = [*sorted(path for path in own if not path.startswith("../")), *intake.submodules]
    protected += filter(None, [objective.proposer.template])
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
        branch=repository.branch(),
        tree=intake.tree,
        protected=[globs.literal(path) for path in protected],
        links=links,
        sandbox=sandboxing.settings(evaluator, objective),
        held_out=registration.held_out,
        withheld=intake.withheld,
        redirect_imports=python.imports_checkout(evaluator, repository.root, environment | evaluator.env),
    )
    state, store = State(events.Entry(1, event)), Store(folder.store)
    brief.check_template(objective.proposer, lambda path: store.read(store.files(intake.tree)[path].id))
    for settings in filter(lambda each: each.kind, (objective.proposer, objective.verifier)):
        program = kinds.create(settings)
        money.check(objective.budget, program, settings)
        program.check(
            [*intake.paths, *links],
            list(filter(Boundary.of(state).editable, intake.paths)),
            lambda path: store.read(store.files(intake.tree)[path].id),
        )
    protection = list(sandboxing.findings(state, folder, repository))
    pinned = pins.take({link: repository.root / link for link in links}, limits.LINK_HASH_BYTES)
    folder.requests.mkdir()
    lock.prepare(folder)
    Tracker.create(folder, event, links=files.canonical(pinned))
    files.write_json(folder.origin, runs.describe(repository, commit, registration.digest))
    incomplete = [Finding("checkout", "warning", message) for message in intake.warnings]
    return [*incomplete, *preflight.findings(state, store, repository), *protection]
