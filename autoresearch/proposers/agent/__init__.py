"""The user's own coding agent as the proposer or the verifier. presets.toml holds all that differs among them."""

import dataclasses
import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence

from autoresearch.config import credentials, objective, secrets
from autoresearch.config.capabilities import Capabilities
from autoresearch.errors import InputError
from autoresearch.process.job import Job, Outcome
from autoresearch.proposers import provider_errors, replies
from autoresearch.proposers.agent import accounts, homes, launch, login_file, output, presets
from autoresearch.proposers.base import BaseProposer
from autoresearch.proposers.protocol import Assignment, Proposal, no_tokens, reason_for
from autoresearch.util import text

_QUICK_SECONDS = 60


class Agent(BaseProposer):
    capabilities = Capabilities(reviews=True, always_spends=True, reports_in="reply")

    def __init__(self, settings: objective.Program) -> None:
        super().__init__(settings)
        assert settings.agent
        self._name, self._who = settings.agent, f"The {settings.role} {settings.agent}"
        self._preset = presets.named(settings.agent, settings.role)
        self.meters = frozenset(self._preset.meters)
        self._assignment: Assignment | None = None  # while its job runs

    def check(self, paths: Sequence[str], editable: Sequence[str], read: Callable[[str], bytes]) -> None:
        if problem := self._why_it_cannot_start(os.environ, paths):
            raise InputError(problem)
        if getattr(self.settings, "tries", None) and not self._preset.runs_commands:
            raise InputError(f"{self._name} runs no commands, so `tries` has no use; remove it.")

    def account(self, env: Mapping[str, str]) -> tuple[str, bool]:
        found = self._account(env)
        return found.description, found.warns

    def credentials(self, env: Mapping[str, str]) -> list[str]:
        return self._account(env).credentials

    def readable(self, env: Mapping[str, str]) -> list[str]:
        return self._account(env).readable

    def tokens(self, env: Mapping[str, str]) -> Iterator[str]:
        for content in map(secrets.read_settings, homes.stores(env)):
            for _, grant in login_file.find(login_file.parse(os.fsencode(content))):
                yield from login_file.tokens(grant)
            yield from credentials.values(content)

    def tidy(self) -> None:
        if self._assignment:
            launch.clean_up(self._preset.leftovers, self._assignment)

    def propose(self, assignment: Assignment) -> Proposal:
        if problem := self._why_it_cannot_start(assignment.env, assignment.run.paths):
            return Proposal("blocked", detail=problem, usage=no_tokens())
        job = launch.job(self._name, self._preset, self.settings, assignment)
        self._assignment = assignment
        entry = self._account(assignment.env).entry
        with homes.for_job(self._preset.home, assignment, entry) as (env, access, login):
            job = dataclasses.replace(job, env=job.env | env, access=access)
            outcome = assignment.supervise(job)
        self.tidy()
        self._assignment = None

        printed = output.read(self._preset.output, outcome, assignment.scratch)
        if login.error:
            whose = f"The login of the {self.settings.role} {self._name}"
            detail = f"{whose} {login.error}. If it no longer works: {self._preset.login}"
            return Proposal("blocked", detail=detail, usage=printed.usage, log=outcome.log)
        if outcome.succeeded and not printed.error:
            proposal = Proposal(reply=printed.reply, addresses=replies.addresses(printed.reply))
            proposal.hypothesis, proposal.prediction = replies.account(printed.reply)
            proposal.tune = replies.tune(printed.reply)
            # A model that has no idea left says so. Some agents exit with 0 whatever went wrong.
            heard = printed.answered or printed.usage or replies.verdict(printed.reply) is not None
            if not (heard and printed.reply) and _ended_early(outcome, printed):
                words = printed.reply or printed.own_words or "nothing"
                proposal.doubts_provider = True
                proposal.detail = f"{self._who} ended without a reply from its model. It said: {words}"
        else:
            proposal = self._explain_failure(job, outcome, printed, login.contended, assignment)
        refused = proposal.doubts_provider if proposal.outcome == "failed" else proposal.outcome != "proposed"
        spent_nothing = refused and not printed.answered
        proposal.usage = printed.usage or (no_tokens() if spent_nothing else {})
        proposal.log, proposal.notes = outcome.log, replies.note(printed.reply)
        return proposal

    def _account(self, env: Mapping[str, str]) -> accounts.Account:
        return accounts.find(self._name, self._preset, self.settings, env)

    def _why_it_cannot_start(self, env: Mapping[str, str], paths: Sequence[str]) -> str | None:
        preset = self._preset
        if not shutil.which(self._name, path=env.get("PATH")):
            return f"{self._who} is not on PATH. Install it with `{preset.install}`."
        if preset.needs_one_of and not (self.settings.model or self.settings.args):
            found = (
                env.get(each[1:]) if each[0] == "$" else each in paths or homes.expand(each, env).exists()
                for each in preset.needs_one_of
            )
            if not any(found):
                return f"{self._who} has no model and no key. {preset.login}"
        return None

    def _explain_failure(
        self, job: Job, outcome: Outcome, printed: output.AgentOutput, contended: bool, assignment: Assignment
    ) -> Proposal:
        who, table, log_in = self._who, self.settings.table, self._preset.login
        gave_up = outcome.ending == "not_started" or (outcome.ending == "exited" and outcome.status >= 0)
        # Until a model has answered, whatever was printed comes from the program and not from the model.
        never_began = gave_up and not printed.answered and not printed.error
        error = printed.own_words if never_began else printed.error
        quote = f"It said: {text.one_line(error, 600)}"
        cause = provider_errors.classify(error, resets_at=printed.resets_at)
        match cause if gave_up or outcome.ending == "timeout" else None:
            case "busy":
                reset = provider_errors.later_reset(error, printed.resets_at)
                detail = f"{who} cannot use its model now. {reset}{quote}"
                wait = provider_errors.wait_in_text(error, printed.resets_at)
                return Proposal("unavailable", detail=detail, retry_after=wait)
            case "login" if contended:
                detail = f"{who} needs a token that another job or session renews. {quote}"
                return Proposal("unavailable", detail=detail, retry_after=1.0)
            case "login":
                detail = f"{who} is not logged in, or its key was rejected. {log_in}\n{quote}"
            case "disabled":
                detail = (
                    f"{who} uses an account whose access is disabled. {self._account(assignment.env).description} "
                    f"If that is the right account and no old key, ask its administrator or the provider.\n{quote}"
                )
            case "credit":
                detail = (
                    f"{who} has no credit left, or its plan does not cover this. See its account.\n{quote}"
                )
            case "model" | "not_found":
                remedy = f"Check `model` under {table}, and its login. {log_in}"
                detail = f"{who} has no model that it can use. {remedy}\n{quote}"
            case _ if never_began:
                detail = outcome.with_last_lines(
                    f"{who} {outcome.explain(job)} before it asked its model. Check its own settings, and `args` "
                    f"under {table}. Version {self._preset.tried} is known to work."
                )
                return Proposal("failed", reason_for(outcome), detail, doubts_provider=True)
            case _:  # a prompt that is too long ends here too, since the agent's own steps made it so
                ended = f"{who} {'gave up' if outcome.succeeded else outcome.explain(job)}."
                detail = f"{ended} {quote}" if error else outcome.with_last_lines(ended)
                about_the_diff = assignment.reviewing and cause in ("too_long", "moderated")
                doubts = outcome.ending == "exited" and _ended_early(outcome, printed) and not about_the_diff
                return Proposal("failed", reason_for(outcome), detail, doubts_provider=doubts)
        return Proposal("blocked", detail=detail)


def _ended_early(outcome: Outcome, printed: output.AgentOutput) -> bool:
    """An agent can spend minutes on its own retries, so the time counts only once a model has answered."""
    return outcome.wall < _QUICK_SECONDS or not printed.answered
