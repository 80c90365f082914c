"""What a diff gives away about a gain. These are heuristics, tuned so that honest work is not vetoed."""

from autoresearch.rules.cheating.suspicion import Suspicion

__all__ = ["Suspicion"]
