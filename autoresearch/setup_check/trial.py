"""Evaluate the start tree, or a variation of it, without recording anything."""

import dataclasses
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from autoresearch.config import timing
from autoresearch.decision import checks, samples
from autoresearch.evaluation import python
from autoresearch.evaluation.artifacts import Artifacts, Manifest
from autoresearch.evaluation.commands import Evaluation
from autoresearch.evaluation.executor import EvaluationJob, WorkspaceKey
from autoresearch.evaluation.local import LocalExecutor
from autoresearch.evaluation.pins import Pinned
from autoresearch.evaluation.results import Result, comparable
from autoresearch.evaluation.workspace import Workspace
from autoresearch.git.repository import Repository
from autoresearch.git.worktree import Worktree
from autoresearch.record.attempt import SEARCH
from autoresearch.record.events import DuetTried
from autoresearch.record.state import State
from autoresearch.rules import rewrites
from autoresearch.rules.boundary import Boundary
from autoresearch.search import duet_trial
from autoresearch.search.measure import Measurer
from autoresearch.util.values import Output


class Trial:
    """`seconds` is the time for evaluations that are not essential."""

    is_local = True  # only then is there a `workspace`

    def __init__(self, state: State, measurer: Measurer, repository: Repository, seconds: float) -> None:
        self.state, self.evaluator, self.repository = state, state.config.evaluator, repository
        self.store, self.folder = measurer.setup.store, measurer.setup.folder
        self.hidden, self._executor = measurer.sandboxes.places.hidden, measurer.executor
        self.nodes = self.store.files(state.start.tree)
        self.editable = list(filter(Boundary.of(state).editable, self.nodes))
        self._jobs, self._lock, self.seconds = measurer.jobs, measurer.lock, seconds
        self.flaky: dict[str, None] = {}  # the tests that have failed, and then passed
        self.is_timing = samples.timed(state) or timing.is_likely(self.evaluator.metric)
        self._rewrites: tuple[str, ...] = ()
        self._outputs: tuple[Output, ...] = ()
        self._reference: comparable.Reference | None = None
        self.places = self._executor.places()
        self._place, self._key, self._longest = next(iter(self.places), ""), WorkspaceKey(0), 0.0
        self._deadline = time.monotonic() + seconds

    @property
    def workspace(self) -> Workspace:
        assert isinstance(self._executor, LocalExecutor)
        return self._executor[self._place].workspaces.active

    @property
    def build_seconds(self) -> float:
        """Of the last evaluation. A cluster does not say."""
        return self.workspace.build_seconds if self.is_local else 0.0

    def has_time(self, seconds: float) -> bool:
        return time.monotonic() + seconds <= self._deadline

    def add_time(self, seconds: float) -> None:
        self._deadline += seconds

    def evaluate(
        self,
        tree: str | None = None,
        *,
        index: int = 0,
        warm: bool = True,
        keep_artifacts: bool = False,
        workspace: Workspace | None = None,
        split: str = "dev",
        artifacts: Manifest | None = None,
        stage: int | None = None,
        rebuild: bool = True,
        part: str = "",
        profile: bool = False,
    ) -> Result:
        """Evaluate as a run would. `index` picks the seed, and `warm` starts from the baseline's cache."""
        start = self.state.start.tree
        evaluation = self._jobs.evaluation(
            tree or start,
            samples.seed(self.state, "dev", SEARCH, index),
            checks=not profile,
            split=split,
            ancestors=(start,) if warm else (),
            keep_artifacts=keep_artifacts,
            trusted=tree is None,
            artifacts=artifacts or {},
            stage=stage,
            part=part,
            profile=self.evaluator.timeout if profile else 0,
        )
        evaluation = dataclasses.replace(
            evaluation, timing=self.is_timing, rewrites=self._rewrites, expected=self._outputs
        )
        if workspace:
            return _evaluate_in(workspace, evaluation)
        result, failed = self._in_slot(evaluation, rebuild), list[str]()
        # As in a run, the baseline's checks get several chances.
        for _ in range(checks.baseline_runs(result.seconds) - 1):
            if result.reason == "check" and not tree:
                failed += result.failed_tests
                result = self._in_slot(evaluation, rebuild=False)
        if result.score is not None:
            self.flaky |= dict.fromkeys(failed)
            self._rewrites = rewrites.harmless(self.state, [*self._rewrites, *result.rewritten])
            if split == "dev" and stage is None:
                self._compare(result, evaluation)
        return result

    def _compare(self, result: Result, evaluation: Evaluation) -> None:
        """As in a run, the first result says which units, cases and outputs the others must have."""
        if self._reference:
            comparable.align(result, self.evaluator, self._reference, evaluation.also)
        else:
            self._reference = comparable.Reference(comparable.units_of(result, self.evaluator), result.cases)
            self._outputs = tuple(result.outputs)

    def try_duet(self) -> DuetTried | None:
        """None where a run would not try one."""
        executor, start = self._executor, self.state.start.tree
        if not (self.is_timing and self._jobs.can_duet and isinstance(executor, LocalExecutor)):
            return None
        slot, evaluation = executor[self._place], self._jobs.evaluation(start, 0, ancestors=(start,))
        job = EvaluationJob(dataclasses.replace(evaluation, timing=True), WorkspaceKey(0))

        def evaluate(jobs: list[EvaluationJob]) -> list[Result]:
            with self._lock.released():  # a duet's threads take it
                return slot.evaluate_duet(jobs) if jobs[1:] else [slot.evaluate(job)]

        return duet_trial.measure(self.state, job, evaluate)

    def _in_slot(self, evaluation: Evaluation, rebuild: bool) -> Result:
        if rebuild or not self.is_local:  # a new key forces a build
            self._key = WorkspaceKey(self._key.attempt + 1, split=evaluation.split)
        with self._lock.released():
            result = self._executor.evaluate(self._place, EvaluationJob(evaluation, self._key), None)
        Artifacts(self.folder.artifacts).adopt(result.artifacts, self._executor.outbox(self._place))
        self._longest = max(self._longest, result.seconds)
        return result

    def save_cache(self) -> None:
        with self._lock.released():
            self._executor.save_cache(self._place, self._key)

    def workspace_with(self, links: Mapping[str, Path] = {}, **keys: Any) -> Workspace:
        """A copy of the workspace with more links, and with these keys of the evaluator replaced."""
        base = self.workspace
        worktree, pinned = base.worktree, base.links
        if links:
            worktree = Worktree(self.store, worktree.folder, {**worktree.links, **links}, self.folder.work)
            pinned = Pinned({}, {}, "", "")
        has_environment = any(map(python.is_virtual_environment, links.values()))
        return dataclasses.replace(
            base,
            registration=dataclasses.replace(base.registration, spec=base.registration.spec | keys),
            worktree=worktree,
            confinement=dataclasses.replace(base.confinement, linked_copies=list(map(str, links.values()))),
            links=pinned,
            redirect_imports=base.redirect_imports or has_environment,
        )


def _evaluate_in(workspace: Workspace, evaluation: Evaluation) -> Result:
    """For an experiment with other settings than a slot has. A run that fills a cache does not count."""
    workspace.built = None
    result = workspace.evaluate(evaluation)
    if result.score is not None and result.warmed_up:
        return result.followed_by(workspace.evaluate(evaluation))
    return result
