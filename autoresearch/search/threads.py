"""Workers are threads that share one lock. Only its holder touches the record.

A worker releases the lock only to wait, or while a job runs. So between two such places no other worker can
change the state that it has just read.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")


class Cancelled(Exception):
    """Another worker has met something that ends the run."""


class OutOfBudget(Exception):
    """Cuts short one worker's job."""

    def __init__(self, limit: str) -> None:
        super().__init__(f"The `{limit}` budget ran out.")
        self.limit = limit


class LoopLock:
    """Once any worker has failed, taking the lock raises Cancelled in the others."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._changed = threading.Condition(self._lock)
        self.failure: BaseException | None = None  # the first of the most serious that any worker met

    def run_threads(self, functions: Sequence[Callable[[], None]]) -> None:
        """Run each under the lock, the first in this thread. Raises the failure, once all have ended."""

        def work(function: Callable[[], None]) -> None:
            with self._noting_failure(), self.held():
                function()

        with suppress(Cancelled), self.released(), ExitStack() as started, self._noting_failure():
            for function in functions[1:]:
                thread = threading.Thread(target=work, args=[function])
                thread.start()
                started.callback(thread.join)
            work(functions[0])
        if self.failure and not isinstance(self.failure, Cancelled):
            raise self.failure

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            self._check()
            try:
                yield
            except OutOfBudget:
                raise
            except BaseException as failure:
                # Noted before the lock is released, since the state may now be ahead of the record.
                self._note(failure)
                raise

    @contextmanager
    def released(self) -> Iterator[None]:
        self.notify()
        self._lock.release()
        try:
            yield
        finally:
            self._lock.acquire()
        self._check()

    def locked(self, read: Callable[P, R]) -> Callable[P, R]:
        """Wrap `read` for a caller that does not hold the lock."""

        def call(*arguments: P.args, **keys: P.kwargs) -> R:
            with self._lock:
                return read(*arguments, **keys)

        return call

    def wait(self) -> None:
        """Release the lock until something may have changed, and for a tenth of a second at most."""
        self._changed.wait(0.1)
        self._check()

    def notify(self) -> None:
        self._changed.notify_all()

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except BaseException as failure:
            with self._lock:
                self._note(failure)

    def _note(self, failure: BaseException) -> None:
        if self.failure is None or _seriousness(failure) > _seriousness(self.failure):
            self.failure = failure
        self.notify()

    def _check(self) -> None:
        if self.failure:
            raise Cancelled


def _seriousness(failure: BaseException) -> int:
    """An interrupt or an exit outranks an error, and an error outranks having been cancelled."""
    return 0 if isinstance(failure, Cancelled) else 1 if isinstance(failure, Exception) else 2
