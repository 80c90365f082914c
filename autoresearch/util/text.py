"""Text as people save it, and text that is safe to show."""

import codecs
import re
from collections.abc import Iterable

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])")
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def sniff(data: bytes) -> tuple[bytes, str]:
    """Return the byte order mark that `data` starts with, if any, and its encoding."""
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return mark, encoding
    start = data[:64]
    if len(start) >= 2:
        for zeros, others, encoding in ((1, 0, "utf-16-le"), (0, 1, "utf-16-be")):
            if start[zeros::2].count(0) > len(start) // 4 and 0 not in start[others::2]:
                return b"", encoding
    return b"", "utf-8"


def decode(data: bytes) -> str:
    """Decode for reading. What is not Unicode is taken as Windows' western code page."""
    mark, encoding = sniff(data)
    try:
        return data[len(mark) :].decode(encoding)
    except UnicodeDecodeError:
        text = data[len(mark) :].decode(encoding, "replace")
        partly_unicode = encoding != "utf-8" or not text.replace("\ufffd", "").isascii()
        return text if partly_unicode else data[len(mark) :].decode("cp1252", "replace")


def plain(text: str) -> str:
    """Drop colour codes, and give each redraw of a progress bar its own line."""
    return re.sub(r"\r*\n|\r", "\n", _ESCAPE_SEQUENCE.sub("", text))


def printable(text: str) -> str:
    """Spell out every character that could steer a terminal. Tabs and line feeds stay."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str, limit: int = 200) -> str:
    line = printable(" ".join(plain(text).split()))
    return line if len(line) <= limit else line[: limit - 3] + "..."


def last_lines(log: bytes, count: int = 15) -> str:
    lines = [line for line in plain(decode(log)).split("\n") if line.strip()]
    return "\n".join(printable(line[:300]) for line in lines[-count:])


def listing(names: Iterable[str], limit: int = 5) -> str:
    names = list(names)
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")
