"""Google Benchmark's JSON or table: real time, and the median where there are repetitions."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from autoresearch.evaluation.results.formats.common import (
    Object,
    Timing,
    WrongFormat,
    field,
    lists_under,
    quoted,
    seconds,
    single_spaced,
)
from autoresearch.util.values import Failure

ADVICE = "Pass --benchmark_out=FILE, and set `result` to that file."

_HEADER = re.compile(r"^Benchmark Time CPU Iterations\b.*", re.MULTILINE)
# Names may hold spaces. BigO, RMS and skipped rows have no iterations, so they do not match.
_ROW = re.compile(r"^(.*?\S) (\S++) ([num]?s|%) \S++ \3 (\d++)(?!\S)", re.MULTILINE)
_ERROR = re.compile(r"^(.*?) ERROR OCCURRED: '(.*)", re.MULTILINE)
_TOO_SHORT = "The table rounds, so pass --benchmark_out=FILE and set `result`; or give it more work to do."


class _BenchmarkRow(NamedTuple):
    name: str
    time: object
    unit: str
    iterations: object  # None for a row that is known not to be an aggregate


def cases(source: str) -> Iterator[Timing]:
    if tables := _HEADER.split(single_spaced(source))[1:]:
        for table in tables:
            if error := _ERROR.search(table):
                raise _errored(error[1], error[2].removesuffix("'"))
            yield from _one_per_benchmark(
                [_BenchmarkRow(*row) for row in _ROW.findall(table) if row[2] != "%"]
            )
    elif '"benchmarks"' in source:
        for runs in lists_under(source, "benchmarks"):
            yield from _one_per_benchmark([row for run in runs if (row := _row(run))])
    else:
        raise WrongFormat("it is neither the JSON nor the table")


def _row(run: Object) -> _BenchmarkRow | None:
    name = field(run, "name", str)
    if run.get("error_occurred"):
        raise _errored(name, run.get("error_message"))
    # A user's counter may be called `skipped` or `rms` too.
    fitted = "real_time" not in run and ("big_o" in run or "rms" in run)
    if fitted or run.get("skipped") is True or run.get("aggregate_unit") == "percentage":
        return None
    iterations = None if run.get("run_type") == "iteration" else run.get("iterations")
    return _BenchmarkRow(name, run.get("real_time"), field(run, "time_unit", str), iterations)


def _one_per_benchmark(rows: list[_BenchmarkRow]) -> Iterator[Timing]:
    """Replace each benchmark's repetitions and aggregates by one row."""
    kept: list[_BenchmarkRow] = []
    index = 0
    while index < len(rows):
        row = rows[index]
        if middle := _median_row(rows[index : index + 3]):
            name = row.name.removesuffix("_mean")
            while kept and kept[-1].name == name:
                kept.pop()
            kept.append(middle._replace(name=name))
            index += 1
            while index < len(rows) and _is_aggregate(rows[index], name, row.iterations):
                if _median_row(rows[index : index + 3]):  # BM_Sort_large after BM_Sort
                    break
                index += 1
        else:
            kept.append(row)
            index += 1
    for row in kept:
        yield row.name, seconds(row.name, row.time, row.unit, _TOO_SHORT)


def _median_row(rows: list[_BenchmarkRow]) -> _BenchmarkRow | None:
    """The median, if a block of aggregates starts here. The earliest versions have only the mean.

    Neither the table nor old JSON marks an aggregate, and a benchmark may itself be called BM_mean.
    """
    name, iterations = rows[0].name.removesuffix("_mean"), rows[0].iterations
    kinds = [row.name.removeprefix(name) if _is_aggregate(row, name, iterations) else "" for row in rows]
    if kinds == ["_mean", "_median", "_stddev"]:
        return rows[1]
    return rows[0] if kinds[:2] == ["_mean", "_stddev"] else None


def _is_aggregate(row: _BenchmarkRow, name: str, iterations: object) -> bool:
    return row.name.startswith(f"{name}_") and iterations is not None and row.iterations == iterations


def _errored(name: str, message: object) -> Failure:
    return Failure(
        "bad_result",
        f"{quoted(name)} reported an error: {quoted(message)}. "
        "If it cannot run here, leave it out with --benchmark_filter.",
    )
