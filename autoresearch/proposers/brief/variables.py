"""The variables that a template gets. They are bounded in size, and quoted unless the user wrote them."""

import heapq
import shlex
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from autoresearch.config import keypaths
from autoresearch.proposers.brief import causes, history, quoting, recollection
from autoresearch.proposers.memory import Memory
from autoresearch.proposers.run_view import PastConflict, RunView
from autoresearch.rules import blocks
from autoresearch.rules.keys import guards
from autoresearch.util import limits, text
from autoresearch.util.globs import Globs

_GOAL, _CONTEXT, _GUIDANCE, _FEEDBACK, _NAMES = 12_000, 32_000, 12_000, 4_000, 1_500  # characters
_SKILLS = 16_000  # taken from _CONTEXT
_CONTEXT_FILES, _CONTEXT_READ = 100, 4 * limits.MIB
_PLATEAU = 5


def of_goal(run: RunView) -> dict[str, Any]:
    """The variables that the review brief shares."""
    return {
        "goal": quoting.prose(run.goal.strip(), _GOAL),
        "metric": quoting.name(run.metric),
        "direction": run.direction,
        "target": run.target,
        "constraints": [
            {"name": quoting.name(name, 60), "min": bounds.min, "max": bounds.max}
            for name, bounds in sorted(run.constraints.items())[:20]
        ],
        "must_pass": quoting.names(run.must_pass, 1000),
        "max_regressions": run.max_regressions,
        "tie_break": run.tie_break
        and {"metric": quoting.name(run.tie_break.metric, 60), "direction": run.tie_break.direction},
        "same_output": quoting.names(list(map(shlex.join, run.same_output)), 500),
        "has_holdout": run.has_holdout,
        "outer": run.outer,
    }


def of(run: RunView) -> dict[str, Any]:
    noise, best = run.noise(), run.parent if run.best is None else run.best
    scores = {number: run.find(number).score for number in (0, run.parent, best)}
    repair = None
    if scores[run.parent] is None:
        repair = {
            "hypothesis": quoting.inline(run.text(run.parent, "hypothesis"), 400),
            "detail": quoting.block(run.text(run.parent, "detail"), 2400),
        }
    if not run.capabilities.reads_brief:
        # Such a proposer makes thousands of attempts, so its brief is built without reading from disk.
        run = replace(
            run,
            context=[],
            skills=tuple,
            past=[],
            text=lambda *_: "",
            cases=dict,
            failing=dict,
            remembered=Memory,
        )
    cases = run.cases()
    worst = heapq.nsmallest if cases and run.higher_cases_are_better() else heapq.nlargest
    guidance = (quoting.prose(each, limits.GUIDANCE_CHARACTERS) for each in run.guidance())
    newest = quoting.fitting(guidance, _GUIDANCE, overhead=20)
    skills = quoting.fitting(
        (quoting.prose(text.decode(each), _SKILLS - 2) for each in run.skills()), _SKILLS
    )
    return {
        **of_goal(run),
        "kind": run.kind,
        "proposer_can": run.capabilities,
        "mutable": quoting.names(run.mutable, _NAMES),
        "protected": quoting.names(run.off_limits, _NAMES),
        "max_edits": run.max_edits,
        "keyed": any(keypaths.split(each)[1] for each in (*run.mutable, *run.off_limits)),
        "guards": quoting.fitting(_guards(run), 2 * _NAMES, overhead=3),
        "marked": quoting.names(run.marked or [], _NAMES),
        "blocks": quoting.fitting(_blocks(run), _NAMES) if run.capabilities.reads_brief else [],
        "skills": skills,
        **_context(run, _CONTEXT - sum(len(each) + 2 for each in skills)),
        "editable": quoting.names(run.editable, 3000),
        "attempt": run.attempt,
        "parent": run.parent,
        "best": scores[best],
        "best_attempt": best,
        "parent_score": scores[run.parent],
        "leads": quoting.names(run.leads(), 500) if cases and run.parent != best else "",
        "repair": repair,
        "others": run.others,
        "conflicts": [_conflict(run, each) for each in run.conflicts],
        "baseline": scores[0],
        "noise": noise,
        "metrics": [_figure(*each) for each in islice(run.metrics.items(), 10)],
        "feedback": quoting.block(run.text(run.parent, "feedback"), _FEEDBACK),
        "profile": quoting.block(run.profile(), limits.PROFILE_CHARACTERS),
        **causes.of_parent(run),
        "case_count": len(cases),
        "worst_cases": [_figure(*each) for each in worst(10, cases.items(), key=lambda case: case[1])],
        **history.of_earlier_runs(run.remembered()),
        **(past := history.of_run(run)),
        **recollection.of(run),
        "dead_ends": recollection.dead_ends(run, {idea for each in past["digest"] for idea in each["ideas"]}),
        "guidance": newest[::-1],
        "guidance_left_out": run.guidance_count - len(newest),
        "since_keep": run.since_keep,
        # Early enough to try a new kind of idea before `plateau` ends the run.
        "plateau": run.since_keep >= min(_PLATEAU, ((run.plateau or 2 * _PLATEAU) + 1) // 2),
        "tries": run.tries,
        "offers_tuning": run.offers_tuning,
        "try_command": quoting.block(run.try_command, 4200),
    }


def _guards(run: RunView) -> Iterator[str]:
    for guard in run.guards:
        if guard.summary:
            yield f"In {quoting.name(guard.file)}: {guard.summary}"
            continue
        for rule in guard.rules:
            yield f"{quoting.name(f'{guard.file}#{rule.key}')} {guards.describe(rule)}."


def _blocks(run: RunView) -> Iterator[str]:
    for path in filter(run.editable.__contains__, run.marked or ()):
        for start, end in blocks.layout(run.read(path)).blocks:
            yield f"{quoting.name(path)}, between lines {start} and {end}"


def _conflict(run: RunView, conflict: PastConflict) -> dict[str, Any]:
    hypothesis = quoting.inline(run.text(conflict.attempt, "hypothesis"), 200)
    return vars(conflict) | {"paths": quoting.names(conflict.paths, 230), "hypothesis": hypothesis}


def _figure(name: str, value: float) -> dict[str, Any]:
    return {"name": quoting.name(name, 100), "value": value}


def _context(run: RunView, room: int) -> dict[str, Any]:
    """Files that cannot be edited get the room first, so that their part of the brief never changes."""
    paths = Globs(run.context).among(run.paths) if run.context else []
    editable = set(run.editable)
    if run.capabilities.sees_editable_files:
        paths = [path for path in paths if path not in editable]
    found, bytes_left = {}, _CONTEXT_READ
    for key, can_edit in (("context", False), ("editable_context", True)):
        quoted, left_out = [], []
        for index, path in enumerate(each for each in paths if (each in editable) == can_edit):
            wanted = index < _CONTEXT_FILES and bytes_left > 0 and run.size(path) <= 4 * room
            data = run.read(path) if wanted else None
            bytes_left -= len(data or b"")
            source = text.decode(data) if data is not None and len(data) <= 4 * room else "\0"
            file = {"path": quoting.name(path), "content": quoting.fenced(text.printable(text.plain(source)))}
            size = len(file["path"]) + len(file["content"]) + 5
            if "\0" in source or size > room:
                left_out.append(path)
            else:
                quoted.append(file)
                room -= size
        found[key] = {"files": quoted, "left_out": quoting.names(left_out, _NAMES)}
    return found
