"""The evaluator file."""

import itertools
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated, Any, Literal, Self

import jmespath
from pydantic import ConfigDict, Field, field_validator, model_validator

from autoresearch.config import fields
from autoresearch.config.fields import Table
from autoresearch.util import globs, limits
from autoresearch.util.files import within
from autoresearch.util.json_schema import Also, OrOne, optional
from autoresearch.util.values import HELD_OUT

HOST_METRICS = ("@wall", "@cpu", "@rss")
LINES = "@lines"  # of code in the mutable files; only `tie_break` can name it
PROFILER = "{profiler}"  # ours for Python, as the first word of `profile`
# Each result format, with the other spellings that are accepted for it. `evaluation.results.formats` has a
# module for each.
FORMATS: dict[str, list[str]] = {
    "hyperfine": [],
    "pytest-benchmark": ["pytest_benchmark"],
    "criterion": [],
    "google-benchmark": ["google benchmark", "googlebenchmark", "gbench"],
    "go-bench": ["go", "go-test", "go test", "go test -bench", "gobench"],
}
_FORMAT_ALIASES = {alias: name for name, aliases in FORMATS.items() for alias in aliases}
_SLOT_COUNT = {"type": "integer", "minimum": 1, "maximum": limits.WORKERS}

Direction = Annotated[
    Literal["minimize", "maximize"],
    fields.OneOf(
        "minimize", "maximize", minimise="minimize", maximise="maximize", min="minimize", max="maximize"
    ),
]


def metric_name(name: str, built_in: Sequence[str] = HOST_METRICS) -> str:
    name = name.strip()
    if not name or not name.isprintable() or (name[0] == "@" and name not in built_in):
        raise ValueError(f"give the name that the command reports, or one of {', '.join(built_in)}")
    return name


@lru_cache(8)
def _compiled(*patterns: str) -> globs.Globs:
    return globs.Globs(patterns)


class Bounds(Table):
    min: fields.Number | None = None
    max: fields.Number | None = None

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("give `min`, `max` or both")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("`min` is above `max`")
        return self


class Splits(Table):
    """Under [splits] in the evaluator file."""

    dev: fields.HostPath | None = None
    holdout: fields.HostPath | None = None
    sealed: fields.HostPath | None = None
    holdout_fraction: Annotated[fields.Number, Field(gt=0, lt=1)] | None = None
    sealed_fraction: Annotated[fields.Number, Field(gt=0, lt=1)] | None = None
    id: str | None = None

    @property
    def fractions(self) -> dict[str, float]:
        """For each split that is taken from `dev`, its share of the cases."""
        return {split: share for split in HELD_OUT if (share := getattr(self, f"{split}_fraction"))}

    def source(self, split: str) -> str | None:
        """The file or folder that the split comes from."""
        return self.dev if split in self.fractions else getattr(self, split)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for split in self.fractions:
            if getattr(self, split):
                raise ValueError(f"`{split}` and `{split}_fraction` both say what is held out; keep one")
            if not self.dev:
                raise ValueError(f"`{split}_fraction` splits the file of cases that `dev` names; add `dev`")
        if sum(self.fractions.values()) >= 1:
            raise ValueError("the fractions leave nothing for `dev`; lower them")
        if self.id and not any(map(self.source, HELD_OUT)):
            raise ValueError("`id` has no use without held-out data; remove it")
        return self


class Stage(Table):
    """Under [[stages]] in the evaluator file."""

    model_config = ConfigDict(json_schema_extra=optional("name"))

    name: str
    command: fields.Command | None = None  # None runs the evaluator's own
    env: fields.Environment = {}
    timeout: fields.Seconds | None = None
    threshold: fields.Number | None = None
    within: fields.Margin | None = None

    @field_validator("name")
    @classmethod
    def _name(cls, name: str) -> str:
        if not (0 < len(name.strip()) <= 40 and name.isprintable()):
            raise ValueError("give 1 to 40 characters on one line, or leave it out")
        return name.strip()


class Evaluator(Table):
    """At the top of the evaluator file, above any [table]."""

    name: str
    command: fields.Command
    metric: str
    direction: Direction
    files: fields.InnerPaths = []
    workdir: fields.InnerPath | None = None
    timeout: fields.Seconds = 900.0
    grace: fields.Seconds = 10.0
    exit_codes: fields.ExitCodes = [0]
    memory: fields.ResourceLimit | None = None
    disk: fields.ResourceLimit = limits.DISK_BYTES
    pick: Annotated[Literal["only", "last"], fields.OneOf("only", "last")] = "only"
    pattern: str | None = None
    result: fields.ResultPath | None = None
    key: str | None = None
    format: Annotated[str, fields.OneOf(*FORMATS, **_FORMAT_ALIASES)] | None = None
    setup: fields.Commands = []
    checks: fields.Commands = []
    same_output: fields.Commands = []
    profile: fields.Command | None = None
    frozen: fields.GlobList = []
    link: fields.InnerPaths = []
    cache: fields.InnerPaths = []
    artifacts: fields.GlobList = []
    rewrites: fields.GlobList = []
    env: fields.Environment = {}
    pass_env: fields.Variables = []
    slots: Annotated[list[fields.Environment], Also(_SLOT_COUNT)] | None = None  # None follows `workers`
    stages: Annotated[list[Stage], OrOne()] = []
    stop_early: bool = False
    sandbox: fields.SandboxSetting | None = None
    network: bool = False
    writable: fields.AbsolutePaths = []
    readable: fields.AbsolutePaths = []
    bound: fields.Number | None = None
    exact: bool = False
    duet: bool = True
    timed: bool = False
    constraints: dict[str, Bounds] = {}
    splits: Splits = Splits()

    @property
    def commands(self) -> list[list[str]]:
        """Those that bear on a verdict, which `profile` does not."""
        return [
            *self.setup,
            *self.checks,
            *self.same_output,
            *filter(None, (each.command for each in self.stages)),
            self.command,
        ]

    @property
    def words(self) -> list[str]:
        return [word for command in self.commands for word in command]

    @property
    def untracked(self) -> list[str]:
        """Paths in a worktree that are the evaluator's, and never part of a candidate."""
        return [*self.link, *self.cache, *filter(None, [self.result])]

    @property
    def result_globs(self) -> list[str]:
        """`result` as globs. Up to the folder of its first wildcard, brackets and braces are only letters."""
        if not self.result:
            return []
        if not globs.has_wildcard(self.result):  # it may be a folder
            return [globs.literal(self.result) + end for end in ("", "/")]
        fixed = "".join(f"{name}/" for name in globs.fixed_folder(self.result).parts)
        return [globs.literal(fixed) + self.result.removeprefix(fixed)]

    @property
    def outputs(self) -> globs.Globs:
        """What it may write to even where git tracks it. A candidate's changes there are dropped."""
        return _compiled(*self.result_globs, *self.rewrites)

    @field_validator("name")
    @classmethod
    def _name(cls, name: str) -> str:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}", name):
            raise ValueError(f"{name!r} must be letters, digits, dots, dashes and underscores")
        return name

    @field_validator("metric")
    @classmethod
    def _metric(cls, metric: str) -> str:
        return metric_name(metric)

    @field_validator("pattern")
    @classmethod
    def _pattern(cls, pattern: str | None) -> str | None:
        try:
            if pattern is not None and re.compile(pattern).groups != 1:
                raise ValueError(r"needs exactly one (group), around the number, as in 'took (\S+) s'")
        except re.error as error:
            raise ValueError(f"not a regular expression: {error}") from None
        return pattern

    @field_validator("key")
    @classmethod
    def _key(cls, key: str | None) -> str | None:
        if key is not None:
            try:
                jmespath.compile(key)
            except ValueError:
                raise ValueError(
                    f"{key!r} is not JMESPath. Write it like results[0].mean, "
                    "with double quotes around a name that has dashes or spaces"
                ) from None
        return key

    @field_validator("slots", mode="before")
    @classmethod
    def _slots(cls, slots: Any) -> Any:
        """A number means that many slots, with no variables of their own."""
        if type(slots) is int and 1 <= slots <= limits.WORKERS:
            return [{}] * slots
        if not (slots and isinstance(slots, list) and all(isinstance(each, dict) for each in slots)):
            raise ValueError(
                f"give a number from 1 to {limits.WORKERS:,}, or a table of variables for each slot, "
                'as in [{ CUDA_VISIBLE_DEVICES = "0" }, { CUDA_VISIBLE_DEVICES = "1" }]'
            )
        return slots

    @field_validator("stages", mode="before")
    @classmethod
    def _named_stages(cls, stages: Any) -> Any:
        stages = [stages] if isinstance(stages, dict) else stages
        if not (isinstance(stages, list) and all(isinstance(each, dict) for each in stages)):
            raise ValueError("give each stage as a table, under a line [[stages]]")
        named = [{"name": str(number)} | each for number, each in enumerate(stages, 1)]
        if len({str(each["name"]) for each in named}) < len(named):
            raise ValueError("two stages have the same `name`; rename one")
        return named

    @model_validator(mode="before")
    @classmethod
    def _curve_ends_in_the_score(cls, keys: Any) -> Any:
        return {"pick": "last"} | keys if isinstance(keys, dict) and keys.get("stop_early") else keys

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.stop_early and (self.format or self.metric in HOST_METRICS):
            raise ValueError("`stop_early` needs a metric that the command prints as it goes; remove it")
        readers = [key for key in ("pattern", "key", "format") if getattr(self, key) is not None]
        if readers and self.metric in HOST_METRICS:
            raise ValueError(f"the host measures {self.metric}, so `{readers[0]}` has no use; remove it")
        if len(readers) > 1:
            raise ValueError(f"`{readers[0]}` and `{readers[1]}` both say where the metric is; keep one")
        if self.format and self.direction == "maximize":
            raise ValueError('with `format` the metric is a time in seconds, so set direction = "minimize"')
        profile = self.profile or []
        if any(PROFILER in word for word in profile[profile[:1] == [PROFILER] :]):
            raise ValueError(f"{PROFILER} can only be the first word of `profile`; put the command after it")
        words = [*self.words, *profile]
        if not self.files and any(re.search(r"\{dir\}/(?!autoresearch_eval)", word) for word in words):
            raise ValueError("a command uses {dir}, which holds only what `files` lists; add `files`")
        for one, other in itertools.permutations([*self.link, *self.cache], 2):
            if within(one, other):
                raise ValueError(f"{one} and {other} overlap in `link` and `cache`; keep one")
        if self.result and any(within(self.result, link) for link in self.link):
            raise ValueError("`result` is under a `link`, which is read-only; write it elsewhere")
        return self
