"""Where a proposer or a verifier works: a worktree, a sandbox, and an assignment."""

import dataclasses
import os
from functools import cached_property
from pathlib import Path

from autoresearch import files
from autoresearch.evaluation import confinement, python
from autoresearch.evaluation.confinement import Confinement
from autoresearch.judge import samples
from autoresearch.process.job import Job, Outcome
from autoresearch.proposers.projection import Projection
from autoresearch.proposers.protocol import Assignment
from autoresearch.search.workshop import Workshop


class Desk:
    def __init__(self, shop: Workshop, role: str, stage: str) -> None:
        self._shop, self._role, self._stage = shop, role, stage
        self.worktree = shop.worktree(role)

    @cached_property
    def _confinement(self) -> Confinement:
        return self._shop.sandboxing.confinement(self._role)

    def assign(self, run: Projection, tree: str, brief: str, read: tuple[Path, ...] = ()) -> Assignment:
        shop, worktree, state = self._shop, self.worktree, self._shop.tracker.state
        worktree.restore(tree)
        scratch = worktree.folder / "scratch"
        files.remove(scratch)
        scratch.mkdir()
        confinement.renew_temp(worktree)
        env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        env = python.shield(env, worktree, shop.checkout, state.start.redirect_imports)
        live_log = shop.live_log(run.attempt, self._stage)

        def supervise(job: Job) -> Outcome:
            shop.pins.check()
            job = dataclasses.replace(job, live_log=str(live_log), secrets=shop.secrets)
            if self._confinement.sandbox:
                job = dataclasses.replace(
                    job, env=job.env | {"TMPDIR": str(confinement.short_temp(worktree))}
                )
            job = self._confinement.confine(job, worktree, write=[scratch, worktree.git], read=read)
            try:
                return shop.supervisor.run(job)
            finally:
                confinement.forget_temp_link(worktree.folder)
                worktree.reclaim()

        return Assignment(
            run=run,
            brief=shop.redactor.hide_text(brief),
            seed=samples.seed(state, self._stage, run.attempt),
            worktree=worktree.path,
            scratch=scratch,
            env=env | {"PWD": str(worktree.path)},
            supervise=supervise,
        )
