"""What a controller and a worker say to each other. Both run the same code, so it is simply pickled."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import autoresearch
from autoresearch.evaluation.executor import EvaluationJob
from autoresearch.evaluation.registry import Registration
from autoresearch.process.sandbox.access import Sandbox
from autoresearch.util import limits

CHUNK = 4 * limits.MIB  # the most of any file that is in memory at one time


def _release() -> str:
    """Two clones can differ under one version number, so the code itself is hashed."""
    root, hasher = Path(autoresearch.__file__).parent, hashlib.sha256()
    for path in sorted(root.rglob("*.py")):
        if not path.is_relative_to(root / "bundled"):  # a wheel has that, and a clone does not
            hasher.update(path.read_bytes())
    return f"{autoresearch.__version__} ({hasher.hexdigest()[:8]})"


RELEASE = _release()


@dataclass(frozen=True)
class Plan:
    """What stays the same for all the jobs of a run."""

    run: str  # the same for each controller that the run has had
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
class Arrival:
    """What a worker says about itself."""

    id: str  # a new one each time that it starts
    host: str
    home: str
    threads: int
    sandbox: Sandbox
    secret_paths: list[str]  # that no job may read, on any machine that can see them
    unset: list[str]  # of `pass_env`


class Piece(NamedTuple):
    digest: str
    offset: int
    data: bytes
    last: bool


@dataclass(frozen=True)
class Parcel:
    """Files to lay out, by their paths in the run's folder on the worker."""

    digests: dict[str, str]
    symlinks: dict[str, str]
    folders: list[str]
    cached: bool = True  # whether they may stay on the worker after the run


@dataclass(frozen=True)
class Ticket:
    thread: int
    serial: int  # of all the controller's jobs
    order: EvaluationJob
    hidden: list[str]
    live: bool  # whether someone may ask for its log while it runs


class Trouble(Exception):
    """The worker cannot do this, through no fault of the candidate's."""


class Forgotten(Trouble):
    """The worker is sound, but it has started again or has given the controller up."""


class Died(Forgotten):
    """It went without a word, which a job could have caused."""
