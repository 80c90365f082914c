"""Reads a benchmark tool's own output as cases, in seconds per iteration.

Each name in `config.evaluator.FORMATS` has a module here, with underscores for its dashes. The module defines:

- `cases(source: str)`, which gives each benchmark's name and seconds. For text that is not in the tool's
  format it raises `common.WrongFormat`, and for a benchmark that failed it raises `Failure`.
- `ADVICE`, a sentence that says how to make the tool write this format.
- `cases_in_folder(root: Path)`, only if the tool can also write a folder.
"""

import importlib
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from autoresearch.config.evaluator import FORMATS
from autoresearch.evaluation.results.formats.common import Timing, WrongFormat
from autoresearch.util import limits, text
from autoresearch.util.values import Failure


def read(format: str, source: str | Path) -> dict[str, float]:
    """Each benchmark's time, which is finite and above zero. Raises Failure unless there is at least one."""
    if format not in FORMATS:  # a later release may have registered the evaluator
        raise Failure("bad_result", f"`format` must be one of {', '.join(FORMATS)}.")
    tool = importlib.import_module(f"{__name__}.{format.replace('-', '_')}")
    try:
        if isinstance(source, str):
            found = _with_distinct_ids(tool.cases(source) if source.strip() else [])
        elif hasattr(tool, "cases_in_folder"):
            found = _with_distinct_ids(tool.cases_in_folder(source))
        else:
            raise WrongFormat("`result` is a folder")
    except WrongFormat as error:
        raise Failure(
            "bad_result", f"The result cannot be read as {format}: {error}. {tool.ADVICE}"
        ) from None
    except RecursionError:
        raise Failure("bad_result", f"The result's JSON nests too deeply. {tool.ADVICE}") from None
    if not found:
        raise Failure("no_metric", f"No {format} benchmark was measured; check any filter. {tool.ADVICE}")
    return found


def _with_distinct_ids(timings: Iterable[Timing]) -> dict[str, float]:
    """Number the benchmarks that share a name. Each tool runs them in a fixed order."""
    found: dict[str, float] = {}
    seen: Counter[str] = Counter()
    for name, seconds in timings:
        id = name = text.printable(name)
        while id in found:
            seen[name] += 1
            id = f"{name} #{seen[name] + 1}"
        found[id] = seconds
        if len(found) > limits.CASES:
            raise Failure("bad_result", f"There are over {limits.CASES:,} benchmarks; run fewer.")
    return found
