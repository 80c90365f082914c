"""The process in charge of a run: it holds the run's lock, recovers after a crash, and runs the loop."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal

import autoresearch
from autoresearch.config.objective import Budget, Objective, Program
from autoresearch.decision import budget, protection, stopping
from autoresearch.errors import Error, Halt, InputError, StorageError, Warn
from autoresearch.evaluation import temp
from autoresearch.evaluation.registry import Registration
from autoresearch.git.command import GitError
from autoresearch.git.store import Store
from autoresearch.home import RunFolder
from autoresearch.process.awake import awake
from autoresearch.process.supervisor import Supervisor, raise_open_file_limit, settle
from autoresearch.proposers import kinds
from autoresearch.proposers.memory import Memory
from autoresearch.proposers.protocol import Propose
from autoresearch.record import events, lock
from autoresearch.record.config import stored
from autoresearch.record.inbox import pending_requests
from autoresearch.record.run import Record
from autoresearch.record.state import State
from autoresearch.record.writer import Tracker
from autoresearch.search import loop, objective_file, runs
from autoresearch.search.audit import Auditor
from autoresearch.search.backend import Backend, pinned_links
from autoresearch.search.history_file import HistoryFile
from autoresearch.search.inspector import Inspector
from autoresearch.search.measure import Measurer, open_measurer
from autoresearch.search.monitor import Monitor
from autoresearch.search.preflight.advice import missing_variables
from autoresearch.search.program import ProgramRunner
from autoresearch.search.propose import ProposalStep
from autoresearch.search.verify import VerificationStep
from autoresearch.util import files

_REFS_AT_RISK = 500  # the latest, which a crash may have damaged; `gc --prune` rebuilds them all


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
    function: Propose | None = None  # the proposer, if that is a Python function
    backend: Callable[[State], Backend] = lambda state: Backend()
    memory: Callable[[Record, Warn], Callable[[], Memory]] = lambda record, warn: Memory  # of earlier runs

    def run(self) -> None:
        """Returns when the run has ended. A halt is recorded, not raised, if there is any way to record it."""
        with lock.writing(self.folder), self._catching_signals():
            tracker = Tracker(self.folder)
            # What was asked before now, such as to stop the last controller, is not asked of this one.
            earlier = pending_requests(self.folder) if self.resuming else []
            with tracker, lock.controlling(self.folder), awake():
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
        checkout, backend = runs.checkout_of(self.folder, state.checkout), self.backend(state)
        ending = self._closing(state)
        if self.resuming:
            tracker.answer_requests(earlier_requests, self.warn)
            if not raised and (reason := self._finished_for_good(tracker)):
                self.warn(_spent(reason))
                self.was_spent = True
                return
            self._recover(tracker, checkout, backend)
            if raised:
                tracker.append(events.BudgetRaised(raised))
            tracker.append(events.RunResumed(autoresearch.__version__, str(checkout)))
        monitor = Monitor(tracker, self.warn, partial(self._poll, tracker), searching=True)
        with open_measurer(tracker, checkout, backend, monitor) as measurer, ExitStack() as supervisors:
            if measurer.sandboxes.record(tracker) and len(state.confinements) > 1:
                self.warn(f"The sandbox is now {protection.describe(state.confinements[-1:])}.")
            remembered = self.memory(tracker, self.warn)
            workers = self._workers(tracker, measurer, monitor, supervisors, remembered)
            search = loop.Loop(
                tracker, monitor, Auditor(tracker, measurer.setup.store, remembered), measurer, ending
            )
            tracker.start_clock()
            self.on_start()
            monitor.poll()
            measurer.profiles.ensure(state.best)  # a crash or a stop may have come between a keep and that
            used = state.used
            monitor.lock.run_threads(
                [*(partial(search.work, worker) for worker in workers), search.use_spare_time]
            )
        if raised and state.used == used and state.ending and state.ending.state == "finished":
            self.warn(_spent(state.ending.reason))

    def _workers(
        self,
        tracker: Tracker,
        measurer: Measurer,
        monitor: Monitor,
        supervisors: ExitStack,
        remembered: Callable[[], Memory],
    ) -> list[loop.Worker]:
        config, setup, count = tracker.state.config, measurer.setup, budget.workers(tracker.state)
        raise_open_file_limit(2 * count)
        hidden = measurer.secrets
        history = HistoryFile(self.folder.history, lambda text: hidden.redactor.hide_text(text))
        inspector = Inspector(tracker, setup.store, setup.registration)

        def worker(number: int) -> loop.Worker:
            supervisor = supervisors.enter_context(Supervisor(self.folder.supervisors, monitor.poll_in_job))

            def runner(settings: Program) -> ProgramRunner:
                program = partial(kinds.create, settings, self.function)
                return ProgramRunner(
                    settings, number, program, tracker, setup, measurer.sandboxes, supervisor, monitor, hidden
                )

            return loop.Worker(
                {
                    name: ProposalStep(
                        tracker,
                        setup,
                        runner(each.settings),
                        measurer,
                        monitor,
                        remembered,
                        history,
                        inspector.quotes_held_out,
                    )
                    for name, each in config.members.items()
                },
                VerificationStep(tracker, setup, runner(config.verifier), inspector, measurer),
            )

        return [worker(number) for number in range(count)]

    def _finished_for_good(self, tracker: Tracker) -> str | None:
        """Why the run finished, if resuming it would do nothing."""
        state, ending = tracker.state, tracker.state.ending
        if self.purpose == "submissions" or state.submissions or not ending or ending.state != "finished":
            return None
        # The schedule is asked again, since a crash may have come between raising the budget and going on.
        return ending.reason if self.purpose == "finish" or stopping.ending(state, tracker.elapsed) else None

    def _closing(self, state: State) -> events.RunEnded | None:
        if self.purpose == "finish":
            if state.best is None:
                raise InputError(
                    "The run has not measured its baseline, so it cannot finish. Leave out --finish."
                )
            return events.RunEnded("finished", "request")
        if self.purpose == "search" or not state.config.proposes:
            return None
        finished = state.ending and state.ending.state == "finished"
        return state.ending if finished else events.RunEnded("stopped", "submit")

    def _recover(self, tracker: Tracker, checkout: Path, backend: Backend) -> None:
        """Check what cannot be rebuilt, and only then rebuild the rest."""
        state, store, links = tracker.state, Store(self.folder.store), pinned_links(tracker, checkout)
        checked: set[str] = set()
        for tree in state.needed_trees():
            store.check(tree, checked)
        backend.recover(tracker)
        Registration(**state.start.evaluator).pinned().check()
        links.check()
        clear_work(self.folder)
        first = max(len(state.attempts) - _REFS_AT_RISK, 0)
        store.rebuild_refs(state.stored_trees(first), first)
        for warning in () if state.scheduler else missing_variables(state.config.evaluator):
            self.warn(warning)
        with suppress(Error):
            if objective_file.as_today(state.start) != stored(Objective, state.start.objective):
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
                lock.write_controller_status(self.folder, reason=halt.reason, detail=str(halt)[:600])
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


@contextmanager
def between_searches(folder: RunFolder) -> Iterator[tuple[Tracker, Path]]:
    """Lock a run that has no controller, in order to measure in it. Yields its tracker and its checkout."""
    with lock.writing(folder), Tracker(folder) as tracker, awake():
        settle(folder.supervisors)
        clear_work(folder)
        try:
            Registration(**tracker.state.start.evaluator).pinned().check()
            yield tracker, runs.checkout_of(folder, tracker.state.checkout)
        finally:
            clear_work(folder)


def clear_work(folder: RunFolder) -> None:
    for path in folder.work.glob("*"):
        temp.remove_short_link(path)
    files.remove(folder.work)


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
                f"{state.budget.limits[name]:g}{'s' if name == 'time' else ''}."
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
