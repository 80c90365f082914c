"""The loop's paired verdict, for any two commits."""

from collections.abc import Callable
from pathlib import Path

from autoresearch.errors import Declined, InputError
from autoresearch.evaluation.held_out import HeldOut
from autoresearch.git import intake
from autoresearch.git.repository import Repository
from autoresearch.home import RunFolder
from autoresearch.search import freeze, loop, runs
from autoresearch.search.worker import Worker
from autoresearch.search.workshop import Workshop
from autoresearch.spec.objective import Objective
from autoresearch.spec.text import listing
from autoresearch.tracker import events
from autoresearch.tracker.writer import Tracker


def compare(
    old: str,
    new: str | None,
    objective_path: Path,
    evaluator: str | None,
    folder: RunFolder,
    warn: Callable[[str], None],
    scheduler: str | None = None,
) -> None:
    """Leave in `folder` a run whose baseline is `old`, and whose one attempt is `new` or the working tree."""
    search = {}
    if evaluator:
        repository, selection, seed = Repository.require(runs.current_folder()), {}, 0
    else:
        given, repository = freeze.read(objective_path)
        evaluator, selection, seed = given.evaluator, given.selection.model_dump(), given.seed
        search = {"scheduler": given.search.scheduler}
    selection |= {"rule": "strict" if selection.get("rule") == "strict" else "confirm"}
    selection |= {"final_pairs": selection.get("final_pairs") or None}
    table = {
        "goal": "Compare.",
        "evaluator": evaluator,
        "mutable": "**",
        "seed": seed,
        "selection": selection,
        "search": search,
    }
    objective = Objective.model_validate(
        table | {"proposer": {"kind": "command", "command": "true"}, "budget": {"attempts": 1}}
    )
    commits = [_commit(repository, name) for name in (old, new or "HEAD")]
    freeze.freeze(objective, objective_path, repository, folder, "compare", commits[0], scheduler)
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
        tracker.append(events.AttemptStarted(0, None))
        loop.compare(worker, state.attempts[0])
        if state.best is None:
            raise Declined(f"{old} could not be measured. {tracker.text(state.attempts[0], 'detail')}")
        tracker.append(events.AttemptStarted(1, 0))
        tracker.append(events.Proposed(1, second.tree, paths))
        loop.compare(worker, state.attempts[1])
        if state.attempts[1].verdict == "failed":
            raise Declined(
                f"{new or 'The working tree'} could not be measured. {tracker.text(state.attempts[1], 'detail')}"
            )
        if gain := loop.measure_gain(worker, state.attempts[1]):
            tracker.append(gain)


def _commit(repository: Repository, name: str) -> str:
    if name.startswith("-") or not (commit := repository.resolve(name)):
        raise InputError(
            f"{name!r} is not a commit of {repository.root}. Name a branch, a tag or a commit's id."
        )
    return commit
