"""The loop. Each turn looks at the recorded state and does the one thing that comes next.

So a resumed run needs no code of its own: it is this loop, on a state that is further along.
"""

import time
from contextlib import suppress

from autoresearch.judge import final, selection, stopping, verifier
from autoresearch.judge.samples import Wanted
from autoresearch.search import preflight
from autoresearch.search.worker import OutOfBudget, Worker
from autoresearch.spec.values import REFUSALS, Decision
from autoresearch.tracker import events
from autoresearch.tracker.state import Attempt
from autoresearch.tracker.writer import Tracker


def search(worker: Worker, closing: events.RunEnded | None = None) -> None:
    """With `closing` the proposer is not asked: what is in hand is judged, and the run ends like that."""
    tracker, state = worker.tracker, worker.state
    while state.ending is None:
        attempt = next(iter(state.in_flight.values()), None)
        ending = closing or (events.RunEnded("stopped", "stop") if state.stopping else None)
        try:
            if attempt and (attempt.tree or attempt.proposal or state.submissions or not ending):
                _advance(worker, attempt)
            elif attempt:
                tracker.append(events.Withdrawn(attempt.number))
            elif state.submissions or not (step := ending or _ending(worker)):
                tracker.append(
                    events.AttemptStarted(len(state.attempts), state.best.number if state.best else None)
                )
            elif isinstance(step, Wanted):
                measure(worker, step)
            else:
                _end(worker, step)
        except OutOfBudget as spent:
            for attempt in list(state.in_flight.values()):
                if attempt.tree or not attempt.deferrals:
                    worker.decide(attempt, Decision("failed", "out_of_budget", str(spent)))
                else:  # it was only waiting for the proposer
                    tracker.append(events.Withdrawn(attempt.number))
                    closing = events.RunEnded("finished", spent.limit)
        worker.poll()


def _ending(worker: Worker) -> events.RunEnded | Wanted | None:
    state = worker.state
    waits = state.best and state.objective["proposer"]["kind"] == "manual"
    return stopping.ending(state, worker.tracker.elapsed) or (
        events.RunEnded("stopped", "manual") if waits else None
    )


def _advance(worker: Worker, attempt: Attempt) -> None:
    if attempt.proposal and attempt.proposal.reason:
        reason = attempt.proposal.reason
        worker.decide(attempt, Decision("refused" if reason in REFUSALS else "failed", reason))
    elif attempt.tree is None:
        if _back_off(worker, attempt):
            worker.propose(attempt)
    elif not attempt.samples and (refusal := worker.audit(attempt)):
        worker.decide(attempt, refusal)
    elif isinstance(
        step := verifier.step(worker.state, attempt, worker.tracker.elapsed, worker.tracker), Wanted
    ):
        measure(worker, step)
    elif isinstance(step, Decision):
        worker.decide(attempt, step)
    else:
        _back_off(worker, attempt)
        worker.check(attempt, step)


def compare(worker: Worker, attempt: Attempt) -> None:
    """The rule's verdict alone, on dev, and however poor the first measurement is."""
    state, tracker = worker.state, worker.tracker
    while isinstance(
        step := selection.select(state, attempt, tracker.elapsed, tracker.cases, screened=False), Wanted
    ):
        measure(worker, step)
    worker.decide(attempt, step)


def measure_gain(worker: Worker, attempt: Attempt) -> events.GainMeasured | None:
    state, tracker = worker.state, worker.tracker
    while isinstance(step := final.measure(state, attempt, tracker.elapsed, tracker.cases), Wanted):
        measure(worker, step)
    return step


def _end(worker: Worker, ending: events.RunEnded) -> None:
    state = worker.state
    if ending.state == "finished" and state.best and not state.gain:
        with suppress(OutOfBudget):
            if gain := measure_gain(worker, state.best):
                worker.tracker.append(gain)
    if not state.submissions:  # one may have come meanwhile
        worker.tracker.append(ending, detail=_explain(ending, worker.tracker))


def measure(worker: Worker, wanted: Wanted) -> None:
    _back_off(worker, worker.state.attempts[wanted.about])
    worker.measure(wanted)
    worker.poll()


def _back_off(worker: Worker, attempt: Attempt) -> bool:
    """Wait, if the last job was put off. False if the run is to stop, and need not wait for a proposal."""
    state = worker.state
    # A quota resets by the wall clock, also while the machine sleeps.
    until, by_the_wall = time.monotonic() + attempt.backoff, time.time() + attempt.backoff
    while attempt.deferrals and time.monotonic() < until and time.time() < by_the_wall:
        if attempt.tree is None and (state.submissions or state.stopping):
            return bool(state.submissions)
        worker.watch_the_budget()
        worker.poll()
        time.sleep(0.1)
    return True


def _explain(ending: events.RunEnded, tracker: Tracker) -> str | None:
    state = tracker.state
    if ending.state != "halted":
        return None
    last = state.attempts[-1]
    detail = tracker.text(last, "detail")
    match ending.reason:
        case "baseline":
            opening = f"The baseline could not be measured.{preflight.left_out(state)}"
            advice = (
                "Mend that, and start a new run; or, if the fault was the machine's, `autoresearch resume`."
            )
        case "unmetered":
            return (
                f"The proposer or the evaluator does not report its {stopping.unmetered(state)}, so that budget "
                "could never be reached. Have one report it, give the proposer's tokens an `input_price` and an "
                "`output_price`, or start a run with another budget."
            )
        case "holdout":
            return (
                f"Attempt {last.incumbent}, the best so far, could not be measured on the holdout, "
                f"so nothing can be kept. Look with `autoresearch logs {last.number} --held-out`. Mend the "
                "evaluator and start a new run; or, if the fault was the machine's, `autoresearch resume`."
            )
        case "violation":
            opening = f"Attempt {last.number} broke a rule, and `halt_on_violation` is set."
            advice = f"Look with `autoresearch show {last.number}`; `autoresearch resume` goes on."
        case _:
            opening = f"{state.failures} attempts in a row could not be measured. The last:"
            advice = "Look with `autoresearch history`; `autoresearch resume` goes on."
    return f"{opening} {detail}\n{advice}"
