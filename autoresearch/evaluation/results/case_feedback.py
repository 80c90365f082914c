"""Reads each case's score and the evaluator's feedback on it, from a result's JSON or from a table."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

from autoresearch.datasets import rows, totals
from autoresearch.evaluation.results import documents, numbers
from autoresearch.util import limits, text
from autoresearch.util.values import Failure

Cases = tuple[dict[str, float], dict[str, str]]  # the scores, and the feedback, by id

_ID, _OUTCOME = ("id", "case", "name"), ("passed", "pass", "correct", "success", "score")
_FEEDBACK = ("feedback", "message", "error")
_PASSED = {"1": 1.0, "true": 1.0, "yes": 1.0, "0": 0.0, "false": 0.0, "no": 0.0}
_GAP = "\n[...]\n"


def of_report(cases: object) -> Cases:
    """Each case is a score, or an object with `score` and `feedback`."""
    if cases is None:
        return {}, {}
    if not isinstance(cases, dict) or len(cases) > limits.CASES:
        raise Failure("bad_result", f"`cases` must be an object of at most {limits.CASES:,} ids and numbers.")
    scores, feedback = {}, {}
    for id, value in cases.items():
        label = f"The case {id[:80]!r}"
        if isinstance(value, dict):
            if "score" not in value:
                raise Failure("bad_result", f'{label} has no score. Write {{"score": 0, "feedback": "..."}}.')
            feedback[id], value = _feedback(value), value["score"]
        scores[id] = float(value) if isinstance(value, bool) else numbers.read(value, label).value
    return scores, feedback


def of_table(source: str, name: str) -> Cases | None:
    """Cases that pass or fail. None unless there are columns for the id and the outcome."""
    if not name.lower().endswith((*rows.TABLES, *rows.LINES_OF_JSON)):
        return None
    try:
        table = list(rows.parse(source, name, None).rows)
    except (ValueError, RecursionError):
        return None
    columns = list(dict.fromkeys(column for row in table for column in row.fields))
    ids, outcomes = _columns(columns, _ID), _columns(columns, _OUTCOME)
    if len(table) < 2 or not (ids and outcomes) or _columns(columns, ("pass_rate", "failed")):
        return None  # it may hold totals
    if len(table) > limits.CASES:
        raise Failure("bad_result", f"{name} holds over {limits.CASES:,} cases; run fewer.")
    try:
        totals.refuse(table)
    except ValueError as problem:
        raise Failure("bad_result", f"In {name}, {problem}") from None
    scores, feedback = {}, {}
    for row in table:
        id, outcome = str(row.fields.get(ids[0]) or ""), str(row.fields.get(outcomes[0], ""))
        if not id or id in scores:
            raise Failure("bad_result", f"Line {row.line} of {name} needs an {ids[0]} of its own.")
        with suppress(ValueError):
            outcome = f"{float(outcome):.17g}"
        if outcome.lower() not in _PASSED:
            raise Failure(
                "bad_result",
                f"At line {row.line} of {name}, {outcomes[0]} is {text.one_line(outcome, 40)!r}. "
                "Write 1 or 0, or true or false.",
            )
        scores[id], feedback[id] = _PASSED[outcome.lower()], _feedback(row.fields)
    return scores, feedback


def bounded(feedback: Mapping[str, str], hide: Callable[[str], str]) -> dict[str, str]:
    """The cases share the room. Secrets are hidden first, since half of one would not be recognised."""
    given = list(islice(((id, said) for id, said in feedback.items() if said), limits.CASES_WITH_FEEDBACK))
    room = min(limits.CASE_FEEDBACK_CHARACTERS, limits.ALL_CASE_FEEDBACK_CHARACTERS // (len(given) or 1))
    head = room // 2  # a traceback gives its cause at the end

    def cut(said: str) -> str:
        return said if len(said) <= room else said[:head] + _GAP + said[head + len(_GAP) - room :]

    return {id: cut(hide(said)) for id, said in given}


def _feedback(fields: dict[str, Any]) -> str:
    given = (documents.prose(fields, name).strip() for name in _columns(fields, _FEEDBACK) if fields[name])
    return next(filter(None, given), "")


def _columns(columns: Iterable[str], names: Iterable[str]) -> list[str]:
    return [column for name in names for column in columns if column.casefold() == name]
