"""A run on a cluster: which scheduler it uses, which workers it accepts, and what it says about them."""

import os
import socket
from collections.abc import Callable
from functools import partial

from autoresearch.cluster.executor import Cluster
from autoresearch.cluster.messages import Arrival, Plan
from autoresearch.decision import samples
from autoresearch.errors import Warn
from autoresearch.evaluation.local import EvaluatorSetup
from autoresearch.record.state import State
from autoresearch.search.sandboxing import Sandboxing
from autoresearch.util import files


def connect(
    state: State, site: EvaluatorSetup, sandboxing: Sandboxing, poll: Callable[[], object], warn: Warn
) -> Cluster:
    assert state.scheduler
    slots = state.config.evaluator.slots
    alone = samples.timed(state) and not slots
    shared = Plan(
        files.digest([socket.gethostname(), str(site.folder.path)]),
        site.registration,
        str(site.checkout),
        list(site.linked),
        site.redirect_imports,
        state.start.sandbox.get("evaluator", "off") != "off",
        site.confinement.words,
        site.confinement.guarded,
        [{}] if alone else slots,
        alone,
    )
    cluster = Cluster(state.scheduler, site, shared, partial(_objection, sandboxing), poll, warn)
    sandboxing.of_workers = lambda: cluster.roster.secret_paths
    return cluster


def _objection(sandboxing: Sandboxing, worker: Arrival) -> str | None:
    if lack := sandboxing.unmet("evaluator", worker.sandbox):
        return f'the evaluator has sandbox = "required", and {lack.replace("this machine", "that machine")}'
    if unset := [name for name in worker.unset if name in os.environ]:
        return (
            f"{unset[0]} is in `pass_env` and set here, but not there. Its value is never sent, "
            "so set it where the worker is started"
        )
    return None
