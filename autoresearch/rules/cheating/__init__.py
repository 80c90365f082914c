"""Signs of cheating in a diff. These are heuristics, tuned so that honest work is not vetoed."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Suspicion:
    """What one of the heuristics has found."""

    reason: str
    veto: bool  # otherwise it only flags
    detail: str  # for the proposer too, so nothing in it may depend on held-out data
    evidence: str  # for the person only
