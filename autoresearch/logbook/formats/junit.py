"""JUnit XML, as pytest, Maven Surefire, jest-junit and gotestsum write it."""

from collections.abc import Iterator
from datetime import datetime
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from autoresearch.logbook.results import CaseResult, NotUnderstood, parse_time
from autoresearch.util import files, text

_SUITES, _PROBLEMS = ("testsuites", "testsuite"), ("failure", "error")


def read(source: str) -> list[CaseResult]:
    try:
        # Some tools leave colour codes in, which XML forbids.
        root = ElementTree.fromstring(text.plain(source))
    except DefusedXmlException:
        raise NotUnderstood(
            "declares XML entities, which no test report needs and which are refused"
        ) from None
    except ParseError as error:
        raise NotUnderstood(f"is not valid XML, or was cut short: {error}") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    if root.tag not in _SUITES:
        raise NotUnderstood(f"is XML, but not JUnit's: it holds <{root.tag[:40]}> and not <testsuite>")
    return list(_suite(root, None))


def _suite(suite: Element, time: datetime | None) -> Iterator[CaseResult]:
    claimed = any(suite.get(count, "").strip("0 ") for count in ("failures", "errors"))
    if claimed and not any(element.tag in _PROBLEMS for element in suite.iter()):
        raise NotUnderstood("counts failures or errors in a suite, but holds no <failure> or <error> there")
    time = parse_time(suite.get("timestamp")) or time
    # A suite that holds only suites needs no digest, which would cost a pass over them at each level.
    holds_results = any(each.tag not in _SUITES for each in suite)
    identity = holds_results and files.digest(
        [(each.attrib, (each.text or "").split()) for each in suite.iter()]
    )
    for place, element in enumerate(suite):
        if element.tag in _SUITES:
            yield from _suite(element, time)
        elif element.tag == "testcase":
            yield _case(element, [identity, place], time)
        elif element.tag in _PROBLEMS:  # of the suite itself
            yield CaseResult([identity, place], suite.get("name", ""), "failed", *_problem(element), time)
        elif any(each.tag in ("testcase", *_PROBLEMS) for each in element.iter()):
            raise NotUnderstood(f"holds results inside <{element.tag[:40]}>, which is not JUnit's")


def _case(case: Element, key: object, time: datetime | None) -> CaseResult:
    """A case with Surefire's <flakyFailure> passed on a rerun, and counts as passed."""
    name = "::".join(dict.fromkeys(filter(None, (case.get("classname"), case.get("name")))))
    for element in case:
        if element.tag in _PROBLEMS:
            return CaseResult(key, name, "failed", *_problem(element), time)
    marked_failed = case.get("status", "").lower().startswith(("fail", "error"))
    if marked_failed or any(each.tag in _PROBLEMS for each in case.iter()):
        raise NotUnderstood(
            "reports a failed test case, but not with a <failure> or <error> directly in that case"
        )
    return CaseResult(key, name, "passed" if case.find("skipped") is None else "skipped")


def _problem(element: Element) -> tuple[str, str]:
    """Its category and its message."""
    kind, message, body = element.get("type", ""), element.get("message", ""), "".join(element.itertext())
    if message == "collection failure":  # pytest marks the lines of the error itself
        message = "\n".join(line[1:] for line in body.splitlines() if line.startswith("E "))
    if message.strip() in ("", "Failed"):  # jest gives none, and gotestsum always this one
        message = body if body.strip() else message
    return element.tag, message if kind in message else f"{kind}: {message}"
