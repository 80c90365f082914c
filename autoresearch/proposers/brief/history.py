"""The template variables about the past: this run's attempts, the logbook, and earlier runs."""

from itertools import islice, zip_longest
from typing import Any

from autoresearch.proposers.brief import causes, quoting
from autoresearch.proposers.memory import Memory, Negative
from autoresearch.proposers.run_view import Past, RunView

_RECENT, _LINEAGE, _GROUPS, _IDEAS = 10, 12, 10, 40
_DIGESTED = 200  # the digest covers this many of the latest attempts, and only counts the older ones


def of_run(run: RunView) -> dict[str, Any]:
    """However many attempts there are, the texts of only a bounded number are read."""
    lineage: list[Past] = []
    number = run.parent if run.past else 0
    while number and len(lineage) < _LINEAGE:
        lineage.append(run.find(number))
        number = lineage[-1].parent or 0
    candidates = run.past[max(len(run.past) - _DIGESTED, 1) :]
    # The tuner's draws would crowd out the ideas, so the attempt that they tune sums them up.
    draws, ideas = (
        [each for each in candidates if each.tunes],
        [each for each in candidates if not each.tunes],
    )
    older = [each for each in ideas[:-_RECENT] if each.verdict != "kept" and not each.kept_with]
    digest = _digest(run, older)
    unseen = max(len(run.past) - _DIGESTED - 1, 0)
    unseen_keeps = run.keeps - sum(each.verdict == "kept" for each in candidates) if unseen else 0
    return {
        "lineage": [_outline(run, each, 200) for each in reversed(lineage)],
        "lineage_left_out": run.find(number).depth if number else 0,
        "recent": [_in_full(run, each) | _tuning(run, each, draws) for each in ideas[-_RECENT:]],
        "digest": digest,
        "digest_left_out": unseen - unseen_keeps + len(older) - sum(group["attempts"] for group in digest),
    }


def _outline(run: RunView, past: Past, limit: int) -> dict[str, Any]:
    return {
        "number": past.number,
        "verdict": past.verdict,
        "reason": quoting.reason(past.reason),
        "score": past.score,
        "submitted": past.submitted,
        "proposer": past.proposer,
        "unconfirmed": past.unconfirmed,
        "kept_with": past.kept_with,
        "paths": quoting.names(past.paths, 230),
        "hypothesis": quoting.inline(run.text(past.number, "hypothesis"), limit),
    }


def _in_full(run: RunView, past: Past) -> dict[str, Any]:
    explained = past.reason not in (None, "not_better")
    feedback = run.text(past.number, "feedback") if past.number != run.parent else ""
    return _outline(run, past, 400) | {
        "prediction": quoting.inline(run.text(past.number, "prediction"), 200),
        "detail": quoting.block(run.text(past.number, "detail"), 1200) if explained else "",
        "feedback": quoting.block(feedback, 300),
        **causes.of_attempt(run, past.number),
    }


def _tuning(run: RunView, past: Past, draws: list[Past]) -> dict[str, Any]:
    own = [each for each in draws if each.tunes == past.number]
    scored = [each for each in own if each.score is not None]
    choose = min if run.direction == "minimize" else max
    best = choose(scored, key=lambda each: each.score or 0, default=None)
    return {
        "draws": len(own),
        "best_draw": best and _outline(run, best, 200),
        "untuned": quoting.block(run.text(past.number, "untuned"), 600),
    }


def _digest(run: RunView, older: list[Past]) -> list[dict[str, Any]]:
    """The largest groups of attempts with the same reason and files, each with its newest ideas."""
    groups: dict[tuple[str | None, ...], list[Past]] = {}
    for each in reversed(older):
        groups.setdefault((each.reason, *each.paths), []).append(each)
    largest = sorted(groups.values(), key=len, reverse=True)[:_GROUPS]
    in_turn = (each for row in zip_longest(*largest) for each in row if each)
    ideas = {
        each.number: quoting.inline(run.text(each.number, "hypothesis"), 140)
        for each in islice(in_turn, _IDEAS)
    }
    best = min if run.direction == "minimize" else max
    return [
        {
            "reason": quoting.reason(group[0].reason),
            "paths": quoting.names(group[0].paths, 230),
            "attempts": len(group),
            "score": best((each.score for each in group if each.score is not None), default=None),
            "ideas": list(dict.fromkeys(filter(None, (ideas.get(each.number) for each in group[:_IDEAS])))),
        }
        for group in largest
    ]


def of_earlier_runs(memory: Memory) -> dict[str, Any]:
    return {
        "logbook": [
            {
                "id": each.id,
                "count": each.count,
                "recurred": each.recurred,
                "signature": quoting.inline(each.signature, 200),
                "example": quoting.inline(each.example, 200) if each.example not in each.signature else "",
                "cases": quoting.names(each.cases, 230),
                "failed": list(map(_negative, each.failed)),
            }
            for each in memory.patterns
        ],
        "logbook_left_out": memory.patterns_left_out,
        "negatives": list(map(_negative, memory.negatives)),
    }


def _negative(attempt: Negative) -> dict[str, Any]:
    return {
        "verdict": attempt.verdict,
        "reason": quoting.reason(attempt.reason),
        "hypothesis": quoting.inline(attempt.hypothesis, 140),
    }
