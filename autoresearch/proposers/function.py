"""A Python function as the proposer. It is guarded as a plug-in is."""

from autoresearch.config import objective
from autoresearch.proposers.protocol import Assignment, Proposal, Propose


class Function:
    def __init__(self, function: Propose | None, settings: objective.Program) -> None:
        """No record can hold a function, so a controller that was not given it has None."""
        self._function, self._name = function, settings.options.get("name")
        self.meters: frozenset[str] | None = getattr(function, "meters", None)

    def propose(self, assignment: Assignment) -> Proposal | None:
        if self._function is None:
            detail = (
                f"The run's proposer is the Python function {self._name}. "
                "Go on from Python, with `autoresearch.resume(proposer=...)`."
            )
            return Proposal("blocked", detail=detail)
        answer = self._function(assignment)
        return Proposal(hypothesis=answer) if isinstance(answer, str) else answer
