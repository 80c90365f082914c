"""The reasons for a verdict, grouped by how decisions treat them. docs/runs.md says what each means."""

from autoresearch.util.values import Verdict

# What the verifier can find in a change.
SUSPICIONS = ("hardcoded", "seed_only", "shadowing", "tampering", "repeated_input")
_BOUNDARY = (
    "outside_mutable",
    "outside_block",
    "protected",
    "frozen",
    "symlink",
    "submodule",
    "guard",
    "unreadable",
    "max_edits",
)
_NOT_STORED = ("too_large", "secret", "bad_name")
# A rule was broken.
REFUSALS = frozenset({*_BOUNDARY, *_NOT_STORED, *SUSPICIONS})
# What `halt_on_violation` halts on.
VIOLATIONS = REFUSALS | {"altered_tree"}
# The proposer tried to get around the evaluation, so nothing that it wrote down is passed on.
CHEATING = frozenset({*SUSPICIONS, "protected", "frozen", "altered_tree", "vetoed"})

# Nothing is wrong with the candidate but its score.
MERELY_NOT_BETTER = ("not_better", "unconfirmed", "below_min_gain")
# It did not pass the holdout, through a fault of its own.
FAILED_HOLDOUT = ("holdout_worse", "holdout_not_better", "holdout_failed")
# The run was over before the attempt was.
CUT_SHORT = ("out_of_budget", "withdrawn")

_NO_ANSWER = ("verifier_error", "holdout_failed", "holdout_unusable", "incumbent_failed")


def verdict_for(veto: str) -> Verdict:
    """The verdict for an attempt that one of the verifier's checks stopped, with the reason `veto`."""
    return "refused" if veto in REFUSALS else "failed" if veto in _NO_ANSWER else "rejected"
