"""Why a run halted, and what a person can do about it."""

from autoresearch.decision import stopping
from autoresearch.record import events
from autoresearch.record.writer import Tracker
from autoresearch.search.preflight.advice import left_out
from autoresearch.util.units import show_seconds
from autoresearch.util.values import HELD_OUT

_ROLES = {"proposal": "proposer", "review": "verifier"}


def waiting(deferred: events.Deferred, longest: float) -> str:
    return (
        f"The {_ROLES.get(deferred.stage, 'evaluator')} is not available. The run halts if that lasts for "
        f"{show_seconds(longest)} (`max_wait` under [policy]), beyond any wait that it asks for."
    )


def waited(deferred: events.Deferred, seconds: float, why: str | None, *, resumable: bool) -> str:
    said = why or 'It kept exiting with status 75, which means "try later".'
    held_out = " --held-out" if deferred.stage in HELD_OUT else ""
    again = "`autoresearch resume` goes on" if resumable else "give this command again"
    return (
        f"The {_ROLES.get(deferred.stage, 'evaluator')} was not available for {show_seconds(seconds)}. {said}\n"
        f"No attempt was used. See `autoresearch logs {deferred.attempt}{held_out}`; once it works, {again}."
    )


def passed_over(who: str, why: str) -> str:
    said = why or 'It said "try later".'
    return (
        f"The {who} cannot work just now. {said}\nThe others take its attempts, and it is asked again later."
    )


def failed_quickly(last: events.Deferred, why: str) -> str:
    then = " If this review fails once more, its candidate is dropped." if last.stage == "review" else ""
    return (
        f"The {_ROLES[last.stage]} keeps failing before it gets anything done, so the cause is likely its provider, "
        f"its account or its settings. {why}\nNo attempt was used. See `autoresearch logs {last.attempt}`; once it "
        f"works, `autoresearch resume` goes on.{then}"
    )


def explain(ending: events.RunEnded, tracker: Tracker) -> str | None:
    state = tracker.state
    if ending.state != "halted":
        return None
    last = state.last_decided or state.attempts[-1]
    detail = tracker.text(last, "detail")
    match ending.reason:
        case "baseline":
            opening = f"The baseline could not be measured.{left_out(state)}"
            advice = (
                "Fix that, and start a new run; or, if the fault was the machine's, `autoresearch resume`."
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
                f"so nothing can be kept. See `autoresearch logs {last.number} --held-out`. Fix the "
                "evaluator and start a new run; or, if the fault was the machine's, `autoresearch resume`."
            )
        case "violation":
            opening = f"Attempt {last.number} broke a rule, and `halt_on_violation` is set."
            advice = f"See `autoresearch show {last.number}`; `autoresearch resume` goes on."
        case _:
            opening = f"{state.failures} attempts in a row could not be measured. The last:"
            advice = "See `autoresearch history`; `autoresearch resume` goes on."
    return f"{opening} {detail}\n{advice}"
