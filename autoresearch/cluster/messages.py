"""What a controller and a worker send each other. Both run the same code, so it is simply pickled."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import autoresearch
from autoresearch.evaluation.executor import EvaluationJob
from autoresearch.evaluation.registry import Registration
from autoresearch.process.access import Sandbox


def _release() -> str:
    """Two clones can differ under one version number, so the code itself is hashed."""
    root, hasher = Path(autoresearch.__file__).parent, hashlib.sha256()
    for path in sorted(root.rglob("*.py")):
        if not path.is_relative_to(root / "bundled"):  # a wheel has that, and a clone does not
            hasher.update(path.read_bytes())
    return f"{autoresearch.__version__} ({hasher.hexdigest()[:8]})"


RELEASE = _release()


@dataclass(frozen=True)
class RunPlan:
    """The settings that are the same for all the jobs of a run."""

    run: str  # an id that stays the same when the run is resumed
    registration: Registration
    checkout: str
    links: list[str]
    redirect_imports: bool
    sandboxed: bool
    words: list[str]  # as in Confinement
    guarded: list[str]
    slots: list[dict[str, str]] | None  # of each worker; None gives it one for each of its threads
    alone: bool  # a machine measures one thing at a time, however many workers it has


@dataclass(frozen=True)
class WorkerInfo:
    """A worker's description of itself."""

    id: str  # a new one each time that it starts
    host: str
    home: str
    threads: int
    sandbox: Sandbox
    secret_paths: list[str]  # that no job may read, on any machine that can see them
    unset: list[str]  # the variables of `pass_env` that it lacks


@dataclass(frozen=True)
class WorkerJob:
    thread: int
    serial: int  # counts all the controller's jobs
    job: EvaluationJob
    hidden: list[str]
    live: bool  # whether the controller may ask for its log while it runs


class WorkerError(Exception):
    """The worker cannot do this, through no fault of the candidate's."""


class SessionLost(WorkerError):
    """The worker may be healthy, but it has restarted, does not answer, or has given the controller up."""


class WorkerDied(SessionLost):
    """The worker left the cluster without notice, which a job could have caused."""
