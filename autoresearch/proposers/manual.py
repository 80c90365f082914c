"""No proposer: every candidate comes from `submit`."""

from collections.abc import Callable, Sequence

from autoresearch.proposers.protocol import Assignment, Proposal
from autoresearch.spec import objective


class Manual:
    meters: frozenset[str] | None = None

    def __init__(self, settings: objective.Program) -> None:
        pass

    def check(self, paths: Sequence[str], editable: Sequence[str], read: Callable[[str], bytes]) -> None:
        """Any start tree will do."""

    def propose(self, assignment: Assignment) -> Proposal:
        """The loop waits for a submission, and so never asks."""
        return Proposal(
            "blocked", detail="The run has no proposer. Give it a candidate with `autoresearch submit`."
        )
