"""Read a benchmark tool's own output as cases, in seconds per iteration."""

from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from autoresearch.evaluation.formats import criterion, go, google, hyperfine, pytest_benchmark
from autoresearch.evaluation.formats.common import Case, Unreadable
from autoresearch.util import limits, text
from autoresearch.util.values import Failure


class _Tool(NamedTuple):
    cases: Callable[[str], Iterable[Case]]
    advice: str


_TOOLS = {
    "hyperfine": _Tool(hyperfine.cases, "Pass --export-json FILE, and set `result` to that file."),
    "pytest-benchmark": _Tool(
        pytest_benchmark.cases, "Pass --benchmark-json=FILE, and set `result` to that file."
    ),
    "criterion": _Tool(
        criterion.cases,
        'Run `cargo bench` with no `result` or with result = "target/criterion", '
        "or `cargo criterion --message-format=json`.",
    ),
    "google-benchmark": _Tool(google.cases, "Pass --benchmark_out=FILE, and set `result` to that file."),
    "go-bench": _Tool(go.cases, "Run `go test -bench=.`, with or without -json."),
}


def read(format: str, source: str | Path) -> dict[str, float]:
    """Each time is finite and above zero. Raises Failure unless there is at least one."""
    if format not in _TOOLS:
        raise Failure("bad_result", f"`format` must be one of {', '.join(_TOOLS)}.")
    tool = _TOOLS[format]
    try:
        if isinstance(source, str):
            found = _distinct(tool.cases(source) if source.strip() else [])
        elif format == "criterion":
            found = _distinct(criterion.folder(source))
        else:
            raise Unreadable("`result` is a folder")
    except Unreadable as error:
        raise Failure(
            "bad_result", f"The result cannot be read as {format}: {error}. {tool.advice}"
        ) from None
    except RecursionError:
        raise Failure("bad_result", f"The result's JSON nests too deeply. {tool.advice}") from None
    if not found:
        raise Failure("no_metric", f"No {format} benchmark was measured; check any filter. {tool.advice}")
    return found


def _distinct(cases: Iterable[Case]) -> dict[str, float]:
    """Number the benchmarks that share a name. Each tool runs them in a fixed order."""
    found: dict[str, float] = {}
    seen: Counter[str] = Counter()
    for name, seconds in cases:
        id = name = text.printable(name)
        while id in found:
            seen[name] += 1
            id = f"{name} #{seen[name] + 1}"
        found[id] = seconds
        if len(found) > limits.CASES:
            raise Failure("bad_result", f"There are over {limits.CASES:,} benchmarks; run fewer.")
    return found
