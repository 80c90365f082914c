"""Turn bytes into text, and make text safe to show.

Bytes are UTF-8, unless they start with the byte order mark of UTF-16. That is the rule of the WHATWG
Encoding Standard, which `webencodings` implements. No encoding is guessed.
"""

import re
from collections.abc import Iterable

import webencodings

from autoresearch.errors import InputError

_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])")
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def decode_file(data: bytes, name: object) -> str:
    """For a file whose content we act on. `name` is for the error."""
    try:
        text, _ = webencodings.decode(data, "utf-8", "strict")
    except UnicodeDecodeError as error:
        byte = error.object[error.start]
        problem = f"the byte 0x{byte:02X} is not valid {error.encoding.upper()} where it stands"
    else:
        if "\0" not in text:
            return text
        problem = "it has zero bytes, as a binary file does, or UTF-32, or UTF-16 without a byte order mark"
    raise InputError(f"{name} cannot be read as text: {problem}. Save it as UTF-8.")


def decode(data: bytes) -> str:
    """For a program's output, or bytes that are only shown or searched. An invalid byte becomes U+FFFD."""
    return webencodings.decode(data, "utf-8", "replace")[0]


def sniff(data: bytes) -> tuple[bytes, str]:
    """The byte order mark, if any, and the encoding that `decode` uses. For writing a file back."""
    encoding = webencodings.decode(data[:3], "utf-8")[1].codec_info.name
    mark = "\ufeff".encode(encoding)
    return mark if data.startswith(mark) else b"", encoding


def plain(text: str) -> str:
    """Drop colour codes, and give each redraw of a progress bar its own line."""
    return re.sub(r"\r*\n|\r", "\n", _ESCAPE_SEQUENCE.sub("", text))


def printable(text: str) -> str:
    """Spell out every character that could steer a terminal. Tabs and line feeds stay."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str, limit: int = 200) -> str:
    line = printable(" ".join(plain(text).split()))
    return line if len(line) <= limit else line[: limit - 3] + "..."


def first_lines(text: str, limit: int) -> str:
    """As many whole lines as fit in `limit` characters, and a mark if there were more."""
    if len(text) <= limit:
        return text
    start = text[: limit - len("\n[...]")]
    return f"{start.rpartition(chr(10))[0] or start}\n[...]"


def last_lines(log: bytes, count: int = 15) -> str:
    lines = [line for line in plain(decode(log)).split("\n") if line.strip()]
    return "\n".join(printable(line[:300]) for line in lines[-count:])


def listing(names: Iterable[str], limit: int = 5) -> str:
    names = list(names)
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")
