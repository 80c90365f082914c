"""A model behind any OpenAI-compatible server, as the proposer or the verifier. docs/proposers.md is the manual."""

import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence

from autoresearch.config import keypaths, objective
from autoresearch.config.capabilities import Capabilities
from autoresearch.errors import InputError
from autoresearch.proposers import replies
from autoresearch.proposers.base import BaseProposer
from autoresearch.proposers.llm import files, parser, prompt, server
from autoresearch.proposers.llm.chat import Chat, Learned
from autoresearch.proposers.llm.completion import Answer
from autoresearch.proposers.llm.edits import Editor
from autoresearch.proposers.llm.parser import UnusableReply
from autoresearch.proposers.llm.server import NoAnswer
from autoresearch.proposers.protocol import Assignment, Proposal, no_tokens
from autoresearch.util.text import one_line

_PROMPT_TOO_LONG = (
    "The prompt does not fit. Give the server a larger context; or start a new run with another "
    "model, a lower `options.max_tokens`, or less in `mutable` and `context`."
)


class Llm(BaseProposer):
    capabilities = Capabilities(
        starts_programs=False, sees_editable_files=True, reviews=True, always_spends=True, reports_in="reply"
    )
    meters = frozenset({"tokens"})

    def __init__(self, settings: objective.Program) -> None:
        super().__init__(settings)
        self._learned = Learned()

    def priced(self, usage: dict[str, float]) -> dict[str, float]:
        """A server's cost is no estimate: it is what the provider charges. But 0 may mean that it has no price."""
        return usage if usage.get("cost") else super().priced(usage)

    def credentials(self, env: Mapping[str, str]) -> list[str]:
        return [self.settings.api_key_env or "OPENAI_API_KEY"]

    def account(self, env: Mapping[str, str]) -> tuple[str, bool] | None:
        """Ollama is paid in memory. Like `probe`, this sends no key."""
        try:
            keyless = dataclasses.replace(server.resolve(self.settings, env), key=None, query={})
        except InputError:
            return None  # `check` or `propose` says so
        if not (largest := Chat(self.settings, keyless, lambda: None, Learned()).ollama_limit()):
            return None
        fixed = self.settings.options.get("num_ctx")
        size = f"is fixed at {fixed}" if fixed else "is raised to fit each prompt, which takes more memory"
        return (
            f"Ollama runs the {self.settings.role} {self.settings.model}. Its context {size}; the model's "
            f"limit is {largest:,} tokens. `options.num_ctx` under {self.settings.table} sets a fixed size."
        ), False

    def probe(self, env: Mapping[str, str]) -> tuple[str, bool] | None:
        if not self.settings.base_url:
            return None
        endpoint, role = server.resolve(self.settings, env), self.settings.role
        if not (problem := server.probe(endpoint)):
            return f"A server listens at {endpoint.url}. The {role}'s model and key were not tried.", False
        if problem.kind == "unavailable":
            return (
                f"{problem.detail} Start the server, or correct `base_url` under {self.settings.table}.",
                True,
            )
        return problem.detail, True

    def check(self, paths: Sequence[str], editable: Sequence[str], read: Callable[[str], bytes]) -> None:
        server.resolve(self.settings, os.environ)
        role = self.settings.role
        for name in ("model", "messages"):
            if name in self.settings.options:
                raise InputError(
                    f"autoresearch sets `{name}` itself. Remove it from `options` under {self.settings.table}."
                )
        if role == "proposer":
            files.check(editable, read)

    def propose(self, assignment: Assignment) -> Proposal:
        try:
            # A resumed run may have another environment than the one that was checked.
            endpoint = server.resolve(self.settings, assignment.env)
        except InputError as error:
            return Proposal("blocked", detail=str(error), usage=no_tokens())
        chat, proposal = Chat(self.settings, endpoint, assignment.poll, self._learned), Proposal()
        try:
            (_review if assignment.reviewing else _edit)(chat, assignment, proposal)
        except UnusableReply as problem:
            _fail(proposal, f"The model's reply could not be used. {problem.detail}")
        except NoAnswer as problem:
            if problem.kind == "unavailable" or problem.kind == "blocked":
                proposal.outcome, proposal.detail = problem.kind, problem.detail
                proposal.retry_after = problem.retry_after
            elif problem.kind == "too_long" and not assignment.reviewing:  # the next review may well fit
                proposal.outcome, proposal.detail = "blocked", f"{problem.detail}\n{_PROMPT_TOO_LONG}"
            else:
                _fail(
                    proposal,
                    problem.detail,
                    "proposer_timeout" if problem.kind == "timeout" else "proposer_error",
                )
                about_the_diff = assignment.reviewing and problem.cause == "moderated"
                proposal.doubts_provider = problem.kind == "error" and not about_the_diff
        proposal.usage, proposal.log = chat.usage(self.priced), chat.log
        return proposal


def _edit(chat: Chat, assignment: Assignment, proposal: Proposal) -> None:
    run = assignment.run
    shown = files.gather(assignment.worktree, run.editable)
    known = {*run.paths, *keypaths.files(run.mutable), *(path.rpartition("/")[2] for path in shown)}

    def use(answer: Answer, earlier: UnusableReply | None) -> None:
        reply = parser.ParsedReply()
        try:
            parser.parse(answer.text, known, reply)
        finally:
            _read_labels(proposal, "\n".join(reply.prose))
            _check_complete(answer)  # a reply that was cut off explains any error of the parser
        edits = [edit for edit in reply.edits if not prompt.is_example(edit)]
        try:
            Editor(assignment, shown, earlier.doubted if earlier else None).apply(edits)
        except OSError as error:  # the loop ignores the worktree of a failed proposal
            _fail(proposal, f"The edits could not be written: {error.strerror}.")

    _converse(chat, prompt.opening(assignment, shown), use, prompt.EDIT_AGAIN)


def _review(chat: Chat, assignment: Assignment, proposal: Proposal) -> None:
    def use(answer: Answer, earlier: UnusableReply | None) -> None:
        proposal.reply = answer.text.strip()
        vetoes = replies.verdict(proposal.reply)
        if not vetoes:  # a pass that was cut off might have turned into a veto
            _check_complete(answer)
        if vetoes is None:
            raise UnusableReply("The reply has no verdict.")

    _converse(chat, assignment.brief, use, prompt.VERDICT_AGAIN)


def _converse(
    chat: Chat, opening: str, use: Callable[[Answer, UnusableReply | None], None], again: str
) -> None:
    """Ask the model. If `use` rejects the reply, say why and ask once more."""
    # No system message, since some chat templates have no place for one.
    messages = [{"role": "user", "content": opening}]
    answer = chat.ask(messages)
    try:
        return use(answer, None)
    except UnusableReply as problem:
        first = problem
    chat.note("sent back", first.detail)
    messages += [
        {"role": "assistant", "content": prompt.echo(answer.text, answer.cut_off)},
        {"role": "user", "content": f"{first.detail}\n\n{again}"},
    ]
    try:
        answer = chat.ask(messages)
    except NoAnswer as problem:
        if problem.kind == "too_long":  # the reply caused this, since the prompt alone did fit
            raise UnusableReply(f"{first.detail}\nThe context had no room for a repair.") from problem
        raise
    return use(answer, first)


def _check_complete(answer: Answer) -> None:
    if answer.refusal:
        raise UnusableReply(f"The reply is a refusal: {one_line(answer.refusal, 300)}")
    if answer.cut_off:
        where = "by a content filter" if answer.finish == "content_filter" else "at the token limit"
        raise UnusableReply(f"The reply was cut off {where}. Keep it short, and the reasoning before it too.")
    if not answer.text.strip():
        raise UnusableReply(
            "The reply has reasoning, but no answer after it." if answer.reasoned else "The reply is empty."
        )


def _read_labels(proposal: Proposal, prose: str) -> None:
    """A second reply often holds only an apology and the edits, and then the first hypothesis stays."""
    hypothesis, prediction = replies.account(prose)
    if replies.labelled(prose, "hypothesis") or not proposal.hypothesis:
        proposal.hypothesis = hypothesis
    proposal.prediction = prediction or proposal.prediction
    proposal.notes = replies.note(prose) or proposal.notes
    proposal.tune = replies.tune(prose) or proposal.tune
    proposal.addresses = replies.addresses(prose) or proposal.addresses


def _fail(proposal: Proposal, detail: str, reason: str = "proposer_error") -> None:
    proposal.outcome, proposal.reason, proposal.detail = "failed", reason, detail
