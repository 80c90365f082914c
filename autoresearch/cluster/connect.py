"""How a cluster joins a run: which workers the run accepts, and what it records and says about them."""

import os
import socket
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from autoresearch.cluster import address
from autoresearch.cluster.executor import Cluster
from autoresearch.cluster.messages import RunPlan, WorkerInfo
from autoresearch.decision import samples
from autoresearch.evaluation.executor import EvaluationJob
from autoresearch.evaluation.local import EvaluatorSetup
from autoresearch.evaluation.results import Result
from autoresearch.record import lock
from autoresearch.record.writer import Tracker
from autoresearch.search.backend import Backend
from autoresearch.search.monitor import Monitor
from autoresearch.search.sandboxes import Sandboxes
from autoresearch.util import files


class ClusterBackend(Backend):
    def __init__(self, scheduler: str) -> None:
        self.scheduler, self._keys = scheduler, address.key_files()
        self._cluster: Cluster | None = None

    def executor(
        self, tracker: Tracker, setup: EvaluatorSetup, sandboxes: Sandboxes, monitor: Monitor
    ) -> Cluster:
        self._cluster = ClusterExecutor(tracker, setup, sandboxes, monitor)
        try:
            self._cluster.settle(monitor.poll)
        except BaseException:
            self._cluster.close()
            raise
        return self._cluster

    def hidden_paths(self) -> Iterable[str]:
        return [*(self._keys or ()), *(self._cluster.pool.secret_paths if self._cluster else ())]

    def gaps(self) -> Iterable[str]:
        return () if str(self.scheduler).startswith("tls://") and self._keys else ["scheduler"]


class ClusterExecutor(Cluster):
    """A cluster that records each worker's sandbox, and says what the run is waiting for."""

    def __init__(
        self, tracker: Tracker, setup: EvaluatorSetup, sandboxes: Sandboxes, monitor: Monitor
    ) -> None:
        state, slots = tracker.state, tracker.state.config.evaluator.slots
        assert state.scheduler
        self._tracker, self._sandboxes, self._monitor = tracker, sandboxes, monitor
        self._wants_sandbox = state.start.sandbox.get("evaluator", "off") != "off"
        self._announced: str | None = None
        alone = samples.timed(state) and not slots
        plan = RunPlan(
            files.digest([socket.gethostname(), str(setup.folder.path)]),
            setup.registration,
            str(setup.checkout),
            list(setup.linked),
            setup.redirect_imports,
            self._wants_sandbox,
            setup.confinement.words,
            setup.confinement.guarded,
            [{}] if alone else slots,
            alone,
        )
        super().__init__(
            state.scheduler, setup, plan, partial(_objection, sandboxes), self._poll, monitor.warn
        )

    def places(self) -> list[str]:
        found = super().places()
        self._announce_waiting()
        return found

    def evaluate(self, place: str, order: EvaluationJob, live_log: Path | None) -> Result:
        worker = self.worker_info(place)
        with self._monitor.lock.held():
            if (
                self._sandboxes.record(self._tracker, worker.sandbox)
                and self._wants_sandbox
                and not worker.sandbox
            ):
                self._monitor.warn(
                    f"No sandbox works on {worker.host}, so candidates run there with all the worker's rights."
                )
        return super().evaluate(place, order, live_log)

    def _poll(self) -> None:
        with self._monitor.lock.held():
            self._announce_waiting()
        self._monitor.poll_in_job()

    def _announce_waiting(self) -> None:
        if (waiting := self.waiting) != self._announced:
            self._announced = waiting
            lock.update_controller_status(self._tracker.folder, waiting=waiting and waiting[:600])
            if waiting:
                self._monitor.warn(f"Waiting {waiting}.")


def _objection(sandboxes: Sandboxes, worker: WorkerInfo) -> str | None:
    if lack := sandboxes.unmet("evaluator", worker.sandbox, "that machine"):
        return f'the evaluator has sandbox = "required", and {lack}'
    if unset := [name for name in worker.unset if name in os.environ]:
        return (
            f"{unset[0]} is in `pass_env` and set here, but not there. Its value is never sent, "
            "so set it where the worker is started"
        )
    return None
