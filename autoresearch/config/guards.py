"""Guards: which way a key of a YAML, JSON or TOML file may change."""

import json
import tomllib
from importlib import resources
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, JsonValue, StrictBool, StrictFloat, StrictInt, StrictStr, model_validator

from autoresearch.config import fields, keypaths
from autoresearch.config.fields import Table

_DIRECTIONS = ("shrink", "grow", "fall", "rise", "stay", "edit")
_PRESETS = resources.files(__package__) / "presets"
KeyPath = Annotated[str, AfterValidator(fields.key_path)]


class Rule(Table):
    """Under [[guards]] in the objective file."""

    key: KeyPath
    only: Annotated[Literal["shrink", "grow", "fall", "rise", "stay", "edit"], fields.OneOf(*_DIRECTIONS)]
    order: list[StrictBool | StrictInt | StrictFloat | StrictStr] | None = None  # low to high
    absent: JsonValue = None  # what a missing key counts as
    inherits: KeyPath | None = None  # where this key is set, a missing one could be anything
    never_empty: bool = False
    may_gain: list[StrictStr] = []  # the items that a shrinking list may gain all the same
    rest: bool = False  # it leaves out the keys that another guard names

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        moves, ranks = self.only in ("fall", "rise"), [json.dumps(each) for each in self.order or ()]
        for key, fits, ways in (
            ("order", moves, '"fall" or "rise"'),
            ("never_empty", self.only == "shrink", '"shrink"'),
            ("may_gain", self.only == "shrink", '"shrink"'),
            ("rest", self.only == "stay", '"stay"'),
        ):
            if getattr(self, key) and not fits:
                raise ValueError(f"`{key}` goes with only = {ways}")
        if self.order is not None and not len(ranks) == len(set(ranks)) >= 2:
            raise ValueError("`order` needs at least two values, each of them once")
        if self.absent is None:
            return self
        if self.order and json.dumps(self.absent) not in ranks:
            raise ValueError("`absent` must be one of the values in `order`")
        if moves and not self.order and not isinstance(self.absent, int | float):
            raise ValueError("`absent` must be a number or a boolean, unless there is an `order`")
        if self.only in ("shrink", "grow") and not isinstance(self.absent, list | dict):
            raise ValueError("`absent` must be a list")
        return self


class Limits(Table):
    """Where a file sets limits on its own editing."""

    max_edits: KeyPath | None = None
    editable: KeyPath | None = None
    protected: KeyPath | None = None
    editable_if_empty: list[str] = []
    protected_if_empty: list[str] = []
    aliases: dict[str, list[str]] = {}  # the other keys that a surface's name stands for
    wrapper: str | None = None  # a key at the top, which the names of surfaces leave out


class Guard(Table):
    # One rule or a preset's, stored in full so that a run keeps the rules that it started with.
    file: Annotated[str, AfterValidator(fields.keyed_file)]
    preset: str | None = None
    summary: str | None = None  # of a preset, for the brief
    rules: list[Rule]
    limits: Limits | None = None

    @model_validator(mode="wrap")
    @classmethod
    def _as_typed(cls, table: Any, validate: Any) -> Any:
        if not isinstance(table, dict) or "rules" in table:
            return validate(table)
        if "preset" in table:
            if table.keys() != {"preset", "file"}:
                raise ValueError('a preset takes `file` and nothing else, as in file = "harness.yaml"')
            return validate(table | _preset(str(table["preset"])))
        file, key = keypaths.split(str(table.get("key", "")).strip())
        if key is None:
            raise ValueError(
                'give `key`, as in "harness.yaml#limits.timeout" (YAML, JSON or TOML), or `preset` and `file`'
            )
        return validate({"file": file, "rules": [Rule.model_validate(table | {"key": key})]})


def _preset(name: str) -> dict[str, Any]:
    known = sorted(each.name.removesuffix(".toml") for each in _PRESETS.iterdir())
    if name not in known:
        raise ValueError(f"there is no preset {name!r}. Use {' or '.join(known)}")
    return tomllib.loads((_PRESETS / f"{name}.toml").read_text("utf-8"))
