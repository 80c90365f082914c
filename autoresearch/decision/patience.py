"""For how long a run waits for a job that keeps saying "try later"."""

from autoresearch.record import events
from autoresearch.record.attempt import Attempt
from autoresearch.record.events import Entry
from autoresearch.record.state import State
from autoresearch.util import limits


def longest_wait(state: State, attempt: Attempt, *, searching: bool = True) -> float | None:
    """In seconds. None where the `time` budget ends the wait."""
    given: float | None = state.config.policy.max_wait
    timed = searching and not attempt.submitted and state.budget.time is not None
    return given or (None if timed else limits.WAIT_SECONDS)


def refusals(attempt: Attempt) -> list[tuple[Entry, events.Deferred]]:
    """Each "try later" since its last job that was done. Empty unless the last job said so too."""
    deferred = [(each, each.event) for each in attempt.entries if isinstance(each.event, events.Deferred)]
    row = deferred[-attempt.deferrals :] if attempt.deferrals else []
    return [each for each in row if each[1].cause == "try_later" == row[-1][1].cause]


def announced(attempt: Attempt) -> float:
    """Seconds that the job itself asked for, as until a usage limit resets. They come on top of the wait."""
    return min(sum(event.wait or 0 for _, event in refusals(attempt)), limits.ANNOUNCED_WAIT_SECONDS)
