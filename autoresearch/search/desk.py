"""Where a proposer or a verifier works: a worktree, a sandbox, and an assignment."""

import dataclasses
import os
import re
from collections.abc import Callable
from contextlib import nullcontext
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

from autoresearch.config import credentials, secrets
from autoresearch.config.capabilities import Capabilities
from autoresearch.config.objective import Program
from autoresearch.decision import samples
from autoresearch.errors import Halt
from autoresearch.evaluation import machine_faults, python, temp
from autoresearch.evaluation.confinement import Confinement
from autoresearch.home import RESEARCHER_VARIABLE, numbered
from autoresearch.process.job import Disk, Job, Outcome
from autoresearch.process.supervisor import Supervisor
from autoresearch.proposers import kinds, money
from autoresearch.proposers.base import BaseProposer
from autoresearch.proposers.protocol import Assignment, Proposal
from autoresearch.proposers.run_view import RunView
from autoresearch.record import events
from autoresearch.record.attempt import Attempt
from autoresearch.search.turns import Turns
from autoresearch.search.workshop import Workshop

# These lose only their login. Without them, a tool would fetch a private package's name from a public index.
_ROUTE = re.compile(r"PROXY|INDEX|REGISTRY|MIRROR", re.I)


class Desk:
    def __init__(self, shop: Workshop, supervisor: Supervisor, number: int, role: str, stage: str) -> None:
        self._shop, self._supervisor, self._role, self._stage = shop, supervisor, role, stage
        self.worktree = shop.worktree(numbered(role, number))
        self.scratch = self.worktree.folder / "scratch"
        self._settings: Program = shop.state.config.program(role)
        self._overflowed = False

    @cached_property
    def _program(self) -> BaseProposer:
        return kinds.create(self._settings, self._shop.function)

    @cached_property
    def _confinement(self) -> Confinement:
        own = self._program.readable(os.environ)
        return self._shop.sandboxing.confinement(self._role, own)

    def _environment(self) -> dict[str, str]:
        """The host's, without the credentials that are not this role's."""
        settings = self._settings
        own = [
            *settings.pass_env,
            *filter(None, [settings.api_key_env]),
            *self._program.credentials(os.environ),
        ]
        config = self._shop.state.config
        keys = [config.proposer.api_key_env, config.verifier.api_key_env]  # of any name
        env = {}
        for name, value in os.environ.items():
            if any(fnmatchcase(name, pattern) for pattern in own):
                env[name] = value
            elif name.startswith("GIT_") or name in keys:
                continue
            elif not credentials.in_variable(name, value):
                env[name] = value
            elif _ROUTE.search(name) and "://" in value and not credentials.is_name(name):
                env[name] = credentials.without_any(value)
        return env

    def _hide_logins(self) -> None:
        if tokens := list(self._program.tokens(os.environ)):
            shop = self._shop
            shop.secrets = secrets.with_logins(shop.secrets, tokens)
            shop.redactor = secrets.Redactor(shop.secrets)

    def assign(
        self,
        run: RunView,
        tree: str,
        brief: str,
        read: tuple[Path, ...] = (),
        meanwhile: Callable[[], object] = lambda: None,
    ) -> Assignment:
        shop, worktree, state = self._shop, self.worktree, self._shop.tracker.state
        shop.sandboxing.follow_moves()
        self._hide_logins()
        worktree.restore(tree)
        temp.renew_folder(self.scratch)
        temp.renew(worktree)
        env = python.shield(self._environment(), worktree, shop.checkout, state.start.redirect_imports)
        if researcher := self._role == "proposer" and state.config.proposer_folder:
            env[RESEARCHER_VARIABLE], read = researcher, (*read, Path(researcher))
        live_log = shop.tracker.folder.live_log(run.attempt, self._stage)
        sandboxed = bool(self._confinement.sandbox)

        def supervise(job: Job) -> Outcome:
            shop.pins.check()
            tmpdir = {"TMPDIR": str(temp.short(worktree))}
            disk = Disk(self._settings.disk, str(worktree.folder), self._settings.writable, f"[{self._role}]")
            job = dataclasses.replace(job, env=job.env | tmpdir, live_log=str(live_log), secrets=shop.secrets)
            job = self._confinement.confine(job, worktree, write=[self.scratch, worktree.git], read=read)
            try:
                outcome = self._supervisor.run(dataclasses.replace(job, disk=disk), meanwhile)
                self._overflowed = outcome.ending == "disk"
                return outcome
            finally:
                temp.forget_link(worktree.folder)
                worktree.reclaim()

        return Assignment(
            run=_readable_aside(run, shop.turns, self._program.capabilities),
            brief=shop.redactor.hide_text(brief),
            seed=samples.seed(state, self._stage, run.attempt),
            worktree=worktree.path,
            scratch=self.scratch,
            env=env | {"PWD": str(worktree.path)},
            supervise=supervise,
            sandboxed=sandboxed,
            poll=shop.poll_in_job,
            reviewing=self._role == "verifier",
        )

    def tidy(self) -> None:
        """Have an agent take its own files out of the worktree, or its try would be refused."""
        self._program.tidy()

    def ask(self, assignment: Assignment, attempt: Attempt) -> Proposal | None:
        """None if it is to be asked again. Raises Halt if it needs a person first."""
        shop, program = self._shop, self._program
        # The tuner waits for nothing, and so each draw can know of every result before it.
        aside = nullcontext() if program.capabilities.draws_points else shop.turns.aside()
        with shop.live_log(attempt.number, self._stage), aside:
            proposal = program.propose(assignment)
        self._hide_logins()  # which the job may have renewed
        redactor = shop.redactor
        proposal.usage = money.priced(proposal.usage, self._settings)
        proposal.log = redactor.hide(proposal.log)
        causes: dict[str, events.Cause] = {"unavailable": "try_later", "blocked": "blocked"}
        cause = causes.get(proposal.outcome) or machine_faults.taken_away(
            attempt, proposal.reason, not self.worktree.path.exists()
        )
        # Only now, since an agent's login was in there.
        if self._overflowed and proposal.outcome != "proposed":
            self._overflowed = False
            self.worktree.discard()
        if cause is None:
            return proposal
        why = redactor.prose(proposal.detail)
        event = events.Deferred(attempt.number, self._stage, proposal.usage, cause, proposal.retry_after)
        self._shop.tracker.append(event, log=proposal.log, why=why)
        if cause == "blocked":
            raise Halt(self._role, f"{why}\nNo attempt was used. Mend that, then `autoresearch resume`.")
        return None


def _readable_aside(run: RunView, turns: Turns, can: Capabilities) -> RunView:
    """Its functions read the record, which another worker may be writing."""
    functions: dict[str, Any] = {name: value for name, value in vars(run).items() if callable(value)}
    functions["guidance"] = lambda: list(run.guidance())
    guarded: dict[str, Any] = {name: turns.reading(each) for name, each in functions.items()}
    if not can.draws_points:  # which holds the lock as it works
        guarded["past"] = list(run.past)
    return dataclasses.replace(run, **guarded)
