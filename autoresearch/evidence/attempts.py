"""A run's attempts as records. They are derived on each use, and never stored.

They hold no score. Of the holdout they give only the verdict, which the proposer learns too.
"""

from collections.abc import Iterator

from autoresearch.config.reasons import CUT_SHORT
from autoresearch.evidence.records import ATTEMPT_PREFIX, CorrectedWork
from autoresearch.evidence.schema import Outcome, Work, as_name, short_digest
from autoresearch.record.attempt import Attempt
from autoresearch.record.state import State
from autoresearch.util import files

# These reasons say nothing about the candidate.
_HARNESS_FAILURES = (
    *("proposer_error", "proposer_timeout", "supervisor_lost", "verifier_error"),
    *("incumbent_failed", "holdout_unusable", *CUT_SHORT),
)


def of_run(state: State) -> Iterator[CorrectedWork]:
    """The attempts that have a verdict, without the baseline."""
    start = state.start
    shared = {
        "task_class": "attempt",
        "task_set": "goal-" + short_digest(state.config.goal, 12),
        "generation": start.run,
        "evaluator": as_name(state.config.evaluator.name),
        "evaluator_version": files.hexadecimal(state.config.evaluator_digest)[:12],
        "runtime": f"autoresearch-{start.version}",
    }
    for attempt in state.attempts[1:]:
        if attempt.verdict:
            proposer = state.proposer_of(attempt).settings
            maker = {
                "model": as_name(proposer.model or "none"),
                "harness": as_name(proposer.agent or proposer.kind),
                "context_policy": as_name(proposer.template or "builtin"),
            }
            work = Work.model_validate(shared | maker | _attempt_fields(start.run, attempt))
            excluded = "submitted" if attempt.submitted else None  # it is a person's work
            yield CorrectedWork(work, attempt.own_entries[-1].time, start.run, excluded)


def _attempt_fields(run: str, attempt: Attempt) -> dict[str, object]:
    held_out = (attempt.reason or "").startswith("holdout")
    usage = attempt.proposal.usage if attempt.proposal else {}
    return {
        "id": f"{ATTEMPT_PREFIX}{run}:{attempt.number}",
        "observed": _outcome(attempt),
        "failure_category": None if held_out or attempt.verdict == "kept" else attempt.reason,
        "held_out": held_out,
        "digests": {"tree": attempt.tree} if attempt.tree else {},
        "elapsed_seconds": attempt.proposal and attempt.proposal.seconds,
        "cost": usage.get("cost"),
        **{name: round(usage[name]) for name in ("input_tokens", "output_tokens") if name in usage},
    }


def _outcome(attempt: Attempt) -> Outcome:
    """The verdict `refused` means that a rule was broken, so it is not a refusal by the agent."""
    if attempt.verdict == "kept":
        return "success"
    return "harness_failure" if attempt.reason in _HARNESS_FAILURES else "task_failure"
