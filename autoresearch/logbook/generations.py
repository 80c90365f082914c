"""Present result files as evidence records, so that they can be summed up and compared."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from autoresearch.errors import InputError, Warn
from autoresearch.evidence.records import CorrectedWork
from autoresearch.evidence.schema import NAME_LENGTH, UNSTATED, Work, as_name, short_digest
from autoresearch.logbook.formats import claude_code, detect, printed_attempts
from autoresearch.logbook.results import CaseResult, ResultSet
from autoresearch.util.text import counted, listing


def of_paths(paths: Sequence[str], warn: Warn) -> Iterator[CorrectedWork]:
    """Each path is a generation, or one for each harness in it. Their order stands in for the time."""
    for order, path in enumerate(dict.fromkeys(map(os.path.normpath, paths))):
        found = {
            short_digest(result.key): (result, source.format)
            for source in _sources(Path(path), warn)
            for result in source.results
        }
        if not found:
            raise InputError(f"{path} holds no task. For a Harbor job, name the whole folder.")
        harnesses = {result.setup.get("harness") for result, _ in found.values()}
        for id, (result, format) in found.items():
            name = f"{path}:{result.setup.get('harness')}" if len(harnesses) > 1 else path
            work = _work(id, result, format, name)
            yield CorrectedWork(work, order, excluded="skipped" if result.outcome == "skipped" else None)


def _sources(path: Path, warn: Warn) -> Iterator[ResultSet]:
    contents = detect.FolderContents()
    if path.is_dir() and not detect.as_run(path):
        contents.walk(path)
    else:
        contents.results.append(path)
    if trials := contents.unfinished:
        warn(
            f"{counted(len(trials), 'trial')} left no result, and cannot count: {listing(map(str, trials))}."
        )
    for each in contents.results:
        source = None if detect.as_run(each) else detect.read(each, str(each))
        if not isinstance(source, ResultSet) or source.format in (
            claude_code.NAME,
            printed_attempts.NAME,
            "run",
        ):
            raise InputError(
                f"{each} does not list tasks and their outcomes. `autoresearch evidence mine` shows its failures, "
                "and --run sums up a run."
            )
        yield source


def _work(id: str, result: CaseResult, format: str, generation: str) -> Work:
    if result.record:
        return result.record
    named = {"task_class": "task", "model": UNSTATED, "harness": UNSTATED, "evaluator": format}
    named |= {field: str(value) for field, value in result.setup.items() if value} | {
        "generation": generation
    }
    failed = result.outcome == "failed"
    if failed and result.category:
        named["failure_category"] = result.category
    if result.case:  # two names may differ only in what `as_name` drops
        named["task"] = f"{result.case[: NAME_LENGTH // 2]}#{short_digest(result.case)}"
    observed = "success" if not failed else "harness_failure" if result.no_fair_try else "task_failure"
    return Work.model_validate(
        {"id": id, "observed": observed} | {key: as_name(each) for key, each in named.items()}
    )
