"""Set a proposer aside when it cannot work, and hand its attempt to another."""

from autoresearch.record import events
from autoresearch.record.attempt import Attempt
from autoresearch.record.events import Entry
from autoresearch.record.fields import StateFields
from autoresearch.record.standing import Standing

_FAILURES = 4  # in a row, before a rest


def apply(state: StateFields, entry: Entry) -> None:
    """After the event's spending is charged to the proposer that had the attempt."""
    event = entry.event
    if not (isinstance(event, events.Deferred) and event.successor):
        return
    attempt = state.attempts[event.attempt]
    standing = _rest(state, attempt.proposer, event.cause, entry.seq, entry.elapsed)
    standing.until_elapsed = entry.elapsed + (event.wait or 0)
    attempt.proposer = event.successor
    if state.rest(event.successor, entry.elapsed) == "try_later":  # so the attempt goes on waiting
        attempt.wait = max(state.standings[event.successor].until_elapsed - entry.elapsed, 0)
    else:
        attempt.deferrals, attempt.wait = 0, None


def count(state: StateFields, attempt: Attempt, *, failed: bool, measured: bool) -> None:
    name = state.proposer_of(attempt).name
    if measured:
        state.standings.pop(name, None)
    elif failed:
        standing = state.standings.setdefault(name, Standing())
        standing.failures += 1
        if standing.failures >= _FAILURES and len(state.config.proposers) > 1:
            _rest(state, name, "failures", state.last.seq + 1, state.last.elapsed)


def _rest(state: StateFields, name: str, cause: str, seq: int, elapsed: float) -> Standing:
    standing = state.standings.setdefault(name, Standing())
    # The attempts that were in flight together met the same trouble.
    if not state.rest(name, elapsed) and cause != "exhausted":
        standing.rests += 1
        standing.until_attempt = len(state.attempts) + 2**standing.rests
    standing.cause, standing.since, standing.best = cause, seq, state.accepted[-1].number
    return standing
