"""Reading a run's record."""

from collections.abc import Callable, Iterator
from pathlib import Path

from autoresearch.api.common import Warn, ignore, log, open_record
from autoresearch.api.results import Attempt, Status
from autoresearch.errors import Declined, Error, InputError
from autoresearch.home import RunFolder
from autoresearch.record import lock
from autoresearch.record.run import Record
from autoresearch.search import runs as finder
from autoresearch.util import files
from autoresearch.util.text import printable
from autoresearch.views import documents
from autoresearch.views.documents import Document


def status(run: str | None = None) -> Status:
    return Status(documents.status(finder.find(run, to_read=True)))


def watch(run: str | None, look: Callable[[Record], bool]) -> Status:
    """Returns how the run stands when it ends, or when `look` returns False."""
    folder = finder.find(run, to_read=True)
    with Record(folder) as record:
        for _ in record.follow() if lock.controller_pid(folder) else ():
            if not look(record):
                break
    return Status(documents.status(folder))


def runs(*, everywhere: bool = False) -> list[Document]:
    def describe(folder: RunFolder) -> Document:
        try:
            return documents.status(folder)
        except Error as error:
            return {"run": folder.id, "state": "unreadable", "detail": str(error)}

    return [describe(folder) for folder in (finder.everywhere() if everywhere else finder.here())]


def history(
    run: str | None = None, *, last: int | None = None, warn: Warn = log, on_result: Warn = ignore
) -> list[Attempt]:
    """From attempt 0, the baseline."""
    if last is not None and last < 1:
        raise InputError(f"`last` counts attempts, so it cannot be {last}. Give 1 or more, or leave it out.")
    with open_record(run, warn, on_result) as record:
        return [
            Attempt(documents.summary(record, attempt)) for attempt in record.state.attempts[-(last or 0) :]
        ]


def export_history(
    run: str | None = None,
    *,
    form: str | None = None,
    output: Path | None = None,
    last: int | None = None,
    warn: Warn = log,
) -> str:
    """The attempts as `markdown`, `csv` or `jsonl`, which also go to `output` if there is one."""
    from autoresearch.views.history import FORMATS, SUFFIXES

    form = form or SUFFIXES.get(output.suffix.lower() if output else "", "")
    if form not in FORMATS:
        raise InputError(
            "The format is not known. End the file's name in .md, .csv or .jsonl, or add --format."
        )
    result: list[str] = []
    text = FORMATS[form](history(run, last=last, warn=warn, on_result=result.append), result[0])
    if output:
        with files.new_file(output) as draft:
            draft.write_bytes(text.encode())
    return text


def show(
    attempt: int,
    run: str | None = None,
    *,
    held_out: bool = False,
    warn: Warn = log,
    on_result: Warn = ignore,
) -> Attempt:
    """One attempt, with its samples, cases, feedback and checks."""
    with open_record(run, warn, on_result) as record:
        return Attempt(documents.attempt(record, documents.find_attempt(record.state, attempt), held_out))


def diff(
    attempt: int | None = None,
    run: str | None = None,
    *,
    from_baseline: bool = False,
    warn: Warn = log,
    on_result: Warn = ignore,
) -> Document:
    """An attempt against its parent, or the best against the baseline."""
    from autoresearch.git.store import Store

    with open_record(run, warn, on_result) as record:
        state = record.state
        new = documents.find_attempt(
            state, attempt if attempt is not None else state.best.number if state.best else 0
        )
        old = state.attempts[0 if attempt is None or from_baseline else new.parent or 0]
        if not old.tree or not new.tree or {old.tree, new.tree} & state.pruned_trees:
            why = "was dropped by `gc --prune`" if new.tree else "has not been made"
            raise Declined(f"The tree of attempt {new.number} {why}. See `autoresearch show {new.number}`.")
        store = Store(record.folder.store)
        patch = store.diff(old.tree, new.tree)
        shown = patch.decode(errors="backslashreplace")
        return {
            "attempt": new.number,
            "against": old.number,
            "paths": [change.path for change in store.changes(old.tree, new.tree)],
            "diff": shown,
            "exact": "\r\n".join(map(printable, shown.split("\r\n"))).encode() == patch,
        }


def logs(
    attempt: int | None = None, run: str | None = None, *, held_out: bool = False, warn: Warn = log
) -> list[Document]:
    from autoresearch.views.logs import logs

    with open_record(run, warn) as record:
        latest = max(len(record.state.attempts) - 1, 0)
        return logs(
            record, documents.find_attempt(record.state, latest if attempt is None else attempt), held_out
        )


def follow_logs(attempt: int | None = None, run: str | None = None, *, warn: Warn = log) -> Iterator[str]:
    from autoresearch.views.logs import follow

    with open_record(run, warn) as record:
        if attempt is not None:
            documents.find_attempt(record.state, attempt)
        oldest = min(record.state.in_flight, default=len(record.state.attempts) - 1)
        yield from follow(record, oldest if attempt is None else attempt, attempt)


def brief(attempt: int | None = None, run: str | None = None, *, warn: Warn = log) -> Document:
    """The brief that an attempt was given, or the one that the next proposal gets."""
    from autoresearch.config import secrets
    from autoresearch.decision import parents
    from autoresearch.evidence.recall import Recall
    from autoresearch.git.store import Store
    from autoresearch.proposers.brief import build
    from autoresearch.proposers.run_view import project

    with open_record(run, warn) as record:
        state = record.state
        if state.best is None:
            raise Declined("There is no brief until the baseline is measured. See `autoresearch status`.")
        waiting = [each.number for each in state.unproposed]
        upcoming = attempt if attempt in waiting else next(iter(waiting), len(state.attempts))
        if attempt in (None, upcoming):
            started = state.in_flight.get(upcoming)
            parent = state.attempts[started.parent or 0] if started else parents.choose(state) or state.best
            text = build(
                project(record, Store(record.folder.store), upcoming, parent.number, Recall(record, warn))
            )
            redactor = secrets.redactor(state.config)
            return {"attempt": upcoming, "brief": redactor.hide_text(text)}
        assert attempt is not None
        if given := record.text(documents.find_attempt(state, attempt), "brief"):
            return {"attempt": attempt, "brief": given}
        raise Declined(f"Attempt {attempt} had no brief, or `gc --prune` dropped it. Leave out the number.")
