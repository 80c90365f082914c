"""From what an evaluator's command left behind to a score."""

import math
from collections.abc import Callable, Container, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from autoresearch.config.evaluator import HOST_METRICS, Evaluator
from autoresearch.datasets import rows
from autoresearch.evaluation import columns, documents, numbers, patterns, printed, structures
from autoresearch.evaluation.numbers import Reading
from autoresearch.process.job import Outcome
from autoresearch.util import limits, text
from autoresearch.util.units import show_score
from autoresearch.util.values import Failure

_RESERVED = ("feedback", *documents.USAGE)
_NULL = math.nan


@dataclass
class Result:
    """A score, or the reason that there is none, or neither when the evaluator said "try later"."""

    score: float | None = None
    unit: str = ""
    reason: str | None = None
    detail: str = ""
    metrics: dict[str, float] = field(default_factory=dict)
    cases: dict[str, float] = field(default_factory=dict)
    feedback: str = ""
    usage: dict[str, float] = field(default_factory=dict)
    artifacts: dict[str, dict[str, Any]] = field(default_factory=dict)
    remade: list[str] = field(default_factory=list)  # artifacts that were at hand, and that it changed
    log: bytes = b""
    seconds: float = 0.0
    paused: float = 0.0  # seconds for which the machine slept meanwhile
    worktree_lost: bool = False


def read_report(path: Path, evaluator: Evaluator, result: Result) -> dict[str, Any] | None:
    """Read $AUTORESEARCH_RESULT. Its feedback and cost count even if the evaluation then fails."""
    label = "$AUTORESEARCH_RESULT"
    source = documents.read_text(path, label, limits.RESULT_BYTES)
    if source is None:
        return None
    document = documents.parse(source, label)
    if not isinstance(document, dict):
        raise Failure("bad_result", f'{label} must hold a JSON object, as in {{"{evaluator.metric}": 1.5}}.')
    result.feedback = documents.prose(document, "feedback")
    # A metric may itself be called `cost`; then it is the thing to improve, not a charge.
    result.usage = documents.usage({k: v for k, v in document.items() if k != evaluator.metric}, label)
    return document


def read_score(
    evaluator: Evaluator, outcome: Outcome, report: dict[str, Any] | None, worktree: Path, result: Result
) -> None:
    """Fill in `result`, its score last. Raises Failure if there is no score."""
    metric, wanted = evaluator.metric, {evaluator.metric, *evaluator.constraints}
    output = text.plain(text.decode(outcome.stdout))
    source = _result_file(evaluator, worktree) if evaluator.result else output
    from_report = report is not None and not evaluator.result
    where = evaluator.result or ("$AUTORESEARCH_RESULT" if from_report else "its output")

    # The nearer source wins: a file over the output, and the host's own measurements over both.
    values = printed.named_values(output, wanted) if report is None else {}
    values |= {name: [value] for name, value in (report or {}).items()}
    if evaluator.result and isinstance(source, str):
        values.pop(metric, None)
        values |= printed.named_values(source, wanted)
    if isinstance(source, str) and not from_report:
        values |= _columns(evaluator, source, values, where)
    measured = (outcome.wall, outcome.cpu, outcome.rss)
    values |= {name: [value] for name, value in zip(HOST_METRICS, measured, strict=True)}
    if "@rss" in wanted and not outcome.rss:
        raise Failure("no_metric", "The command was too small and too brief for @rss. Give it more work.")

    cases = values.pop("cases")[-1] if metric != "cases" and "cases" in values else None
    if evaluator.format or isinstance(source, Path):
        from autoresearch.evaluation import formats

        cases = formats.read(evaluator.format or "", source)
        values = {name: values[name] for name in evaluator.constraints if name in values}
        values[metric] = [math.exp(math.fsum(map(math.log, cases.values())) / len(cases))]
    elif evaluator.key:
        found = [report] if from_report else structures.found_in(source)
        values[metric] = _search(evaluator.key, found or [documents.parse(source, where)], where)
    elif evaluator.pattern and not (from_report and metric in values):
        values[metric] = patterns.matches(evaluator.pattern, source)
    elif metric not in values:
        found = [] if from_report else _lone_numbers(evaluator, source)
        if not found:
            raise Failure("no_metric", _unnamed(evaluator, report if from_report else source, values, where))
        values[metric] = found

    reading = _pick(evaluator, metric, values, where)
    result.metrics = {name: _pick(evaluator, name, values, where).value for name in evaluator.constraints}
    for name in values:
        if name not in (metric, *_RESERVED, *HOST_METRICS) and len(result.metrics) < limits.METRICS:
            with suppress(Failure):
                result.metrics[name[:100]] = _pick(evaluator, name, values, where).value
    # In printed output, `cases: 12` is only a count.
    result.cases = _cases(cases if report is not None or isinstance(cases, dict) else None)
    result.score, result.unit = reading


def unit_in_log(evaluator: Evaluator, log: str) -> str | None:
    """For a stored baseline without a unit: release 0.1.0 saw none outside a pattern's group, or past a spread.

    None if there may have been one, and the log cannot tell.
    """
    result, printed_once = Result(), evaluator.model_copy(update={"constraints": {}, "pick": "last"})
    if not evaluator.result:
        with suppress(Failure):
            read_score(printed_once, Outcome("exited", stdout=log.encode()), None, Path(), result)
            return result.unit
    return None if evaluator.pattern else ""


def _result_file(evaluator: Evaluator, worktree: Path) -> str | Path:
    """Its text; or its path, for a tool that writes a folder."""
    assert evaluator.result
    path = worktree / evaluator.result
    if not path.parent.resolve().is_relative_to(worktree):  # the host can read what the sandbox hides
        raise Failure("bad_result", f"A link leads {evaluator.result} out of the worktree.")
    if evaluator.format and path.is_dir() and not path.is_symlink():
        return path
    content = documents.read_text(path, evaluator.result, limits.RESULT_BYTES)
    if content is None:
        raise Failure(
            "no_metric",
            f"The command did not write {evaluator.result}, which `result` names, or left it empty.",
        )
    return text.plain(content)


def _is_table(evaluator: Evaluator) -> bool:
    return (evaluator.result or "").lower().endswith(rows.TABLES)


def _columns(evaluator: Evaluator, source: str, named: Container[str], where: str) -> dict[str, list[Any]]:
    """Outside a file that is named as a table, a column gives only what no line has named."""
    is_table = _is_table(evaluator)
    by_name = not (evaluator.format or evaluator.key or evaluator.pattern)
    names = [*[evaluator.metric] * by_name, *evaluator.constraints]
    wanted = [name for name in names if name not in HOST_METRICS and (is_table or name not in named)]
    found = columns.named_values(source, wanted, where, is_table) if wanted else {}
    return {name: cells for name, cells in found.items() if name in wanted or name not in named}


def _lone_numbers(evaluator: Evaluator, source: str) -> list[str]:
    if _is_table(evaluator) and ("," in source or "\n" in source):
        return []
    lone = printed.lone_numbers(source, evaluator.metric, evaluator.constraints)
    # `pick` is not advised here: nothing says that the last of them is the metric.
    if evaluator.pick != "last" and len({numbers.read(each, evaluator.metric) for each in lone}) > 1:
        raise Failure(
            "ambiguous_metric",
            f"The evaluator reported several numbers without a name: {text.listing(lone, 3)}. "
            f"Have it print a line such as `{evaluator.metric}: 1.5`.",
        )
    return lone


def _search(key: str, found: list[Any], where: str) -> list[Any]:
    import jmespath

    try:
        values = [jmespath.search(key, document) for document in found]
        # A null, as JavaScript writes NaN, must not let the value before it pass for the last.
        return [
            value
            for value, document in zip(values, found, strict=True)
            if value is not None or jmespath.search(key, _nulls_marked(document)) is _NULL
        ]
    except (ValueError, TypeError, ArithmeticError) as error:
        raise Failure("no_metric", f"`key` does not fit {where}: {text.one_line(str(error))}") from None


def _nulls_marked(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _nulls_marked(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return [*map(_nulls_marked, value)]
    return _NULL if value is None else value


def _pick(evaluator: Evaluator, name: str, values: dict[str, list[Any]], where: str) -> Reading:
    if not values.get(name):
        raise Failure("no_metric", _absence(evaluator, name, values, where))
    candidates = values[name][-1:] if evaluator.pick == "last" else values[name]
    first = numbers.read(candidates[0], name)
    for other in candidates[1:]:
        if (reading := numbers.read(other, name)) != first:
            both = " and ".join(f"{show_score(each.value)} {each.unit}".strip() for each in (first, reading))
            raise Failure(
                "ambiguous_metric",
                f"The evaluator reported differing values of {name}, such as {both}. Print only one; or, "
                'if the baseline prints several too, set pick = "last".',
            )
    return first


def _absence(evaluator: Evaluator, name: str, values: dict[str, list[Any]], where: str) -> str:
    if name == evaluator.metric and (evaluator.key or evaluator.pattern):
        how = f"`key` {evaluator.key}" if evaluator.key else f"`pattern` {evaluator.pattern}"
        return f"The {how} found no value of {name} in {where}."
    others = [other for other in values if values[other] and other not in HOST_METRICS]
    return (
        f"The evaluator reported no {name} in {where}"
        + (f", only {text.one_line(text.listing(others))}. " if others else ". ")
        + f"Have it print a line such as `{name}: 1.5` on standard output, or set `pattern` or `key`."
    )


def _unnamed(evaluator: Evaluator, source: object, values: dict[str, list[Any]], where: str) -> str:
    """Why nothing has the metric's name, with the step that suits what was there."""
    metric, found = evaluator.metric, [source]
    if isinstance(source, str):
        if _is_table(evaluator):
            names = columns.header(source)
            if metric in names:
                return f"The column {metric} of {where} has no value. Have the command write one."
            return (
                f"{where} has no column {metric}"
                + (f", only {text.one_line(text.listing(names, 12))}. " if names else ". ")
                + "Set `metric` to the name in a column's header."
            )
        found = structures.found_in(source)
        if where.lower().endswith(".json") and source.startswith(("{", "[")):
            found = found or [documents.parse(source, where)]
    keys = structures.likely_keys(found[-1], metric) if found else []
    if nested := [key for key in keys if key not in values and key.strip('"') not in values]:
        return (
            f"The evaluator reported no {metric} at the top of the JSON in {where}. "
            f"Set `key` to where it is, such as {text.one_line(' or '.join(f'`{key}`' for key in nested))}."
        )
    return _absence(evaluator, metric, values, where)


def _cases(cases: object) -> dict[str, float]:
    if cases is None:
        return {}
    if not isinstance(cases, dict) or len(cases) > limits.CASES:
        raise Failure("bad_result", f"`cases` must be an object of at most {limits.CASES:,} ids and numbers.")
    return {
        id: float(value) if isinstance(value, bool) else numbers.read(value, f"The case {id[:80]!r}").value
        for id, value in cases.items()
    }


def scrubbed(result: Result, hide: Callable[[str], str], declared: Container[str]) -> Result:
    def keys(numbers: Mapping[str, float]) -> dict[str, float]:
        return {name if name in declared else hide(name): value for name, value in numbers.items()}

    result.detail, result.unit = hide(result.detail), hide(result.unit)
    result.feedback = hide(result.feedback)[: limits.PROSE_CHARACTERS]
    result.metrics, result.cases = keys(result.metrics), keys(result.cases)
    return result
