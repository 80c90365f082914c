"""The part of the logbook that a run's proposer may read."""

from typing import TYPE_CHECKING

from autoresearch.proposers.memory import PATTERN_ID as PATTERN_ID
from autoresearch.proposers.memory import Known, Negative
from autoresearch.proposers.memory import Memory as Memory

if TYPE_CHECKING:
    from autoresearch.evidence.contents import Attempted
    from autoresearch.evidence.logbook import Logbook, Pattern

_PATTERNS, _ATTEMPTS_EACH, _NEGATIVES = 10, 2, 15


def for_run(book: "Logbook", run: str, evaluator: str) -> Memory:
    """The run's own attempts are in its brief already."""

    def telling(attempts: "list[Attempted]") -> list[Negative]:
        public = (each for each in reversed(attempts) if each.run != run and not each.held_out)
        return [Negative(each.verdict, each.reason, each.hypothesis) for each in public]

    def known(pattern: "Pattern") -> Known:
        failed = telling(pattern.failed_attempts)[:_ATTEMPTS_EACH]
        latest, recurred = pattern.latest, pattern.status == "recurred"
        return Known(
            latest.pattern, pattern.count, recurred, latest.signature, latest.message, pattern.cases, failed
        )

    unsolved = [each for each in book.patterns() if each.status in ("open", "recurred")]
    patterns = list(map(known, unsolved[:_PATTERNS]))
    told = {"", *(attempt.hypothesis for each in patterns for attempt in each.failed)}
    negatives: dict[str, Negative] = {}
    for each in telling([each for each in book.attempts() if each.evaluator == evaluator]):
        if each.verdict in ("rejected", "refused") and each.hypothesis not in told:
            negatives.setdefault(each.hypothesis, each)
    return Memory(patterns, len(unsolved) - len(patterns), list(negatives.values())[:_NEGATIVES])
