"""Measure the gain on the sealed split: once, for the best, when a person says that the search is over."""

from autoresearch import launch
from autoresearch.decision import proof
from autoresearch.errors import Declined, InputError, Warn
from autoresearch.home import RunFolder
from autoresearch.record import events, ledger
from autoresearch.record.attempt import Attempt
from autoresearch.record.writer import Tracker
from autoresearch.search.controller import between_searches
from autoresearch.search.measure import Measurer, open_measurer
from autoresearch.search.monitor import Monitor
from autoresearch.util.text import listing


def unseal(folder: RunFolder, again: bool, warn: Warn) -> None:
    """An opening that was cut short goes on, and one that gave no score does not count."""
    with between_searches(folder) as (tracker, checkout):
        state, chosen = tracker.state, _choose(tracker, again)
        with open_measurer(tracker, checkout, launch.backend_of(state), Monitor(tracker, warn)) as measurer:
            measurer.sandboxes.record(tracker)
            if state.unsealed is not chosen:
                tracker.append(events.Unsealed(chosen.number))
            for attempt in (state.attempts[0], chosen):
                _score(tracker, measurer, attempt, chosen)
            if chosen.number:
                tracker.append(measurer.measure_until(lambda: proof.on_sealed(state, chosen, tracker)))


def _choose(tracker: Tracker, again: bool) -> Attempt:
    state = tracker.state
    if state.start.battery:
        raise InputError(
            "An outer run has no sealed data. `autoresearch meta report` shows the tasks left out."
        )
    if "sealed" not in state.start.held_out:
        raise InputError(
            "The run's evaluator has no sealed split. Add `sealed` or `sealed_fraction` under its [splits], "
            "register it again, and start a new run."
        )
    if state.best is None:
        raise Declined("The run has not measured its baseline, so there is nothing to score.")
    unfinished = state.unsealed is state.best and state.best.number and "sealed" not in state.held_out_gains
    if state.unsealed and _scored(tracker, state.unsealed, state.unsealed) and not unfinished:
        number = state.unsealed.number
        raise Declined(
            f"The sealed split is scored once, and that was done for attempt {number}. "
            f"`autoresearch show {number} --held-out` has the result."
        )
    others = sorted(set(ledger.askers(state.start.held_out["sealed"])) - {state.start.run})
    if others and not again and not state.unsealed:
        raise Declined(
            f"This data was already opened by run {listing(others)}, so a choice between the results would "
            "flatter the winner. Register new sealed data, or add --again to score it all the same."
        )
    return state.best


def _scored(tracker: Tracker, attempt: Attempt, about: Attempt) -> bool:
    return any(
        tracker.held_out(each)["score"] is not None for each in attempt.held_out_for("sealed", about.number)
    )


def _score(tracker: Tracker, measurer: Measurer, attempt: Attempt, about: Attempt) -> None:
    if _scored(tracker, attempt, about):
        return
    assert about.sample
    # On the seed that made the artifacts, an evaluator that trains again makes the model that ships.
    sample = measurer.measure_held_out(attempt, about, "sealed", about.sample.seed)
    if (result := tracker.held_out(sample))["score"] is None:
        raise Declined(
            f"Attempt {attempt.number} could not be measured on the sealed split ({result['reason']}). Look with "
            f"`autoresearch logs {about.number} --held-out`. No score was given, so `unseal` may be tried again."
        )
