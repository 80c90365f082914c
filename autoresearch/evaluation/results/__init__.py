"""Reads the score from what an evaluator's command printed or wrote. Start at `read_score`.

Each reader finds raw values by name: `printed` in log lines, `columns` in tables, `structures` in JSON,
`patterns` with the user's regular expression, `formats` in a benchmark tool's own output, and `pass_rate` in
JUnit reports. Only then is the metric's value picked, and `numbers` converts it. So a new shape of log needs no
number parsing of its own. `comparable` later brings the result into the baseline's units.
"""

import re
import statistics
from collections.abc import Callable, Container, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from autoresearch.config.evaluator import HOST_METRICS, Evaluator
from autoresearch.datasets import passes, rows
from autoresearch.evaluation.results import (
    case_feedback,
    columns,
    documents,
    formats,
    numbers,
    pass_rate,
    patterns,
    printed,
    result_file,
    structures,
)
from autoresearch.process.job import Outcome
from autoresearch.util import limits, text
from autoresearch.util.units import show_score
from autoresearch.util.values import Failure, Obstacle, Output

Report = dict[str, Any]  # the JSON object in $AUTORESEARCH_RESULT
Values = dict[str, list[Any]]  # each name's raw values, in the order reported

_REPORT = "$AUTORESEARCH_RESULT"
_NOT_RECORDED = ("feedback", *documents.USAGE, *HOST_METRICS)  # as further metrics


@dataclass
class Result:
    """Has a score or the reason why there is none, unless it ran only the checks or was told to "try later"."""

    score: float | None = None
    unit: str = ""
    reason: str | None = None
    detail: str = ""
    metrics: dict[str, float] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)  # of `metrics`
    cases: dict[str, float] = field(default_factory=dict)
    case_feedback: dict[str, str] = field(default_factory=dict)
    is_test_report: bool = False  # the cases are those of a JUnit report, or of a table of passes
    feedback: str = ""
    usage: dict[str, float] = field(default_factory=dict)
    artifacts: dict[str, dict[str, Any]] = field(default_factory=dict)
    remade: list[str] = field(default_factory=list)  # artifacts that the command was given, and changed
    log: bytes = b""
    seconds: float = 0.0
    paused: float = 0.0  # seconds for which the machine was suspended meanwhile
    worktree_lost: bool = False
    try_later: bool = False
    obstacle: Obstacle | None = None  # why this tree should not share a core with another
    cpu: float = 0.0  # of the command alone
    wall: float = 0.0
    warmed_up: bool = False  # the command left something that may make its next run faster
    failed_tests: list[str] = field(default_factory=list)  # or else the check that failed
    outputs: list[Output] = field(default_factory=list)  # of the `same_output` commands
    trace: bytes = b""
    profile: str = ""  # what that command printed
    rewritten: list[str] = field(default_factory=list)  # tracked files and paths in /tmp that it wrote to
    curve: dict[str, Any] = field(default_factory=dict)  # the fields of a `Curve`, with `stop_early`

    def followed_by(self, later: "Result") -> "Result":
        """`later`, with this job's log, time and usage added."""
        usage, seconds = total_usage(self.usage, later.usage), round(self.seconds + later.seconds, 3)
        return replace(later, log=self.log + later.log, usage=usage, seconds=seconds)


class _Source(NamedTuple):
    """Where the metric must come from: the `result` file, or else the report, or else the output."""

    label: str
    text: str = ""  # of the file, or else the output
    report: Report | None = None
    folder: Path | None = None  # for a tool that writes one
    is_table: bool = False  # by the file's suffix
    tests: case_feedback.Cases | None = None  # if it is a JUnit report, or a table of passes


def read_report(path: Path, evaluator: Evaluator, result: Result) -> Report | None:
    """Read $AUTORESEARCH_RESULT, and copy its feedback and usage into `result`."""
    content = documents.read_text(path, _REPORT, limits.RESULT_BYTES)
    if content is None:
        return None
    report = documents.parse(content, _REPORT)
    if not isinstance(report, dict):
        raise Failure(
            "bad_result", f'{_REPORT} must hold a JSON object, as in {{"{evaluator.metric}": 1.5}}.'
        )
    result.feedback = documents.prose(report, "feedback")
    # A metric may itself be called `cost`; then it is the thing to improve, not a charge.
    result.usage = documents.usage({k: v for k, v in report.items() if k != evaluator.metric}, _REPORT)
    return report


def read_score(
    evaluator: Evaluator, outcome: Outcome, report: Report | None, worktree: Path, result: Result
) -> None:
    """Fill in the score, unit, metrics and cases of `result`. Raises Failure if there is no score."""
    metric, output = evaluator.metric, text.plain(text.decode(outcome.stdout))
    source = _source(evaluator, output, report, worktree)
    values = _named_values(evaluator, source, output, report) | _host_values(evaluator, outcome)

    cases = values.pop("cases")[-1] if metric != "cases" and "cases" in values else None
    if evaluator.format:
        cases = formats.read(evaluator.format, source.folder or source.text)
        values = {name: values[name] for name in evaluator.constraints if name in values}
        values[metric] = [statistics.geometric_mean(cases.values())]
    elif evaluator.key:
        found = structures.found_in(source.text) if source.report is None else [source.report]
        found = found or [documents.parse(source.text, source.label)]
        values[metric] = structures.search(evaluator.key, found, source.label)
    elif evaluator.pattern and (source.report is None or metric not in values):
        values[metric] = patterns.matches(evaluator.pattern, source.text)
    elif metric not in values:
        values[metric] = _lone_numbers(evaluator, source)

    def pick(name: str) -> numbers.Quantity:
        if not values.get(name):
            raise Failure("no_metric", _explain_missing(evaluator, name, values, source))
        return _one_value(values[name][-1:] if evaluator.pick == "last" else values[name], name)

    score = pick(metric)
    others = {name: pick(name) for name in evaluator.constraints}
    for name in values:
        if name not in (metric, *_NOT_RECORDED) and len(others) < limits.METRICS:
            with suppress(Failure):
                others[name[:100]] = pick(name)
    result.metrics = {name: each.value for name, each in others.items()}
    result.units = {name: each.unit for name, each in others.items()}
    if source.tests:
        (result.cases, result.case_feedback), result.is_test_report = source.tests, True
    elif report is not None or isinstance(cases, dict):  # in printed output, `cases: 12` is only a count
        result.cases, result.case_feedback = case_feedback.of_report(cases)
    result.score, result.unit = score


def in_text(evaluator: Evaluator, output: str) -> Result:
    """What a command that printed only this would have scored."""
    result, lenient = Result(), evaluator.model_copy(update={"constraints": {}, "pick": "last"})
    if not evaluator.result:
        with suppress(Failure):
            read_score(lenient, Outcome("exited", stdout=output.encode()), None, Path(), result)
    return result


def unit_in_log(evaluator: Evaluator, log: str) -> str | None:
    """The unit of a baseline that release 0.1.0 measured, which missed units outside a pattern's group.

    None if there may have been a unit, but the log does not show it.
    """
    if (result := in_text(evaluator, log)).score is not None:
        return result.unit
    return None if evaluator.pattern else ""


def total_usage(*usages: dict[str, float]) -> dict[str, float]:
    return {name: sum(each.get(name, 0) for each in usages) for usage in usages for name in usage}


def without_secrets(result: Result, hide: Callable[[str], str], declared: Container[str]) -> Result:
    """Hide secrets in every text of `result`, except in the names that the evaluator has `declared`."""

    def hide_names(scores: Mapping[str, Any]) -> dict[str, Any]:
        return {name if name in declared else hide(name): value for name, value in scores.items()}

    result.detail, result.unit = hide(result.detail), hide(result.unit)
    result.feedback = hide(result.feedback)[: limits.PROSE_CHARACTERS]
    result.case_feedback = hide_names(case_feedback.bounded(result.case_feedback, hide))
    result.profile = text.first_lines(hide(result.profile), limits.PROFILE_CHARACTERS)
    result.failed_tests = list(map(hide, result.failed_tests))
    result.outputs = [each._replace(start=hide(each.start)) for each in result.outputs]
    result.units = {
        name if name in declared else hide(name): hide(unit) for name, unit in result.units.items()
    }
    result.metrics, result.cases = hide_names(result.metrics), hide_names(result.cases)
    return result


def _source(evaluator: Evaluator, output: str, report: Report | None, worktree: Path) -> _Source:
    if not evaluator.result:
        return _Source("its output" if report is None else _REPORT, output, report)
    name = result_file.find(worktree, evaluator.result)
    path = worktree / name
    may_be_tests = not (evaluator.format or evaluator.pattern or evaluator.key)
    if path.is_dir() and not path.is_symlink():
        if evaluator.format:
            return _Source(name, folder=path)
        if may_be_tests:
            return _Source(name, tests=pass_rate.cases(pass_rate.in_folder(path, name), name))
    content = documents.read_text(path, name, limits.RESULT_BYTES)
    if content is None:
        raise Failure(
            "no_metric", f"The command did not write {name}, which `result` names, or left it empty."
        )
    if may_be_tests and pass_rate.is_report(content):
        return _Source(name, tests=pass_rate.cases([(name, content)], name))
    wants_passes = may_be_tests and evaluator.metric in passes.NAMES and evaluator.pick != "last"
    if wants_passes and (table := case_feedback.of_table(content, name)):
        return _Source(name, tests=table)
    return _Source(name, text.plain(content), is_table=name.lower().endswith(rows.TABLES))


def _named_values(evaluator: Evaluator, source: _Source, output: str, report: Report | None) -> Values:
    """The report replaces the output, and a value in the `result` file overrides both."""
    wanted = {evaluator.metric, *evaluator.constraints}
    if report is None:
        output = printed.with_colon(output, evaluator.metric) if evaluator.stop_early else output
        values = printed.named_values(output, wanted)
    else:
        values = {name: [value] for name, value in report.items()}
    if evaluator.result:
        values.pop(evaluator.metric, None)
        values |= printed.named_values(source.text, wanted)
    if source.tests:
        values |= {name: [total] for name, total in passes.totals(source.tests[0]).items()}
    elif source.report is None:
        values |= _columns(evaluator, source, values)
    return values


def _columns(evaluator: Evaluator, source: _Source, named: Container[str]) -> Values:
    """Unless the file's suffix says that it is a table, a column gives only what no line has `named`."""
    names = list(evaluator.constraints)
    if not (evaluator.format or evaluator.key or evaluator.pattern):
        names.insert(0, evaluator.metric)
    wanted = [name for name in names if name not in HOST_METRICS and (source.is_table or name not in named)]
    found = columns.named_values(source.text, wanted, source.label, source.is_table)
    return {name: cells for name, cells in found.items() if name in wanted or name not in named}


def _host_values(evaluator: Evaluator, outcome: Outcome) -> Values:
    if not outcome.rss and "@rss" in (evaluator.metric, *evaluator.constraints):
        raise Failure("no_metric", "The command was too small and too brief for @rss. Give it more work.")
    return {"@wall": [outcome.wall], "@cpu": [outcome.cpu], "@rss": [outcome.rss]}


def _lone_numbers(evaluator: Evaluator, source: _Source) -> list[str]:
    if source.report is not None or (source.is_table and ("," in source.text or "\n" in source.text)):
        return []
    lone = printed.lone_numbers(source.text, evaluator.metric, evaluator.constraints)
    # The message does not suggest `pick`, since nothing says that the last of them is the metric.
    if evaluator.pick != "last" and len({numbers.read(each, evaluator.metric) for each in lone}) > 1:
        raise Failure(
            "ambiguous_metric",
            f"The evaluator reported several numbers without a name: {text.listing(lone, 3)}. "
            f"Have it print a line such as `{evaluator.metric}: 1.5`.",
        )
    return lone


def _one_value(candidates: list[Any], name: str) -> numbers.Quantity:
    first = numbers.read(candidates[0], name)
    for candidate in candidates[1:]:
        if (other := numbers.read(candidate, name)) != first:
            both = " and ".join(f"{show_score(each.value)} {each.unit}".strip() for each in (first, other))
            raise Failure(
                "ambiguous_metric",
                f"The evaluator reported differing values of {name}, such as {both}. Print only one; or, "
                'if the baseline prints several too, set pick = "last".',
            )
    return first


def _explain_missing(evaluator: Evaluator, name: str, values: Values, source: _Source) -> str:
    """Say that `name` has no value, and suggest the next step that suits what was found."""
    if name == evaluator.metric:
        if evaluator.key:
            keys = _likely_keys(source, *re.findall(r"[^\W\d]\w*", evaluator.key)[-1:], name)
            advice = f" {_suggest(keys)}" if keys else ""
            return f"The `key` {evaluator.key} found no value of {name} in {source.label}.{advice}"
        if evaluator.pattern:
            return f"The `pattern` {evaluator.pattern} found no value of {name} in {source.label}."
        if source.tests:
            names = ", ".join(passes.NAMES)
            return f"The JUnit report {source.label} gives no {name}. Set `metric` to one of {names}."
        if source.is_table:
            header = columns.header(source.text)
            if name in header:
                return f"The column {name} of {source.label} has no value. Have the command write one."
            return (
                f"{source.label} has no column {name}{_only(header, 12)}. "
                "Set `metric` to the name in a column's header."
            )
        if keys := [key for key in _likely_keys(source, name) if key.strip('"') not in values]:
            return (
                f"The evaluator reported no {name} at the top of the JSON in {source.label}. {_suggest(keys)}"
            )
    others = [other for other in values if values[other] and other not in HOST_METRICS]
    return (
        f"The evaluator reported no {name} in {source.label}{_only(others, 5)}. "
        f"Have it print a line such as `{name}: 1.5` on standard output, or set `pattern` or `key`."
    )


def _suggest(keys: list[str]) -> str:
    return f"Set `key` to where it is, such as {text.one_line(' or '.join(f'`{key}`' for key in keys))}."


def _likely_keys(source: _Source, *wanted: str) -> list[str]:
    found = structures.found_in(source.text) if source.report is None else [source.report]
    if not found and source.label.lower().endswith(".json") and source.text.startswith(("{", "[")):
        found = [documents.parse(source.text, source.label)]  # if it is broken, that is the better message
    return structures.likely_keys(found[-1], *wanted) if found else []


def _only(names: list[str], limit: int) -> str:
    return f", only {text.one_line(text.listing(names, limit))}" if names else ""
