"""All the settings of one run, as one typed and frozen object."""

from dataclasses import dataclass, field
from functools import cached_property

from autoresearch.config.capabilities import Capabilities
from autoresearch.config.evaluator import Evaluator
from autoresearch.config.guards import Guard
from autoresearch.config.objective import (
    Budget,
    OnFinish,
    Policy,
    Program,
    Proposer,
    Search,
    Selection,
    Verifier,
)


@dataclass(frozen=True)
class Member:
    """One of a run's proposers."""

    settings: Proposer = field(default_factory=lambda: Proposer.model_construct(kind="manual"))
    can: Capabilities = field(default_factory=Capabilities)

    @property
    def name(self) -> str:
        """Empty for a [proposer] without one."""
        return self.settings.name

    @property
    def label(self) -> str:
        return self.name or self.settings.agent or self.settings.kind


@dataclass(frozen=True)
class RunConfig:
    """Only the evaluator is required, since `compare` and `init` measure without an objective."""

    evaluator: Evaluator
    evaluator_digest: str = ""
    environment: dict[str, str] = field(default_factory=dict)  # the host's part of the evaluator's variables

    # The keys of the objective file.
    goal: str = ""
    mutable: list[str] = field(default_factory=lambda: ["**"])
    protected: list[str] = field(default_factory=list)
    guards: list[Guard] = field(default_factory=list)
    context: list[str] = field(default_factory=list)
    target: float | None = None
    seed: int = 0
    proposers: dict[str, Member] = field(default_factory=lambda: {"": Member()})  # by name
    # It takes the constants that they hand over, and is one of them only if it has its own too.
    tuner: Member | None = None
    tuner_is_listed: bool = False  # and not built in
    verifier: Verifier = field(default_factory=Verifier.model_construct)
    budget: Budget = field(default_factory=Budget.model_construct)  # as it began; the state has today's
    selection: Selection = field(default_factory=Selection.model_construct)
    search: Search = field(default_factory=Search.model_construct)
    policy: Policy = field(default_factory=Policy.model_construct)
    on_finish: OnFinish | None = None

    verifier_can: Capabilities = field(default_factory=Capabilities)

    # What a feature that starts runs, as `meta` does, can ask of the loop.
    hidden_paths: list[str] = field(default_factory=list)  # from every job, beside the held-out data
    other_checkouts: list[str] = field(default_factory=list)  # whose credentials are hidden too
    proposer_folder: str | None = None  # the proposer may read it, and its template comes from it
    skills: list[str] = field(default_factory=list)  # the files of that folder that go into the brief
    independent: bool = False  # it learns nothing from earlier runs, and its holdout only scores the winner
    scores_are_held_out: bool = False  # each score sums up other runs, on data that no proposer may see

    @cached_property
    def members(self) -> dict[str, Member]:
        """All that can make an attempt, by name."""
        return self.proposers | ({self.tuner.name: self.tuner} if self.tuner else {})

    @property
    def programs(self) -> dict[str, Program]:
        """The proposers and the verifier, by their `key`."""
        return {
            each.key: each for each in (*(one.settings for one in self.proposers.values()), self.verifier)
        }

    def capabilities(self, key: str) -> Capabilities:
        return next(
            (each.can for each in self.members.values() if each.settings.key == key), self.verifier_can
        )

    @property
    def proposers_can(self) -> list[Capabilities]:
        return [each.can for each in self.proposers.values()]

    @property
    def has_briefs(self) -> bool:
        return any(can.reads_brief for can in self.proposers_can)

    @property
    def proposes(self) -> bool:
        """False if every candidate comes from `submit`."""
        return any(can.proposes for can in self.proposers_can)
