"""The controller's side: send a worker what it lacks, run the evaluation there, and fetch its artifacts."""

import itertools
import tempfile
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from autoresearch.cluster import transfer
from autoresearch.cluster.messages import RunPlan, WorkerDied, WorkerError, WorkerInfo, WorkerJob
from autoresearch.cluster.pool import RemoteWorker, WorkerPool
from autoresearch.cluster.transfer import Payload
from autoresearch.errors import Warn
from autoresearch.evaluation.artifacts import Manifest
from autoresearch.evaluation.commands import Evaluation
from autoresearch.evaluation.executor import EvaluationJob, SlotLost, WorkspaceKey
from autoresearch.evaluation.local import EvaluatorSetup
from autoresearch.evaluation.results import Result, without_secrets
from autoresearch.process.capture import append_to_live_log
from autoresearch.util import files
from autoresearch.util.redaction import Redactor
from autoresearch.util.values import SUBMODULE

_DEATHS = 4  # of workers under one tree, in a row, before the tree is blamed
_LOG_SECONDS = 0.5  # between two requests for a live log


class Cluster:
    """The executor whose places are the threads of a cluster's workers."""

    def __init__(
        self,
        address: str,
        site: EvaluatorSetup,
        plan: RunPlan,
        objection: Callable[[WorkerInfo], str | None],
        poll: Callable[[], object],
        warn: Warn,
    ) -> None:
        self.pool = WorkerPool(address, plan, objection, poll)
        self._setup, self._plan, self._warn = site, plan, warn
        self._uploader = _Uploader(site)
        self._serials = itertools.count()
        self._deaths = Counter[tuple[int, str]]()
        self._warned: set[str] = set()
        self._places: dict[str, tuple[RemoteWorker, int]] = {}  # each with its worker and thread

    def settle(self, poll: Callable[[], object]) -> None:
        """Wait until the scheduler and its present workers have answered. Raises Halt if none can be used."""
        while not (self.pool.ready or self.pool.halt):
            poll()
            time.sleep(0.02)
        self.places()

    def places(self) -> list[str]:
        """Every worker's first thread comes before any worker's second."""
        if self.pool.halt:
            raise self.pool.halt
        for address, why in self.pool.refused.items():
            if why not in self._warned:
                self._warned.add(why)
                self._warn(f"The worker {address} is not used: {why}.")
        workers = [worker for worker in self.pool.workers if not worker.lost]
        if self._plan.alone:
            workers = list({worker.info.host: worker for worker in reversed(workers)}.values())
        found = {
            f"{worker.address}/{worker.info.id}/{thread}": (worker, thread)
            for worker in workers
            for thread in range(worker.info.threads)
        }
        self._places |= found
        return sorted(found, key=lambda place: found[place][1])

    def machine(self, place: str) -> str:
        return self.worker_info(place).host

    def worker_info(self, place: str) -> WorkerInfo:
        return self._places[place][0].info

    @property
    def waiting(self) -> str | None:
        """What the run is waiting for, if anything."""
        pool = self.pool
        if pool.outage:
            return f"for the scheduler at {pool.address} to come back ({pool.outage})"
        if workers := pool.workers:
            for worker in workers:
                if worker.stalled & set(worker.submitted):
                    return f"for the worker {worker.address}, which is busy with other work, or paused"
            return None
        unusable = pool.silent | pool.refused
        why = next((f"; {address} cannot be used: {why}" for address, why in unusable.items()), "")
        return f"for a worker to join the cluster, as with `dask worker {pool.address}`{why}"

    def evaluate(self, place: str, order: EvaluationJob, live_log: Path | None) -> Result:
        setup, (worker, thread) = self._setup, self._places[place]
        # By caller, since many may be measuring the best when a batch system takes all its machines back.
        key = threading.get_ident(), order.evaluation.tree
        setup.pins.check()
        setup.links.check()
        result = Result()
        try:
            self._uploader.prepare(worker, order.evaluation)
            # A worker may be able to see this machine's disk, or another worker's.
            hidden = sorted({*setup.confinement.hidden, *self.pool.secret_paths})
            result = self._run(
                worker, WorkerJob(thread, next(self._serials), order, hidden, bool(live_log)), live_log
            )
            if result.artifacts:
                _fetch_artifacts(worker, thread, result.artifacts, self.outbox(place))
        except WorkerError as error:
            worker.lost = worker.lost or error
            if isinstance(error, WorkerDied):
                self._deaths[key] += 1
            if self._deaths[key] < _DEATHS:
                raise SlotLost(f"the worker {worker.address} was lost: {error}", result.usage) from None
            detail = f"{_DEATHS} workers in a row died while they measured it. Does it use up their memory?"
            result = Result(reason="crash", detail=detail, usage=result.usage)
        del self._deaths[key]
        # The worker has hidden its own secrets, and does not know this machine's.
        redactor = Redactor(setup.secrets)
        result.log = redactor.hide(result.log)
        return without_secrets(result, redactor.hide_text, setup.registration.evaluator.constraints)

    def _run(self, worker: RemoteWorker, job: WorkerJob, live_log: Path | None) -> Result:
        """Wait for the job, and copy its live log meanwhile. A short job's log is only read from the record."""
        redactor, offset, followed = Redactor(self._setup.secrets), 0, False
        with worker.submit(job, self._plan.registration.evaluator.grace) as future:
            while not worker.wait(future, _LOG_SECONDS):
                if live_log:
                    with suppress(
                        WorkerError
                    ):  # a log is not worth a job; the lease shows if the worker is lost
                        data, offset = worker.call("read_log", job.thread, job.serial, offset)
                        if data:
                            followed = True
                            append_to_live_log(live_log, redactor.feed(data))
            result: Result = future.result()
        if live_log and followed:  # the result is here and paid for, so `stop` must not drop it now
            data, _ = worker.final_call("read_log", job.thread, job.serial, offset) or (b"", 0)
            append_to_live_log(live_log, redactor.feed(data) + redactor.feed(b""))
        return result

    def outbox(self, place: str) -> Path:
        return self._setup.folder.work / "outboxes" / files.digest(place)[-12:]

    def save_cache(self, place: str, holder: WorkspaceKey) -> None:
        worker, thread = self._places[place]
        try:
            worker.call("save_cache", thread, holder)
        except WorkerError as error:
            worker.lost = worker.lost or error

    def close(self) -> None:
        self.pool.close()


def _fetch_artifacts(worker: RemoteWorker, thread: int, manifest: Manifest, outbox: Path) -> None:
    files.remove(outbox)
    outbox.mkdir(parents=True)
    pending = {files.hexadecimal(each["digest"]) for each in manifest.values()}
    while pending:
        worker.poll()
        if not (batch := worker.call("read_artifacts", thread)):
            raise WorkerError("it did not send all of the job's artifacts")
        for path in transfer.receive(batch, outbox):
            files.sync(path)
            pending.discard(path.name)


class _Uploader:
    """Sends a worker the files and git objects that an evaluation needs, unless it already has them."""

    def __init__(self, setup: EvaluatorSetup) -> None:
        self._setup = setup
        self._links: Payload | None = None
        self._links_lock = threading.Lock()
        # Workers that share a home take turns, so that all but the first find the cache filled.
        self._home_locks: dict[tuple[str, str], threading.Lock] = defaultdict(threading.Lock)

    def prepare(self, worker: RemoteWorker, evaluation: Evaluation) -> None:
        setup = self._setup
        with _holding(worker.upload_lock, worker):
            if "dev" not in worker.has:
                with _holding(self._home_locks[worker.info.host, worker.info.home], worker):
                    self._send_start_tree(worker)
                    _send(worker, self._links_payload(worker))
                    _send(worker, transfer.evaluator_payload(setup.registration, "dev"))
                worker.has.add("dev")
            if evaluation.split not in worker.has:
                _send(worker, transfer.evaluator_payload(setup.registration, evaluation.split))
                worker.has.add(evaluation.split)
            self._send_changes(worker, evaluation.tree)
            wanted = evaluation.artifacts.items()
            if new := {path: each for path, each in wanted if each["digest"] not in worker.has}:
                _send(worker, transfer.artifacts_payload(new, setup.folder))
                worker.has |= {each["digest"] for each in new.values()}

    def _links_payload(self, worker: RemoteWorker) -> Payload:
        with _holding(self._links_lock, worker):
            if self._links is None:
                hidden = self._setup.confinement.unreadable()
                self._links = transfer.links_payload(self._setup.linked, hidden, worker.poll)
            return self._links

    def _send_start_tree(self, worker: RemoteWorker) -> None:
        ids = transfer.start_objects(self._setup.store.path)
        for _ in range(2):  # a damaged cache is empty the second time
            missing = worker.call("inbox", "missing_objects", ids)
            pack = self._upload_pack(worker, missing) if missing else None
            if not (failure := worker.call("inbox", "make_store", ids, pack)):
                return
        raise WorkerError(f"it cannot store the start tree ({failure})")

    def _send_changes(self, worker: RemoteWorker, tree: str) -> None:
        store = self._setup.store
        if tree not in worker.has and tree != (start := store.start_tree()):
            changed = (new for _, _, new in store.differences(start, tree) if new and new.mode != SUBMODULE)
            ids = {tree, *(node.id for node in changed)} - worker.has
            worker.call("inbox", "add_objects", self._upload_pack(worker, sorted(ids)))
            worker.has |= ids

    def _upload_pack(self, worker: RemoteWorker, ids: list[str]) -> str:
        """Returns the pack's digest."""
        self._setup.folder.work.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._setup.folder.work) as folder:
            pack = transfer.write_pack(self._setup.store.path, ids, Path(folder))
            digest = files.digest_file(pack)
            _upload(worker, {digest: pack})
        return digest


def _send(worker: RemoteWorker, payload: Payload) -> None:
    missing = worker.call("inbox", "missing_files", list(payload.sources))
    _upload(worker, {digest: payload.sources[digest] for digest in missing})
    worker.call("inbox", "install", payload.layout)


def _upload(worker: RemoteWorker, paths: dict[str, Path]) -> None:
    for batch in transfer.batches(paths):
        worker.poll()
        worker.call("inbox", "receive", batch)


@contextmanager
def _holding(lock: threading.Lock, worker: RemoteWorker) -> Iterator[None]:
    while not lock.acquire(timeout=0.1):
        worker.poll()
    try:
        yield
    finally:
        lock.release()
