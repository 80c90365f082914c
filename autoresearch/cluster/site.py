"""A run's evaluator as it is on a worker: with that machine's paths, environment and sandbox."""

import dataclasses
import os
from dataclasses import dataclass
from pathlib import Path

from autoresearch.cluster import probe
from autoresearch.cluster.messages import Plan, Trouble
from autoresearch.config import secrets
from autoresearch.errors import InputError
from autoresearch.evaluation import pins, python, sources
from autoresearch.evaluation.confinement import Confinement, expand, opened
from autoresearch.evaluation.credentials import Credentials
from autoresearch.evaluation.local import EvaluatorSetup
from autoresearch.evaluation.pins import Pinned
from autoresearch.evaluation.registry import Registration, host_environment
from autoresearch.git.store import Store
from autoresearch.home import RunFolder
from autoresearch.util import files

EVALUATOR, LINKS = "evaluator", "links"  # in the run's folder on a worker
_REMEDY = "`autoresearch resume` sends it again. If the evaluator itself writes there, start a new run without that."


@dataclass(frozen=True)
class _Delivered(Registration):
    place: Path = Path()

    @property
    def folder(self) -> Path:
        return self.place


def confinement(plan: Plan, folder: RunFolder, secret_paths: list[str]) -> Confinement:
    if not plan.sandboxed or not (sandbox := probe.sandbox()):
        return Confinement(settings="the evaluator")
    evaluator = plan.registration.evaluator
    writable = [os.path.realpath(expand(path)) for path in evaluator.writable]
    for path in writable:
        if files.within_any(path, secret_paths):
            raise Trouble(f"`writable` names {path}, which is part of autoresearch's records there")
    try:
        readable = opened(map(expand, evaluator.readable), secret_paths, "the evaluator")
    except InputError as error:
        raise Trouble(str(error)) from None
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


def pinned(plan: Plan, folder: RunFolder, *names: str) -> Pinned:
    """Of these folders of the evaluator's."""
    return Pinned(
        {name: folder.path / EVALUATOR / name for name in names},
        {name: pin for name, pin in plan.registration.pins.items() if files.within_any(name, names)},
        f"A worker's copy of a pinned file of the evaluator {plan.registration.name}",
        _REMEDY,
        optional=[sources.HELPER],
    )


def site(plan: Plan, folder: RunFolder, confined: Confinement) -> EvaluatorSetup:
    """Once the start tree, the evaluator and the links have arrived."""
    gpus = {name: os.environ[name] for name in ["CUDA_VISIBLE_DEVICES"] if name in os.environ}
    here = dataclasses.replace(plan.registration, environment=host_environment() | gpus)
    registration = _Delivered(**vars(here), place=folder.path / EVALUATOR)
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
