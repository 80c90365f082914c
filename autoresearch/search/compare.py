"""The loop's paired verdict, for any two commits."""

import secrets
from functools import partial

from autoresearch.config.objective import Selection
from autoresearch.decision import samples, schedule
from autoresearch.errors import Declined, Warn
from autoresearch.evaluation.held_out import HeldOut
from autoresearch.evaluation.registry import Registration
from autoresearch.git import intake
from autoresearch.git.checkout import Checkout
from autoresearch.git.repository import Repository
from autoresearch.git.store import Store
from autoresearch.home import RunFolder
from autoresearch.record import events
from autoresearch.record.attempt import Attempt
from autoresearch.record.writer import Tracker
from autoresearch.rules.boundary import Boundary
from autoresearch.search import freeze, repetition
from autoresearch.search.backend import Backend
from autoresearch.search.measure import Measurer, open_measurer
from autoresearch.search.monitor import Monitor
from autoresearch.util.text import listing
from autoresearch.util.values import Decision


def compare(
    repository: Repository,
    old: str,
    new: str | None,
    evaluator: Registration,
    selection: Selection,
    seed: int,
    folder: RunFolder,
    backend: Backend,
    warn: Warn,
    *,
    held_out: bool,
    reserve: bool = True,
) -> None:
    """Leave in `folder` a run whose baseline is `old`, and whose one attempt is `new` or the working tree.

    `reserve` is False if a gate has already seen the whole holdout.
    """
    # The verdict is always tested against the noise, and the gain is always measured.
    tested = {
        "rule": "strict" if selection.rule == "strict" else "confirm",
        "final_pairs": selection.final_pairs or None,
    }
    settings = {"seed": seed, "selection": selection.model_dump() | tested}
    name = f"compare-{secrets.token_hex(4)}"  # so that each counts as a query in the holdout's ledger
    commits = [repository.require_commit(each) for each in (old, "HEAD" if new is None else new)]
    with Checkout(repository, commits[0], folder.intake) as checkout:
        freeze.freeze(evaluator, settings, None, checkout, folder, name, backend, reserve=reserve)
    withhold = HeldOut(evaluator, repository.root).in_commit
    second = intake.add(repository, commits[1], folder.store, withhold, with_changes=new is None)
    for warning in second.warnings:
        warn(warning)
    with Tracker(folder) as tracker:
        state = tracker.state
        paths = [change.path for change in Store(folder.store).changes(state.start.tree, second.tree)]
        if not paths:
            raise Declined(
                f"{old} and {new or 'the working tree'} hold the same files, so there is nothing to compare."
            )
        if frozen := Boundary.of(state).frozen.among(paths):
            warn(f"The two differ in the evaluator's own {listing(frozen)}, so they are not measured alike.")
        with open_measurer(tracker, repository.root, backend, Monitor(tracker, warn)) as measurer:
            attempt = add_candidate(tracker, measurer, old, second.tree)
            measurer.decide(attempt, _verdict(tracker, measurer, attempt))
            if attempt.verdict == "failed":
                return
            # Only a keep's artifacts are stored, and a held-out evaluation may need them.
            on_holdout = (
                held_out and state.gated and (attempt.accepted or not state.config.evaluator.artifacts)
            )
            if on_holdout:
                measurer.sandboxes.record(tracker)
            measurer.measure_gain(attempt, on_holdout=on_holdout)


def _verdict(tracker: Tracker, measurer: Measurer, attempt: Attempt) -> Decision:
    """Of the verifier's checks it makes only the one without which a gain could be wrongly proven."""
    state, decision = tracker.state, measurer.select(attempt)
    if decision.verdict != "kept" or not samples.rests_on_a_time(state):
        return decision
    found = repetition.check(state, measurer.setup.store, attempt, partial(measurer.trace, attempt))
    tracker.append(schedule.checked(attempt, found))
    return Decision("rejected", found.reason, found.evidence) if found.result == "vetoed" else decision


def add_candidate(tracker: Tracker, measurer: Measurer, baseline: str, tree: str) -> Attempt:
    """Measure a scratch run's baseline, which the user knows as `baseline`, and make `tree` its one attempt."""
    state = tracker.state
    tracker.append(events.AttemptStarted(0, None))
    measurer.decide(state.attempts[0], measurer.select(state.attempts[0]))
    if state.best is None:
        raise Declined(f"{baseline} could not be measured. {tracker.text(state.attempts[0], 'detail')}")
    paths = [change.path for change in measurer.setup.store.changes(state.start.tree, tree)]
    tracker.append(events.AttemptStarted(1, 0))
    tracker.append(events.Proposed(1, tree, paths))
    return state.attempts[1]
