"""The loop. Each turn looks at the recorded state and does the one thing that comes next.

So a resumed run needs no code of its own: it is this loop, on a state that is further along.
"""

import time

from autoresearch.judge import selection, stopping
from autoresearch.search.worker import OutOfTime, Worker
from autoresearch.spec.values import REFUSALS, Decision
from autoresearch.tracker import events
from autoresearch.tracker.state import Attempt
from autoresearch.tracker.writer import Tracker

_LONGEST_BACKOFF = 300


def search(worker: Worker) -> None:
    tracker, state = worker.tracker, worker.state
    while state.ending is None:
        attempt = next(iter(state.in_flight.values()), None)
        if attempt:
            try:
                _advance(worker, attempt)
            except OutOfTime:
                worker.decide(attempt, Decision("failed", "out_of_time", "The `time` budget ran out."))
        elif ending := stopping.ending(state, tracker.elapsed):
            tracker.append(ending, detail=_explain(ending, tracker))
        else:
            tracker.append(
                events.AttemptStarted(len(state.attempts), state.best.number if state.best else None)
            )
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
    elif isinstance(step := selection.select(worker.state, attempt), Decision):
        worker.decide(attempt, step)
    else:
        _back_off(worker, attempt)
        worker.measure(step)


def _back_off(worker: Worker, attempt: Attempt) -> None:
    if attempt.deferrals:
        until = time.monotonic() + min(2 ** min(attempt.deferrals - 1, 10), _LONGEST_BACKOFF)
        while time.monotonic() < until:
            worker.watch_the_time()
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
        case "violation":
            opening = f"Attempt {last.number} broke a rule, and `halt_on_violation` is set."
            advice = f"Look with `autoresearch show {last.number}`; `autoresearch resume` goes on."
        case _:
            opening = f"{state.failures} attempts in a row could not be measured. The last:"
            advice = "Look with `autoresearch history`; `autoresearch resume` goes on."
    return f"{opening} {detail}\n{advice}"
