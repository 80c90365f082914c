"""Find the result files in a folder, and read a file in the format that its content shows."""

import json
import os
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic import ValidationError

from autoresearch.errors import InputError
from autoresearch.evidence import privacy
from autoresearch.evidence.parser import JsonStream
from autoresearch.home import RunFolder
from autoresearch.logbook import yaml_file
from autoresearch.logbook.entries import LogbookEntries
from autoresearch.logbook.formats import (
    claude_code,
    evaluator_result,
    harbor,
    inspect_logs,
    junit,
    printed_attempts,
    promptfoo,
    records,
    runs,
    superqode,
    swe_bench,
    terminal_bench,
)
from autoresearch.logbook.results import CaseResult, NotUnderstood, ResultSet
from autoresearch.record.run import Record
from autoresearch.search import runs as stored_runs
from autoresearch.util import files, limits, text
from autoresearch.util.units import show_bytes

_KNOWN = (
    "a run, an evaluator's result, evidence records, JUnit XML, a Claude Code transcript, an exported logbook, "
    "or the results of Harbor, Inspect, promptfoo, SuperQode, SWE-bench or Terminal-Bench"
)
# Each has a NAME, `matches(document)` and `read(documents, path)`.
_JSON_FORMATS = (
    superqode,
    harbor,
    terminal_bench,
    swe_bench,
    promptfoo,
    inspect_logs,
    records,
    printed_attempts,
    evaluator_result,
)
_SUFFIXES = (".xml", ".json", ".jsonl", ".ndjson", ".eval")
_TRIAL_RESULTS = ("result.json", "results.json")  # Harbor's, Terminal-Bench's
# What Harbor and Terminal-Bench put in a trial's folder. Its other files are the agent's, not results.
_TRIAL_SIGNS = (
    {"trial.log"},
    {"agent", "verifier"},
    {"result.json", "verifier"},
    {"panes", "sessions"},
    {"agent-logs"},
)
# What they and Maven write beside their results.
_COMPANIONS = ("config.json", "lock.json", "run_metadata.json", "failsafe-summary.xml")
# Names that results could have too, each with a sign that SWE-bench, Inspect or Claude Code wrote the file.
_COMPANIONS_BESIDE = {
    "run.json": f"*/*/{swe_bench.LOG}",
    "logs.json": ".eval-set-id",
    "eval-set.json": ".eval-set-id",
    "agent-*.meta.json": "agent-*.jsonl",
    "sessions-index.json": "*.jsonl",
}


@dataclass
class FolderContents:
    results: list[Path] = field(default_factory=list)  # files and runs, each of which must be readable
    ignored: list[Path] = field(default_factory=list)
    unfinished: list[Path] = field(default_factory=list)  # trials without a result
    _visited: set[Path] = field(default_factory=set)

    def walk(self, folder: Path) -> None:
        if folder.resolve() in self._visited:  # a symlink may lead back
            return
        self._visited.add(folder.resolve())
        names = set(os.listdir(folder))
        if any(signs <= names for signs in _TRIAL_SIGNS):
            self.results += [folder / name for name in _TRIAL_RESULTS if name in names]
            if names.isdisjoint(_TRIAL_RESULTS):
                self.unfinished.append(folder)
            return
        if swe_bench.LOG in names:
            self.results.append(folder / (swe_bench.REPORT if swe_bench.REPORT in names else swe_bench.LOG))
            return
        for path in (folder / name for name in sorted(names - {".git", "tool-results"})):
            if path.is_dir() and not as_run(path):
                self.walk(path)
            elif path.is_dir() or _is_result_file(path):
                self.results.append(path)
            else:
                self.ignored.append(path)


def _is_result_file(path: Path) -> bool:
    if any(path.match(name) and any(path.parent.glob(sign)) for name, sign in _COMPANIONS_BESIDE.items()):
        return False
    return path.suffix.lower() in _SUFFIXES and path.name not in _COMPANIONS and not path.is_fifo()


def as_run(path: Path) -> RunFolder | None:
    """The run, if `path` is a run's folder or its tracker.db."""
    path = path.resolve()
    folder = RunFolder(path.parent if path.name == "tracker.db" else path)
    return folder if folder.tracker.is_file() else None


def read(path: Path, name: str) -> ResultSet | LogbookEntries:
    """Results, or an exported logbook. `name` is what messages call the file."""
    try:
        return _read(path, name)
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}. Name {_KNOWN}.") from None
    except NotUnderstood as error:
        why = str(error)
    except ValidationError as error:  # `_results` explains those of the other formats
        why = _mismatch("a logbook", error)
    except (RecursionError, ValueError):
        why = "nests too deeply, or holds too large a number"
    raise InputError(f"{name} {why}.\nNothing was mined. Each path must be complete, and be {_KNOWN}.")


def _read(path: Path, name: str) -> ResultSet | LogbookEntries:
    with path.open("rb") as file:
        data = file.read(limits.MINED_BYTES + 1)
    if len(data) > limits.MINED_BYTES:
        raise NotUnderstood(f"is over the limit of {show_bytes(limits.MINED_BYTES)}")
    # Logs are looked for beside the file, and a link on the way to those is not followed.
    real = path.parent.resolve() / path.name
    if data.startswith(b"PK\x03\x04"):
        format, results = _results([inspect_logs.unpack(data)], real)
    elif path.name == swe_bench.LOG:
        format, results = swe_bench.NAME, [swe_bench.in_folder(real.parent)]
    elif not (source := text.decode(data).strip().rstrip("\x1a")):
        raise NotUnderstood("is empty")
    elif source.startswith("<"):
        format, results = "junit", junit.read(source)
    elif source.startswith(("{", "[", "null")):
        documents = _parse(source)
        if documents and isinstance(last := documents[-1], dict) and {"run", "verdicts"} <= last.keys():
            return _run_of_status(str(last["run"]))
        format, results = _results(documents, real)
    elif yaml_file.matches(source):
        return yaml_file.load(source)
    else:
        raise NotUnderstood("is neither XML, JSON nor a logbook")
    time = datetime.fromtimestamp(path.stat().st_mtime, UTC)
    return ResultSet(name, format, files.digest_bytes(data), time, results)


def _run_of_status(id: str) -> ResultSet:
    """What `run --json` and `status --json` print has only totals, so the run itself is read."""
    if not stored_runs.exists(id):
        raise NotUnderstood("is the status of a run that is not on this machine: use its `history --json`")
    with Record(stored_runs.find(id, to_read=True)) as record:
        return runs.read(record)


def _parse(source: str) -> list[Any]:
    try:
        return [each for _, each in JsonStream(source, json.JSONDecoder(parse_constant=lambda _: None))]
    except ValueError as error:
        raise NotUnderstood(f"is not valid JSON, or was cut short: {error}") from None


def _results(documents: list[Any], path: Path) -> tuple[str, list[CaseResult]]:
    if harbor.are_rewards(documents):
        return harbor.NAME, list(harbor.read_rewards(documents))
    format = claude_code if claude_code.is_transcript(documents) else _format_of(documents)
    try:
        return format.NAME, list(format.read(documents, path))
    except ValidationError as error:
        raise NotUnderstood(_mismatch(format.NAME, error)) from None


def _format_of(documents: list[Any]) -> ModuleType:
    for format in _JSON_FORMATS:
        claimed = [isinstance(each, dict) and format.matches(each) for each in documents]
        if any(claimed) and not all(claimed):
            raise NotUnderstood(
                f"looks like {format.NAME}, but its entry {claimed.index(False) + 1} does not"
            )
        if any(claimed):
            return format
    raise NotUnderstood("is JSON, but of no known shape")


def _mismatch(format: str, error: ValidationError) -> str:
    problem = error.errors()[0]
    place = ".".join(map(str, problem["loc"])) or "its content"
    wrong = privacy.redact(f"{place}: {problem['msg'].removeprefix('Value error, ')}")
    return f"looks like {format}, but does not fit at {text.one_line(wrong)}"
