"""Ask the model, and give it one chance to mend its reply."""

import os
from collections.abc import Callable, Mapping, Sequence

from autoresearch.config import keypaths, objective
from autoresearch.config.capabilities import Capabilities
from autoresearch.errors import InputError
from autoresearch.proposers import replies
from autoresearch.proposers.base import BaseProposer
from autoresearch.proposers.llm import blocks, endpoint, prompt, sources, transport
from autoresearch.proposers.llm.answers import Answer
from autoresearch.proposers.llm.chat import Chat
from autoresearch.proposers.llm.draft import Draft
from autoresearch.proposers.llm.problems import NoAnswer, Unusable
from autoresearch.proposers.protocol import Assignment, Proposal, no_tokens


class Llm(BaseProposer):
    capabilities = Capabilities(
        starts_programs=False, sees_editable_files=True, reviews=True, always_spends=True
    )
    meters = frozenset({"tokens"})

    def __init__(self, settings: objective.Program) -> None:
        self._settings, self._role = settings, settings.role

    def credentials(self, env: Mapping[str, str]) -> list[str]:
        return [self._settings.api_key_env or "OPENAI_API_KEY"]

    def probe(self, env: Mapping[str, str]) -> tuple[str, bool] | None:
        if not self._settings.base_url:
            return None
        server = endpoint.resolve(self._settings, env)
        if not (trouble := transport.probe(server)):
            return (
                f"A server listens at {server.url}. The {self._role}'s model and key were not tried.",
                False,
            )
        said = trouble.detail if trouble.detail.endswith((".", "?")) else f"{trouble.detail}."
        advice = f"Start the server, or correct `base_url` under [{self._role}]."
        return f"{said} {advice}" if trouble.kind == "unavailable" else said, True

    def check(self, paths: Sequence[str], editable: Sequence[str], read: Callable[[str], bytes]) -> None:
        endpoint.resolve(self._settings, os.environ)
        for name in ("model", "messages"):
            if name in self._settings.options:
                raise InputError(
                    f"autoresearch sets `{name}` itself. Remove it from `options` under [{self._role}]."
                )
        if self._role == "proposer":
            sources.check(editable, read)

    def propose(self, assignment: Assignment) -> Proposal:
        try:
            # A resumed run may have another environment than the one that was checked.
            chat = Chat(self._settings, endpoint.resolve(self._settings, assignment.env), assignment.poll)
        except InputError as error:
            return Proposal("blocked", detail=str(error), usage=no_tokens())
        proposal = Proposal()
        try:
            (_review if assignment.reviewing else _edit)(chat, assignment, proposal)
        except Unusable as problem:
            _fail(proposal, f"The model's reply could not be used. {problem.detail}")
        except NoAnswer as problem:
            _unanswered(proposal, problem, assignment.reviewing)
        proposal.usage, proposal.log = chat.usage, chat.log
        return proposal


def _edit(chat: Chat, assignment: Assignment, proposal: Proposal) -> None:
    run = assignment.run
    shown = sources.gather(assignment.worktree, run.editable)
    known = {*run.paths, *keypaths.files(run.mutable), *(path.rpartition("/")[2] for path in shown)}

    def take(answer: Answer, earlier: Unusable | None) -> None:
        reply = blocks.Reply()
        try:
            blocks.parse(answer.text, known, reply)
        finally:
            _account(proposal, "\n".join(reply.prose))
            _check_whole(answer)  # the cause, where the parser saw only its effect
        edits = [edit for edit in reply.edits if not prompt.is_example(edit)]
        try:
            Draft(assignment, shown, earlier.doubted if earlier else None).apply(edits)
        except OSError as error:  # the host takes nothing from the worktree of a failed proposal
            _fail(proposal, f"The edits could not be written: {error.strerror}.")

    _converse(chat, prompt.opening(assignment, shown), take, prompt.EDIT_AGAIN)


def _review(chat: Chat, assignment: Assignment, proposal: Proposal) -> None:
    def take(answer: Answer, earlier: Unusable | None) -> None:
        proposal.reply = answer.text.strip()
        vetoes = replies.verdict(proposal.reply)
        if not vetoes:  # a pass that was cut off may be a thought on the way to a veto
            _check_whole(answer)
        if vetoes is None:
            raise Unusable("The reply has no verdict.")

    _converse(chat, assignment.brief, take, prompt.VERDICT_AGAIN)


def _converse(chat: Chat, opening: str, take: Callable[[Answer, Unusable | None], None], again: str) -> None:
    # No system message, since some chat templates have no place for one.
    messages = [{"role": "user", "content": opening}]
    answer = chat.ask(messages)
    try:
        return take(answer, None)
    except Unusable as problem:
        first = problem
    chat.note("sent back", first.detail)
    messages += [
        {"role": "assistant", "content": prompt.echo(answer.text, answer.cut_off)},
        {"role": "user", "content": f"{first.detail}\n\n{again}"},
    ]
    try:
        answer = chat.ask(messages)
    except NoAnswer as problem:
        if problem.kind == "too_long":  # the reply's doing: the prompt alone did fit
            raise Unusable(f"{first.detail}\nThe context had no room for a repair.") from problem
        raise
    return take(answer, first)


def _check_whole(answer: Answer) -> None:
    if answer.cut_off:
        where = "by a content filter" if answer.finish == "content_filter" else "at the token limit"
        raise Unusable(f"The reply was cut off {where}. Keep it short, and the reasoning before it too.")
    if not answer.text.strip():
        raise Unusable(
            "The reply has reasoning, but no answer after it." if answer.reasoned else "The reply is empty."
        )


def _account(proposal: Proposal, prose: str) -> None:
    """A repair often holds only an apology and the edits, and then the first account stands."""
    hypothesis, prediction = replies.account(prose)
    if replies.labelled(prose, "hypothesis") or not proposal.hypothesis:
        proposal.hypothesis = hypothesis
    proposal.prediction = prediction or proposal.prediction
    proposal.addresses = replies.addresses(prose) or proposal.addresses


def _unanswered(proposal: Proposal, problem: NoAnswer, reviewing: bool) -> None:
    proposal.detail = problem.detail
    if problem.kind == "unavailable":
        proposal.outcome, proposal.retry_after = "unavailable", problem.retry_after
    elif problem.kind == "blocked":
        proposal.outcome = "blocked"
    elif problem.kind == "too_long" and not reviewing:  # the next candidate's diff may well fit
        proposal.outcome = "blocked"
        proposal.detail += (
            "\nThe prompt does not fit. Give the server a larger context; or start a new run with another "
            "model, a lower `options.max_tokens`, or less in `mutable` and `context`."
        )
    else:
        _fail(proposal, problem.detail, "proposer_timeout" if problem.kind == "timeout" else "proposer_error")


def _fail(proposal: Proposal, detail: str, reason: str = "proposer_error") -> None:
    proposal.outcome, proposal.reason, proposal.detail = "failed", reason, detail
