"""What a kind of proposer can do. A run records this, and the core reads it instead of the kind's name."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Capabilities:
    proposes: bool = True  # False if every candidate comes from `submit`
    starts_programs: bool = True  # so it gets a sandbox, and may ask for tries
    runs_outside_code: bool = False  # Python that is not ours runs in the controller, outside the sandbox
    reads_brief: bool = True  # so it can be steered, and can repair a failed attempt
    sees_editable_files: bool = False  # it is sent them all and can open no others, so its brief omits them
    draws_points: bool = False  # each proposal is a whole point of a fixed space, so two are never merged
    reviews: bool = False  # it can serve as the verifier
    always_spends: bool = False  # a job that reports no usage has spent an unknown amount, not nothing
    sandbox_gap: Literal["manual", "function"] | None = None  # how it escapes the sandbox, for the record
    # Where the brief asks for the hypothesis: in $AUTORESEARCH_REPORT, at the end of a reply, or in no set place.
    reports_in: Literal["file", "reply"] | None = None
