"""Find the result files in a folder, and read a file in the format that its content shows."""

import json
import os
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from pydantic import ValidationError

from autoresearch.errors import InputError
from autoresearch.evidence import privacy
from autoresearch.evidence.parser import JsonStream
from autoresearch.home import RunFolder
from autoresearch.logbook import yaml_file
from autoresearch.logbook.entries import LogbookEntries
from autoresearch.logbook.formats import harbor, junit, records, superqode, terminal_bench
from autoresearch.logbook.results import CaseResult, NotUnderstood, ResultSet
from autoresearch.util import files, limits, text
from autoresearch.util.units import show_bytes

_KNOWN = (
    "a run, evidence records, JUnit XML, SuperQode's eval JSON, Harbor's or Terminal-Bench's results, "
    "or an exported logbook"
)
_SUFFIXES = (".xml", ".json", ".jsonl", ".ndjson")
_TRIAL_RESULTS = ("result.json", "results.json")  # Harbor's, Terminal-Bench's
# What Harbor and Terminal-Bench put in a trial's folder. Its other files are the agent's, not results.
_TRIAL_SIGNS = ({"trial.log"}, {"agent", "verifier"}, {"panes", "sessions"}, {"agent-logs"})
# What they and Maven write beside their results.
_COMPANIONS = ("config.json", "lock.json", "run_metadata.json", "failsafe-summary.xml")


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
        for path in (folder / name for name in sorted(names - {".git"})):
            if path.is_dir() and not as_run(path):
                self.walk(path)
            elif path.is_dir() or _is_result_file(path):
                self.results.append(path)
            else:
                self.ignored.append(path)


def _is_result_file(path: Path) -> bool:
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
    except ValidationError as error:  # `_json` explains those of the other formats
        why = _mismatch("a logbook", error)
    except (RecursionError, ValueError):
        why = "nests too deeply, or holds too large a number"
    raise InputError(f"{name} {why}.\nNothing was mined. Each path must be complete, and be {_KNOWN}.")


def _read(path: Path, name: str) -> ResultSet | LogbookEntries:
    with path.open("rb") as file:
        data = file.read(limits.MINED_BYTES + 1)
    if len(data) > limits.MINED_BYTES:
        raise NotUnderstood(f"is over the limit of {show_bytes(limits.MINED_BYTES)}")
    if not (source := text.decode(data).strip().rstrip("\x1a")):
        raise NotUnderstood("is empty")
    if source.startswith("<"):
        format, results = "junit", junit.read(source)
    elif source.startswith(("{", "[", "null")):
        format, results = _json(source)
    elif yaml_file.matches(source):
        return yaml_file.load(source)
    else:
        raise NotUnderstood("is neither XML, JSON nor a logbook")
    time = datetime.fromtimestamp(path.stat().st_mtime, UTC)
    return ResultSet(name, format, files.digest_bytes(data), time, results)


def _json(source: str) -> tuple[str, list[CaseResult]]:
    try:
        documents = [each for _, each in JsonStream(source, json.JSONDecoder(parse_constant=lambda _: None))]
    except ValueError as error:
        raise NotUnderstood(f"is not valid JSON, or was cut short: {error}") from None
    if harbor.are_rewards(documents):
        return harbor.NAME, list(harbor.read_rewards(documents))
    for format in (superqode, harbor, terminal_bench, records):
        claimed = [isinstance(each, dict) and format.matches(each) for each in documents]
        if not any(claimed):
            continue
        if not all(claimed):
            raise NotUnderstood(
                f"looks like {format.NAME}, but its entry {claimed.index(False) + 1} does not"
            )
        try:
            return format.NAME, list(format.read(documents))
        except ValidationError as error:
            raise NotUnderstood(_mismatch(format.NAME, error)) from None
    raise NotUnderstood("is JSON, but of no known shape")


def _mismatch(format: str, error: ValidationError) -> str:
    problem = error.errors()[0]
    place = ".".join(map(str, problem["loc"])) or "its content"
    wrong = privacy.redact(f"{place}: {problem['msg'].removeprefix('Value error, ')}")
    return f"looks like {format}, but does not fit at {text.one_line(wrong)}"
