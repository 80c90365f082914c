"""The battery file, which is the outer loop's objective, and the researcher file, which that loop improves."""

import os
import re
from pathlib import Path, PurePath
from typing import Annotated, Any, Self

from pydantic import Field, JsonValue, field_validator, model_validator

from autoresearch.config import fields, objective
from autoresearch.config.fields import Table
from autoresearch.util import limits

RESEARCHER = "researcher.toml"
_MAX_PAIRS = 10


class Task(Table):
    """Under [[tasks]] in the battery file."""

    demo: str | None = None
    objective: fields.HostPath | None = None
    name: str | None = None
    scale: Annotated[fields.Number, Field(gt=0)] | None = None  # the gain that counts as 1
    left_out: bool = False

    @property
    def label(self) -> str:
        path = PurePath(self.objective or "")
        named = path.parent.name.strip(".") if path.name == "autoresearch.toml" else ""
        return self.name or self.demo or named or path.stem

    def objective_path(self, battery_path: Path) -> Path | None:
        """None for a demo."""
        if self.objective is None:
            return None
        return (battery_path.resolve().parent / os.path.expanduser(self.objective)).resolve()

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.demo is None) == (self.objective is None):
            raise ValueError('give either demo = "NAME" or objective = "PATH"')
        if not re.fullmatch(r"\w[\w .-]{0,59}", self.label):
            raise ValueError(
                f"{self.label!r} is not a valid name; give a `name` of up to 60 letters and digits"
            )
        return self


class InnerProposer(Table):
    """Under [inner.proposer] in the battery file."""

    # These are validated later, merged with the researcher's keys into one [proposer].
    kind: str | None = None
    agent: str | None = None
    model: str | None = None
    args: fields.Arguments = []
    base_url: str | None = None
    api_key_env: str | None = None
    options: dict[str, JsonValue] = {}
    input_price: objective.Price | None = None
    output_price: objective.Price | None = None
    cached_input_price: objective.Price | None = None
    cache_write_price: objective.Price | None = None
    timeout: fields.Seconds | None = None
    tries: fields.Integer | None = None
    sandbox: fields.SandboxSetting | None = None
    writable: fields.AbsolutePaths = []
    readable: fields.AbsolutePaths = []
    pass_env: fields.Variables = []

    @property
    def is_tuner(self) -> bool:
        return (self.kind or "").strip().lower() == "tune"

    @model_validator(mode="after")
    def _needs_no_person(self) -> Self:
        if (self.kind or "").strip().lower() == "manual":
            raise ValueError("nobody can `submit` to an inner run; choose another `kind`")
        if not (self.kind or self.agent or self.model):
            raise ValueError('give `agent`, `model`, or a `kind` such as "tune" or "command"')
        return self


class Inner(Table):
    """Under [inner] in the battery file."""

    seeds: Annotated[fields.Count, Field(le=100)] = 3
    parallel: Annotated[fields.Count, Field(le=limits.WORKERS)] = 1
    budget: objective.Budget = objective.Budget(attempts=20, time=1800)
    proposer: InnerProposer = InnerProposer(kind="tune")

    @field_validator("budget")
    @classmethod
    def _timed(cls, budget: objective.Budget) -> objective.Budget:
        if budget.time is None:
            raise ValueError(
                'a researcher can wait for ever without using an attempt; add a limit, as in time = "30m"'
            )
        return budget


class Battery(Table):
    """At the top of the battery file, above any [table]."""

    tasks: Annotated[list[Task], Field(min_length=1)]
    inner: Inner = Inner()
    goal: str = (
        "Make the researcher find larger gains that hold on unseen data, on any task, with the same budget."
    )
    mutable: fields.Surfaces = ["**"]
    protected: fields.Surfaces = []
    context: fields.GlobList = []
    target: fields.Number | None = None
    seed: fields.Integer = 0
    proposer: objective.Proposer
    verifier: objective.Verifier = objective.Verifier()
    budget: dict[str, Any] = {}  # checked once the command line's bounds are in it
    selection: objective.Selection = objective.Selection()
    search: objective.Search = objective.Search()
    policy: objective.Policy = objective.Policy()
    on_finish: objective.OnFinish | None = None

    @classmethod
    def _suggestion(cls, key: str) -> str:
        return "An outer run has one [proposer]" if key == "proposers" else super()._suggestion(key)

    @field_validator("tasks")
    @classmethod
    def _tasks(cls, tasks: list[Task]) -> list[Task]:
        labels = [task.label for task in tasks]
        if twice := next((label for label in labels if labels.count(label) > 1), None):
            raise ValueError(f"two tasks are called {twice!r}; give one another `name`")
        if all(task.left_out for task in tasks):
            raise ValueError("every task is `left_out`, so none is left to select on; add one that is not")
        return tasks

    @model_validator(mode="after")
    def _suits_an_outer_run(self) -> Self:
        if self.selection.rule == "greedy":
            raise ValueError(
                'rule = "greedy" would keep a researcher for a lucky run; use "confirm" or "strict"'
            )
        if self.search.scheduler:
            raise ValueError("inner runs stay on this machine; remove `scheduler`")
        if self.proposer.tries:
            raise ValueError("a try would show the outer proposer a private score; remove `tries`")
        return self

    def outer(self) -> dict[str, Any]:
        """The outer run's objective, without its evaluator."""
        table = self.model_dump(exclude={"tasks", "inner"})
        table["proposer"]["tries"] = 0
        # The default follows the budget, and a tight one would keep researchers on too little evidence.
        table["selection"]["max_pairs"] = self.selection.max_pairs or _MAX_PAIRS
        return table


class _ResearcherTable(Table):
    @classmethod
    def _suggestion(cls, key: str) -> str:
        fixed = (
            objective.Objective,
            objective.Budget,
            objective.Proposer,
            objective.Search,
            objective.Selection,
        )
        if any(key in table.model_fields for table in (*fixed, Battery, Inner)):
            return (
                "The battery and its tasks fix that, alike for every researcher. "
                f"The keys here are {', '.join(cls.model_fields)}"
            )
        return super()._suggestion(key)


class Method(_ResearcherTable, objective.Strategy):
    command: fields.Command | None = None
    skills: fields.GlobList = []


class ResearcherSearch(_ResearcherTable):
    strategy: str | None = None
    repairs: fields.Integer | None = None


class ResearcherSelection(_ResearcherTable):
    rule: objective.Rule | None = None
    max_pairs: Annotated[fields.Integer, Field(le=20)] | None = None


class Researcher(_ResearcherTable):
    proposer: Method = Method()
    search: ResearcherSearch = ResearcherSearch()
    selection: ResearcherSelection = ResearcherSelection()
