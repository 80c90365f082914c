"""Reads a test runner's JUnit reports as cases that pass or fail."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from autoresearch.datasets import junit, passes
from autoresearch.evaluation.results import case_feedback, documents
from autoresearch.util import limits, text
from autoresearch.util.values import Failure


def is_report(source: str) -> bool:
    return source.startswith("<") and "testsuite" in source


def in_folder(folder: Path, label: str) -> Iterator[tuple[str, str]]:
    """Each report's name and text. Maven and Gradle write one for each class, beside files of other kinds."""
    paths = sorted(folder.glob("TEST-*.xml")) or sorted(folder.glob("*.xml"))
    left = limits.RESULT_BYTES
    for path in paths:
        name = f"{label}/{path.name}"
        source = documents.read_text(path, name, left) or ""
        left -= len(source)
        yield name, source


def cases(reports: Iterable[tuple[str, str]], label: str) -> case_feedback.Cases:
    """1 for a test that passed, and 0 for any other, so that nothing is gained by skipping one."""
    found: dict[str, float] = {}
    messages: dict[str, str] = {}
    ids: dict[tuple[object, ...], str] = {}
    seen: Counter[str] = Counter()
    for file, source in reports:
        for test in _tests(file, source):
            # In one suite, a name comes again for a rerun or a teardown. In another suite it is another test.
            if (key := (file, test.suite, test.name)) not in ids:
                name = text.printable(test.name) or "(no name)"
                seen[name] += 1
                ids[key] = passes.case_id(name, seen[name])
            passed = test.outcome == "passed" and bool(test.name)  # pytest leaves an interrupted test no name
            found[ids[key]] = min(found.get(ids[key], 1.0), float(passed))
            if not passed:
                messages.setdefault(ids[key], test.message.strip() or test.outcome)
    if not found:
        raise Failure(
            "no_metric", f"{label} holds no JUnit test case. Check the command's filter, and `result`."
        )
    if len(found) > limits.CASES:
        raise Failure("bad_result", f"{label} holds over {limits.CASES:,} tests; run fewer.")
    return found, messages


def _tests(file: str, source: str) -> list[junit.Case]:
    try:
        tests = junit.read(source)
    except junit.NotJUnit as error:
        raise Failure("bad_result", f"{file} {error}. Have the command write a whole JUnit report.") from None
    if broken := next((each for each in tests if each.stands_for_many), None):
        raise Failure(
            "no_metric",
            f"The tests of {text.one_line(broken.name)} could not be loaded, so {file} gives no pass rate: "
            f"{text.one_line(broken.message)}",
        )
    return tests
