"""Run a proposer or a verifier: give it a worktree, a sandbox and an assignment, and take its answer."""

import dataclasses
import os
import re
from collections.abc import Callable
from contextlib import nullcontext
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

from autoresearch.config import credentials
from autoresearch.config.objective import Program
from autoresearch.config.secrets import Secrets
from autoresearch.decision import mix, samples
from autoresearch.errors import Halt
from autoresearch.evaluation import machine_faults, python, temp
from autoresearch.evaluation.confinement import Confinement
from autoresearch.evaluation.local import EvaluatorSetup
from autoresearch.git.worktree import Worktree
from autoresearch.home import RESEARCHER_VARIABLE, numbered, program_folder
from autoresearch.process.job import Disk, Job, Outcome
from autoresearch.process.supervisor import Supervisor
from autoresearch.proposers.base import BaseProposer, Exhausted
from autoresearch.proposers.protocol import Assignment, Proposal
from autoresearch.proposers.run_view import RunView
from autoresearch.record import events
from autoresearch.record.attempt import Attempt
from autoresearch.record.writer import Tracker
from autoresearch.search import halts, quick_failures
from autoresearch.search.monitor import Monitor
from autoresearch.search.sandboxes import Sandboxes
from autoresearch.search.threads import LoopLock

# These lose only their login. Without them, a tool would fetch a private package's name from a public index.
_ROUTE = re.compile(r"PROXY|INDEX|REGISTRY|MIRROR", re.I)


class ProgramRunner:
    def __init__(
        self,
        settings: Program,
        worker: int,
        program: Callable[[], BaseProposer],
        tracker: Tracker,
        setup: EvaluatorSetup,
        sandboxes: Sandboxes,
        supervisor: Supervisor,
        monitor: Monitor,
        hidden: Secrets,
    ) -> None:
        """`program` is called on first use, since a run that only finishes needs none."""
        self._role, self._stage = settings.role, "proposal" if settings.role == "proposer" else "review"
        self._make_program, self._settings = program, settings
        self._tracker, self._setup, self._sandboxes = tracker, setup, sandboxes
        self._supervisor, self._monitor, self.secrets = supervisor, monitor, hidden
        self.worktree = new_worktree(setup, numbered(program_folder(settings.key), worker))
        self.scratch = self.worktree.folder / "scratch"
        self._filled_disk = False

    @cached_property
    def program(self) -> BaseProposer:
        return self._make_program()

    @cached_property
    def _confinement(self) -> Confinement:
        return self._sandboxes.confinement(self._settings.key, self.program.readable(os.environ))

    def _environment(self) -> dict[str, str]:
        """The host's, without the credentials that are not this role's."""
        settings = self._settings
        own = [
            *settings.pass_env,
            *filter(None, [settings.api_key_env]),
            *self.program.credentials(os.environ),
        ]
        programs = self._tracker.state.config.programs.values()
        keys = [each.api_key_env for each in programs]  # of any name
        # Not even an agent's pattern opens what another proposer was given.
        peers = [each for each in programs if each.role == settings.role and each.key != settings.key]
        theirs = {name for each in peers for name in (*each.pass_env, each.api_key_env)} - {
            *own,
            "PATH",
            "HOME",
        }
        env = {}
        for name, value in os.environ.items():
            if name in theirs:
                continue
            if any(fnmatchcase(name, pattern) for pattern in own):
                env[name] = value
            elif name.startswith("GIT_") or name in keys:
                continue
            elif not credentials.in_variable(name, value):
                env[name] = value
            elif _ROUTE.search(name) and "://" in value and not credentials.is_name(name):
                env[name] = credentials.without_any(value)
        return env

    def assign(
        self,
        run: RunView,
        tree: str,
        brief: str,
        read: tuple[Path, ...] = (),
        meanwhile: Callable[[], object] = lambda: None,
    ) -> Assignment:
        worktree, state = self.worktree, self._tracker.state
        self._sandboxes.follow_moves()
        self.secrets.add_logins(self.program.tokens(os.environ))
        worktree.restore(tree)
        temp.renew_folder(self.scratch)
        temp.renew(worktree)
        env = python.shield(self._environment(), worktree, self._setup.checkout, state.start.redirect_imports)
        if folder := self._role == "proposer" and state.config.proposer_folder:
            env[RESEARCHER_VARIABLE], read = folder, (*read, Path(folder))
        live_log = self._tracker.folder.live_log(run.attempt, self._stage)
        sandboxed = not self.program.capabilities.draws_points and bool(self._confinement.sandbox)

        def supervise(job: Job) -> Outcome:
            self._setup.pins.check()
            tmpdir = {"TMPDIR": str(temp.short(worktree))}
            disk = Disk(
                self._settings.disk, str(worktree.folder), self._settings.writable, self._settings.table
            )
            job = dataclasses.replace(
                job, env=job.env | tmpdir, live_log=str(live_log), secrets=self.secrets.values
            )
            job = self._confinement.confine(job, worktree, write=[self.scratch, worktree.git], read=read)
            try:
                outcome = self._supervisor.run(dataclasses.replace(job, disk=disk), meanwhile)
                self._filled_disk = outcome.ending == "disk"
                return outcome
            finally:
                temp.remove_short_link(worktree.folder)
                worktree.reclaim()

        return Assignment(
            run=run if self.program.capabilities.draws_points else _under_lock(run, self._monitor.lock),
            brief=self.secrets.redactor.hide_text(brief),
            seed=samples.seed(state, self._stage, run.attempt),
            worktree=worktree.path,
            scratch=self.scratch,
            env=env | {"PWD": str(worktree.path)},
            supervise=supervise,
            sandboxed=sandboxed,
            poll=self._monitor.poll_in_job,
            reviewing=self._role == "verifier",
        )

    def ask(
        self, assignment: Assignment, attempt: Attempt, edited: Callable[[], bool] = lambda: False
    ) -> Proposal | None:
        """None if it has to be asked again. Raises Halt if it needs a person first."""
        program, monitor = self.program, self._monitor
        # A sampler waits for nothing. It keeps the lock, so that each draw knows of every result before it.
        unlocked = nullcontext() if program.capabilities.draws_points else monitor.lock.released()
        try:
            with monitor.live_log(attempt.number, self._stage), unlocked:
                proposal = program.propose(assignment)
        except Exhausted as spent:
            if self._hand_over(
                attempt, events.Deferred(attempt.number, self._stage, cause="exhausted"), str(spent)
            ):
                return None
            raise
        self.secrets.add_logins(self.program.tokens(os.environ))  # which the job may have renewed
        redactor = self.secrets.redactor
        proposal.usage = program.priced(proposal.usage)
        proposal.log = redactor.hide(proposal.log)
        causes: dict[str, events.Cause] = {"unavailable": "try_later", "blocked": "blocked"}
        cause = causes.get(proposal.outcome) or machine_faults.retry_cause(
            attempt, proposal.reason, not self.worktree.path.exists()
        )
        # Only now, since an agent's login was in there.
        if self._filled_disk and proposal.outcome != "proposed":
            self._filled_disk = False
            self.worktree.discard()
        state = self._tracker.state
        quick = cause is None and proposal.doubts_provider and not edited()
        if assignment.reviewing and quick_failures.has_halted_on_review(state, attempt):
            quick = False
        if cause is None and not quick:
            if proposal.doubts_provider and proposal.outcome == "proposed":
                proposal.detail = ""  # the doubt was unfounded
            return proposal
        why = redactor.prose(proposal.detail)
        event = events.Deferred(
            attempt.number, self._stage, proposal.usage, cause or "try_later", proposal.retry_after, quick
        )
        last = (quick and quick_failures.is_last(state, attempt, event)) or (
            cause == "try_later" and quick_failures.has_paid_enough(state, attempt, event)
        )
        if self._hand_over(
            attempt, dataclasses.replace(event, cause="blocked") if last else event, why, proposal.log
        ):
            return None
        self._tracker.append(event, log=proposal.log, why=why)
        if last:
            raise Halt(self._role, halts.failed_quickly(event, why))
        if cause == "blocked":
            raise Halt(self._role, f"{why}\nNo attempt was used. Fix that, then `autoresearch resume`.")
        return None

    def _hand_over(self, attempt: Attempt, event: events.Deferred, why: str, log: bytes = b"") -> bool:
        """Give the attempt to another proposer, if there is one that can go on."""
        tracker = self._tracker
        if self._role != "proposer" or event.cause not in ("try_later", "blocked", "exhausted"):
            return False
        if not (successor := mix.successor(tracker.state, attempt, event.cause, event.wait, tracker.elapsed)):
            return False
        if not (known := tracker.state.standings.get(attempt.proposer)) or known.cause != event.cause:
            self._monitor.warn(halts.passed_over(self._settings.key, why))
        tracker.append(dataclasses.replace(event, successor=successor), log=log, why=why)
        return True


def new_worktree(setup: EvaluatorSetup, name: str) -> Worktree:
    return Worktree(setup.store, setup.folder.work / name, setup.linked, setup.folder.work)


def _under_lock(run: RunView, lock: LoopLock) -> RunView:
    """For a program that works without the lock, while another worker may be writing to the record."""
    functions: dict[str, Any] = {name: value for name, value in vars(run).items() if callable(value)}
    functions["guidance"] = lambda: list(run.guidance())
    guarded: dict[str, Any] = {name: lock.locked(each) for name, each in functions.items()}
    return dataclasses.replace(run, **guarded, past=list(run.past))
