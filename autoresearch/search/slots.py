"""Which worker measures where. Those that wait are served in the order in which they came."""

import math
import time
from collections.abc import Callable

from autoresearch.evaluation.executor import Executor
from autoresearch.search.turns import Turns


class NoSlot(Exception):
    """None came free in time."""


class Slots:
    def __init__(self, executor: Executor, turns: Turns, poll: Callable[[], object]) -> None:
        self._executor, self._turns, self._poll = executor, turns, poll
        self._held: dict[object, str] = {}
        self._waiting: dict[object, str | None] = {}

    def take(self, worker: object, wish: str | None = None, until: float = math.inf) -> str:
        """The place that it wishes for, unless that is gone. A worker keeps its place until it leaves it."""
        held = self._held.get(worker)
        if held and wish in (None, held) and held in self._executor.places():
            return held
        self.leave(worker)
        self._waiting[worker] = wish
        try:
            while (place := self._allot().get(worker)) is None:
                if time.monotonic() > until:
                    raise NoSlot
                self._turns.wait()
                if next(iter(self._waiting)) is worker:  # a crowd that polls would disturb a timing
                    self._poll()
        finally:
            del self._waiting[worker]
        self._held[worker] = place
        return place

    def leave(self, worker: object) -> None:
        if self._held.pop(worker, None):
            self._turns.notify()

    def _allot(self) -> dict[object, str]:
        places, held = self._executor.places(), set(self._held.values())
        free, allotted = [place for place in places if place not in held], {}
        for worker, wish in self._waiting.items():
            if free and (wish in free or wish not in places):
                allotted[worker] = free.pop(free.index(wish) if wish in free else 0)
        return allotted
