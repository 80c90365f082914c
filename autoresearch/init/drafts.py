"""The files that `init` writes: the evaluator, the objective, their schemas, and the skill for coding agents."""

import json
import os
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path
from typing import Any

from autoresearch.config.evaluator import Evaluator
from autoresearch.config.load import validate
from autoresearch.config.schema import MODELS, schema
from autoresearch.errors import Warn

OBJECTIVE, EVALUATOR = "autoresearch.toml", "autoresearch-evaluator.toml"
_SCHEMA = ".autoresearch/{}.schema.json"
_SKILL = "skills/autoresearch/SKILL.md"
_AGENT_FOLDERS = (".agents", ".claude")  # Claude Code reads the second, and most other agents the first
_COMMENT_COLUMN, _WIDTH = 40, 110
_COMMENTS = {
    "command": "runs in a copy of each candidate, without a shell",
    "format": "each benchmark is a case; the metric is their geometric mean",
    "result": "the file that the command writes",
    "pattern": "finds the metric in the output",
    "key": "where the metric is in that file's JSON",
    "exit_codes": "the statuses with which it still has a score",
    "rewrites": "tracked files that it writes to, and that are no part of a candidate",
    "pick": "it is reported several times",
    "workdir": "where the commands run; all paths here start at the repository's root",
    "setup": "first, once for each candidate, and not timed",
    "checks": "must pass, or the attempt fails",
    "same_output": "must print what they print for the baseline",
    "profile": "shows the proposer where the best tree spends its time",
    "frozen": "the evaluator's own files, which no candidate may change",
    "link": "untracked paths of your checkout, shared read-only",
    "readable": "credential files that the commands may read",
    "cache": "build output, reused from one candidate to the next",
    "env": "set for every command",
    "pass_env": "taken from your shell, and never recorded",
    "timeout": "for each command",
    "exact": "these inputs are the job itself, and not a sample of it",
    "timed": "the score seems to rest on a time",
    "stages": "a candidate must pass these first",
    "context": "files for the proposer to read",
    "dev": "the command gets each split as {data}, or in $AUTORESEARCH_DATA",
    "evaluator": f"registered from {EVALUATOR}",
    "mutable": "all that may change, from the repository's root",
    "kind": 'you `submit` each candidate; or put agent = "claude" in its place',
    "attempts": "the first limit that is reached ends the run",
}


@dataclass
class EvaluatorDraft:
    """The keys of the evaluator file, in the file's order. Empty ones are left out."""

    name: str
    command: list[str]
    metric: str = "@wall"  # any command has this one, until another is chosen
    direction: str = "minimize"
    format: str | None = None
    result: str | None = None
    pattern: str | None = None
    key: str | None = None
    pick: str | None = None
    exit_codes: list[int] = field(default_factory=list)
    rewrites: list[str] = field(default_factory=list)
    workdir: str | None = None
    setup: list[list[str]] = field(default_factory=list)
    checks: list[list[str]] = field(default_factory=list)
    same_output: list[list[str]] = field(default_factory=list)
    profile: list[str] = field(default_factory=list)
    frozen: list[str] = field(default_factory=list)
    link: list[str] = field(default_factory=list)
    readable: list[str] = field(default_factory=list)
    cache: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    pass_env: list[str] = field(default_factory=list)
    timeout: str | None = None
    network: bool = False
    exact: bool = False
    timed: bool = False
    stages: list[dict[str, Any]] = field(default_factory=list)
    constraints: dict[str, Any] = field(default_factory=dict)
    splits: dict[str, Any] = field(default_factory=dict)
    # These are written as comments.
    remarks: list[str] = field(default_factory=list)
    suggested_output: list[str] = field(default_factory=list)
    suggested_checks: list[list[str]] = field(default_factory=list)
    suggested_splits: dict[str, Any] = field(default_factory=dict)

    def _keys(self) -> dict[str, Any]:
        apart = ("splits", "remarks", "suggested_output", "suggested_checks", "suggested_splits")
        return {key: value for key, value in vars(self).items() if key not in apart}

    def without_splits(self) -> Evaluator:
        return validate(Evaluator, self._keys() | {"profile": self.profile or None}, "The evaluator")

    def text(self) -> str:
        lines = [
            f"#:schema ./{_SCHEMA.format('evaluator')}",
            "",
            "# How a candidate is measured. Runs use the registered copy, so after an edit register it again:",
            f"#   autoresearch evaluator add {EVALUATOR}",
            "",
            *_lines(self._keys()),
        ]
        for remark in self.remarks:
            lines += ["", *textwrap.wrap(remark, _WIDTH, initial_indent="# ", subsequent_indent="# ")]
        if not self.checks:
            checks = _toml(self.suggested_checks or [["make", "test"]])
            lines += ["", "# Without tests, a wrong answer can win. Name yours:", f"# checks = {checks}"]
        if self.suggested_output and not self.same_output:
            lines += [
                "",
                "# Tests seldom cover a benchmark's input. Name a command whose output must stay the same:",
            ]
            lines += [f"# same_output = {_toml([self.suggested_output])}"]
        if self.splits:
            lines += ["", "# The gain is proven on held-out cases, which the search never sees."]
            lines += ["[splits]", *_lines(self.splits)]
        elif self.suggested_splits:
            lines += [
                "",
                "# To prove a gain, hold cases out. The command must then read {data} or $AUTORESEARCH_DATA.",
            ]
            lines += [f"# {line}" for line in ("[splits]", *_lines(self.suggested_splits, {}))]
        return "\n".join(lines) + "\n"


def objective_text(
    goal: str,
    evaluator: str,
    mutable: list[str],
    proposer: Mapping[str, Any],
    budget: Mapping[str, Any],
    context: Sequence[str] = (),
) -> str:
    lines = [
        f"#:schema ./{_SCHEMA.format('objective')}",
        "",
        "# What to improve. Try it with `autoresearch check`, and start with `autoresearch run`.",
        "",
        *_lines({"goal": goal, "evaluator": evaluator, "mutable": mutable, "context": list(context)}),
        *([] if context else [_with_comment('# context = ["README.md"]', _COMMENTS["context"])]),
        "",
        "[proposer]",
        *_lines(proposer, {"kind": _COMMENTS["kind"]}),
        "",
        "[budget]",
        *_lines(budget),
        *([] if "time" in budget else ['# time = "8h"']),
        *([] if "cost" in budget else [_with_comment("# cost = 25.0", "US dollars")]),
    ]
    return "\n".join(lines) + "\n"


def schemas(folder: Path) -> dict[Path, bytes]:
    return {
        folder / _SCHEMA.format(kind): f"{json.dumps(schema(kind), indent=2)}\n".encode() for kind in MODELS
    }


def skill(root: Path) -> dict[Path, bytes]:
    content = resources.files("autoresearch").joinpath(_SKILL).read_bytes()
    return {root / folder / _SKILL: content for folder in _AGENT_FOLDERS}


def only_new(contents: Mapping[Path, bytes], root: Path, warn: Warn) -> dict[Path, bytes]:
    """The files that can be written without replacing one, and without following a link out of the repository."""
    new = {}
    for path, content in contents.items():
        real, shown = Path(os.path.realpath(path)), os.path.relpath(path)
        if not real.is_relative_to(root):
            warn(f"{shown} was not written, since a link leads it out of the repository.")
        elif any(folder.exists() and not folder.is_dir() for folder in real.parents):
            warn(f"{shown} was not written, since a file is in the way.")
        elif not os.path.lexists(real):
            new[real] = content
        elif not real.is_file() or real.read_bytes() != content:
            warn(f"{shown} differs from this release's, and was kept. To renew it, remove it first.")
    return new


def _lines(table: Mapping[str, Any], comments: Mapping[str, str] = _COMMENTS) -> Iterator[str]:
    for key, value in table.items():
        if value:
            yield _with_comment(f"{key} = {_toml(value)}", comments.get(key, ""))


def _with_comment(line: str, comment: str) -> str:
    """The comment goes beside the line if it fits, and otherwise above it."""
    if not comment:
        return line
    beside = f"{line + '  ':<{_COMMENT_COLUMN}}# {comment}"
    return beside if len(beside) <= _WIDTH else f"# {comment[0].upper()}{comment[1:]}.\n{line}"


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(each)}" for key, each in value.items()) + " }"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    if (
        isinstance(value, str)
        and "\n" in value
        and "'''" not in value
        and value.replace("\n", "").isprintable()
    ):
        return f"'''\n{value}'''"
    if isinstance(value, str) and re.search(r'[\\"]', value) and "'" not in value and value.isprintable():
        return f"'{value}'"  # a literal string, in which a pattern needs no more backslashes
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
