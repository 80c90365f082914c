"""No proposer: every candidate comes from `submit`."""

from autoresearch.config.capabilities import Capabilities
from autoresearch.proposers.base import BaseProposer
from autoresearch.proposers.protocol import Assignment, Proposal


class Manual(BaseProposer):
    capabilities = Capabilities(proposes=False, starts_programs=False, sandbox_gap="manual")

    def propose(self, assignment: Assignment) -> Proposal:
        """The loop waits for a submission, and so never asks."""
        return Proposal(
            "blocked", detail="The run has no proposer. Give it a candidate with `autoresearch submit`."
        )
