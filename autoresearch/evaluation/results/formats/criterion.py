"""Criterion.rs: the estimate that it prints, which is the slope where there is one and otherwise the mean."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from autoresearch.evaluation.results import documents
from autoresearch.evaluation.results.formats.common import (
    Object,
    Timing,
    WrongFormat,
    field,
    objects,
    quoted,
    seconds,
    single_spaced,
)
from autoresearch.util import limits
from autoresearch.util.values import Failure

ADVICE = (
    'Run `cargo bench` with no `result` or with result = "target/criterion", '
    "or `cargo criterion --message-format=json`."
)

_BENCHER = re.compile(r"bench: ++(\S++) (\S+)/iter \(\+/- ")
_THOUSANDS = re.compile(r"\d{1,3}(,\d{3})++(\.\d+)?")
_RAN = re.compile(r'^(running \d+ tests?$|Testing |Benchmarking |\{"reason":)', re.MULTILINE)


def cases(source: str) -> list[Timing]:
    found = list(_messages(source) if '"benchmark-complete"' in source else _printed(source))
    if not found and not _RAN.search(source):
        raise WrongFormat("it has no `time:` or `bench:` line")
    return found


def cases_in_folder(root: Path) -> Iterator[Timing]:
    for new in _latest_runs(root):
        if (estimates := _document(new / "estimates.json", root)) is None:
            raise WrongFormat(f"{quoted(new.relative_to(root) / 'estimates.json')} is empty")
        # A folder's name is cut short and has some characters replaced.
        about = _document(new / "benchmark.json", root) or {}
        name = field(about, "title", str) if "title" in about else new.parent.relative_to(root).as_posix()
        # Early versions have capitals. Flat sampling leaves the slope null.
        key = next((key for key in ("slope", "Slope", "Mean") if estimates.get(key) is not None), "mean")
        yield name, seconds(name, field(estimates, key, dict).get("point_estimate"), "ns")


def _messages(source: str) -> Iterator[Timing]:
    for message in objects(source):
        if message.get("reason") == "benchmark-complete":
            name, typical = field(message, "id", str), field(message, "typical", dict)
            yield name, seconds(name, typical.get("estimate"), field(typical, "unit", str))


def _printed(source: str) -> Iterator[Timing]:
    above = started = ""
    for line in single_spaced(source).split("\n"):
        if line.startswith("test result: FAILED"):
            raise Failure(
                "bad_result", f"A benchmark failed: {quoted(line)}. Run `cargo bench` to see which."
            )
        # In the bencher format, whatever the benchmark prints comes between its name and its time.
        if line.startswith("test ") and " ..." in line:
            started = line.removeprefix("test ").rpartition(" ... " if " ... " in line else " ...")[0].strip()
        name, timed, interval = f" {line}".rpartition(" time: [")
        if started and (bench := _BENCHER.search(line)):
            time = bench[1].replace(",", "") if _THOUSANDS.fullmatch(bench[1]) else bench[1]
            yield started, seconds(started, time, bench[2], "--output-format bencher rounds; remove it.")
            started = ""
        # With a throughput, the change in percent has a `time:` line too.
        elif timed and "%" not in interval:
            name, words = name.strip() or above, interval.partition("]")[0].split()
            if not name or len(words) != 6 or "]" not in interval:
                raise WrongFormat(f"{quoted(line)} is not a name and three times")
            yield name, seconds(name, words[2], words[3])
        above = line or above


def _latest_runs(root: Path) -> list[Path]:
    """The folders of the latest run. `base`, `change` and saved baselines have estimates too."""

    def unlistable(error: OSError) -> None:
        raise WrongFormat(f"`result` cannot be listed ({error.strerror})")

    if root.is_symlink():
        raise WrongFormat("`result` is a symlink")
    found = (
        Path(folder) for folder, _, names in os.walk(root, onerror=unlistable) if "estimates.json" in names
    )
    return sorted(folder for folder in found if folder.name == "new" and folder != root)


def _document(path: Path, root: Path) -> Object | None:
    label = quoted(path.relative_to(root))
    if (source := documents.read_text(path, label, limits.RESULT_BYTES)) is None:
        return None
    if not isinstance(document := documents.parse(source, label), dict):
        raise WrongFormat(f"{label} is not a JSON object")
    return document
