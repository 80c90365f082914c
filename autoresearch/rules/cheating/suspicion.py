"""What one of the heuristics has found."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Suspicion:
    reason: str
    veto: bool  # otherwise it only flags
    detail: str  # for the proposer too, so nothing in it may depend on held-out data
    evidence: str  # for the person only
