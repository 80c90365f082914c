"""Workers are threads, and take turns: only the one whose turn it is touches the record.

A worker gives up its turn only to wait, or while a job runs. So between two such places, no other
worker can change the state that it has just looked at.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")


class Cancelled(Exception):
    """Another worker has met what ends the run."""


class OutOfBudget(Exception):
    """Cuts short one worker's job."""

    def __init__(self, limit: str) -> None:
        super().__init__(f"The `{limit}` budget ran out.")
        self.limit = limit


class Turns:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._changed = threading.Condition(self._lock)
        self.failure: BaseException | None = None  # the first of the gravest that any worker met

    @contextmanager
    def turn(self) -> Iterator[None]:
        with self._lock:
            self._check()
            try:
                yield
            except OutOfBudget:
                raise
            except BaseException as failure:
                # Noted before the turn ends, since the state may now be ahead of the record.
                self._note(failure)
                raise

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Whatever ends a worker ends the others, and is kept in `failure` to be raised once they have."""
        try:
            yield
        except BaseException as failure:
            with self._lock:
                self._note(failure)

    def _note(self, failure: BaseException) -> None:
        if self.failure is None or _rank(failure) > _rank(self.failure):
            self.failure = failure
        self.notify()

    @contextmanager
    def aside(self) -> Iterator[None]:
        self.notify()
        self._lock.release()
        try:
            yield
        finally:
            self._lock.acquire()
        self._check()

    def reading(self, read: Callable[P, R]) -> Callable[P, R]:
        """`read`, for a worker that stands aside."""

        def in_turn(*arguments: P.args, **keys: P.kwargs) -> R:
            with self._lock:
                return read(*arguments, **keys)

        return in_turn

    def wait(self) -> None:
        """Until something may have changed, and for a tenth of a second at most."""
        self._changed.wait(0.1)
        self._check()

    def notify(self) -> None:
        self._changed.notify_all()

    def _check(self) -> None:
        if self.failure:
            raise Cancelled


def _rank(failure: BaseException) -> int:
    """An interrupt or an exit comes before an error, and an error before having been cancelled."""
    return 0 if isinstance(failure, Cancelled) else 1 if isinstance(failure, Exception) else 2
