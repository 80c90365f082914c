"""Does the work that the loop asks for, and records what came of it."""

import dataclasses
import json
import os
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Literal, Self

from autoresearch import files
from autoresearch.errors import StorageError
from autoresearch.evaluation import python
from autoresearch.evaluation.artifacts import Artifacts
from autoresearch.evaluation.caches import Caches
from autoresearch.evaluation.local import Bench, Evaluation, forget_temp_link
from autoresearch.evaluation.pins import Guard
from autoresearch.evaluation.registry import Registration
from autoresearch.evaluation.results import Result
from autoresearch.git.ignore import IgnoreRules
from autoresearch.git.snapshot import Snapshot, snapshot
from autoresearch.git.store import Store
from autoresearch.git.worktree import Worktree
from autoresearch.home import RunFolder
from autoresearch.judge import audit, selection, stopping
from autoresearch.process.job import Job, Outcome
from autoresearch.process.supervisor import Supervisor
from autoresearch.proposers import brief, kinds
from autoresearch.proposers.projection import project
from autoresearch.proposers.protocol import Assignment, Proposal
from autoresearch.spec import limits, secrets
from autoresearch.spec.objective import Objective
from autoresearch.spec.text import listing
from autoresearch.spec.values import Decision, Failure
from autoresearch.tracker import events
from autoresearch.tracker.database import Damaged
from autoresearch.tracker.state import Attempt
from autoresearch.tracker.writer import Tracker

_NOTICEABLE_SLEEP = 5.0


class OutOfTime(Exception):
    """Cuts short the job in flight."""


def clear_work(folder: RunFolder) -> None:
    forget_temp_link(folder.work / "bench")
    files.remove(folder.work)


class Worker:
    def __init__(self, tracker: Tracker, checkout: Path, poll: Callable[[], object] = lambda: None) -> None:
        """Making one changes nothing and spawns nothing."""
        self.tracker, self.state, self.folder = tracker, tracker.state, tracker.folder
        self.store = Store(self.folder.store)
        self.boundary = audit.Boundary.of(self.state)
        self.poll = poll
        self._checkout = checkout
        self._proposer = kinds.create(Objective.model_validate(self.state.objective).proposer)
        registration = Registration(**self.state.start.evaluator)
        evaluator = registration.evaluator
        self._secrets = secrets.from_environment(evaluator.pass_env)
        self._redactor = secrets.Redactor(self._secrets)
        self._supervisor = Supervisor(self.folder.supervisors, self._poll_in_job)
        work = self.folder.work
        links = {link: checkout / link for link in self.state.start.links}
        link_pins = tracker.text(self.state.first, "links")
        if link_pins is None:
            raise Damaged("the note `links` of event 1 is missing or altered")
        self._worktree = Worktree(self.store, work / "proposal", links)
        self._ignore = IgnoreRules(self.store, self.state.start.tree, work / "ignore", evaluator.untracked)
        self.bench = Bench(
            registration,
            Worktree(self.store, work / "bench", links),
            Caches(self.folder.caches, evaluator.cache),
            Artifacts(self.folder.artifacts, evaluator.artifacts),
            self._supervisor,
            checkout,
            self.state.start.redirect_imports,
            Guard(
                links,
                json.loads(link_pins),
                f"Something under a `link` in {checkout}",
                "Put it back and `autoresearch resume`, or start a new run. If the repository has moved, resume "
                "from its new place. If the evaluator itself writes there, list that path under `cache` instead.",
            ),
            self._secrets,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._supervisor.close()

    def check_provenance(self) -> None:
        self.bench.pins.check()
        self.bench.links.check()

    def watch_the_time(self) -> None:
        if stopping.out_of_time(self.state, self.tracker.elapsed):
            raise OutOfTime

    def _poll_in_job(self) -> None:
        self.poll()
        # The baseline is never cut short: without it a run has nothing to show.
        if self.state.best and self.state.in_flight:
            self.watch_the_time()

    def propose(self, attempt: Attempt) -> None:
        assert attempt.parent is not None
        start = time.monotonic()
        parent_tree = self.state.attempts[attempt.parent].tree
        assert parent_tree
        assignment = self._assign(attempt.number, attempt.parent, parent_tree)
        proposal = self._proposer.propose(assignment)
        self._worktree.reclaim()
        cause = self._mishap(self._worktree, attempt, proposal.reason)
        if cause := "try_later" if proposal.outcome == "unavailable" else cause:
            self.tracker.append(
                events.Deferred(attempt.number, "proposal", proposal.usage, cause), log=proposal.log
            )
            return
        taken = self._snapshot(proposal) if proposal.outcome == "proposed" else None
        if taken is None:
            self._blame_the_disk_if_full(self._worktree)

        def scrubbed(prose: str) -> str:
            return self._redactor.hide_text(prose)[: limits.PROSE_CHARACTERS]

        self.tracker.append(
            events.Proposed(
                attempt.number,
                tree=taken.tree if taken else None,
                paths=[change.path for change in self.store.changes(parent_tree, taken.tree)]
                if taken
                else [],
                reason=proposal.reason,
                parameters=proposal.parameters,
                addresses=[scrubbed(each)[:100] for each in proposal.addresses],
                usage=proposal.usage,
                seconds=round(time.monotonic() - start, 3),
            ),
            brief=assignment.brief,
            log=proposal.log,
            hypothesis=scrubbed(proposal.hypothesis),
            prediction=scrubbed(proposal.prediction),
            detail=scrubbed(proposal.detail),
            dropped=scrubbed("\n".join(taken.dropped[:100])) if taken else None,
        )
        if taken:
            self.store.name(attempt.number, taken.tree)
        self.bench.links.check()

    def audit(self, attempt: Attempt) -> Decision | None:
        if attempt.parent is None:
            return None
        old, new = self.state.attempts[attempt.parent].tree, attempt.tree
        assert old and new
        changes = self.store.changes(old, new)
        return audit.audit(self.boundary, changes, self.store.symlinks(old), self.store.symlinks(new))

    def measure(self, wanted: selection.Wanted) -> None:
        attempt = self.state.attempts[wanted.attempt]
        assert attempt.tree
        seed = selection.seed(self.state, wanted.split, wanted.purpose, wanted.index)
        ancestors = tuple(each.tree for each in self.state.lineage(attempt)[-2::-1] if each.tree)
        if not attempt.samples and not attempt.deferrals:
            self.bench.built = None  # an earlier attempt at the same tree must not lend its leftovers
        live_log = self._live_log(attempt.number, "evaluation")
        evaluation = Evaluation(
            attempt.tree, seed, wanted.split, ancestors, keep_artifacts=not attempt.samples
        )
        result = self.bench.evaluate(evaluation, live_log)
        if cause := self._cause_to_repeat(result, attempt):
            self.tracker.append(
                events.Deferred(attempt.number, "evaluation", result.usage, cause), log=result.log
            )
            return
        if result.reason:
            self._blame_the_disk_if_full(self.bench.worktree)
        elif mismatch := self._unlike_baseline(result):
            result.score, result.reason, result.detail = None, *mismatch
        self.tracker.append(
            events.Measured(
                attempt=attempt.number,
                tree=attempt.tree,
                evaluator=self.bench.registration.digest,
                split=wanted.split,
                seed=seed,
                purpose=wanted.purpose,
                index=wanted.index,
                score=result.score,
                reason=result.reason,
                unit=result.unit,
                metrics=result.metrics,
                artifacts=result.artifacts,
                usage=result.usage,
                seconds=result.seconds,
            ),
            log=result.log,
            feedback=result.feedback,
            cases=files.canonical(result.cases) if result.cases else None,
            detail=result.detail,
        )

    def decide(self, attempt: Attempt, decision: Decision) -> None:
        accepted = decision.verdict in ("baseline", "kept")
        if accepted and self.bench.built == attempt.tree:
            self.bench.caches.save(self.bench.worktree)
        incumbent = self.state.best.number if self.state.best else None
        self.tracker.append(
            events.Decided(attempt.number, decision.verdict, decision.reason, incumbent),
            detail=self._redactor.hide_text(decision.detail),
        )
        if accepted and self.bench.built == attempt.tree:
            self.bench.caches.keep_only([attempt.tree or ""])
        if not accepted:
            self.bench.artifacts.keep_only(self.state)

    def _cause_to_repeat(self, result: Result, attempt: Attempt) -> events.Cause | None:
        if result.score is None and result.reason is None:
            return "try_later"
        if result.reason and (mishap := self._mishap(self.bench.worktree, attempt, result.reason)):
            return mishap
        # A benchmark that reads the wall clock would count the sleep, and so flatter what follows it.
        if result.paused > _NOTICEABLE_SLEEP and attempt.verdict is None and attempt.deferrals < 3:
            return "sleep"
        return None

    def _mishap(self, worktree: Worktree, attempt: Attempt, reason: str | None) -> events.Cause | None:
        """What was taken from under a job. If it happens again, the job itself is to blame."""
        if attempt.deferrals:
            return None
        if reason == "supervisor_lost":
            return "supervisor_lost"
        return None if worktree.path.exists() else "worktree_lost"

    def _unlike_baseline(self, result: Result) -> tuple[str, str] | None:
        """Why the score could not be compared with the baseline's."""
        baseline = self.state.attempts[0]
        if baseline.sample is None:
            return None
        if result.unit != baseline.sample.unit:
            return "unit_changed", (
                f"The metric came in {result.unit or 'no unit'}, and the baseline's in "
                f"{baseline.sample.unit or 'no unit'}. Have the evaluator always print the same unit."
            )
        if self.bench.evaluator.format:
            expected = json.loads(self.tracker.text(baseline, "cases") or "{}")
            if odd := sorted(expected.keys() ^ result.cases.keys()):
                return "cases_changed", (
                    f"The metric is a mean over the baseline's benchmarks, and these came or went: {listing(odd)}."
                )
        return None

    def _assign(self, number: int, parent: int, tree: str) -> Assignment:
        worktree = self._worktree
        worktree.restore(tree)
        scratch = worktree.folder / "scratch"
        files.remove(scratch)
        scratch.mkdir()
        run = project(self.tracker, self.store, number, parent)
        env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        env = python.shield(env, worktree, self._checkout, self.state.start.redirect_imports)
        live_log = self._live_log(number, "proposal")

        def supervise(job: Job) -> Outcome:
            self.bench.pins.check()
            return self._supervisor.run(
                dataclasses.replace(job, live_log=str(live_log), secrets=self._secrets)
            )

        return Assignment(
            run=run,
            brief=self._redactor.hide_text(brief.build(run)),
            seed=selection.seed(self.state, "proposal", number),
            worktree=worktree.path,
            scratch=scratch,
            env=env | {"PWD": str(worktree.path)},
            supervise=supervise,
        )

    def _snapshot(self, proposal: Proposal) -> Snapshot | None:
        try:
            return snapshot(self._worktree, self._ignore, self._redactor.find)
        except Failure as failure:
            proposal.reason, proposal.detail = failure.reason, failure.detail
            self._worktree.discard()
            return None

    def _live_log(self, attempt: int, stage: Literal["proposal", "evaluation"]) -> Path:
        path = self.folder.live_log(attempt, stage)
        path.parent.mkdir(parents=True, exist_ok=True)
        for earlier in path.parent.iterdir():
            earlier.unlink()
        return path

    def _blame_the_disk_if_full(self, worktree: Worktree) -> None:
        """A failure on a full disk is the candidate's only if the candidate filled it."""
        if shutil.disk_usage(self.folder.path).free < limits.MIB:
            written = sum(status.st_size for _, status in worktree.differing() if status)
            written += files.size(worktree.folder / "tmp")
            worktree.discard()
            if written <= limits.FILE_BYTES:
                raise StorageError(f"the disk that holds {self.folder.path} is full")
