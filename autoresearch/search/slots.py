"""Which worker measures in which slot. Those that wait are served in the order in which they came."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from autoresearch.evaluation.executor import Executor
from autoresearch.search.monitor import Monitor


class NoSlot(Exception):
    """None came free in time."""


class SlotQueue:
    def __init__(self, executor: Executor, monitor: Monitor) -> None:
        self._executor, self._monitor = executor, monitor
        self._held: dict[int, str] = {}  # by thread
        self._waiting: dict[int, str | None] = {}  # the slot that each thread prefers
        self._closed: str | None = None  # the machine whose slots are not handed out

    def take(self, preferred: str | None = None, until: float = math.inf) -> str:
        """The `preferred` slot, unless that is gone. The calling thread keeps it until `release`."""
        thread = threading.get_ident()
        held = self._held.get(thread)
        if held and preferred in (None, held) and held in self._executor.places():
            return held
        self.release()
        self._waiting[thread] = preferred
        try:
            while (slot := self._assign().get(thread)) is None:
                if time.monotonic() > until:
                    raise NoSlot
                self._monitor.lock.wait()
                if next(iter(self._waiting)) == thread:  # many threads that poll would disturb a timing
                    self._monitor.poll_in_job()
        finally:
            del self._waiting[thread]
        self._held[thread] = slot
        return slot

    @contextmanager
    def whole_machine(self) -> Iterator[str]:
        """A slot, once all others on its machine are free. For one thread at a time.

        No comparison is interrupted, and none begins there meanwhile, so the wait is for one attempt at most.
        """
        slot = self.take()
        self._closed = self._executor.machine(slot)
        try:
            while any(self._is_closed(each) for each in self._held.values() if each != slot):
                self._monitor.lock.wait()
                self._monitor.poll_in_job()
            yield slot
        finally:
            self._closed = None
            self.release()

    def release(self) -> None:
        if self._held.pop(threading.get_ident(), None):
            self._monitor.lock.notify()

    def _is_closed(self, slot: str) -> bool:
        return self._closed is not None and self._executor.machine(slot) == self._closed

    def _assign(self) -> dict[int, str]:
        slots, held = self._executor.places(), set(self._held.values())
        free, assigned = [slot for slot in slots if not (slot in held or self._is_closed(slot))], {}
        for thread, preferred in self._waiting.items():
            if free and (preferred in free or preferred not in slots):
                assigned[thread] = free.pop(free.index(preferred) if preferred in free else 0)
        return assigned
