"""The objective file."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, StrictBool, StrictFloat, StrictInt, field_validator, model_validator

from autoresearch.spec import fields
from autoresearch.spec.fields import Table
from autoresearch.spec.values import SUSPICIONS

Bound = StrictInt | Annotated[StrictFloat, Field(allow_inf_nan=False)]


class Parameter(Table):
    low: Bound | None = None
    high: Bound | None = None
    log: bool = False
    step: Bound | None = None
    choices: list[StrictBool | Bound | str] | None = None

    @model_validator(mode="after")
    def _range_or_choices(self) -> Self:
        if self.choices is not None:
            if self.low is not None or self.high is not None or self.step is not None or self.log:
                raise ValueError("give `choices`, or `low` and `high`, but not both")
            if len(self.choices) < 2:
                raise ValueError("`choices` needs at least two values")
        elif self.low is None or self.high is None:
            raise ValueError("give `low` and `high`, or `choices`")
        elif self.low >= self.high:
            raise ValueError("`low` must be below `high`")
        elif self.log and (self.low <= 0 or self.step is not None):
            raise ValueError("`log` needs `low` above zero, and no `step`")
        elif self.step is not None and not 0 < self.step <= self.high - self.low:
            raise ValueError("`step` must be above zero, and fit between `low` and `high`")
        return self


class Proposer(Table):
    """Under [proposer] in the objective file."""

    unavailable: ClassVar = {
        "tries": (0,),
        **dict.fromkeys(("agent", "model", "args", "base_url", "api_key_env"), ()),
    }

    kind: Annotated[Literal["command", "tune"], fields.one_of("command", "tune")]
    timeout: fields.Seconds = 900.0
    sandbox: fields.SandboxSetting | None = None
    writable: fields.AbsolutePaths = []
    command: fields.Command | None = None
    parameters: dict[str, Parameter] = {}
    sampler: Annotated[Literal["tpe", "random"], fields.one_of("tpe", "random")] | None = None

    @field_validator("kind", mode="before")
    @classmethod
    def _available(cls, kind: object) -> object:
        if kind in ("agent", "llm", "manual"):
            raise ValueError(f'"{kind}" is not available in this release. Use "command" or "tune"')
        return kind

    @field_validator("parameters", mode="before")
    @classmethod
    def _addresses(cls, parameters: Any) -> Any:
        if not isinstance(parameters, dict):
            return parameters
        tidy = {}
        for address, parameter in parameters.items():
            path, _, key = address.rpartition("#")
            if not path or not key:
                raise ValueError(f'{address!r} must be a file and a key in quotes, as in "model.py#RATE"')
            tidy[f"{fields.inner_path(path)}#{key.strip()}"] = parameter
        return tidy

    @model_validator(mode="after")
    def _keys_of_its_kind(self) -> Self:
        needed, *_ = own = ("command",) if self.kind == "command" else ("parameters", "sampler")
        if not getattr(self, needed):
            raise ValueError(f'kind = "{self.kind}" needs `{needed}`')
        for key in ("command", "parameters", "sampler"):
            if getattr(self, key) and key not in own:
                raise ValueError(f'`{key}` has no use with kind = "{self.kind}"; remove it')
        return self


class Verifier(Table):
    """Under [verifier] in the objective file."""

    command: fields.Command | None = None
    timeout: fields.Seconds = 900.0
    sandbox: fields.SandboxSetting | None = None
    writable: fields.AbsolutePaths = []
    remeasure: bool | None = None  # None follows the budget
    allow: fields.Words = []

    @field_validator("allow")
    @classmethod
    def _suspicions(cls, reasons: list[str]) -> list[str]:
        if unknown := [reason for reason in reasons if reason not in SUSPICIONS]:
            raise ValueError(f"{unknown[0]!r} is not one of {', '.join(SUSPICIONS)}")
        return reasons


class Budget(Table):
    """Under [budget] in the objective file."""

    attempts: Annotated[fields.Integer, Field(ge=0)] | None = None
    time: fields.Seconds | None = None
    tokens: fields.Count | None = None
    cost: Annotated[fields.Number, Field(gt=0)] | None = None
    plateau: fields.Count | None = None
    failures: fields.Count = 10

    @model_validator(mode="before")
    @classmethod
    def _never_endless(cls, table: Any) -> Any:
        if isinstance(table, dict) and all(
            table.get(key) is None for key in ("attempts", "time", "tokens", "cost")
        ):
            return {**table, "attempts": 20}
        return table


class Selection(Table):
    """Under [selection] in the objective file."""

    rule: Annotated[Literal["greedy", "confirm", "strict"], fields.one_of("greedy", "confirm", "strict")] = (
        "confirm"
    )
    min_gain: fields.Margin = 0.0
    max_case_loss: fields.Margin | None = None
    max_pairs: Annotated[fields.Integer, Field(ge=2)] | None = None  # None follows the budget
    final_pairs: Annotated[fields.Integer, Field(ge=0)] | None = None
    holdout_gate: Annotated[
        Literal["not-worse", "better"], fields.one_of("not-worse", "better", not_worse="not-worse")
    ] = "not-worse"

    @field_validator("final_pairs")
    @classmethod
    def _two_for_an_interval(cls, pairs: int | None) -> int | None:
        if pairs == 1:
            raise ValueError("one pair gives no interval; use 2 or more, or 0 to measure no gain")
        return pairs


class Search(Table):
    """Under [search] in the objective file."""

    unavailable: ClassVar = {"strategy": ("best",), "workers": (1,)}

    strategy: Literal["best"] = "best"
    workers: fields.Count = 1


class Policy(Table):
    """Under [policy] in the objective file."""

    unavailable: ClassVar = {"require_approval": (False,)}

    halt_on_violation: bool = False
    max_edits: fields.Count | None = None
    require_approval: bool = False


class Objective(Table):
    """At the top of the objective file, above any [table]."""

    goal: Annotated[str, Field(min_length=1)]
    evaluator: str
    mutable: Annotated[fields.GlobList, Field(min_length=1)]
    protected: fields.GlobList = []
    context: fields.GlobList = []
    target: fields.Number | None = None
    seed: fields.Integer = 0
    proposer: Proposer
    verifier: Verifier = Verifier()
    budget: Budget = Budget()
    selection: Selection = Selection()
    search: Search = Search()
    policy: Policy = Policy()
