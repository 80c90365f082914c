"""What the group of an evaluator's `pattern` takes, with enough of its line to read it rightly."""

import re

from autoresearch.evaluation.numbers import Excerpt, is_bare

_AROUND = 200  # characters
_NOT_FINITE = re.compile(r"(?<![\w.-])-?(?:nan|inf(?:inity)?)\b", re.IGNORECASE)
# The same number goes on: more digits, an exponent, or the other part of 1m30s.
_STARTED = re.compile(r"(?:\d\.?|\d[eE][-+]?|[1-9]0* ?(?:h|m|min) ?)$")
_GOES_ON = re.compile(r"\d|[eE][-+]?\d| ?(?:h|m|min) ?[\d.]+ ?[sm]")


def matches(pattern: str, output: str) -> list[Excerpt]:
    taken = re.finditer(pattern, output, re.MULTILINE)
    found = {max(each.start(1), each.start()): _excerpt(each) for each in taken}
    # A group for digits passes over a NaN, and the step before it would be taken for the last.
    if places := {each.start(): each[0] for each in _NOT_FINITE.finditer(output)}:
        as_digits = _NOT_FINITE.sub(lambda each: "0." + "0" * (len(each[0]) - 2), output)
        for each in re.finditer(pattern, as_digits, re.MULTILINE):
            if each.start(1) in places:
                found.setdefault(each.start(1), Excerpt(places[each.start(1)], "", "", False))
    return [found[start] for start in sorted(found)]


def _excerpt(match: re.Match[str]) -> Excerpt:
    group, output = match[1] or "", match.string
    if not (text := group.strip()):
        return Excerpt("", "", "", False)
    start = match.start(1) + group.index(text)
    end = start + len(text)
    before = output[max(start - _AROUND, 0) : start].rpartition("\n")[2]
    after = output[end : end + _AROUND].partition("\n")[0]
    # A separator or a dash that the pattern spells, as for a row of CSV, is meant to be no part of the number.
    is_cut = (
        _STARTED.search(before[-20:])
        or _GOES_ON.match(after)
        or (start == match.start() and re.search(r"\d[,:]$", before[-2:]))
        or (end == match.end() and "." not in text and re.match(r"[.,:]\d", after))
        or (re.search(r"(?<![\w-])[-\u2212]$", before[-2:]) and not re.search(r"-\??\(", match.re.pattern))
    )
    return Excerpt(text, before, after, bool(is_cut and is_bare(text)))
