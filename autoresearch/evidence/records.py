"""Store records in the journal, and read them back with their feedback applied."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from pydantic import ValidationError

from autoresearch.evidence.parser import field_problems, refusal
from autoresearch.evidence.schema import Feedback, Work, model_for
from autoresearch.record.journal import Journal
from autoresearch.record.journal_events import EvidenceRecorded
from autoresearch.util import files

ATTEMPT_PREFIX = "run:"  # of the ids that stand for a run's attempts


@dataclass
class CorrectedWork:
    """A piece of work with the feedback that it has received."""

    original: Work
    time: float  # seconds since 1970
    run: str | None = None  # if it is an attempt
    excluded: str | None = None  # why it is left out of the success rates
    feedback: list[Feedback] = field(default_factory=list)
    work: Work = field(init=False)  # as corrected

    def __post_init__(self) -> None:
        self.work = self.original

    def apply(self, feedback: Feedback) -> None:
        self.work = feedback.applied_to(self.work)
        self.feedback.append(feedback)
        if feedback.exclude is not None:
            self.excluded = feedback.reason if feedback.exclude else None

    @property
    def rating(self) -> str | None:
        return next((each.rating for each in reversed(self.feedback) if each.rating), None)


def corrected_work(journal: Journal, attempts: Iterable[CorrectedWork] = ()) -> dict[str, CorrectedWork]:
    """All work by id. Feedback on an attempt that is not among `attempts` is ignored."""
    found = {each.work.id: each for each in attempts}
    for entry, event in journal.of_kind(EvidenceRecorded):
        fold_in(found, model_for(event.record).model_validate(event.record), entry.time)
    return found


def fold_in(found: dict[str, CorrectedWork], record: Work | Feedback, time: float) -> None:
    """Add work to `found`, or apply feedback to the work there. `time` is for work that gives none."""
    if isinstance(record, Work):
        found.setdefault(record.id, CorrectedWork(record, record.time.timestamp() if record.time else time))
    elif record.about in found:
        found[record.about].apply(record)


def add(
    journal: Journal,
    records: list[tuple[str, Work | Feedback]],
    label: str,
    attempts: Callable[[], Iterable[CorrectedWork]],
) -> list[bool]:
    """Store all the records or none. Returns for each whether it was new."""
    digests = {event.id: event.digest for _, event in journal.of_kind(EvidenceRecorded)}
    # Reading every record and run can take seconds, so a hook that records only work is spared that.
    subjects = [record.about for _, record in records if isinstance(record, Feedback)]
    of_runs = attempts() if any(about.startswith(ATTEMPT_PREFIX) for about in subjects) else ()
    found = corrected_work(journal, of_runs) if subjects else {}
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
            problems += [f"{where}: {each}" for each in _try_to_add(found, record)]
            events.append(event)
    if problems:
        raise refusal(label, problems)
    with journal.transaction():
        for event in events:
            journal.append(event)
    return new


def _try_to_add(found: dict[str, CorrectedWork], record: Work | Feedback) -> Iterable[str]:
    """Add the record to `found`. Returns the reasons why it cannot be stored, if there are any."""
    if record.id.startswith(ATTEMPT_PREFIX):
        return [
            f"id: ids that start with `{ATTEMPT_PREFIX}` are reserved for attempts of runs. Choose another."
        ]
    if isinstance(record, Feedback) and record.about not in found:
        return ["about: no earlier record of work has this id. `autoresearch evidence list` shows them."]
    try:
        fold_in(found, record, 0.0)
    except ValidationError as error:
        return [
            f"it contradicts the record that it is about: {each}"
            for each in field_problems(error, Work).values()
        ]
    return []
