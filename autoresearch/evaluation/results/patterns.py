"""Finds what an evaluator's `pattern` captures, with enough of the line to see its unit or a number cut short."""

import re

from autoresearch.evaluation.results.numbers import Excerpt, is_bare

_AROUND = 200  # characters
_NOT_FINITE = re.compile(r"(?<![\w.-])-?(?:nan|inf(?:inity)?)\b", re.IGNORECASE)
# The same number goes on: more digits, an exponent, or the other part of 1m30s.
_STARTED = re.compile(r"(?:\d\.?|\d[eE][-+]?|[1-9]0* ?(?:h|m|min) ?)$")
_GOES_ON = re.compile(r"\d|[eE][-+]?\d| ?(?:h|m|min) ?[\d.]+ ?[sm]")


def matches(pattern: str, output: str) -> list[Excerpt]:
    captured = re.finditer(pattern, output, re.MULTILINE)
    found = {max(each.start(1), each.start()): _excerpt(each) for each in captured}
    # A group that matches only digits skips a NaN, and the value before it would then count as the last.
    if not_finite := {each.start(): each[0] for each in _NOT_FINITE.finditer(output)}:
        as_digits = _NOT_FINITE.sub(lambda each: "0." + "0" * (len(each[0]) - 2), output)
        for each in re.finditer(pattern, as_digits, re.MULTILINE):
            if each.start(1) in not_finite:
                found.setdefault(each.start(1), Excerpt(not_finite[each.start(1)], "", "", False))
    return [found[start] for start in sorted(found)]


def _excerpt(match: re.Match[str]) -> Excerpt:
    group, output = match[1] or "", match.string
    if not (text := group.strip()):
        return Excerpt("", "", "", False)
    start = match.start(1) + group.index(text)
    end = start + len(text)
    before = output[max(start - _AROUND, 0) : start].rpartition("\n")[2]
    after = output[end : end + _AROUND].partition("\n")[0]
    # A separator or a dash that the pattern itself matches, as in a row of CSV, is not part of the number.
    is_cut = (
        _STARTED.search(before[-20:])
        or _GOES_ON.match(after)
        or (start == match.start() and re.search(r"\d[,:]$", before[-2:]))
        or (end == match.end() and "." not in text and re.match(r"[.,:]\d", after))
        or (re.search(r"(?<![\w-])[-\u2212]$", before[-2:]) and not re.search(r"-\??\(", match.re.pattern))
    )
    return Excerpt(text, before, after, bool(is_cut and is_bare(text)))
