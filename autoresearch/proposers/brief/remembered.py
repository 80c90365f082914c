"""The logbook and earlier runs' negative results, as a template gets them."""

from typing import Any

from autoresearch.proposers.brief import quoting
from autoresearch.proposers.memory import Memory, Negative


def of(memory: Memory) -> dict[str, Any]:
    return {
        "logbook": [
            {
                "id": each.id,
                "count": each.count,
                "recurred": each.recurred,
                "signature": quoting.inline(each.signature, 200),
                "example": quoting.inline(each.example, 200) if each.example not in each.signature else "",
                "cases": quoting.names(each.cases, 230),
                "failed": list(map(_attempt, each.failed)),
            }
            for each in memory.patterns
        ],
        "logbook_left_out": memory.patterns_left_out,
        "negatives": list(map(_attempt, memory.negatives)),
    }


def _attempt(attempt: Negative) -> dict[str, Any]:
    return {
        "verdict": attempt.verdict,
        "reason": quoting.reason(attempt.reason),
        "hypothesis": quoting.inline(attempt.hypothesis, 140),
    }
