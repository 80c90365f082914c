"""A run's evaluator as it is on a worker: with that machine's paths, environment and sandbox."""

import dataclasses
import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from autoresearch.cluster import address
from autoresearch.cluster.messages import RunPlan, WorkerError
from autoresearch.cluster.transfer import EVALUATOR, LINKS
from autoresearch.config import secrets
from autoresearch.errors import InputError
from autoresearch.evaluation import pins, python, sources
from autoresearch.evaluation.confinement import Confinement, expand, opened
from autoresearch.evaluation.credentials import Credentials
from autoresearch.evaluation.local import EvaluatorSetup
from autoresearch.evaluation.pins import Pinned
from autoresearch.evaluation.registry import Registration, host_environment
from autoresearch.git.store import Store
from autoresearch.home import FOLDERS, RunFolder, private_folder, scratch_folder
from autoresearch.process.access import Sandbox
from autoresearch.process.detect import detect
from autoresearch.util import files

_REMEDY = "`autoresearch resume` sends it again. If the evaluator itself writes there, start a new run without that."


@dataclass(frozen=True)
class _WorkerRegistration(Registration):
    """A registration whose files are in the run's folder, and not in a registry."""

    location: Path = Path()

    @property
    def folder(self) -> Path:
        return self.location


def secret_paths(dask_worker: Any) -> list[str]:
    """What no job may read. Dask may spill a result to its own folder, and a TLS key lets a job join the cluster."""
    paths = [dask_worker.local_directory, *(address.key_files() or ())]
    key = dask_worker.security.tls_worker_key or dask_worker.security.tls_worker_cert
    if key and "\n" not in key:  # otherwise it is the key itself, and not a path
        paths.append(key)
    return [*(str(private_folder(name)) for name in FOLDERS), *map(os.path.realpath, paths)]


@cache
def _sandbox() -> Sandbox:
    with scratch_folder() as folder:
        return detect(folder)


def confinement(plan: RunPlan, folder: RunFolder, hidden: list[str]) -> Confinement:
    if not plan.sandboxed or not (sandbox := _sandbox()):
        return Confinement(settings="the evaluator")
    evaluator = plan.registration.evaluator
    writable = [os.path.realpath(expand(path)) for path in evaluator.writable]
    for path in writable:
        if files.within_any(path, hidden):
            raise WorkerError(f"`writable` names {path}, which is part of autoresearch's records there")
    try:
        readable = opened(map(expand, evaluator.readable), hidden, "the evaluator")
    except InputError as error:
        raise WorkerError(str(error)) from None
    # A shared disk may show it the controller's home and checkout too.
    envs = [os.environ, plan.registration.environment, evaluator.env]
    shown = [str(folder.path / LINKS)]
    return Confinement(
        sandbox,
        [],
        plan.guarded,
        writable,
        plan.words,
        "the evaluator",
        shown=shown,
        credentials=Credentials(envs, [Path(plan.checkout)]),
        readable=readable,
    )


def pinned(plan: RunPlan, folder: RunFolder, *names: str) -> Pinned:
    """The pins of the files in these folders of the evaluator."""
    return Pinned(
        {name: folder.path / EVALUATOR / name for name in names},
        {name: pin for name, pin in plan.registration.pins.items() if files.within_any(name, names)},
        f"A worker's copy of a pinned file of the evaluator {plan.registration.name}",
        _REMEDY,
        optional=[sources.HELPER],
    )


def setup(plan: RunPlan, folder: RunFolder, confined: Confinement) -> EvaluatorSetup:
    """Call it after the start tree, the evaluator and the links have arrived."""
    gpus = {name: os.environ[name] for name in ["CUDA_VISIBLE_DEVICES"] if name in os.environ}
    here = dataclasses.replace(plan.registration, environment=host_environment() | gpus)
    registration = _WorkerRegistration(**vars(here), location=folder.path / EVALUATOR)
    evaluator, checkout = registration.evaluator, Path(plan.checkout)
    linked = {link: folder.path / LINKS / link for link in plan.links}
    return EvaluatorSetup(
        folder,
        Store(folder.store),
        registration,
        pinned(plan, folder, "dir", "splits/dev"),
        checkout,
        linked,
        Pinned(linked, pins.take(linked, budget=0), "A worker's copy of something under a `link`", _REMEDY),
        # The worker may see the checkout too, and have it installed.
        plan.redirect_imports
        or python.imports_checkout(evaluator, checkout, registration.environment | evaluator.env),
        secrets.of_programs(registration.evaluator, []),
        confined,
    )
