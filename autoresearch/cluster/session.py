"""One controller's use of one worker. It lasts only for as long as the controller keeps asking for it."""

import os
import socket
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from autoresearch.cluster import address, depot, site
from autoresearch.cluster.inbox import Inbox
from autoresearch.cluster.messages import CHUNK, Arrival, Forgotten, Plan, Ticket
from autoresearch.errors import Error
from autoresearch.evaluation.executor import WorkspaceKey
from autoresearch.evaluation.local import EvaluatorSetup, LocalSlot
from autoresearch.evaluation.results import Result
from autoresearch.home import FOLDERS, home, private_folder
from autoresearch.util import files

# Two runs on one worker must not use one slot's GPU at the same time.
_SLOTS: dict[int, threading.Lock] = defaultdict(threading.Lock)
# A batch system signals a worker and its jobs together. The job may be the quicker to end, and has not failed.
_LINGER = 1.0


@dataclass
class _Thread:
    """The state of one place."""

    busy: threading.Lock = field(default_factory=threading.Lock)
    station: LocalSlot | None = None
    begun: int = -1  # the serial of its latest job
    running: int = -1  # the same, once it has its slot
    result: Result | None = None  # of that job
    cancelled: int = -1  # and every job before it
    abandoned: Callable[[], bool] = bool  # whether the scheduler has given that job up


class Session:
    def __init__(self, plan: Plan, lease: float, worker: Any) -> None:
        """`worker` is Dask's."""
        self.plan, self._lease, self.worker = plan, lease, worker
        threads = worker.state.nthreads
        self._threads = [_Thread() for _ in range(min(threads, len(plan.slots)) if plan.slots else threads)]
        self._receiving, self._ending, self.ended = threading.Lock(), threading.Event(), threading.Event()
        depot.sweep()
        self._folder, self._claim = depot.claim()
        try:
            self._inbox = Inbox(self._folder)
            self._secret_paths = [*(str(private_folder(name)) for name in FOLDERS), *_secret_paths(worker)]
            self._confinement = site.confinement(plan, self._folder, self._secret_paths)
        except BaseException:
            self._tidy()
            raise
        self.renew()
        threading.Thread(target=self._outlast, name="autoresearch lease").start()

    def describe(self) -> Arrival:
        return Arrival(
            self.worker.id.removeprefix("Worker-")[:8],
            socket.gethostname(),
            str(home()),
            len(self._threads),
            self._confinement.sandbox,
            self._secret_paths,
            [name for name in self.plan.registration.evaluator.pass_env if name not in os.environ],
        )

    def renew(self) -> set[int]:
        """Returns the serials of the jobs that have got a thread and a slot."""
        self._check_open()
        self._expiry = time.monotonic() + self._lease
        return {thread.running for thread in self._threads}

    def close(self) -> None:
        self._ending.set()
        self.ended.wait()

    def _check_open(self) -> None:
        if self._ending.is_set():
            raise Forgotten("it is shutting down, or had not heard from the controller for too long")

    def _outlast(self) -> None:
        while not self._ending.wait(0.2):
            leaving = self.worker.status.name in ("closing", "closed", "failed")
            if leaving or time.monotonic() > self._expiry or not threading.main_thread().is_alive():
                self._ending.set()
        with ExitStack() as quiet:
            for lock in (*(thread.busy for thread in self._threads), self._receiving):
                quiet.enter_context(lock)
            self._tidy()

    def _tidy(self) -> None:
        """Each step is taken whatever the last one met. What is left goes with the next sweep."""
        with suppress(OSError, Error), ExitStack() as steps:  # from the last to the first
            steps.callback(self.ended.set)
            steps.enter_context(self._claim)
            steps.callback(depot.trim)
            steps.callback(depot.discard, self._folder)
            for thread in self._threads:
                if thread.station:
                    steps.callback(thread.station.supervisor.close)

    def deliver(self, step: str, *arguments: object) -> object:
        with self._receiving:
            self._check_open()
            return getattr(self._inbox, step)(*arguments)

    @cached_property
    def _site(self) -> EvaluatorSetup:
        return site.site(self.plan, self._folder, self._confinement)

    def evaluate(self, ticket: Ticket, abandoned: Callable[[], bool]) -> Result:
        """Dask may run a task again. The second time, it gets the first one's result or none."""
        thread = self._threads[ticket.thread]
        with thread.busy:
            if ticket.serial == thread.begun and thread.result:
                return thread.result
            if ticket.serial <= thread.begun:
                raise Forgotten("Dask began a job there for the second time")
            thread.begun, thread.result, thread.abandoned = ticket.serial, None, abandoned
            self._poll(thread)
            self._confinement.hidden = [*self._secret_paths, *map(os.path.realpath, ticket.hidden)]
            try:
                with self._slot(ticket.thread) as variables:
                    thread.running = ticket.serial
                    thread.station = thread.station or LocalSlot(
                        self._site, ticket.thread, variables, lambda: self._poll(thread)
                    )
                    result = self._measure(thread.station, ticket)
                if result.reason:
                    self._ending.wait(_LINGER)
                    self._check_open()
                thread.result = result
            finally:
                if abandoned() and thread.cancelled < ticket.serial:  # so the controller has gone
                    self._ending.set()
            return thread.result

    def _measure(self, station: LocalSlot, ticket: Ticket) -> Result:
        split, log = ticket.order.evaluation.split, self._live_log(ticket.thread, ticket.serial)
        for leftover in (station.outbox, log.parent):
            files.remove(leftover)
        log.parent.mkdir(parents=True)
        result = station.evaluate(ticket.order, log if ticket.live else None)
        if split != "dev":
            site.pinned(self.plan, self._folder, f"splits/{split}").check()
        if result.artifacts:  # a held-out job may want them back
            for path in station.outbox.iterdir():
                depot.keep(path)
            depot.trim()
        return result

    @contextmanager
    def _slot(self, number: int) -> Iterator[dict[str, str]]:
        if not (slots := self.plan.slots):
            yield {}
            return
        while not _SLOTS[number].acquire(timeout=0.1):
            self._poll(self._threads[number])
        try:
            yield slots[number]
        finally:
            _SLOTS[number].release()

    def _poll(self, thread: _Thread) -> None:
        self._check_open()
        if thread.cancelled >= thread.begun or thread.abandoned():
            raise Forgotten("the job was cancelled there")

    def cancel(self, number: int, serial: int) -> None:
        """Returns once the job's processes are gone."""
        thread = self._threads[number]
        thread.cancelled = max(thread.cancelled, serial)
        if thread.begun <= serial:
            with thread.busy:
                pass

    def save_cache(self, number: int, holder: WorkspaceKey) -> None:
        thread = self._threads[number]
        with thread.busy:
            self._check_open()
            if thread.station:
                thread.station.save_cache(holder)

    def _live_log(self, number: int, serial: int) -> Path:
        return self._folder.work / "live" / str(number) / str(serial)

    def read_log(self, number: int, serial: int, offset: int) -> tuple[bytes, int]:
        """What has been added, and the next offset. A live log starts over when it is full."""
        with suppress(FileNotFoundError), self._live_log(number, serial).open("rb") as file:
            file.seek(offset if offset <= os.fstat(file.fileno()).st_size else 0)
            return file.read(), file.tell()
        return b"", 0

    def read_artifacts(self, number: int, digests: list[str], offset: int) -> list[bytes]:
        """One chunk in all, from `offset` in the first. All but the last are complete."""
        station, room, parts = self._threads[number].station, CHUNK, list[bytes]()
        assert station
        for digest in digests:
            with (station.outbox / files.hexadecimal(digest)).open("rb") as file:
                file.seek(0 if parts else offset)
                parts.append(file.read(room))
            if not (room := room - len(parts[-1])):
                return parts
        return [*parts, b""]


def _secret_paths(worker: Any) -> list[str]:
    """Dask may spill a result to its own folder, and with the worker's key a job could join the cluster."""
    key = worker.security.tls_worker_key or worker.security.tls_worker_cert
    paths = [
        worker.local_directory,
        *(address.key_files() or ()),
        *([key] if key and "\n" not in key else ()),
    ]
    return list(map(os.path.realpath, paths))
