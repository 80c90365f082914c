"""The template variables about cases on dev: why the parent's fail, and which an attempt fixed or broke."""

from typing import Any

from autoresearch.decision import causes
from autoresearch.proposers.brief import quoting
from autoresearch.proposers.run_view import RunView

_CAUSES = 6


def of_parent(run: RunView) -> dict[str, Any]:
    failing = run.failing()
    shown = causes.commonest(failing)[:_CAUSES]
    return {
        "causes": [
            {
                "count": len(each.cases),
                "example": quoting.inline(each.example, 300),
                "cases": quoting.names(each.cases, 230),
            }
            for each in shown
        ],
        "causes_left_out": len(failing) - sum(len(each.cases) for each in shown),
    }


def of_attempt(run: RunView, number: int) -> dict[str, Any]:
    changes = run.changes(number)
    return {
        "now_pass": quoting.names(changes.now_pass, 230),
        "now_fail": quoting.names(changes.now_fail, 230),
        "beyond_noise": changes.beyond_noise,
    }
