"""Find why tests failed in what they printed. The cause is one line, so a printed file or diff stays behind."""

import re
from collections.abc import Sequence
from pathlib import Path

from autoresearch.util import files, limits, text

# Of one failure, as pytest and SymPy print it, and as unittest does.
_HEADING = re.compile(r"^(?:_+ (?!_ )(\S.*) _+|(?:FAIL|ERROR): (\S+ \(.*))$", re.M)
_END = re.compile(r"^(?:-+ Captured .*|=+ [a-zA-Z].* =+|Ran \d+ tests? in .*)$", re.M)
_MARKED = re.compile(r"(?:^E(?: .*)?\n)+", re.M)  # pytest's lines of an error
_RAISED = re.compile(r"^Traceback \(most recent call last\):\n(?:[ \t].*\n)+(\S.*)", re.M)
_SOURCE = re.compile(r"^(?:>|   ) +((?:assert|self\.assert).*)", re.M)
_ONLY_VALUES = re.compile(r"(?:AssertionError|assert|True|False|None|is|not|true|false|[\W\d])*+")
_CONTENTS = re.compile(
    r"""(?<!\w)(b?(['"]))(?=[^'" ][^'"]*\\n|[^'" ][^'"]{100})(?:\\.|(?!\2).)*+\2?"""
)  # a long string
_SIGNS = [  # the surest first
    re.compile(pattern)
    for pattern in (
        r"^(?:FAILED|ERROR) \S.*? - (.+)",
        r"^((?:[\w$]+\.)*\w*(?:Error|Exception)(?: \[\w+\])?: .+)",
        r"^(\S+_test\.go:\d+: .+|expect\(.*\)\.\w.*|assertion .*failed.*|panic: .+)",
        r"(?i)^(?!\W*(?:\d+ (?:tests? )?failed|(?:some )?tests? failed|tests?:|failed\W*$|warning|debconf|\+))"
        r"(.*(?<![\w./-])(?:error|fatal|fail(?:ed)?|not found|no such file|denied|killed|timed out|expected"
        r"|mismatch|missing|wrong|incorrect|does not|segmentation fault)(?![\w/-]).*)",
    )
]


def read(path: Path) -> str:
    """The end of a log, or nothing. A container wrote it, so a link could point at any file here."""
    if not files.is_plain_file(path):
        return ""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - limits.RESULT_BYTES, 0))
        return text.decode(file.read())


def cause(log: str, failed: Sequence[str] = ()) -> str:
    """The error of the first test that failed, or nothing. `failed` names the tests that count, if not all do."""
    log = _tidy(log)
    headings = list(_HEADING.finditer(log))
    ends = [*(each.start() for each in headings[1:]), len(log)]
    sections = [(each, log[each.end() : end]) for each, end in zip(headings, ends, strict=False)]
    wanted = set(map(_function, failed))
    sections.sort(key=lambda pair: _function(pair[0][1] or pair[0][2]) not in wanted)
    parts = [*(_END.split(body, 1)[0] for _, body in sections), log]
    return next(filter(None, map(raised, parts)), "") or _complaint(log)


def _tidy(log: str) -> str:
    return "".join(line[:1000].rstrip() + "\n" for line in text.plain(log).split("\n"))


def _function(test: str) -> str:
    """`a.py::Cart::test_x[1]`, `Cart.test_x[1]` and `test_x (shop.Cart)` all give `test_x`."""
    return re.split(r"[.: ]", re.split(r"\[| \(", test)[0])[-1]


def raised(log: str) -> str:
    """The last exception, since it is the one that ended a chain."""
    log = _tidy(log)
    if marked := _MARKED.findall(log):
        lines = [line[1:] for line in marked[-1].split("\n") if line[1:]] or [""]
        margin = min(len(line) - len(line.lstrip()) for line in lines)  # a syntax error's source comes first
        start = next(place for place, line in enumerate(lines) if line[margin : margin + 1] != " ")
        error, *more = (line.strip() for line in lines[start:])
        error = " ".join([error, *more[:1]]) if error.endswith(":") else error
    else:
        error = "".join(_RAISED.findall(log)[-1:])
    error = _CONTENTS.sub(r"\1...\2", error)
    if error and _ONLY_VALUES.fullmatch(error):  # `assert 1 == 2` could be anything
        return " in ".join([error, *_SOURCE.findall(log)[-1:]])
    return error


def _complaint(log: str) -> str:
    lines = [line.strip() for line in log.split("\n")]
    return next(
        (
            _CONTENTS.sub(r"\1...\2", found[1])
            for sign in _SIGNS
            for line in lines
            if (found := sign.match(line))
        ),
        "",
    )
