"""`go test -bench`, as text or -json: the median ns/op over -count."""

import re
import statistics
from collections import defaultdict
from collections.abc import Iterator

from autoresearch.evaluation.formats.common import Case, Unreadable, field, objects, quoted, seconds
from autoresearch.spec.values import Failure

_TIME = re.compile(r"\d\t *+(\S++) ns/op(?!\S)")
_ITERATIONS = re.compile(r"[ \d]{8,}+(\t|$)")
_FAILED = re.compile(r"--- FAIL: .*|^FAIL(\t.*)?$", re.MULTILINE)
_RAN = re.compile(r"^(PASS$|ok\s|\?\s|goos: )", re.MULTILINE)


def cases(source: str) -> Iterator[Case]:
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
        raise Unreadable("it has no line with ns/op")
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
        if line.startswith("pkg: ") and above.startswith("goarch: "):
            package = line.removeprefix("pkg: ").strip()
        above = line.strip() or above
        head, tab, rest = line.partition("\t")
        time = _TIME.search(line)
        # With a time on the line, the name is in the cell before the iterations, whatever came earlier.
        if time and len(cells := line[: time.start()].split("\t")) > 1 and _name(cells[-2]):
            name = _name(cells[-2])
        elif tab and not head.startswith(" ") and _name(head):
            name = _name(head)
            if not time and _ITERATIONS.match(rest):
                raise _untimed(name)
        if name and time:
            yield package, name, seconds(name, time[1], "ns")
            name = ""
        elif name and line == "PASS":
            raise _untimed(name)
    if name:
        raise _untimed(name)


def _name(cell: str) -> str:
    _, prefix, rest = cell.rstrip().rpartition(" ")[2].partition("Benchmark")
    return "" if rest[:1].islower() else prefix + rest


def _untimed(name: str) -> Failure:
    return Failure("bad_result", f"{quoted(name)} reported no ns/op. Leave it out with -bench.")
