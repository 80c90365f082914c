"""Somebody else's proposer. Its mistakes cost an attempt, and never the run."""

import dataclasses
import math
import time
import traceback
from collections.abc import Callable, Sequence
from typing import Any

from autoresearch import shipped
from autoresearch.config.capabilities import Capabilities
from autoresearch.errors import Error, InputError
from autoresearch.evaluation import documents
from autoresearch.proposers.base import BaseProposer
from autoresearch.proposers.protocol import Assignment, Proposal
from autoresearch.util import files, units
from autoresearch.util.values import Failure

_OUTCOMES = ("proposed", "failed", "unavailable", "blocked")


class _FromTheHost(BaseException):
    """Carries the host's own exception past a plug-in's `except Exception`."""


class Plugin(BaseProposer):
    capabilities = Capabilities(runs_outside_code=True)

    def __init__(self, name: str, make: Callable[[], object], timeout: float) -> None:
        self._name, self._timeout = name, timeout
        self._inner = self._at_start(make)
        self.meters: frozenset[str] | None = getattr(self._inner, "meters", None)
        if not callable(getattr(self._inner, "propose", None)):
            raise InputError(f"{self._name} has no method `propose`. See {shipped.page('plugins')}.")

    def _at_start(self, step: Callable[[], Any]) -> Any:
        try:
            return step()
        except Error:
            raise
        except Exception as error:
            raise InputError(
                f"{self._name} cannot be used: {error!r}. Mend its settings, or install it again."
            ) from None

    def check(self, paths: Sequence[str], editable: Sequence[str], read: Callable[[str], bytes]) -> None:
        if hasattr(self._inner, "check"):
            self._at_start(lambda: self._inner.check(paths, editable, read))

    def propose(self, assignment: Assignment) -> Proposal:
        deadline = time.monotonic() + self._timeout

        def poll() -> None:
            assignment.poll()
            if time.monotonic() > deadline:
                raise Failure(
                    "proposer_timeout",
                    f"{self._name} ran past its `timeout` of {units.show_seconds(self._timeout)}.",
                )

        try:
            guarded = dataclasses.replace(
                assignment, poll=_guarded(poll), supervise=_guarded(assignment.supervise)
            )
            return _checked(self._inner.propose(guarded))
        except _FromTheHost as carrier:
            if isinstance(cause := carrier.args[0], Failure):
                return Proposal("failed", cause.reason, cause.detail)
            raise cause from None
        except (Exception, SystemExit) as error:
            log = traceback.format_exc().encode(errors="backslashreplace")
            return Proposal("failed", "proposer_error", f"{self._name} failed: {error!r}", log=log)


def _guarded(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        try:
            return function(*arguments)
        except Exception as error:
            raise _FromTheHost(error) from None

    return call


def _checked(proposal: object) -> Proposal:
    """Raises for what could not be recorded."""
    proposal = Proposal() if proposal is None else proposal
    if not isinstance(proposal, Proposal) or proposal.outcome not in _OUTCOMES:
        raise TypeError("propose() must return None, or a Proposal with one of the four outcomes")
    texts = (proposal.detail, proposal.hypothesis, proposal.prediction, *proposal.addresses)
    if not all(isinstance(each, str) for each in texts) or not isinstance(proposal.log, bytes):
        raise TypeError("a Proposal's `log` is bytes, and its prose is text")
    if not 0 <= (proposal.retry_after or 0) < math.inf:
        raise ValueError("`retry_after` is a number of seconds")
    files.canonical(dict(proposal.parameters))
    reason = "proposer_timeout" if proposal.reason == "proposer_timeout" else "proposer_error"
    return dataclasses.replace(
        proposal,
        reason=reason if proposal.outcome == "failed" else None,
        usage=documents.usage(proposal.usage, "the Proposal"),
    )
