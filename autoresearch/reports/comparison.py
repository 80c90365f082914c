"""Two runs side by side."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress

from autoresearch.git.objects import StoreDamaged
from autoresearch.record.state import State
from autoresearch.reports import chart
from autoresearch.reports.attempts import DIFF, PROSE
from autoresearch.reports.live import ROOMIER, LiveRun
from autoresearch.views.documents import Document

_FACTS = ("Result", "Scope", "Metric", "Baseline", "Best", "Flagged", "Attempts", "Time", "Cost", "Tokens")


def document(first: LiveRun, second: LiveRun) -> Document:
    reports, (one, other) = [first.overview, second.overview], (first.record.state, second.record.state)
    figures = [(label, [each["facts"].get(label) for each in reports]) for label in _FACTS]
    drawable = one.best and other.best and _metric(one) == _metric(other)
    change = {"why": "a run has no baseline yet"}
    if one.best and other.best:
        change = second.attempts.change(one.best, other.best, DIFF * ROOMIER, first.attempts)
    return {
        "pair": [each["run"] for each in reports],
        "obstacles": list(_obstacles(one, other)),
        "warnings": [
            (each["run"]["run"], alert) for each in reports for alert in each["alerts"] if alert.serious
        ],
        "same_start": _same_start(first, second),
        "rows": [(label, values) for label, values in figures if any(values)],
        "curves": chart.together(reports) if drawable else None,
        "settings": list(_differing_settings(first, second)),
        "change": change,
    }


def _same_start(first: LiveRun, second: LiveRun) -> bool:
    """Their objective files may differ, since that is how settings are changed."""
    one, other = first.record.state.start, second.record.state.start
    objectives = {os.path.relpath(each.objective_path or ".", each.checkout) for each in (one, other)}
    with suppress(StoreDamaged):
        changes = first.attempts.store_with(second.attempts).changes(one.tree, other.tree)
        return {each.path for each in changes} <= objectives
    return one.tree == other.tree


def _metric(state: State) -> tuple[str, str]:
    return state.config.evaluator.metric, state.config.evaluator.direction


def _obstacles(one: State, other: State) -> Iterator[str]:
    """Why a score of one run says nothing about a score of the other."""
    if _metric(one) != _metric(other):
        yield "They have different metrics, or improve them in opposite directions."
    elif one.start.evaluator["digest"] != other.start.evaluator["digest"]:
        yield "Their evaluators differ, in settings, files or data."
    elif one.start.evaluator["environment"] != other.start.evaluator["environment"]:
        yield "Their evaluators ran with different environment variables."
    if one.start.battery.get("digest") != other.start.battery.get("digest"):
        yield "They are scored on different tasks."
    if one.scheduler != other.scheduler:
        yield "They were measured on different machines."


def _differing_settings(*runs: LiveRun) -> Iterator[tuple[str, list[str | None]]]:
    def shown(key: str, value: str) -> str:
        text = f"{key}={value}"  # a credential may be known only by its key
        for run in runs:
            text = run.attempts.censor.known(text)
        return runs[0].attempts.censor.text(text, PROSE).removeprefix(f"{key}=")

    one, other = (dict(_flat("", _settings(run.record.state))) for run in runs)
    for key in sorted(one | other):
        if one.get(key) != other.get(key):
            yield key, [shown(key, each[key]) if key in each else None for each in (one, other)]


def _settings(state: State) -> Document:
    """With today's budget, which `resume` may have raised."""
    start = state.start
    first, *others = start.objective.get("proposers") or [start.objective.get("proposer")]
    return start.objective | {
        "proposers": None,
        "proposer": first,
        **{f"proposer{number}": each for number, each in enumerate(others, 2)},
        "budget": state.budget.model_dump(),
        "evaluator": start.evaluator["spec"] | {"version": start.evaluator["version"]},
        "command line": {key: each for key, each in start.adjusted.items() if key != "owner"},
        "start commit": start.commit[:12],
    }


def _flat(key: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, list) and not any(isinstance(each, dict) for each in value):
        value = " ".join(map(str, value))  # a command's option and its value stay side by side
    if isinstance(value, dict | list):
        for name, each in value.items() if isinstance(value, dict) else enumerate(value, 1):
            yield from _flat(f"{key}.{name}".removeprefix("."), each)
    elif value not in (None, ""):
        yield key, value if isinstance(value, str) else json.dumps(value).removesuffix(".0")
