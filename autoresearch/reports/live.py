"""The runs that `report --serve` shows. Each is read once, and after that only what is new."""

import time
from contextlib import suppress
from functools import cache

from autoresearch.errors import Error, InputError
from autoresearch.git.repository import Repository
from autoresearch.home import RunFolder
from autoresearch.record import anchor, lock
from autoresearch.record.run import Record
from autoresearch.reports import document, page
from autoresearch.reports.attempts import AttemptRows, share_of_text
from autoresearch.search import runs
from autoresearch.views import documents
from autoresearch.views.documents import Document

ROOMIER = 10  # what is loaded on demand may be this many times as long as in a file
_TICK = 5  # seconds
_REMEMBERED = 4  # runs that have ended; a long one's record takes much memory


class LiveRun:
    """A record, and what has been made of it so far."""

    def __init__(self, folder: RunFolder) -> None:
        self.record = Record(folder)
        self._seen: object = None
        self._rows: list[tuple[object, int, Document]] = []  # what each was made from, and at which revision

    def refresh(self) -> None:
        """`revision` grows with each change, also from one opening of the run to the next."""
        record = self.record
        pid, seen = _signs(record.folder)
        if seen != self._seen:
            record.refresh()
            self.attempts = AttemptRows(record)
            self.overview = document.overview(record, pid, self.attempts)
            self._seen, self.revision = seen, time.monotonic_ns()

    def page(self) -> str:
        stamp = self._stamp()
        return page.render(self._report(), stamp)

    def news(self, since: str) -> Document:
        """What a page with that stamp lacks."""
        stamp, revision = self._stamp(), since.partition(".")[0]
        if since == stamp:
            return {"stamp": stamp}
        if revision == str(self.revision):
            return {"stamp": stamp, "markup": page.now(self._moment())}
        news = page.update(self._report(), stamp)
        had = int(revision) if revision.isdecimal() and len(revision) < 30 else 0
        return news | {"stamp": stamp, "rows": [page.shown(row) for _, made, row in self._rows if made > had]}

    def attempt(self, number: int) -> Document:
        return page.shown(self.attempts.detailed(documents.find_attempt(self.record.state, number), ROOMIER))

    def _stamp(self) -> str:
        """Taken before the logs are read, so that what is added meanwhile counts as new."""
        written = 0
        for each in self.record.state.in_flight.values():
            with suppress(OSError):
                log = self.record.folder.live_log(each.number, documents.stage(each)).stat()
                written += log.st_size + log.st_mtime_ns
        return f"{self.revision}.{written}.{self._since_event()}"

    def _since_event(self) -> float:
        """The seconds that a run has used since its last event, in whole ticks."""
        passed = time.time() - self.record.state.last.time if self.overview["run"]["pid"] else 0
        return max(passed, 0) // _TICK * _TICK

    def _moment(self) -> Document:
        return self.overview | document.moment(self.overview["run"], self.attempts, self._since_event())

    def _report(self) -> Document:
        attempts, rows = self.record.state.attempts, self._rows
        del rows[len(attempts) :]  # an attempt can be withdrawn
        room = share_of_text(len(attempts))
        for attempt, (number, verdict, score) in zip(attempts, self.overview["scores"], strict=True):
            source = attempt.entries[-1].seq, verdict, score
            if number == len(rows) or rows[number][0] != source:
                rows[number : number + 1] = [(source, self.revision, self.attempts.row(attempt, room))]
        return self._moment() | {"attempts": [row for *_, row in rows]}


def _signs(folder: RunFolder) -> tuple[int | None, object]:
    """The controller's id, and a value that changes whenever the run does. Neither needs the record."""
    pid = lock.controller_pid(folder)
    return pid, (pid, anchor.read(folder.anchor), lock.read_controller_status(folder))


class Runs:
    """Those of the repository around the current folder, and no others. An inner run is none of them."""

    def __init__(self) -> None:
        repository = Repository.find(runs.current_folder())
        if repository is None:
            raise InputError(
                "--serve shows one repository's runs, and this folder is in none. Go to it first."
            )
        self._belongs = cache(lambda folder: runs.belongs(folder, repository))
        self._read: dict[str, LiveRun] = {}  # the last used comes last
        self._summaries: dict[str, tuple[object, Document]] = {}

    def release(self) -> None:
        """After each request. Even an idle connection holds a lock, which keeps `gc` from giving space back."""
        for each in self._read.values():
            each.record.close()

    def _folders(self) -> dict[str, RunFolder]:
        return {each.id: each for each in runs.everywhere() if self._belongs(each)}

    def first(self, prefix: str | None) -> str | None:
        """The run that the address opens: the named one, or else the latest if there is any."""
        if runs.requested(prefix) is None:
            return next(reversed(self._folders()), None)
        if (id := runs.find(prefix, to_read=True).id) not in self._folders():
            raise InputError(
                f"Run {id} is an inner run or another repository's, and --serve shows only this repository's "
                "own runs. Go to its repository, or leave out --serve to write its report."
            )
        return id

    def get(self, id: str) -> LiveRun:
        run = self._read.pop(id, None)
        if run and run.record.folder.tracker.exists():
            run.record.reopen()
        else:
            if not (folder := self._folders().get(id)):
                raise InputError("This repository has no such run. It may have been deleted.")
            run = LiveRun(folder)
            idle = [id for id, each in self._read.items() if not lock.controller_pid(each.record.folder)]
            for old in idle[:-_REMEMBERED]:
                self._read.pop(old).record.close()
        self._read[id] = run
        run.refresh()
        return run

    def summaries(self) -> list[Document]:
        """The latest first."""
        folders = self._folders()
        for id, folder in folders.items():
            try:
                _, seen = _signs(folder)
                if id not in self._summaries or self._summaries[id][0] != seen:
                    found = self.get(id).overview
                    self._summaries[id] = seen, found["run"] | {"facts": found["facts"]}
            except (Error, OSError) as error:
                self._summaries[id] = None, {"run": id, "state": "unreadable", "detail": str(error)}
        return [self._summaries[id][1] for id in reversed(folders)]
