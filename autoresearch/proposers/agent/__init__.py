"""The user's own coding agent as the proposer or the verifier. How they differ is all in presets.toml."""

import dataclasses
import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence

from autoresearch.config import credentials, objective, secrets
from autoresearch.config.capabilities import Capabilities
from autoresearch.errors import InputError
from autoresearch.process.job import Job, Outcome
from autoresearch.proposers import replies
from autoresearch.proposers.agent import accounts, grants, homes, launch, litter, presets, reading, troubles
from autoresearch.proposers.base import BaseProposer
from autoresearch.proposers.protocol import Assignment, Proposal, no_tokens, reason_for
from autoresearch.util import text


class Agent(BaseProposer):
    capabilities = Capabilities(reviews=True, always_spends=True)

    def __init__(self, settings: objective.Program) -> None:
        assert settings.agent
        self._settings, self._name = settings, settings.agent
        self._role = settings.role
        self._preset = presets.named(self._name, self._role)
        self.meters: frozenset[str] | None = frozenset(self._preset.meters)
        self._assignment: Assignment | None = None

    def check(self, paths: Sequence[str], editable: Sequence[str], read: Callable[[str], bytes]) -> None:
        if lack := self._lack(dict(os.environ), paths):
            raise InputError(lack)
        if getattr(self._settings, "tries", None) and not self._preset.runs_commands:
            raise InputError(f"{self._name} runs no commands, so `tries` has no use; remove it.")

    def account(self, env: Mapping[str, str]) -> tuple[str, bool]:
        """Who pays, and whether a variable overrides a login."""
        found = self._account(env)
        return found.words, found.warns

    def credentials(self, env: Mapping[str, str]) -> list[str]:
        """Patterns for the names of the variables that it needs."""
        return self._account(env).credentials

    def readable(self, env: Mapping[str, str]) -> list[str]:
        """The real paths of the credential stores that it needs, and has no copy of."""
        return self._account(env).readable

    def tokens(self, env: Mapping[str, str]) -> Iterator[str]:
        """Those that the agents' logins hold now."""
        for content in map(secrets.read_settings, homes.stores(env)):
            renewable = (
                each
                for _, grant in grants.find(grants.parse(os.fsencode(content)))
                for each in grants.both(grant)
            )
            yield from (*renewable, *credentials.values(content))

    def _account(self, env: Mapping[str, str]) -> accounts.Account:
        return accounts.find(self._name, self._preset, self._settings, env)

    def _lack(self, env: dict[str, str], paths: Sequence[str]) -> str | None:
        preset = self._preset
        if not shutil.which(self._name, path=env.get("PATH")):
            return f"The {self._role} {self._name} is not on PATH. Install it with `{preset.install}`."
        if preset.needs_one_of and not (self._settings.model or self._settings.args):
            found = (
                env.get(each[1:]) if each[0] == "$" else each in paths or homes.expand(each, env).exists()
                for each in preset.needs_one_of
            )
            if not any(found):
                return f"The {self._role} {self._name} has no model and no key. {preset.login}"
        return None

    def propose(self, assignment: Assignment) -> Proposal:
        if lack := self._lack(assignment.env, assignment.run.paths):
            return Proposal("blocked", detail=lack, usage=no_tokens())
        job = launch.prepare(self._name, self._preset, self._settings, assignment)
        self._assignment = assignment
        entry = self._account(assignment.env).entry
        with homes.lend(self._preset.home, assignment, entry) as (env, access, login):
            job = dataclasses.replace(job, env=job.env | env, access=access)
            outcome = assignment.supervise(job)
        self.tidy()
        self._assignment = None
        said = reading.read(self._preset.output, outcome, assignment.scratch)
        if trouble := login.trouble:
            detail = f"The login of the {self._role} {self._name} {trouble}. If it has lapsed: {self._preset.login}"
            return Proposal("blocked", detail=detail, usage=said.usage, log=outcome.log)
        return self._conclude(job, outcome, said, login.hindered)

    def tidy(self) -> None:
        """The host calls it before a try, too."""
        if self._assignment:
            litter.clear(self._preset.litter, self._assignment)

    def _conclude(self, job: Job, outcome: Outcome, said: reading.Report, hindered: bool) -> Proposal:
        proposal = Proposal(usage=said.usage, log=outcome.log)
        if outcome.succeeded and not said.error:
            proposal.reply = said.reply
            proposal.hypothesis, proposal.prediction = replies.account(said.reply)
            proposal.addresses = replies.addresses(said.reply)
            return proposal

        who = f"The {self._role} {self._name}"
        gave_up = outcome.ending == "not_started" or (outcome.ending == "exited" and outcome.status >= 0)
        # Until a model has answered, whatever was printed is the program's own, and not a quotation.
        never_began = gave_up and not said.answered and not said.error
        error = text.last_lines(outcome.log) if never_began else said.error
        trouble = troubles.classify(error) if gave_up or outcome.ending == "timeout" else None
        quoted = f"It said: {text.one_line(error, 600)}"
        if trouble == "busy":
            proposal.outcome, proposal.detail = "unavailable", f"{who} cannot use its model now. {quoted}"
            proposal.retry_after = troubles.wait(error, said.resets_at)
        elif trouble == "login" and hindered:
            proposal.outcome, proposal.retry_after = "unavailable", 1.0
            proposal.detail = f"{who} needs a token that another job or session renews. {quoted}"
        elif trouble:
            remedy = {
                "login": f"is not logged in, or its key was rejected. {self._preset.login}",
                "credit": "has no credit left. Add some to its account.",
                "model": f"has no model that it can use. Check `model` under [{self._role}], and its login. "
                + self._preset.login,
            }
            proposal.outcome, proposal.detail = "blocked", f"{who} {remedy[trouble]}\n{quoted}"
        elif never_began:  # no later attempt would fare better
            proposal.outcome = "blocked"
            proposal.detail = outcome.with_last_lines(
                f"{who} {outcome.explain(job)} before it asked its model. Check its own settings, and `args` "
                f"under [{self._role}]. Version {self._preset.tried} is known to work."
            )
        else:
            proposal.outcome, proposal.reason = "failed", reason_for(outcome)
            ended = f"{who} {'gave up' if outcome.succeeded else outcome.explain(job)}."
            proposal.detail = f"{ended} {quoted}" if error else outcome.with_last_lines(ended)
        if proposal.outcome != "failed" and not said.answered:
            proposal.usage = said.usage or no_tokens()
        return proposal
