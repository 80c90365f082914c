"""What looks wrong with a run that may start all the same."""

import os
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from autoresearch.config import keypaths, timing
from autoresearch.config.evaluator import HOST_METRICS, Evaluator
from autoresearch.decision import budget
from autoresearch.evaluation import python, registry, sources
from autoresearch.git.repository import Repository
from autoresearch.git.store import Store
from autoresearch.process.access import accelerators
from autoresearch.record.state import State
from autoresearch.rules.boundary import Boundary
from autoresearch.search.heuristics import (
    FILES_SEARCHED,
    evaluator_texts,
    is_code,
    looks_like_evaluator,
    mentions,
    named_in_commands,
)
from autoresearch.search.preflight import Finding
from autoresearch.util import limits
from autoresearch.util.globs import Globs
from autoresearch.util.text import counted, listing

_OUTPUT = re.compile(r"print|echo|console\.log|cout|puts|stdout|json\.dump", re.IGNORECASE)


def findings(state: State, store: Store, repository: Repository, uncommitted: list[str]) -> Iterator[Finding]:
    """What can be seen without running anything."""
    registration = registry.Registration(**state.start.evaluator)
    evaluator = registration.evaluator
    objective = os.path.relpath(
        state.start.objective_path or os.curdir, repository.root
    )  # read as it is on disk
    if changed := [path for path in uncommitted if path != objective]:
        yield Finding(
            "checkout",
            "warning",
            f"Your uncommitted changes to {listing(changed)} are not part of the run, which starts from "
            "the last commit. To include them, commit them (`git commit -a`) and start a new run.",
        )
    if registry.source_changed(registration):
        yield Finding(
            "evaluator",
            "warning",
            f"{registration.source} or its files have changed since it was registered, and the run uses the "
            "registered version. To use the change, run "
            f"`autoresearch evaluator add {shlex.quote(str(registration.source))}`.",
        )
    for message in () if state.scheduler else missing_variables(evaluator):
        yield Finding("environment", "warning", message)
    for link in evaluator.link:
        if python.lacks_bytecode(repository.root / link):
            yield Finding(
                "environment",
                "note",
                f"{link} holds no compiled Python files and is read-only in a worktree, so every evaluation compiles "
                f"its imports again. To save that time, run `{link}/bin/python -m compileall -q {link}`.",
            )
    yield from _slots(state, evaluator)
    texts = evaluator_texts(registration) | store.symlinks(state.start.tree)
    for each in state.config.proposers.values():
        texts[f"the {each.settings.key}'s command"] = " ".join(each.settings.command or ())
    if places := mentions(repository.root, texts, evaluator):
        yield Finding(
            "checkout",
            "warning",
            f"The path of your checkout appears in {listing(places)}. What is read there is not the candidate, "
            "and what is written there changes your own files. Use paths relative to the working folder.",
        )
    tree = state.start.tree
    editable = store.paths(tree, Boundary.of(state).editable)
    yield from _globs(state, [*store.paths(tree), *state.start.withheld], editable)
    yield from _judge(evaluator, editable, lambda path: store.content(tree, path, limits.MIB))


def left_out(state: State) -> str:
    """To add to a baseline's failure, of which it may be the cause."""
    if not state.start.withheld:
        return ""
    return (
        f" The worktree lacks {listing(state.start.withheld)}, which a registered evaluator holds out; "
        "cases are at $AUTORESEARCH_DATA."
    )


def missing_variables(evaluator: Evaluator) -> Iterator[str]:
    for name in evaluator.pass_env:
        if name not in os.environ:
            yield f"{name} is in `pass_env`, but is not set here. If the evaluator needs it, export it first."


def _slots(state: State, evaluator: Evaluator) -> Iterator[Finding]:
    at_once = len(budget.slots(state))
    if budget.workers(state) == 1 or evaluator.slots or state.config.search.scheduler:
        return
    crowd = f"Up to {at_once} evaluations will run at once"
    if at_once == 1:
        yield Finding("slots", "note", "The metric is a time, so one evaluation runs at a time.")
    elif timing.is_likely(evaluator.metric):
        advice = "If it is, set slots = 1 in the evaluator."
        yield Finding("slots", "warning", f"{crowd}, and {evaluator.metric} looks like a timing. {advice}")
    elif accelerators():
        advice = "If they use one, give each its own with `slots` in the evaluator."
        yield Finding("slots", "warning", f"{crowd}, and each can see every GPU. {advice}")


def _globs(state: State, paths: Sequence[str], editable: Sequence[str]) -> Iterator[Finding]:
    def count(pattern: str) -> int:
        return len(Globs([pattern], wide=key in ("protected", "frozen")).among(paths))

    folder = os.path.relpath(os.path.dirname(state.start.objective_path) or os.curdir, state.checkout)
    config = state.config
    listed = {"mutable": config.mutable, "protected": config.protected, "context": config.context}
    for key, patterns in (listed | {"frozen": config.evaluator.frozen}).items():
        for pattern in patterns:
            if keypaths.split(pattern)[1]:
                continue  # `surfaces` looks inside the file
            if matches := count(pattern):
                yield Finding("globs", "ok", f"{pattern} in `{key}` matches {counted(matches, 'file')}.")
                continue
            other = next(filter(count, (f"{folder}/{pattern}", f"**/{pattern}", pattern.lower())), None)
            yield Finding(
                "globs",
                "warning",
                f"{pattern} in `{key}` matches no committed file. Globs start at the repository's root"
                + (f"; did you mean {other}?" if other else "."),
            )
    if not editable:
        message = "No committed file may be edited, so a proposer can only add files. Correct `mutable`."
        yield Finding("globs", "problem", message)


def _judge(evaluator: Evaluator, editable: Sequence[str], read: Callable[[str], bytes]) -> Iterator[Finding]:
    # What a `same_output` command itself runs could print a stored copy, unless it is the program under test.
    scripts = {
        path for each in evaluator.same_output for path in named_in_commands(evaluator, editable, each)
    }
    scripts.difference_update(named_in_commands(evaluator, editable))
    if suspects := [path for path in editable if looks_like_evaluator(path) or path in scripts]:
        yield Finding(
            "judge",
            "warning",
            f"These mutable files look like part of the evaluator: {listing(suspects)}. A candidate could win by "
            "weakening them. List them under `frozen` in the evaluator, or `protected` in the objective.",
        )
    else:
        yield Finding("judge", "ok", "No mutable file is named like a test or a benchmark.")
    rust = [path for path in editable if path.endswith(".rs") and path not in suspects][:FILES_SEARCHED]
    if evaluator.checks and (mixed := [path for path in rust if b"#[test]" in read(path)]):
        message = (
            f"The tests inside {listing(mixed)} are mutable. Rely on those in `frozen` files, as in tests/."
        )
        yield Finding("judge", "note", message)
    if evaluator.metric in HOST_METRICS or sources.adapters(evaluator.command):  # then no output is the score
        return
    # The likeliest first, since a large project is not read whole.
    named = named_in_commands(evaluator, editable)
    searched = [*named, *(path for path in editable if is_code(path) and path not in named)][:FILES_SEARCHED]
    if printers := [path for path in searched if _prints_metric(evaluator, read(path), path in named)]:
        yield Finding(
            "metric",
            "warning",
            f"{listing(printers)} is mutable and seems to be what prints {evaluator.metric}, so a candidate "
            "could report any score. Move the measuring into the evaluator's `files`, or into a `frozen` file.",
        )
    else:
        yield Finding("metric", "ok", f"No mutable file seems to print {evaluator.metric}.")


def _prints_metric(evaluator: Evaluator, content: bytes, is_run: bool) -> bool:
    source = content.decode(errors="replace")
    if "AUTORESEARCH_RESULT" in source or (evaluator.result and Path(evaluator.result).name in source):
        return True
    # The name as text to be printed: `seconds: {x}` or `"seconds": x`, but not an argument called seconds.
    name = re.escape(evaluator.metric)
    spelled = re.search(rf"""["'`{{](?:[^"'`\n]*\W)?{name}\\?["']?\s*[:=]|echo\s+{name}[:=]""", source)
    if is_run:
        return bool(_OUTPUT.search(source) and (spelled or not evaluator.format))
    return bool(spelled and _OUTPUT.search(source, max(spelled.start() - 200, 0), spelled.end() + 200))
