"""The loop's paired verdict, for any two commits."""

import secrets
from pathlib import Path
from typing import Any

from autoresearch.config.objective import Objective
from autoresearch.errors import Declined, InputError, Warn
from autoresearch.evaluation import registry
from autoresearch.evaluation.held_out import HeldOut
from autoresearch.evaluation.registry import Registration
from autoresearch.git import intake
from autoresearch.git.checkout import Checkout
from autoresearch.git.repository import Repository
from autoresearch.home import RunFolder
from autoresearch.record import events
from autoresearch.record.attempt import Attempt
from autoresearch.record.run import Record
from autoresearch.record.writer import Tracker
from autoresearch.search import consent, freeze, runs
from autoresearch.search.consent import Trust, permissions
from autoresearch.search.worker import Worker
from autoresearch.search.workshop import Workshop
from autoresearch.util.text import listing


def compare(
    old: str,
    new: str | None,
    objective_path: Path,
    evaluator: str | None,
    folder: RunFolder,
    warn: Warn,
    scheduler: str | None = None,
    held_out: bool = False,
    trust: Trust = False,
) -> None:
    """Leave in `folder` a run whose baseline is `old`, and whose one attempt is `new` or the working tree."""
    if evaluator:
        repository, objective = Repository.require(runs.current_folder()), for_comparing(evaluator, {}, 0)
    else:
        given, repository = freeze.read(objective_path)
        objective = for_comparing(
            given.evaluator, given.selection.model_dump(), given.seed, given.search.scheduler
        )
    judge = registry.find(objective.evaluator)
    if held_out and "holdout" not in judge.held_out:
        raise InputError("The evaluator has no holdout. Add one under its [splits], or leave out --held-out.")
    consent.require(repository, permissions.of_evaluator(judge), trust)  # nothing else of the files runs
    in_pairs(
        repository, old, new, objective, objective_path, folder, warn, scheduler, judge, held_out=held_out
    )
    with Record(folder) as record:
        if (second := record.state.attempts[1]).verdict == "failed":
            raise Declined(
                f"{new or 'The working tree'} could not be measured. {record.text(second, 'detail')}"
            )


def for_comparing(
    evaluator: str, selection: dict[str, Any], seed: int, scheduler: str | None = None
) -> Objective:
    """An objective under which anything may change, and a verdict is always tested against the noise."""
    tested = {
        "rule": "strict" if selection.get("rule") == "strict" else "confirm",
        "final_pairs": selection.get("final_pairs") or None,
    }
    return Objective.model_validate(
        {
            "goal": "Compare.",
            "evaluator": evaluator,
            "mutable": "**",
            "seed": seed,
            "selection": selection | tested,
            "search": {"scheduler": scheduler},
            "proposer": {"kind": "command", "command": "true"},
            "budget": {"attempts": 1},
        }
    )


def in_pairs(
    repository: Repository,
    old: str,
    new: str | None,
    objective: Objective,
    objective_path: Path,
    folder: RunFolder,
    warn: Warn,
    scheduler: str | None,
    registration: Registration | None = None,
    *,
    held_out: bool,
    reserve: bool = True,
) -> None:
    """`reserve` is False if a gate has seen the whole holdout."""
    name_in_ledger = f"compare-{secrets.token_hex(4)}"  # so that each counts as a query
    commits = [repository.require_commit(name) for name in (old, "HEAD" if new is None else new)]
    with Checkout(repository, commits[0], folder.intake) as checkout:
        freeze.fill(
            objective,
            objective_path,
            checkout,
            folder,
            name_in_ledger,
            scheduler,
            registration=registration,
            reserve=reserve,
        )
    with Tracker(folder) as tracker, Workshop(tracker, repository.root, warn=warn) as shop:
        state, worker = tracker.state, Worker(shop)
        withhold = HeldOut(shop.registration, repository.root).in_commit
        second = intake.add(repository, commits[1], folder.store, withhold, with_changes=new is None)
        for warning in second.warnings:
            warn(warning)
        paths = [change.path for change in shop.store.changes(state.start.tree, second.tree)]
        if not paths:
            raise Declined(
                f"{old} and {new or 'the working tree'} hold the same files, so there is nothing to compare."
            )
        if judges := shop.boundary.frozen.among(paths):
            warn(f"The two differ in the evaluator's own {listing(judges)}, so they are not judged alike.")
        attempt = enter(worker, old, second.tree)
        worker.decide(attempt, worker.select(attempt))
        if attempt.verdict != "failed":
            # Only a keep's artifacts are stored, and a held-out evaluation may need them.
            measurable = state.gated and (attempt.accepted or not shop.evaluator.artifacts)
            if held_out and measurable:
                shop.record_sandbox()
            worker.record_gain(attempt, on_holdout=held_out and measurable)


def enter(worker: Worker, name: str, tree: str) -> Attempt:
    """Measure a scratch run's baseline, which the user knows as `name`, and make `tree` its one attempt."""
    state, tracker = worker.state, worker.tracker
    tracker.append(events.AttemptStarted(0, None))
    worker.decide(state.attempts[0], worker.select(state.attempts[0]))
    if state.best is None:
        raise Declined(f"{name} could not be measured. {tracker.text(state.attempts[0], 'detail')}")
    paths = [change.path for change in worker.shop.store.changes(state.start.tree, tree)]
    tracker.append(events.AttemptStarted(1, 0))
    tracker.append(events.Proposed(1, tree, paths))
    return state.attempts[1]
