"""One evaluation on a worker, as the controller sees it: send what is lacking, wait, and fetch what was made."""

import concurrent.futures
import os
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from autoresearch.cluster import cargo, packs
from autoresearch.cluster.cargo import Cargo
from autoresearch.cluster.messages import Ticket, Trouble
from autoresearch.cluster.roster import Member, Roster
from autoresearch.config.secrets import Redactor
from autoresearch.evaluation.artifacts import Manifest
from autoresearch.evaluation.local import EvaluatorSetup
from autoresearch.evaluation.results import Result
from autoresearch.evaluation.workspace import Evaluation
from autoresearch.util import files, limits
from autoresearch.util.values import SUBMODULE

_POLL, _FOLLOW = 0.1, 0.5  # seconds
_FAREWELL = 10  # for a cancelled job's processes to end, or the last of a log to come


@dataclass
class Stock:
    """What all errands share."""

    site: EvaluatorSetup
    roster: Roster
    poll: Callable[[], object]
    links: Cargo | None = None
    hashing: threading.Lock = field(default_factory=threading.Lock)
    # Workers that share a home take turns, so that all but the first find the cache filled.
    homes: dict[tuple[str, str], threading.Lock] = field(default_factory=lambda: defaultdict(threading.Lock))


class Errand:
    """Raises Trouble if the worker is lost."""

    def __init__(self, stock: Stock, member: Member) -> None:
        self._stock, self._site, self._member = stock, stock.site, member
        self._polled = time.monotonic()

    def _poll(self) -> None:
        if self._member.gone:
            raise self._member.gone
        if time.monotonic() - self._polled >= _POLL:
            self._stock.poll()
            self._polled = time.monotonic()

    def _wait(self, future: concurrent.futures.Future[Any], meanwhile: Callable[[], object] = bool) -> Any:
        self._poll()
        while not concurrent.futures.wait([future], _POLL).done:
            self._poll()
            meanwhile()
        return future.result()

    @contextmanager
    def _started(self, work: Coroutine[Any, Any, Any]) -> Iterator[concurrent.futures.Future[Any]]:
        future = self._stock.roster.start(work)
        try:
            yield future
        finally:
            future.cancel()

    def call(self, method: str, *arguments: object) -> Any:
        with self._started(self._member.call(method, *arguments)) as future:
            return self._wait(future)

    def last_word(self, method: str, *arguments: object) -> Any:
        """A call that neither `stop` nor the budget cuts short. None if it fails."""
        deadline = time.monotonic() + _FAREWELL
        with self._started(self._member.call(method, *arguments)) as future, suppress(Trouble):
            while not self._member.gone and time.monotonic() < deadline:
                if concurrent.futures.wait([future], _POLL).done:
                    return future.result()
        return None

    @contextmanager
    def _holding(self, lock: threading.Lock) -> Iterator[None]:
        while not lock.acquire(timeout=_POLL):
            self._poll()
        try:
            yield
        finally:
            lock.release()

    def supply(self, evaluation: Evaluation) -> None:
        site, member = self._site, self._member
        with self._holding(member.sending):
            if "dev" not in member.has:
                with self._holding(self._stock.homes[member.arrival.host, member.arrival.home]):
                    self._send_start()
                    self._send(self._links())
                    self._send(cargo.evaluator(site.registration, "dev"))
            if evaluation.split != "dev" and evaluation.split not in member.has:
                self._send(cargo.evaluator(site.registration, evaluation.split))
            member.has |= {"dev", evaluation.split}
            self._send_tree(evaluation.tree)
            wanted = evaluation.artifacts.items()
            if new := {path: each for path, each in wanted if each["digest"] not in member.has}:
                self._send(cargo.artifacts(new, site.folder))
                member.has |= {each["digest"] for each in new.values()}

    def _links(self) -> Cargo:
        with self._holding(self._stock.hashing):
            stock, site = self._stock, self._site
            stock.links = stock.links or cargo.links(site.linked, site.confinement.unreadable(), self._poll)
            return stock.links

    def _send(self, load: Cargo) -> None:
        if load.sources or load.parcel.folders:
            lacking = self.call("deliver", "lacking_files", list(load.sources))
            self._upload({digest: load.sources[digest] for digest in lacking})
            self.call("deliver", "lay_out", load.parcel)

    def _upload(self, sources: dict[str, Path]) -> None:
        for batch in cargo.batches(sources.items()):
            self.call("deliver", "receive", batch)

    def _upload_pack(self, ids: list[str]) -> str:
        self._site.folder.work.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._site.folder.work) as folder:
            pack = packs.write(self._site.store.path, ids, Path(folder))
            digest = files.digest_file(pack)
            self._upload({digest: pack})
        return digest

    def _send_start(self) -> None:
        ids = packs.start_objects(self._site.store.path)
        for _ in range(2):  # a damaged cache is empty the second time
            lacking = self.call("deliver", "lacking_objects", ids)
            failure = self.call("deliver", "make_store", ids, self._upload_pack(lacking) if lacking else None)
            if not failure:
                return
        raise Trouble(f"it cannot store the start tree ({failure})")

    def _send_tree(self, tree: str) -> None:
        store, has = self._site.store, self._member.has
        if tree not in has and tree != (start := store.start_tree()):
            changed = (new for _, _, new in store.differences(start, tree) if new and new.mode != SUBMODULE)
            ids = {tree, *(node.id for node in changed)} - has
            self.call("deliver", "add_objects", self._upload_pack(sorted(ids)))
            has |= ids

    def run(self, ticket: Ticket, live_log: Path | None) -> Result:
        member, follower = self._member, _Follower(self, ticket, live_log, Redactor(self._site.secrets))
        with self._started(member.link.evaluate(member.address, member.token, ticket)) as future:
            try:
                member.submitted.add(ticket.serial)
                result: Result = self._wait(future, follower.follow)
            except Trouble:
                raise
            except BaseException:
                self.last_word("cancel", ticket.thread, ticket.serial)
                raise
            finally:
                member.submitted.discard(ticket.serial)
        follower.finish()
        return result

    def fetch(self, thread: int, manifest: Manifest, outbox: Path) -> None:
        files.remove(outbox)
        outbox.mkdir(parents=True)
        pending, draft = sorted({each["digest"] for each in manifest.values()}), outbox / "draft"
        while pending:
            offset = draft.stat().st_size if draft.exists() else 0
            *whole, begun = self.call("read_artifacts", thread, pending, offset)
            for data in whole:
                _append(draft, data)
                if files.digest_file(draft) != pending[0]:
                    raise Trouble("an artifact was damaged on its way from there")
                files.sync(draft)
                draft.replace(outbox / files.hexadecimal(pending.pop(0)))
            _append(draft, begun)


class _Follower:
    """Copies a job's live log. A job that is soon over costs nothing: its log is read from the record."""

    def __init__(self, errand: Errand, ticket: Ticket, path: Path | None, redactor: Redactor) -> None:
        self._errand, self._ticket, self._path, self._redactor = errand, ticket, path, redactor
        self._offset, self._asked, self._begun = 0, time.monotonic(), False

    def follow(self) -> None:
        if self._path and time.monotonic() - self._asked >= _FOLLOW:
            # A log is not worth a job, and the lease tells whether the worker is lost.
            with suppress(Trouble):
                self._copy(self._errand.call)
            self._asked = time.monotonic()

    def finish(self) -> None:
        if self._begun:
            self._copy(self._errand.last_word)  # the result is here, and paid for
            self._write(b"")

    def _copy(self, call: Callable[..., Any]) -> None:
        answer = call("read_log", self._ticket.thread, self._ticket.serial, self._offset)
        data, self._offset = answer or (b"", self._offset)
        if data:
            self._begun = True
            self._write(data)

    def _write(self, data: bytes) -> None:
        assert self._path
        with suppress(OSError):
            _append(self._path, self._redactor.feed(data))
            if self._path.stat().st_size > limits.STDOUT_BYTES:
                os.unlink(self._path)


def _append(path: Path, data: bytes) -> None:
    with path.open("ab") as file:
        file.write(data)
