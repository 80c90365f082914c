"""The outer run's evaluator. One measurement is an inner run for each task and each of several seeds."""

import json
import os
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path

from autoresearch.decision import budget
from autoresearch.errors import Halt, InputError
from autoresearch.evaluation.executor import EvaluationJob, WorkspaceKey
from autoresearch.evaluation.local import EvaluatorSetup
from autoresearch.evaluation.results import Result
from autoresearch.home import RunFolder, home
from autoresearch.meta import account, outcome
from autoresearch.meta.frozen import FrozenBattery, FrozenTask
from autoresearch.meta.outcome import InnerOutcome
from autoresearch.meta.researcher import ResearcherTree
from autoresearch.process import job
from autoresearch.process.supervisor import Supervisor, python_command
from autoresearch.record import events
from autoresearch.record.run import Record
from autoresearch.record.writer import Tracker
from autoresearch.search.backend import Backend
from autoresearch.search.monitor import Monitor
from autoresearch.search.sandboxes import Sandboxes
from autoresearch.search.threads import Cancelled, OutOfBudget
from autoresearch.util import files
from autoresearch.util.redaction import Redactor
from autoresearch.util.values import Failure


@dataclass(eq=False)
class _Run:
    folder: RunFolder
    researcher: ResearcherTree
    task: FrozenTask
    seed: int
    outer_seed: int  # of the measurement that it belongs to
    starts: int = 0

    def __str__(self) -> str:
        return f"inner run {self.folder.id} ({self.task.name})"


class OuterBackend(Backend):
    def executor(
        self, tracker: Tracker, setup: EvaluatorSetup, sandboxes: Sandboxes, monitor: Monitor
    ) -> "InnerRuns":
        return InnerRuns(tracker, setup, monitor)

    def recover(self, tracker: Tracker) -> None:
        account.charge_unfinished(tracker, tracker.folder.inner_runs())


class InnerRuns:
    """The executor of an outer run."""

    def __init__(self, tracker: Tracker, setup: EvaluatorSetup, monitor: Monitor) -> None:
        self._tracker, self._state, self._setup, self._monitor = tracker, tracker.state, setup, monitor
        self._folder, self._battery = tracker.folder, FrozenBattery.load(tracker.state.start.battery)
        self._running: dict[Future[job.Outcome], _Run] = {}  # of all the workers

    def places(self) -> list[str]:
        return [f"slot {number}" for number in range(budget.workers(self._state))]

    def machine(self, place: str) -> str:
        return ""

    def outbox(self, place: str) -> Path:
        return self._folder.work / "outbox"

    def save_cache(self, place: str, holder: WorkspaceKey) -> None:
        """A researcher is not built."""

    def close(self) -> None:
        """No inner run outlasts its measurement."""

    def evaluate(self, place: str, order: EvaluationJob, live_log: Path | None) -> Result:
        with self._monitor.lock.held():  # released whenever this thread waits
            tree, start = order.evaluation.tree, time.monotonic()
            folder = self._folder.researchers / tree
            try:
                researcher = ResearcherTree(
                    self._state, self._setup.store, tree, folder, self._setup.checkout
                )
            except InputError as error:
                return Result(reason="bad_researcher", detail=Redactor(self._setup.secrets).prose(str(error)))
            runs = self._runs(researcher, order)
            try:
                self._complete(runs)
                result = self._total(runs)
            except Failure as failure:
                result = Result(reason=failure.reason, detail=failure.detail)
            result.seconds = round(max(result.seconds, time.monotonic() - start), 3)
            return result

    def _runs(self, researcher: ResearcherTree, order: EvaluationJob) -> list[_Run]:
        """The ids are derived from the job, so a measurement that is made again finds its earlier runs."""
        runs, outer_seed = [], order.evaluation.seed
        tasks = [task for task in self._battery.tasks if order.reported or not task.left_out]
        for number in range(self._battery.inner.seeds):
            seed = int(files.digest([outer_seed, number])[-8:], 16) >> 1
            for task in tasks:
                id = files.digest([self._folder.id, researcher.tree, task.name, seed])[-12:]
                runs.append(_Run(RunFolder(self._folder.inner / id), researcher, task, seed, outer_seed))
        return runs

    def _complete(self, runs: list[_Run]) -> None:
        """Start, supervise and record the runs, until each has an outcome."""
        parallel, cancelled = self._battery.inner.parallel, threading.Event()
        own: list[Future[job.Outcome]] = []
        try:
            with ThreadPoolExecutor(parallel) as pool:
                try:
                    while waiting := [
                        run for run in runs if not account.end_entry(self._state, run.folder.id)
                    ]:
                        if done := next((each for each in own if each.done()), None):
                            own.remove(done)
                            self._conclude(self._running.pop(done), done.result())
                        elif len(own) < parallel and (run := self._startable(waiting, busy=bool(own))):
                            own.append(pool.submit(self._supervise, run, cancelled))
                            self._running[own[-1]] = run
                        else:
                            self._monitor.lock.wait()
                            self._monitor.poll_in_job()
                finally:
                    cancelled.set()
                    for each in own:
                        del self._running[each]
        except (OutOfBudget, Failure):  # the measurement is given up, and what it spent still counts
            others = {each.folder for each in self._running.values()}
            account.charge_unfinished(self._tracker, (run.folder for run in runs if run.folder not in others))
            raise

    def _startable(self, waiting: list[_Run], busy: bool) -> _Run | None:
        """The next run that may start now. `busy` says that this measurement has one running."""
        running = self._running.values()
        run = next((run for run in waiting if all(run.folder != each.folder for each in running)), None)
        if run is None or (running and any(each.task.alone for each in (run, *running))):
            return None
        try:
            if self._state.in_flight:  # the final measurement has its own share of the budget
                self._monitor.check_budget()
        except OutOfBudget:
            if not busy:
                raise
            return None
        return run

    def _supervise(self, run: _Run, cancelled: threading.Event) -> job.Outcome:
        """Run the inner run's process to its end. This thread does not hold the lock."""

        def poll() -> None:
            if cancelled.is_set():
                raise Cancelled

        run.starts += 1
        order = run.researcher.order(run.task, run.seed, run.outer_seed, self._folder.path)
        order_file = self._folder.work / f"{run.folder.id}.json"
        order_file.parent.mkdir(exist_ok=True)
        order_file.write_text(json.dumps(asdict(order)))
        # This only catches a hang. The inner budget covers neither the baseline's build nor the final scoring.
        assert self._battery.inner.budget.time is not None
        timeout = 2 * self._battery.inner.budget.time + 10 * run.task.evaluator.evaluator.timeout + 60
        argv = python_command(f"{__package__}.inner", str(run.folder.path))
        env = os.environ | {"AUTORESEARCH_HOME": str(home())}
        grace = run.task.evaluator.evaluator.grace + 5  # the inner run needs a moment to pass a stop on
        with Supervisor(self._folder.supervisors, poll) as supervisor:
            ended = supervisor.run(job.Job(argv, "/", env, timeout, stdin=str(order_file), grace=grace))
        order_file.unlink()
        return ended

    def _conclude(self, run: _Run, ended: job.Outcome) -> None:
        """After a run's process has ended: record its outcome, leave it to be started again, or halt."""
        if ended.succeeded and ended.stdout:
            reason, message = json.loads(ended.stdout)
            raise Halt(reason, f"The {run} cannot go on. {message}")
        found, why = None, ended.with_last_lines("Its process died twice.")
        if run.folder.path.exists():
            with Record(run.folder) as record:
                found = outcome.read(record, run.task.name, run.task.scale)
                if (ending := record.state.ending) and ending.state == "halted" and ended.succeeded:
                    why = record.text(record.state.ending_entry, "detail") or ""
                    if not found:
                        raise self._error_for_halt(run, record, ending, why)
        if found is None and run.starts < 2:
            return
        found = found or InnerOutcome(run.task.name, "crashed")
        if not run.folder.path.exists() or self._never_worked(run, found):
            if found.scores:
                why = f"It does not score on its holdout: see `autoresearch logs --run {run.folder.id} --held-out`."
            raise Halt("battery", f"The task does not work in the {run}. {why}")
        account.record(self._tracker, run.folder, found)

    def _never_worked(self, run: _Run, found: InnerOutcome) -> bool:
        """Whether the failure is the task's fault, and no inner run of that task has got past this point."""
        faults = list(outcome.TASK_FAULTS)
        if run.researcher.tree == self._state.start.tree:  # no proposal can be to blame yet
            faults += ["unmetered", "crashed"]
        if found.failure not in faults:
            return False
        entries = filter(None, (account.end_entry(self._state, id) for id in self._state.inner_runs))
        earlier = (outcome.stored(self._tracker, entry) for entry in entries)
        return not any(
            each.task == found.task and not each.failure and (each.scores or not found.scores)
            for each in earlier
        )

    def _error_for_halt(self, run: _Run, record: Record, ending: events.RunEnded, why: str) -> Exception:
        """A candidate whose proposer halts again after a resume fails, as when its brief is too long for the model."""
        again = sum(entry.event == ending for entry in record.entries) > 1
        accepted = any(each.tree == run.researcher.tree for each in self._state.accepted)
        if again and ending.reason == "proposer" and self._state.best and not accepted:
            return Failure("bad_researcher", f"The {run} halted twice. {why.splitlines()[0]}")
        return Halt(ending.reason, f"The {run} halted. {why}")

    def _total(self, runs: list[_Run]) -> Result:
        found = {
            run: outcome.stored(self._tracker, account.end_entry(self._state, run.folder.id)) for run in runs
        }
        selecting = [found[run] for run in runs if not run.task.left_out]
        result = outcome.total(selecting, [found[run] for run in runs if run.task.left_out])
        result.usage = account.charged(self._state, (run.folder.id for run in runs))
        # The time that the measurement would have taken, even if some of its runs had finished earlier.
        result.seconds = sum(each.seconds for each in found.values()) / self._battery.inner.parallel
        lines = (f"{run}: {found[run].failure or 'finished'}\n" for run in runs)
        result.log = "".join(lines).encode()
        return result
