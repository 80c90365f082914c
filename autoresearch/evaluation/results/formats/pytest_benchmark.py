"""pytest-benchmark's --benchmark-json: the median of each test's rounds."""

from collections.abc import Iterator

from autoresearch.evaluation.results.formats.common import Timing, field, lists_under, seconds

ADVICE = "Pass --benchmark-json=FILE, and set `result` to that file."


def cases(source: str) -> Iterator[Timing]:
    for benchmarks in lists_under(source, "benchmarks"):
        for benchmark in benchmarks:
            name = field(benchmark, "fullname", str)
            # The file is in seconds for one call, whatever unit the table on the terminal has.
            yield name, seconds(name, field(benchmark, "stats", dict).get("median"), "s")
