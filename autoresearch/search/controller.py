"""Holds a run's lock for as long as it searches: reconciles, listens for signals and requests, records a halt."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import autoresearch
from autoresearch.config.objective import Budget, Objective
from autoresearch.decision import protection, stopping
from autoresearch.errors import Error, Halt, InputError, StorageError, Warn
from autoresearch.git.command import GitError
from autoresearch.home import RunFolder
from autoresearch.meta import account
from autoresearch.process.supervisor import settle
from autoresearch.proposers.protocol import Propose
from autoresearch.record import events, lock
from autoresearch.record.config import stored
from autoresearch.record.inbox import pending_requests
from autoresearch.record.run import Record
from autoresearch.record.state import State
from autoresearch.record.writer import Tracker
from autoresearch.search import adjusting, loop, runs
from autoresearch.search.preflight.advice import missing_variables
from autoresearch.search.workshop import Workshop, clear_work

_REFS_AT_RISK = 500  # the latest, which a crash may have spoilt; `gc --prune` rebuilds them all


class _Stopped(Exception):
    pass


@dataclass
class Controller:
    folder: RunFolder
    resuming: bool = False
    limits: dict[str, float] = field(default_factory=dict)  # to raise the budget to
    warn: Warn = lambda message: None
    on_start: Callable[[], None] = lambda: None
    on_progress: Callable[[Record], None] = lambda record: None
    purpose: Literal["search", "finish", "submissions"] = "search"
    signalled: bool = False
    was_spent: bool = False  # it had finished already, and was left as it was
    function: Propose | None = None  # the proposer, if that is one

    def run(self) -> None:
        """Returns when the run has ended. A halt is recorded, not raised, if there is any way to record it."""
        with lock.writing(self.folder), self._catching_signals():
            tracker = Tracker(self.folder)
            # What was asked before now, such as to stop the last controller, is not asked of this one.
            earlier = pending_requests(self.folder) if self.resuming else []
            with tracker, lock.controlling(self.folder):
                try:
                    self._control(tracker, earlier)
                except _Stopped:
                    pass
                except Halt as halt:
                    self._record(halt, tracker)
                except (OSError, GitError) as error:
                    self._record(StorageError(error), tracker)
                finally:
                    with suppress(OSError):
                        clear_work(self.folder)

    def _control(self, tracker: Tracker, earlier_requests: list[Path]) -> None:
        state = tracker.state
        raised = _raised_limits(state, self.limits)
        settle(self.folder.supervisors)
        checkout = runs.checkout_of(self.folder, state.checkout)
        closing = self._closing(state)
        with Workshop(
            tracker, checkout, lambda: self._poll(tracker), warn=self.warn, function=self.function
        ) as shop:
            if self.resuming:
                tracker.answer_requests(earlier_requests, self.warn)
                # A crash may have come between raising the budget and going on.
                spent = not raised and (self.purpose == "finish" or stopping.ending(state, tracker.elapsed))
                if (
                    spent
                    and self.purpose != "submissions"
                    and not state.submissions
                    and state.ending
                    and state.ending.state == "finished"
                ):
                    self.warn(_spent(state.ending.reason))
                    self.was_spent = True
                    return
                self._reconcile(shop)
                if raised:
                    tracker.append(events.BudgetRaised(raised))
                tracker.append(events.RunResumed(autoresearch.__version__, str(checkout)))
            before = state.confinements[-1:]
            shop.record_sandbox()
            if before and before != state.confinements[-1:]:
                self.warn(f"The sandbox is now {protection.describe(state.confinements[-1:])}.")
            tracker.start_clock()
            self.on_start()
            shop.poll()
            used = state.used
            loop.Search(shop, closing).run()
            if raised and state.used == used and state.ending and state.ending.state == "finished":
                self.warn(_spent(state.ending.reason))

    def _closing(self, state: State) -> events.RunEnded | None:
        if self.purpose == "finish":
            if state.best is None:
                raise InputError(
                    "The run has not measured its baseline, so it cannot finish. Leave out --finish."
                )
            return events.RunEnded("finished", "request")
        if self.purpose == "search" or not state.config.proposer_can.proposes:
            return None
        finished = state.ending and state.ending.state == "finished"
        return state.ending if finished else events.RunEnded("stopped", "submit")

    def _reconcile(self, shop: Workshop) -> None:
        """Check what cannot be rebuilt, and only then rebuild the rest."""
        state = shop.state
        checked: set[str] = set()
        for tree in state.needed_trees():
            shop.store.check(tree, checked)
        account.settle(shop.tracker, self.folder.inner_runs())
        shop.pins.check()
        shop.links.check()
        clear_work(self.folder)
        first = max(len(state.attempts) - _REFS_AT_RISK, 0)
        shop.store.rebuild_refs(state.stored_trees(first), first)
        for warning in () if state.scheduler else missing_variables(shop.evaluator):
            self.warn(warning)
        with suppress(Error):
            if adjusting.as_today(state.start) != stored(Objective, state.start.objective):
                self.warn(
                    f"{state.start.objective_path} has changed, and the run keeps the objective that it "
                    "started with. To use the change, start a new run."
                )

    def _poll(self, tracker: Tracker) -> None:
        tracker.answer_requests(warn=self.warn)
        state = tracker.state
        if self.signalled and not state.ending:
            tracker.append(events.RunEnded("stopped", "signal"))
        self.on_progress(tracker)
        if self.signalled or (state.ending and state.ending.state == "stopped"):
            raise _Stopped

    def _record(self, halt: Halt, used: Tracker) -> None:
        used.close()
        try:
            with Tracker(self.folder) as tracker:
                ending = tracker.state.ending
                if ending and ending.state == "finished" and not self.limits:
                    raise halt
                if ending:
                    tracker.append(events.RunResumed(autoresearch.__version__, tracker.state.checkout))
                tracker.append(events.RunEnded("halted", halt.reason), detail=str(halt))
        except (Error, OSError):
            with suppress(OSError):
                lock.write_card(self.folder, reason=halt.reason, detail=str(halt)[:600])
            raise halt from None

    @contextmanager
    def _catching_signals(self) -> Iterator[None]:
        """A signal only sets a flag, so that it can never land in the middle of a write."""

        def note(*_: object) -> None:
            self.signalled = True

        numbers = [signal.SIGINT, signal.SIGTERM]
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
            numbers.append(signal.SIGHUP)
        in_main_thread = threading.current_thread() is threading.main_thread()
        before = {number: signal.signal(number, note) for number in numbers if in_main_thread}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)


def _raised_limits(state: State, limits: dict[str, float]) -> dict[str, float]:
    for name, limit in limits.items():
        if name not in Budget.model_fields:
            raise InputError(f"A budget has no {name!r}. Name one of {', '.join(Budget.model_fields)}.")
        if name not in state.budget.limits:
            raise InputError(
                f"The run has no limit on {name}, so there is none to raise. Leave out --{name}."
            )
        if limit < state.budget.limits[name]:
            raise InputError(
                f"--{name} gives the run's new total, so it must be above the present "
                f"{state.budget.limits[name]:g}{'s' * (name == 'time')}."
            )
    return {name: limit for name, limit in limits.items() if limit > state.budget.limits[name]}


def _spent(reason: str) -> str:
    if reason == "exhausted":
        return "The tuner finds no untried point. Start a new run with wider ranges."
    if reason == "request":
        return "The run has finished already. `autoresearch resume` goes on with the search."
    if reason == "target":
        return "The run has reached its target, so there is nothing to resume. Export it, or start a new run."
    return (
        f"The run has reached its limit on {reason}. To go on, raise it: `autoresearch resume --{reason} N`."
    )
