"""Where a proposer or a verifier works: a worktree, a sandbox, and an assignment."""

import dataclasses
import os
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from autoresearch import files
from autoresearch.errors import Halt
from autoresearch.evaluation import confinement, python
from autoresearch.evaluation.confinement import Confinement
from autoresearch.judge import samples
from autoresearch.process.job import Job, Outcome
from autoresearch.proposers import kinds, money
from autoresearch.proposers.projection import Projection
from autoresearch.proposers.protocol import Assignment, Proposal, Proposer
from autoresearch.search import mishaps
from autoresearch.search.workshop import Workshop
from autoresearch.spec.objective import Objective, Program
from autoresearch.tracker import events
from autoresearch.tracker.state import Attempt


class Desk:
    def __init__(self, shop: Workshop, role: str, stage: str) -> None:
        self._shop, self._role, self._stage = shop, role, stage
        self.worktree = shop.worktree(role)
        self.scratch = self.worktree.folder / "scratch"
        self._settings: Program = getattr(Objective.model_validate(shop.tracker.state.objective), role)

    @cached_property
    def _program(self) -> Proposer:
        return kinds.create(self._settings)

    @cached_property
    def _confinement(self) -> Confinement:
        return self._shop.sandboxing.confinement(self._role)

    def assign(
        self,
        run: Projection,
        tree: str,
        brief: str,
        read: tuple[Path, ...] = (),
        meanwhile: Callable[[], object] = lambda: None,
    ) -> Assignment:
        shop, worktree, state = self._shop, self.worktree, self._shop.tracker.state
        shop.sandboxing.follow_moves()
        worktree.restore(tree)
        files.remove(self.scratch)
        self.scratch.mkdir()
        confinement.renew_temp(worktree)
        env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        env = python.shield(env, worktree, shop.checkout, state.start.redirect_imports)
        live_log = shop.live_log(run.attempt, self._stage)
        sandboxed = bool(self._confinement.sandbox)

        def supervise(job: Job) -> Outcome:
            shop.pins.check()
            temp = {"TMPDIR": str(confinement.short_temp(worktree))} if sandboxed else {}
            job = dataclasses.replace(job, env=job.env | temp, live_log=str(live_log), secrets=shop.secrets)
            job = self._confinement.confine(job, worktree, write=[self.scratch, worktree.git], read=read)
            try:
                return shop.supervisor.run(job, meanwhile)
            finally:
                confinement.forget_temp_link(worktree.folder)
                worktree.reclaim()

        return Assignment(
            run=run,
            brief=shop.redactor.hide_text(brief),
            seed=samples.seed(state, self._stage, run.attempt),
            worktree=worktree.path,
            scratch=self.scratch,
            env=env | {"PWD": str(worktree.path)},
            supervise=supervise,
            sandboxed=sandboxed,
            poll=shop.poll,
            reviewing=self._role == "verifier",
        )

    def tidy(self) -> None:
        """Have an agent take its own files out of the worktree, or its try would be refused."""
        getattr(self._program, "tidy", lambda: None)()

    def ask(self, assignment: Assignment, attempt: Attempt) -> Proposal | None:
        """None if it is to be asked again. Raises Halt if it needs a person first."""
        redactor = self._shop.redactor
        proposal = self._program.propose(assignment)
        self._shop.end_live_log()
        proposal.usage = money.priced(proposal.usage, self._settings)
        proposal.log = redactor.hide(proposal.log)
        causes: dict[str, events.Cause] = {"unavailable": "try_later", "blocked": "blocked"}
        cause = causes.get(proposal.outcome) or mishaps.taken_away(self.worktree, attempt, proposal.reason)
        if cause is None:
            return proposal
        why = redactor.prose(proposal.detail)
        event = events.Deferred(attempt.number, self._stage, proposal.usage, cause, proposal.retry_after)
        self._shop.tracker.append(event, log=proposal.log, why=why)
        if cause == "blocked":
            raise Halt(self._role, f"{why}\nNo attempt was used. Mend that, then `autoresearch resume`.")
        return None
