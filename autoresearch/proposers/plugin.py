"""Wrappers for proposers that others wrote in Python. A mistake in one fails the attempt, and not the run."""

import dataclasses
import math
import time
import traceback
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

from autoresearch import shipped
from autoresearch.config import objective
from autoresearch.config.capabilities import Capabilities
from autoresearch.errors import Error, InputError
from autoresearch.evaluation.results import documents
from autoresearch.proposers.base import BaseProposer
from autoresearch.proposers.protocol import Assignment, Proposal, Propose
from autoresearch.util import files, units
from autoresearch.util.values import Failure

_OUTCOMES = ("proposed", "failed", "unavailable", "blocked")


class _LoopException(BaseException):
    """Carries an exception from `poll` or `supervise` past a plug-in's `except Exception`."""


class Plugin(BaseProposer):
    capabilities = Capabilities(runs_outside_code=True, reports_in="file")

    def __init__(self, settings: objective.Program, name: str, make: Callable[[], object]) -> None:
        super().__init__(settings)
        self._name = name
        self._inner = self._at_start(make)
        self.meters = getattr(self._inner, "meters", None)
        if not callable(getattr(self._inner, "propose", None)):
            raise InputError(f"{self._name} has no method `propose`. See {shipped.page('proposers')}.")

    def _at_start(self, step: Callable[[], Any]) -> Any:
        try:
            return step()
        except Error:
            raise
        except Exception as error:
            raise InputError(
                f"{self._name} cannot be used: {error!r}. Fix its settings, or install it again."
            ) from None

    def check(self, paths: Sequence[str], editable: Sequence[str], read: Callable[[str], bytes]) -> None:
        if hasattr(self._inner, "check"):
            self._at_start(lambda: self._inner.check(paths, editable, read))

    def propose(self, assignment: Assignment) -> Proposal:
        deadline = time.monotonic() + self.settings.timeout

        def poll() -> None:
            assignment.poll()
            if time.monotonic() > deadline:
                limit = units.show_seconds(self.settings.timeout)
                raise Failure("proposer_timeout", f"{self._name} ran past its `timeout` of {limit}.")

        try:
            guarded = dataclasses.replace(
                assignment, poll=_guarded(poll), supervise=_guarded(assignment.supervise)
            )
            return _checked(self._inner.propose(guarded))
        except _LoopException as carrier:
            if isinstance(cause := carrier.args[0], Failure):
                return Proposal("failed", cause.reason, cause.detail)
            raise cause from None
        except (Exception, SystemExit) as error:
            log = traceback.format_exc().encode(errors="backslashreplace")
            return Proposal("failed", "proposer_error", f"{self._name} failed: {error!r}", log=log)


class Function(Plugin):
    """A function that the caller passed. No record can hold one, so it is None after a plain `resume`."""

    capabilities = dataclasses.replace(Plugin.capabilities, sandbox_gap="function")

    def __init__(self, settings: objective.Program, function: Propose | None) -> None:
        name = settings.options.get("name")

        def propose(assignment: Assignment) -> Proposal | None:
            if function is None:
                remedy = "Go on from Python, with `autoresearch.resume(proposer=...)`."
                return Proposal(
                    "blocked", detail=f"The run's proposer is the Python function {name}. {remedy}"
                )
            answer = function(assignment)
            return Proposal(hypothesis=answer) if isinstance(answer, str) else answer

        as_plugin = SimpleNamespace(propose=propose, meters=getattr(function, "meters", None))
        super().__init__(settings, f"The function {name}", lambda: as_plugin)


def _guarded(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        try:
            return function(*arguments)
        except Exception as error:
            raise _LoopException(error) from None

    return call


def _checked(proposal: object) -> Proposal:
    """The proposal as it will be recorded. Raises if it cannot be."""
    proposal = Proposal() if proposal is None else proposal
    if not isinstance(proposal, Proposal) or proposal.outcome not in _OUTCOMES:
        raise TypeError("propose() must return None, or a Proposal with one of the four outcomes")
    texts = (proposal.detail, proposal.hypothesis, proposal.prediction, proposal.notes, *proposal.addresses)
    if not all(isinstance(each, str) for each in texts) or not isinstance(proposal.log, bytes):
        raise TypeError("a Proposal's `log` is bytes, and its other texts are strings")
    if not 0 <= (proposal.retry_after or 0) < math.inf:
        raise ValueError("`retry_after` is a number of seconds")
    files.canonical(dict(proposal.parameters))
    reason = "proposer_timeout" if proposal.reason == "proposer_timeout" else "proposer_error"
    return dataclasses.replace(
        proposal,
        reason=reason if proposal.outcome == "failed" else None,
        usage=documents.usage(proposal.usage, "the Proposal"),
    )
