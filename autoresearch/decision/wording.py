"""The wording of a failure: the gist of its message, without paths, times, ids and numbers but a status."""

import re
from functools import lru_cache

from autoresearch.util import text

_LINES, _LINE_CHARACTERS = 3, 2000

_FRAME = re.compile(
    r"""\s+at\s | \s*\.\.\.\ \d+\ more  # Java, JavaScript
      | \s*(===\ [A-Z]+|---\ FAIL:)\s | goroutine\ \d+ | (FAIL|exit\ status)\b(\s+\S+){0,2}$  # Go
      | \s*Error\ Trace:  # testify
      | \s*\+\s+(where|and)\s  # pytest's account of a value
    """,
    re.X,
)
_PYTHON_FRAME = re.compile(r'\s*File ".*", line \d+')
_SUFFIXES = (
    "py|js|jsx|mjs|ts|tsx|go|java|kt|rs|rb|cc|cpp|sh|txt|log|md|csv|json|jsonl|ya?ml|toml|xml|tmp|db|lock"
)
_DAY, _MONTH = "Mon|Tue|Wed|Thu|Fri|Sat|Sun", "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec"
_UNIT = r"[nuµm]?s|m|h|(?:milli)?sec(?:ond)?s?|min(?:ute)?s?|hours?|[kKMGT]i?B|bytes?"
_NUMBER = r"\d+(?:[.,]\d+)*(?:[eE][-+]?\d+)?"
_HTTP = r"(?:4[012]|5[02])\d"
_STATUS = re.compile(  # a number that names a cause: an HTTP status, or an exit status such as 127 or 137
    rf"""(?:(?i:\b(?:exit(?:ed)?(?:\ with)?(?:\ code|\ status)?|(?:return|status|error)[ _]?code))(?:[:=]?\ |=)
          | (?i:\b(?:http(?:/[\d.]+)?|status|error))[:=]?\ (?={_HTTP}|1[23]\d)
          | (?<!\S)(?={_HTTP}\ (?:Client|Server|Bad|Not|Unau|Forb|Too|Internal|Service|Gateway))
        )(\d{{3}})\b(?![.,:-]\d)""",
    re.X,
)
_VARYING = [
    (re.compile(pattern), placeholder)
    for pattern, placeholder in (
        (r"\[hidden home folder\]", "/home"),
        (r"\[hidden[^\]]*\]", "<id>"),
        (r"\b[a-z][a-z0-9+]*://[^\s'\"<>)]+", "<address>"),
        (
            r"""(?<=['"])(?:[A-Za-z]:\\|~?/)[^'"\n]*(?=['"])"""
            r"|(?:\b[A-Za-z]:\\|\\\\|(?<![\w<.])(?:~|\.{1,2})?/)[\w.@~-][\w.@~+%/\\-]*"
            r"|(?<![\w.@-])(?:[\w.@-]+[/\\]+){2,}[\w.@-]*"
            rf"|(?<![\w.@-])(?:[\w.@-]+[/\\]+[\w.@-]*\.[A-Za-z]\w*|[\w.-]+\.(?:{_SUFFIXES})\b(?![.(]\w))",
            "<path>",
        ),
        (r"<path>(?::\d+)+", "<path>"),
        (
            r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?:Z| ?[-+]\d\d:?\d\d)?)?"
            rf"|\b(?:(?:{_DAY})[a-z]*,? )?(?:\d\d? (?:{_MONTH})[a-z]*|(?:{_MONTH})[a-z]* +\d\d?)\b,?(?: \d{{4}})?"
            r"|(?<![\w:.])\d\d?:\d\d(?::\d\d)?(?:[.,]\d+)?(?: ?[AP]M)?(?![\w:])",
            "<time>",
        ),
        (
            r"(?:\b\d{1,3}(?:\.\d{1,3}){3}|\blocalhost|\[[0-9a-f]*:[0-9a-f]*:[0-9a-f:]+\])(?::\d+)?"
            r"|\b(?:[0-9a-f]{1,4}::?){3,}[0-9a-f]{1,4}\b|(?<![\w.-])[a-z][\w-]*(?:\.[\w-]+)+:\d{2,5}\b",
            "<address>",
        ),
        (
            r"(?i)\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b0x[0-9a-f]+\b|(?<=@)[0-9a-f]{5,8}\b"
            r"|(?<![a-z0-9])(?=[a-f]*\d)[0-9a-f]{7,}(?![a-z0-9])"
            r"|(?<![a-z0-9])(?=[a-z0-9]*\d[a-z]+\d)[a-z0-9]{8,}",
            "<id>",
        ),
        (rf"(?:(?<!\w)[-+])?(?:{_NUMBER}(?: ?(?:{_UNIT})(?![a-zA-Z]))?)+", "<n>"),
        (r"<n>(?:, ?<n>)+", "<n>"),
    )
]
# A long number or a redacted address looks like an id, so all placeholders count as equal in a pattern's id.
PLACEHOLDER = re.compile(r"(?::?<(?:id|address|path|time|n)>)+")
# Words with which test frameworks say that something failed, but not what.
GENERIC_WORDS = frozenset(
    re.findall(
        r"\w+",
        """assert assertion assertionerror assertionfailederror error fail failed failure expect expected received
        actual but was got want is not to be tobe toequal object equality deep true false none null nil
        org opentest j java lang junit reward""",
    )
)


def gist(message: str) -> str:
    """The first lines that are not stack frames. In a Python traceback they come after the frames."""
    lines = [line[:_LINE_CHARACTERS] for line in text.plain(message).split("\n") if line.strip()]
    if frames := [place for place, line in enumerate(lines) if _PYTHON_FRAME.match(line)]:
        lines = [line for line in lines[frames[-1] :] if not line[0].isspace()] or lines
    return "\n".join([line.strip() for line in lines if not _FRAME.match(line)][:_LINES])


@lru_cache(4096)
def general(message: str) -> str:
    parts, start = [], 0
    for status in _STATUS.finditer(message):
        parts += [_with_placeholders(message[start : status.start(1)]), status[1]]
        start = status.end()
    return " ".join("".join([*parts, _with_placeholders(message[start:])]).split())


def _with_placeholders(message: str) -> str:
    for pattern, placeholder in _VARYING:
        message = pattern.sub(placeholder, message)
    return message


def is_generic(wording: str) -> bool:
    return GENERIC_WORDS.issuperset(re.findall(r"[^\W\d]+", PLACEHOLDER.sub(" ", wording).lower()))
