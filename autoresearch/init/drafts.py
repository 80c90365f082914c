"""The text of the two files."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

Table = dict[str, Any]
OBJECTIVE, EVALUATOR = "autoresearch.toml", "autoresearch-evaluator.toml"
SCHEMA = ".autoresearch/{}.schema.json"

_REMARKS = {
    "command": "runs in a copy of each candidate, without a shell",
    "metric": "",
    "direction": "",
    "format": "each benchmark is a case; the metric is their geometric mean",
    "result": "the file that the command writes",
    "pattern": "finds the metric in the output",
    "pick": "it is printed several times",
    "workdir": "where the commands run; all paths here start at the repository's root",
    "setup": "first, once for each candidate, and not timed",
    "checks": "must pass, or the attempt fails",
    "frozen": "the judge's own files, which no candidate may change",
    "link": "untracked paths of your checkout, lent read-only",
    "readable": "credential files that the commands may read",
    "cache": "build output, handed on from one candidate to the next",
    "env": "set for every command",
    "pass_env": "taken from your shell, and never recorded",
    "timeout": "for each command",
    "network": "",
    "exact": "these inputs are the job itself, and not a sample of it",
}
_COLUMN, _WIDTH = 40, 110


def evaluator(table: Table) -> str:
    lines = [
        f"#:schema ./{SCHEMA.format('evaluator')}",
        "",
        "# The judge. Runs use the registered copy, so after an edit register it again:",
        f"#   autoresearch evaluator add {EVALUATOR}",
        "",
        *_lines({"name": table["name"]} | {key: table.get(key) for key in _REMARKS}, _REMARKS),
    ]
    if not table["checks"]:
        checks = _toml(table.get("suggested_checks") or [["make", "test"]])
        lines += ["", "# Without tests, a wrong answer can win. Name yours:", f"# checks = {checks}"]
    if splits := table.get("splits"):
        lines += ["", "# The gain is proven on held-out cases, which the search never sees.", "[splits]"]
        lines += _lines(splits, {"dev": "the command gets each split as {data}, or in $AUTORESEARCH_DATA"})
    elif splits := table.get("suggested_splits"):
        lines += [
            "",
            "# To prove a gain, hold cases out. The command must then read {data} or $AUTORESEARCH_DATA.",
        ]
        lines += [f"# {line}" for line in ("[splits]", *_lines(splits, {}))]
    return "\n".join(lines) + "\n"


def objective(table: Table) -> str:
    remarks = {
        "evaluator": f"registered from {EVALUATOR}",
        "mutable": "all that may change, from the repository's root",
        "kind": 'you `submit` each candidate; or put agent = "claude" in its place',
        "attempts": "the first limit that is reached ends the run",
    }
    lines = [
        f"#:schema ./{SCHEMA.format('objective')}",
        "",
        "# What to improve. Try it with `autoresearch check`, and start with `autoresearch run`.",
        "",
        *_lines({key: table[key] for key in ("goal", "evaluator", "mutable")}, remarks),
        _remarked('# context = ["README.md"]', "files for the proposer to read"),
        "",
        "[proposer]",
        *_lines(table["proposer"], remarks),
        "",
        "[budget]",
        *_lines({"attempts": table["attempts"]}, remarks),
        '# time = "8h"',
        _remarked("# cost = 25.0", "US dollars"),
    ]
    return "\n".join(lines) + "\n"


def _lines(table: Table, remarks: Mapping[str, str]) -> Iterator[str]:
    for key, value in table.items():
        if value:
            yield _remarked(f"{key} = {_toml(value)}", remarks.get(key, ""))


def _remarked(line: str, remark: str) -> str:
    if not remark:
        return line
    beside = f"{line + '  ':<{_COLUMN}}# {remark}"
    return beside if len(beside) <= _WIDTH else f"# {remark[0].upper()}{remark[1:]}.\n{line}"


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(each)}" for key, each in value.items()) + " }"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    if isinstance(value, str) and re.search(r'[\\"]', value) and "'" not in value and value.isprintable():
        return f"'{value}'"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
