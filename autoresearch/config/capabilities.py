"""What a kind of proposer can do. Each kind declares it, a run records it, and the core asks nothing else."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Capabilities:
    proposes: bool = True  # False if every candidate comes from `submit`
    starts_programs: bool = True  # so it gets a sandbox, and may ask for tries
    runs_outside_code: bool = False  # Python that is not ours runs in the controller, outside the sandbox
    reads_brief: bool = True  # so it can be steered, and can repair a failed attempt
    sees_editable_files: bool = False  # it is sent them all, so its brief need not quote them
    draws_points: bool = False  # each proposal is a whole point of a fixed space, so two are never merged
    reviews: bool = False  # it can serve as the verifier
    always_spends: bool = False  # a job that reports no usage has spent an unknown amount, not nothing
    sandbox_gap: Literal["manual", "function"] | None = None  # how it escapes the sandbox, for the record
