"""The records in a journal: adding them, and reading them as their feedback leaves them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from pydantic import ValidationError

from autoresearch.evidence.reading import explained, refusal
from autoresearch.evidence.schema import Feedback, Work, model_for
from autoresearch.record.journal import Journal
from autoresearch.record.journal_events import EvidenceRecorded
from autoresearch.util import files

ATTEMPT_PREFIX = "run:"  # of the ids that stand for a run's attempts


@dataclass
class Standing:
    """A piece of work, and what has been said about it since."""

    original: Work
    time: float  # seconds since 1970
    run: str | None = None  # if it is an attempt
    excluded: str | None = None  # why it is left out of the proportions
    feedback: list[Feedback] = field(default_factory=list)
    work: Work = field(init=False)  # as corrected

    def __post_init__(self) -> None:
        self.work = self.original

    def take(self, feedback: Feedback) -> None:
        self.work = feedback.applied_to(self.work)
        self.feedback.append(feedback)
        if feedback.exclude is not None:
            self.excluded = feedback.reason if feedback.exclude else None

    @property
    def rating(self) -> str | None:
        return next((each.rating for each in reversed(self.feedback) if each.rating), None)


def standings(journal: Journal, attempts: Iterable[Standing] = ()) -> dict[str, Standing]:
    """By id. Feedback on an attempt that is not among `attempts` is passed over."""
    found = {each.work.id: each for each in attempts}
    for entry, event in journal.of_kind(EvidenceRecorded):
        take_in(found, model_for(event.record).model_validate(event.record), entry.time)
    return found


def take_in(found: dict[str, Standing], record: Work | Feedback, time: float) -> None:
    """`time` is for work that gives none. Feedback on what was not `found` has nothing to correct."""
    if isinstance(record, Work):
        found.setdefault(record.id, Standing(record, record.time.timestamp() if record.time else time))
    elif record.about in found:
        found[record.about].take(record)


def add(
    journal: Journal,
    records: list[tuple[str, Work | Feedback]],
    label: str,
    attempts: Callable[[], Iterable[Standing]],
) -> list[bool]:
    """All of them or none. Returns for each whether it was new."""
    digests = {event.id: event.digest for _, event in journal.of_kind(EvidenceRecorded)}
    # Only feedback needs to know what stands, and a hook should not wait for that.
    abouts = [record.about for _, record in records if isinstance(record, Feedback)]
    of_runs = attempts() if any(about.startswith(ATTEMPT_PREFIX) for about in abouts) else ()
    found = standings(journal, of_runs) if abouts else {}
    events, new, problems = [], [], []
    for where, record in records:
        event = EvidenceRecorded(record.id, files.digest(record.stored()), record.stored())
        new.append(record.id not in digests)
        if digests.setdefault(record.id, event.digest) != event.digest:
            problems.append(
                f"{where}: id: another record has it. A record never changes: "
                "give this one an id of its own, or record feedback on the other."
            )
        elif new[-1]:
            problems += [f"{where}: {each}" for each in _admit(found, record)]
            events.append(event)
    if problems:
        raise refusal(label, problems)
    with journal.transaction():
        for event in events:
            journal.append(event)
    return new


def _admit(found: dict[str, Standing], record: Work | Feedback) -> Iterable[str]:
    """What speaks against it, if anything does."""
    if record.id.startswith(ATTEMPT_PREFIX):
        return [f"id: those that start with `{ATTEMPT_PREFIX}` stand for runs' attempts. Choose another."]
    if isinstance(record, Feedback) and record.about not in found:
        return ["about: no earlier record of work has this id. `autoresearch evidence list` shows them."]
    try:
        take_in(found, record, 0.0)
    except ValidationError as error:
        return [
            f"it does not fit the record that it is about: {each}" for each in explained(error, Work).values()
        ]
    return []
