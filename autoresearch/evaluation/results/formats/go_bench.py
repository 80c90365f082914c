"""`go test -bench`, as text or -json: the median ns/op over -count."""

import re
import statistics
from collections import defaultdict
from collections.abc import Iterator

from autoresearch.evaluation.results.formats.common import (
    Timing,
    WrongFormat,
    field,
    objects,
    quoted,
    seconds,
)
from autoresearch.util.values import Failure

ADVICE = "Run `go test -bench=.`, with or without -json."

# The format has any white space between fields: a name, the iterations, and pairs of a value and a unit.
_TIME = re.compile(r"(?<!\d)\d++(\s++)(?:[\d.e+-]++\s++[^\s\d]\S*+\s++){0,20}?(\S++)\s++ns/op(?!\S)")
_ITERATIONS = re.compile(r"[ \d]{8,}+(\t|$)|\s*+\d++\s++[\d.e+-]++\s++\S+/\S")
_FAILED = re.compile(r"--- FAIL: .*|^FAIL(\t.*| +\S+ +[\d\[].*| *)$", re.MULTILINE)
_RAN = re.compile(r"^(PASS$|ok\s|\?\s|goos: )", re.MULTILINE)


def cases(source: str) -> Iterator[Timing]:
    outputs = _outputs(source)
    packages: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for default, output in outputs.items():
        if failed := _FAILED.search(output):
            raise Failure(
                "bad_result",
                f"go test failed: {quoted(failed[0])}. Choose what runs with -run and -bench.",
            )
        for package, name, time in _results(output, default):
            packages[package][name].append(time)
    if not packages and not any(map(_RAN.search, outputs.values())):
        raise WrongFormat("it has no line with ns/op")
    for package, times in packages.items():
        # -8 is GOMAXPROCS, which is no part of a name unless it tells two results apart, as with -cpu=1,8.
        first, *others = {name.rpartition("-")[2] for name in times}
        suffix = f"-{first}" if first.isdigit() and not others else ""
        for name in times:
            yield ".".join(filter(None, [package, name.removesuffix(suffix)])), statistics.median(times[name])


def _outputs(source: str) -> dict[str, str]:
    """Each package's text. -json splits a line over several events, and interleaves the packages."""
    pieces = defaultdict(list)
    for line in source.split("\n"):
        if line.startswith("{") and '"Action":' in line:
            for event in objects(line):
                if event.get("Action") == "output":
                    package = field(event, "Package", str) if "Package" in event else ""
                    pieces[package].append(field(event, "Output", str))
        else:
            pieces[""].append(line + "\n")
    return {package: "".join(output) for package, output in pieces.items()}


def _results(output: str, package: str) -> Iterator[tuple[str, str, float]]:
    """What a benchmark prints comes between its name and its time, or with -v just before its name."""
    name = above = ""
    for line in output.split("\n"):
        if line.lstrip().startswith("pkg:") and above.startswith("goarch:"):
            package = line.partition(":")[2].strip()
        above = line.strip() or above
        head, *rest = line.split("\t" if "\t" in line else "  ", 1)
        time = _TIME.search(line) if "ns/op" in line else None
        before = line[: time.start()].strip() if time else ""
        # With a time on the line, the name is the field before the iterations, whatever came earlier.
        if _name(before):
            name, before = _name(before), ""
        elif rest and not head.startswith(" ") and _name(head):
            name = _name(head)
            if not time and _ITERATIONS.match(rest[0]):
                raise _untimed(name)
        # After other text, only a column's gap tells a result from what the benchmark printed.
        if name and time and (not before or time[1] != " "):
            yield package, name, seconds(name, time[2], "ns")
            name = ""
        elif name and line.strip() == "PASS":
            raise _untimed(name)
    if name:
        raise _untimed(name)


def _name(cell: str) -> str:
    _, prefix, rest = "".join(cell.split()[-1:]).partition("Benchmark")
    return "" if rest[:1].islower() else prefix + rest


def _untimed(name: str) -> Failure:
    return Failure("bad_result", f"{quoted(name)} reported no ns/op. Leave it out with -bench.")
