"""The objective file."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    JsonValue,
    StrictBool,
    StrictFloat,
    StrictInt,
    field_validator,
    model_validator,
)

from autoresearch.config import fields
from autoresearch.config.evaluator import HOST_METRICS, LINES, Direction, metric_name
from autoresearch.config.fields import Table
from autoresearch.config.guards import Guard
from autoresearch.config.reasons import SUSPICIONS
from autoresearch.errors import InputError
from autoresearch.util import limits
from autoresearch.util.json_schema import Also, any_case, optional, text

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


Price = Annotated[fields.Number, Field(ge=0)]
Rule = Annotated[Literal["greedy", "confirm", "strict"], fields.OneOf("greedy", "confirm", "strict")]

# The keys of each built-in kind. The first is required.
_KEYS_OF = {
    "command": ("command",),
    "tune": ("parameters", "sampler", "startup", "candidates", "changes"),
    "agent": ("agent", "model", "args"),
    "llm": ("model", "base_url", "api_key_env", "options"),
    "manual": (),
}


class Program(Table):
    """Under [proposer] or [verifier] in the objective file."""

    kind: str | None = None
    timeout: fields.Seconds = 900.0
    disk: fields.ResourceLimit = limits.DISK_BYTES
    sandbox: fields.SandboxSetting | None = None
    writable: fields.AbsolutePaths = []
    readable: fields.AbsolutePaths = []
    pass_env: fields.Variables = []
    command: fields.Command | None = None
    agent: Annotated[str, AfterValidator(lambda name: name.strip().lower())] | None = None
    model: str | None = None
    args: fields.Arguments = []
    base_url: str | None = None
    api_key_env: str | None = None
    options: dict[str, JsonValue] = {}  # for a plug-in, or more fields of a model's request
    input_price: Price | None = None  # US dollars for a million tokens
    output_price: Price | None = None
    cached_input_price: Price | None = None
    cache_write_price: Price | None = None

    @property
    def role(self) -> str:
        return type(self).__name__.lower()

    @property
    def key(self) -> str:
        """What tells it from the run's other programs, in the record and in a sentence."""
        return f"{self.role} {getattr(self, 'name', '')}".strip()

    @property
    def table(self) -> str:
        """Where its keys go, for a message."""
        return f"[{self.role}]" if self.key == self.role else f"the {self.key}"

    @model_validator(mode="before")
    @classmethod
    def _kind(cls, table: Any) -> Any:
        """A kind's required key implies the kind, so agent = "claude" is enough."""
        if not isinstance(table, dict):
            return table
        implied = next((kind for kind, keys in _KEYS_OF.items() if keys and table.get(keys[0])), None)
        kind = implied if table.get("kind") in (None, "") else table["kind"]
        return table | {"kind": str(kind).strip().lower() if str(kind).strip().lower() in _KEYS_OF else kind}

    @field_validator("api_key_env")
    @classmethod
    def _a_name(cls, name: str | None) -> str | None:
        if name is not None and not re.fullmatch(r"[A-Za-z_]\w{0,38}|[A-Z_0-9]+", name):
            raise ValueError(
                "give the name of the variable that holds the key, as in OPENAI_API_KEY, never the key"
            )
        return name

    @model_validator(mode="after")
    def _keys_of_its_kind(self) -> Self:
        if (self.input_price is None) != (self.output_price is None):
            raise ValueError("give both `input_price` and `output_price`, in US dollars for a million tokens")
        for key in ("cached_input_price", "cache_write_price"):
            if getattr(self, key) is not None and self.input_price is None:
                raise ValueError(f"`{key}` needs `input_price` and `output_price` too")
        if self.kind is None or self.kind in _KEYS_OF:  # a plug-in may use any key
            own = _KEYS_OF.get(self.kind or "", ())
            waits = getattr(self, "waits_for_constants", False)
            if own and own[0] in type(self).model_fields and not (getattr(self, own[0]) or waits):
                raise ValueError(f'kind = "{self.kind}" needs `{own[0]}`')
            for key in (key for keys in _KEYS_OF.values() for key in keys):
                if getattr(self, key, None) and key not in own:
                    where = f'with kind = "{self.kind}"' if self.kind else "without a `kind`"
                    raise ValueError(f"`{key}` has no use {where}; remove it")
        return self


class Strategy(Table):
    """Under [proposer] in the objective file."""

    sampler: Annotated[Literal["tpe", "random"], fields.OneOf("tpe", "random")] | None = None
    startup: fields.Count | None = None
    candidates: Annotated[fields.Count, Field(le=10_000)] | None = None
    changes: Annotated[fields.Count, Also(text(any_case(["all"])))] | None = None  # None is "all"
    template: fields.InnerPath | None = None

    @field_validator("changes", mode="before")
    @classmethod
    def _all(cls, changes: Any) -> Any:
        return None if str(changes).strip().lower() == "all" else changes


class Proposer(Program, Strategy):
    """Under [proposer] in the objective file."""

    model_config = ConfigDict(json_schema_extra=optional("kind"))

    kind: str
    parameters: dict[str, Parameter] = {}
    tries: Annotated[fields.Integer, Field(ge=0)] | None = None  # None follows the budget
    name: str = ""

    @property
    def waits_for_constants(self) -> bool:
        """Whether it works only on those that other proposers hand to it."""
        return self.kind == "tune" and bool(self.name) and not self.parameters

    @field_validator("name")
    @classmethod
    def _plain(cls, name: str) -> str:
        if not re.fullmatch(r"(\w[\w.-]{0,39})?", name.strip(), re.ASCII):
            raise ValueError(f"{name!r} is not a valid name; use up to 40 letters, digits, dots and hyphens")
        return name.strip()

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


def with_function(name: str, table: dict[str, Any]) -> dict[str, Any]:
    """An objective's table, with that Python function as its proposer. Keys that all kinds share stay."""
    of_a_kind = {key for keys in _KEYS_OF.values() for key in keys}

    def replaced(given: Any) -> dict[str, Any]:
        keys = given if isinstance(given, dict) else {}
        shared = {key: value for key, value in keys.items() if key not in of_a_kind}
        return {"tries": 0} | shared | {"kind": "function", "options": {"name": name}}

    if not isinstance(listed := table.get("proposers"), list):
        return table | {"proposer": replaced(table.get("proposer"))}
    marked = [each for each in listed if isinstance(each, dict) and each.get("kind") == "function"]
    if not marked:
        raise InputError('To give the function its place, add a [[proposers]] with kind = "function".')
    return table | {"proposers": [replaced(each) if each in marked else each for each in listed]}


class Verifier(Program):
    """Under [verifier] in the objective file."""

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

    @property
    def limits(self) -> dict[str, float]:
        """Those that are set, by name, for code that treats them all alike."""
        return {name: limit for name, limit in vars(self).items() if limit is not None}

    @model_validator(mode="before")
    @classmethod
    def _never_endless(cls, table: Any) -> Any:
        if isinstance(table, dict) and all(
            table.get(key) is None for key in ("attempts", "time", "tokens", "cost")
        ):
            return {**table, "attempts": 20}
        return table


class TieBreak(Table):
    """Under `tie_break` in [selection], if it is a table."""

    metric: str
    direction: Direction = "minimize"

    @model_validator(mode="before")
    @classmethod
    def _a_name_alone(cls, given: Any) -> Any:
        if isinstance(given, list):
            raise ValueError('name one metric, as in "peak_mb" or "@lines"')
        return {"metric": given} if isinstance(given, str) else given

    @field_validator("metric")
    @classmethod
    def _metric(cls, metric: str) -> str:
        return metric_name(metric, (*HOST_METRICS, LINES))


class Selection(Table):
    """Under [selection] in the objective file."""

    rule: Rule = "confirm"
    min_gain: fields.Margin = 0.0
    max_case_loss: fields.Margin | None = None
    max_regressions: Annotated[fields.Integer, Field(ge=0)] | None = None
    must_pass: fields.Words = []
    tie_break: Annotated[TieBreak, Also({"type": "string"})] | None = None
    max_pairs: Annotated[fields.Integer, Field(ge=2)] | None = None  # None follows the budget
    final_pairs: Annotated[fields.Integer, Field(ge=0)] | None = None
    holdout_gate: Annotated[
        Literal["not-worse", "better"], fields.OneOf("not-worse", "better", not_worse="not-worse")
    ] = "not-worse"

    @field_validator("final_pairs")
    @classmethod
    def _two_for_an_interval(cls, pairs: int | None) -> int | None:
        if pairs == 1:
            raise ValueError("one pair gives no interval; use 2 or more, or 0 to measure no gain")
        return pairs


class Search(Table):
    """Under [search] in the objective file."""

    strategy: Annotated[
        Literal["adaptive", "best", "archive"], fields.OneOf("adaptive", "best", "archive")
    ] = "adaptive"
    repairs: Annotated[fields.Integer, Field(ge=0)] | None = None  # in a row; None is 1 for the archive
    tuning: Annotated[fields.Integer, Field(ge=0)] | None = None  # in a row; None follows the budget
    workers: Annotated[fields.Count, Field(le=limits.WORKERS)] = 1
    proposals: fields.Count | None = None  # at one time; None follows `workers`
    scheduler: Annotated[str, AfterValidator(fields.scheduler)] | None = None  # of a Dask cluster


class Policy(Table):
    """Under [policy] in the objective file."""

    halt_on_violation: bool = False
    max_edits: fields.Count | None = None
    allow_repeats: bool = False
    require_approval: bool = False
    max_wait: fields.Seconds | None = None  # None follows the budget


class OnFinish(Table):
    """Under [on_finish] in the objective file."""

    command: fields.Command
    timeout: fields.Seconds = 60.0

    @model_validator(mode="before")
    @classmethod
    def _a_command_alone(cls, given: Any) -> Any:
        return {"command": given} if isinstance(given, str | list) else given


class Objective(Table):
    """At the top of the objective file, above any [table]."""

    model_config = ConfigDict(
        json_schema_extra={"anyOf": [{"required": ["proposer"]}, {"required": ["proposers"]}]}
    )

    goal: Annotated[str, Field(min_length=1)]
    evaluator: str
    mutable: Annotated[fields.Surfaces, Field(min_length=1)]
    protected: fields.Surfaces = []
    guards: list[Guard] = []
    context: fields.GlobList = []
    target: fields.Number | None = None
    seed: fields.Integer = 0
    proposer: Proposer | None = None
    proposers: list[Proposer] = []
    verifier: Verifier = Verifier()
    budget: Budget = Budget()
    selection: Selection = Selection()
    search: Search = Search()
    policy: Policy = Policy()
    on_finish: Annotated[OnFinish, Also({"type": ["string", "array"]})] | None = None

    @property
    def all_proposers(self) -> list[Proposer]:
        return [self.proposer] if self.proposer else self.proposers

    @field_validator("proposers", mode="before")
    @classmethod
    def _a_list(cls, given: Any) -> Any:
        if isinstance(given, dict):
            raise ValueError("write [[proposers]], in double brackets, above each one, and give it a `name`")
        return given

    @model_validator(mode="after")
    def _named_proposers(self) -> Self:
        if self.proposer and self.proposers:
            raise ValueError("give [proposer] or [[proposers]], but not both; move the first into the list")
        if not self.all_proposers:
            raise ValueError("`proposer` is required; add a [proposer], or several [[proposers]]")
        names = [each.name.lower() for each in self.proposers]
        if "" in names:
            raise ValueError(f"number {names.index('') + 1} of the [[proposers]] needs a `name`; add it")
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"two [[proposers]] are called {twice!r}; give one another `name`")
        waiting = sum(each.waits_for_constants for each in self.all_proposers)
        if waiting > 1 or (waiting and all(each.kind == "tune" for each in self.all_proposers)):
            raise ValueError(
                'kind = "tune" needs `parameters`; only one tuner beside other [[proposers]] may lack them'
            )
        if len(names) > 1 and any(each.kind == "manual" for each in self.proposers):
            raise ValueError('remove the proposer with kind = "manual"; `submit` works in any run')
        return self

    @model_validator(mode="after")
    def _searchable(self) -> Self:
        if (self.search.proposals or 0) > self.search.workers:
            raise ValueError(
                "`proposals` counts attempts in flight, so it cannot exceed `workers`; raise that"
            )
        return self
