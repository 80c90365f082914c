"""Evaluations that are not recorded, of the start tree or of a variation on it."""

import dataclasses
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from autoresearch.decision import samples
from autoresearch.evaluation import python
from autoresearch.evaluation.artifacts import Manifest
from autoresearch.evaluation.local import LocalExecutor
from autoresearch.evaluation.pins import Pinned
from autoresearch.evaluation.results import Result
from autoresearch.evaluation.workspace import Evaluation, Workspace
from autoresearch.git.repository import Repository
from autoresearch.git.worktree import Worktree
from autoresearch.record.attempt import SEARCH
from autoresearch.record.state import State
from autoresearch.rules.boundary import Boundary
from autoresearch.search.measure import Measurer


class Trial:
    variable = True  # whether the evaluator can be `varied`

    def __init__(self, state: State, measurer: Measurer, repository: Repository, seconds: float) -> None:
        self.state, self.evaluator, self.repository = state, state.config.evaluator, repository
        self.store, self.folder = measurer.setup.store, measurer.setup.folder
        self.hidden, self._executor = measurer.sandboxes.places.hidden, measurer.executor
        self.nodes = self.store.files(state.start.tree)
        self.editable = list(filter(Boundary.of(state).editable, self.nodes))
        self._deadline = time.monotonic() + seconds

    @property
    def bench(self) -> Workspace:
        assert isinstance(self._executor, LocalExecutor)
        return self._executor[self._executor.places()[0]].benches.active

    def affords(self, seconds: float) -> bool:
        return time.monotonic() + seconds <= self._deadline

    def extend(self, seconds: float) -> None:
        self._deadline += seconds

    def evaluate(
        self,
        tree: str | None = None,
        *,
        index: int = 0,
        warm: bool = True,
        artifacts: bool = False,
        bench: Workspace | None = None,
        split: str = "dev",
        at_hand: Manifest | None = None,
        stage: int | None = None,
        rebuild: bool = True,
        part: str = "",
    ) -> Result:
        """As an attempt would be: from a restored worktree, and with the baseline's cache if `warm`."""
        start = self.state.start.tree
        seed = samples.seed(self.state, "dev", SEARCH, index)
        return self._measure(
            Evaluation(
                tree or start,
                seed,
                split,
                (start,) if warm else (),
                artifacts,
                trusted=tree is None,
                artifacts=at_hand or {},
                stage=stage,
                part=part,
            ),
            bench,
            rebuild,
        )

    def _measure(self, evaluation: Evaluation, bench: Workspace | None, rebuild: bool) -> Result:
        bench = bench or self.bench
        if rebuild:
            bench.built = None
        result = bench.evaluate(evaluation)
        bench.artifacts.adopt(result.artifacts, bench.artifacts.outbox)
        return result

    def save_cache(self) -> None:
        self.bench.caches.save(self.bench.worktree)

    def varied(self, links: Mapping[str, Path] = {}, **keys: Any) -> Workspace:
        """A bench with more links, and with these keys of the evaluator replaced."""
        bench = self.bench
        registration = dataclasses.replace(bench.registration, spec=bench.registration.spec | keys)
        worktree = (
            Worktree(self.store, bench.worktree.folder, {**bench.worktree.links, **links}, self.folder.work)
            if links
            else bench.worktree
        )
        return dataclasses.replace(
            bench,
            registration=registration,
            worktree=worktree,
            confinement=dataclasses.replace(bench.confinement, lent=list(map(str, links.values()))),
            links=Pinned({}, {}, "", "") if links else bench.links,
            redirect_imports=bench.redirect_imports
            or any(map(python.is_virtual_environment, links.values())),
        )
