"""The outer run's evaluator. One measurement is an inner run for each task and each of several seeds."""

import json
import os
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from autoresearch.config.secrets import Redactor
from autoresearch.decision import plan
from autoresearch.errors import Halt, InputError
from autoresearch.evaluation.executor import EvaluationJob
from autoresearch.evaluation.local import EvaluatorSetup
from autoresearch.evaluation.results import Result
from autoresearch.evaluation.workspaces import WorkspaceKey
from autoresearch.home import RunFolder, home
from autoresearch.meta import account, outcome
from autoresearch.meta.outcome import Outcome
from autoresearch.meta.researcher import Researcher
from autoresearch.process import job
from autoresearch.process.supervisor import Supervisor, python_calling
from autoresearch.record import events
from autoresearch.record.run import Record
from autoresearch.record.writer import Tracker
from autoresearch.search.backend import Backend
from autoresearch.search.monitor import Monitor
from autoresearch.search.sandboxes import Sandboxes
from autoresearch.search.threads import Cancelled, OutOfBudget
from autoresearch.util import files
from autoresearch.util.values import Failure


@dataclass(eq=False)
class _Run:
    folder: RunFolder
    researcher: Researcher
    task: dict[str, Any]
    seed: int
    of: int  # the seed of the measurement
    starts: int = 0

    def __str__(self) -> str:
        return f"inner run {self.folder.id} ({self.task['name']})"


class OuterBackend(Backend):
    def executor(
        self, tracker: Tracker, setup: EvaluatorSetup, sandboxes: Sandboxes, monitor: Monitor
    ) -> "InnerRuns":
        return InnerRuns(tracker, setup, monitor)

    def recover(self, tracker: Tracker) -> None:
        account.settle(tracker, tracker.folder.inner_runs())


class InnerRuns:
    def __init__(self, tracker: Tracker, setup: EvaluatorSetup, monitor: Monitor) -> None:
        self._tracker, self._state, self._setup, self._monitor = tracker, tracker.state, setup, monitor
        self._folder, self._battery = tracker.folder, tracker.state.start.battery
        self._running: dict[Future[job.Outcome], _Run] = {}  # of all the workers

    def places(self) -> list[str]:
        return [f"slot {number}" for number in range(plan.workers(self._state))]

    def outbox(self, place: str) -> Path:
        return self._folder.work / "outbox"

    def save_cache(self, place: str, holder: WorkspaceKey) -> None:
        """A researcher is not built."""

    def close(self) -> None:
        """No inner run outlasts its measurement."""

    def evaluate(self, place: str, order: EvaluationJob, live_log: Path | None) -> Result:
        with self._monitor.lock.held():  # it releases that whenever it waits
            tree, start = order.evaluation.tree, time.monotonic()
            folder = self._folder.researchers / tree
            try:
                researcher = Researcher(self._state, self._setup.store, tree, folder, self._setup.checkout)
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

    def _runs(self, researcher: Researcher, order: EvaluationJob) -> list[_Run]:
        """An id follows from the job, so a measurement that is made again finds the runs that it had."""
        runs = []
        for number in range(self._battery["inner"]["seeds"]):
            seed = int(files.digest([order.evaluation.seed, number])[-8:], 16) >> 1
            for task in self._battery["tasks"]:
                if order.reported or not task["left_out"]:
                    id = files.digest([self._folder.id, researcher.tree, task["name"], seed])[-12:]
                    runs.append(
                        _Run(
                            RunFolder(self._folder.inner / id), researcher, task, seed, order.evaluation.seed
                        )
                    )
        return runs

    def _complete(self, runs: list[_Run]) -> None:
        parallel, cancelled = self._battery["inner"]["parallel"], threading.Event()
        own: list[Future[job.Outcome]] = []
        try:
            with ThreadPoolExecutor(parallel) as pool:
                try:
                    while waiting := [run for run in runs if not account.ended(self._state, run.folder.id)]:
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
            account.settle(self._tracker, (run.folder for run in runs if run.folder not in others))
            raise

    def _startable(self, waiting: list[_Run], busy: bool) -> _Run | None:
        """A task that is timed, or that has `slots`, runs with no other beside it."""
        running = self._running.values()
        run = next((run for run in waiting if all(run.folder != each.folder for each in running)), None)
        if run is None or (running and any(each.task["alone"] for each in (run, *running))):
            return None
        try:
            if self._state.in_flight:  # the final measurement has a share of its own
                self._monitor.check_budget()
        except OutOfBudget:
            if not busy:
                raise
            return None
        return run

    def _supervise(self, run: _Run, cancelled: threading.Event) -> job.Outcome:
        """In a thread that does not hold the lock."""

        def poll() -> None:
            if cancelled.is_set():
                raise Cancelled

        run.starts += 1
        order = self._folder.work / f"{run.folder.id}.json"
        order.parent.mkdir(exist_ok=True)
        order.write_text(json.dumps(run.researcher.order(run.task, run.seed, run.of, self._folder.path)))
        # Only for one that hangs. Its own budget leaves out the baseline's build, and the scoring.
        timeout = (
            2 * self._battery["inner"]["budget"]["time"] + 10 * run.task["evaluator"]["spec"]["timeout"] + 60
        )
        argv = python_calling(f"{__package__}.inner", str(run.folder.path))
        env = os.environ | {"AUTORESEARCH_HOME": str(home())}
        with Supervisor(self._folder.supervisors, poll) as supervisor:
            ended = supervisor.run(job.Job(argv, "/", env, timeout, stdin=str(order)))
        order.unlink()
        return ended

    def _conclude(self, run: _Run, ended: job.Outcome) -> None:
        """Record its outcome, or leave it to be started again, or halt for a person."""
        if ended.succeeded and ended.stdout:
            reason, message = json.loads(ended.stdout)
            raise Halt(reason, f"The {run} cannot go on. {message}")
        found, why = None, ended.with_last_lines("Its process died twice.")
        if run.folder.path.exists():
            with Record(run.folder) as record:
                found = outcome.read(record, run.task["name"], run.task["scale"])
                if (ending := record.state.ending) and ending.state == "halted" and ended.succeeded:
                    why = record.text(record.state.ending_entry, "detail") or ""
                    if not found:
                        raise self._trouble(run, record, ending, why)
        if found is None and run.starts < 2:
            return
        found = found or Outcome(run.task["name"], "crashed")
        if not run.folder.path.exists() or self._never_worked(run, found):
            if found.scores:
                why = f"It does not score on its holdout: see `autoresearch logs --run {run.folder.id} --held-out`."
            raise Halt("battery", f"The task does not work in the {run}. {why}")
        account.record(self._tracker, run.folder, found)

    def _never_worked(self, run: _Run, found: Outcome) -> bool:
        """Whether it met a fault that is no researcher's, in a task that has yet to get past that point."""
        first = run.researcher.tree == self._state.start.tree
        if found.failure not in (*outcome.TASKS_FAULTS, *("unmetered", "crashed") * first):
            return False
        entries = filter(None, (account.ended(self._state, id) for id in self._state.inner_runs))
        earlier = (outcome.stored(self._tracker, entry) for entry in entries)
        return not any(
            each.task == found.task and not each.failure and (each.scores or not found.scores)
            for each in earlier
        )

    def _trouble(self, run: _Run, record: Record, ending: events.RunEnded, why: str) -> Exception:
        """A candidate that a person could not get going, as with a brief too long for its model, is to blame."""
        again = sum(entry.event == ending for entry in record.entries) > 1
        accepted = any(each.tree == run.researcher.tree for each in self._state.accepted)
        if again and ending.reason == "proposer" and self._state.best and not accepted:
            return Failure("bad_researcher", f"The {run} halted twice. {why.splitlines()[0]}")
        return Halt(ending.reason, f"The {run} halted. {why}")

    def _total(self, runs: list[_Run]) -> Result:
        found = {
            run: outcome.stored(self._tracker, account.ended(self._state, run.folder.id)) for run in runs
        }
        selecting, left_out = ([found[run] for run in runs if run.task["left_out"] == out] for out in (0, 1))
        result = outcome.total(selecting, left_out)
        result.usage = account.charged(self._state, (run.folder.id for run in runs))
        # What it would have taken, where some of the runs were found finished.
        result.seconds = sum(each.seconds for each in found.values()) / self._battery["inner"]["parallel"]
        lines = (f"{run}: {found[run].failure or 'finished'}\n" for run in runs)
        result.log = "".join(lines).encode()
        return result
