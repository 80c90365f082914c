"""pytest-benchmark's --benchmark-json: the median of each test's rounds."""

from collections.abc import Iterator

from autoresearch.evaluation.formats.common import Case, field, listings, seconds


def cases(source: str) -> Iterator[Case]:
    for benchmarks in listings(source, "benchmarks"):
        for benchmark in benchmarks:
            name = field(benchmark, "fullname", str)
            # The file is in seconds for one call, whatever unit the table on the terminal has.
            yield name, seconds(name, field(benchmark, "stats", dict).get("median"), "s")
