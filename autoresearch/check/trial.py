"""Evaluations that are not recorded, of the start tree or of a variation on it."""

import dataclasses
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from autoresearch.decision import samples
from autoresearch.evaluation import python
from autoresearch.evaluation.artifacts import Manifest
from autoresearch.evaluation.pins import Pinned
from autoresearch.evaluation.results import Result
from autoresearch.evaluation.workspace import Evaluation, Workspace
from autoresearch.git.repository import Repository
from autoresearch.git.worktree import Worktree
from autoresearch.record.attempt import SEARCH
from autoresearch.search.workshop import Workshop


class Trial:
    variable = True  # whether the evaluator can be `varied`

    def __init__(self, shop: Workshop, repository: Repository, seconds: float) -> None:
        self.state, self.store = shop.state, shop.store
        self.bench = shop.stations[shop.stations.places()[0]].benches.active
        self.folder, self.repository = shop.tracker.folder, repository
        self.evaluator = shop.evaluator
        self.hidden = shop.sandboxing.places.hidden
        self.nodes = self.store.files(self.state.start.tree)
        self.editable = list(filter(shop.boundary.editable, self.nodes))
        self._deadline = time.monotonic() + seconds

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
        start, bench = self.state.start.tree, bench or self.bench
        if rebuild:
            bench.built = None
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
        )

    def _measure(self, evaluation: Evaluation, bench: Workspace) -> Result:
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
