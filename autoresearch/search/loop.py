"""The loop. Each turn looks at the recorded state and does the one thing that comes next.

So a resumed run needs no code of its own: it is this loop, on a state that is further along.
"""

import time
from contextlib import suppress

from autoresearch.judge import final, selection, stopping, verifier
from autoresearch.judge.samples import Wanted
from autoresearch.search.worker import OutOfBudget, Worker
from autoresearch.spec.values import REFUSALS, Decision
from autoresearch.tracker import events
from autoresearch.tracker.state import Attempt
from autoresearch.tracker.writer import Tracker

_LONGEST_BACKOFF = 300


def search(worker: Worker) -> None:
    tracker, state = worker.tracker, worker.state
    while state.ending is None:
        try:
            if state.in_flight:
                _advance(worker, next(iter(state.in_flight.values())))
            elif (step := stopping.ending(state, tracker.elapsed)) is None:
                tracker.append(
                    events.AttemptStarted(len(state.attempts), state.best.number if state.best else None)
                )
            elif isinstance(step, Wanted):
                measure(worker, step)
            else:
                _end(worker, step)
        except OutOfBudget as spent:
            for attempt in list(state.in_flight.values()):
                worker.decide(attempt, Decision("failed", "out_of_budget", str(spent)))
        worker.poll()


def _advance(worker: Worker, attempt: Attempt) -> None:
    if attempt.proposal and attempt.proposal.reason:
        reason = attempt.proposal.reason
        worker.decide(attempt, Decision("refused" if reason in REFUSALS else "failed", reason))
    elif attempt.tree is None:
        _back_off(worker, attempt)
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
    worker.tracker.append(ending, detail=_explain(ending, worker.tracker))


def measure(worker: Worker, wanted: Wanted) -> None:
    _back_off(worker, worker.state.attempts[wanted.about])
    worker.measure(wanted)
    worker.poll()


def _back_off(worker: Worker, attempt: Attempt) -> None:
    if attempt.deferrals:
        until = time.monotonic() + min(2 ** min(attempt.deferrals - 1, 10), _LONGEST_BACKOFF)
        while time.monotonic() < until:
            worker.watch_the_budget()
            worker.poll()
            time.sleep(0.1)


def _explain(ending: events.RunEnded, tracker: Tracker) -> str | None:
    state = tracker.state
    if ending.state != "halted":
        return None
    last = state.attempts[-1]
    detail = tracker.text(last, "detail")
    match ending.reason:
        case "baseline":
            opening = "The baseline could not be measured."
            advice = (
                "Mend that, and start a new run; or, if the fault was the machine's, `autoresearch resume`."
            )
        case "unmetered":
            return (
                f"Neither the proposer nor the evaluator reports its {stopping.unmetered(state)}, so that budget "
                "could never be reached. Have one report it, or start a run with another budget."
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
