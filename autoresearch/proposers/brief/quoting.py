"""Text of unknown origin and size, made fit for a brief: bounded, and unable to end its own quoting."""

import re
from collections.abc import Iterable
from functools import lru_cache

from autoresearch.util import text

_GAP = "\n[...]\n"
# Longer runs are shortened, or the fence around one could be as large as the text.
_MOST_TICKS = 10
# A brief quotes much the same texts as the last one did.
_cached = lru_cache(512)


def clipped(content: str, limit: int) -> str:
    """Without its middle: an error says at its start what failed, and at its end why."""
    if len(content) <= limit:
        return content
    head = (limit - len(_GAP)) // 3
    return content[:head] + _GAP + content[head + len(_GAP) - limit :]


def prose(content: str, limit: int) -> str:
    return clipped(text.printable(text.plain(clipped(content, 4 * limit))).strip("\n").rstrip(), limit)


@_cached
def block(content: str, limit: int) -> str:
    """Empty if there is nothing to quote."""
    shown = prose(content, limit)
    return shown and fenced(shown)


def fenced(content: str) -> str:
    content, fence = _delimited(content.strip("\n"), 3)
    return f"{fence}\n{content}\n{fence}"


@_cached
def inline(content: str, limit: int) -> str:
    """Empty if there is nothing to quote."""
    return _span(text.one_line(content[: 4 * limit], limit))


@_cached
def name(content: str, limit: int = 200) -> str:
    """A path or an id, whose spaces count."""
    shown = text.printable(content[: limit + 1]).replace("\n", "\\n").replace("\t", "\\t")
    return _span(shown if len(shown) <= limit else shown[: limit - 3] + "...")


def names(contents: list[str], room: int) -> str:
    shown = fitting(map(name, contents), room)
    return ", ".join(shown) + f" and {len(contents) - len(shown):,} more" * (len(shown) < len(contents))


def reason(given: str | None) -> str | None:
    """One of our codes stands bare."""
    if given and not (given.isidentifier() and len(given) <= 40):
        return inline(given, 40)
    return given


def fitting(items: Iterable[str], room: int, overhead: int = 2) -> list[str]:
    """The first that fit. The rest are never made."""
    found = []
    for item in items:
        room -= len(item) + overhead
        if room < 0:
            break
        found.append(item)
    return found


def _span(line: str) -> str:
    line, ticks = _delimited(line, 1)
    pad = " " * ("`" in line)
    return line and f"{ticks}{pad}{line}{pad}{ticks}"


def _delimited(content: str, least: int) -> tuple[str, str]:
    content = re.sub(f"`{{{_MOST_TICKS},}}", "`" * _MOST_TICKS, content)
    return content, "`" * max([least, *(len(run) + 1 for run in re.findall("`+", content))])
