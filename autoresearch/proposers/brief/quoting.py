"""Quote untrusted text for Markdown, so that its size is bounded and it cannot end its own quoting."""

import re
from collections.abc import Iterable

from autoresearch.util import text

_GAP = "\n[...]\n"
# Longer runs of backticks are shortened, or the fence around one could be as large as the text.
_MOST_TICKS = 10


def clipped(content: str, limit: int) -> str:
    """Cuts out the middle, since an error says at its start what failed, and at its end why."""
    if len(content) <= limit:
        return content
    head = (limit - len(_GAP)) // 3
    return content[:head] + _GAP + content[head + len(_GAP) - limit :]


def prose(content: str, limit: int) -> str:
    return clipped(text.printable(text.plain(clipped(content, 4 * limit))).strip("\n").rstrip(), limit)


def block(content: str, limit: int) -> str:
    """A code block, or empty if there is nothing to quote."""
    shown = prose(content, limit)
    return shown and fenced(shown)


def fenced(content: str) -> str:
    content, fence = _delimited(content.strip("\n"), 3)
    return f"{fence}\n{content}\n{fence}"


def inline(content: str, limit: int) -> str:
    """A code span on one line, or empty if there is nothing to quote."""
    return _span(text.one_line(content[: 4 * limit], limit))


def name(content: str, limit: int = 200) -> str:
    """A path or an id, as a code span that keeps its spaces."""
    shown = text.printable(content[: limit + 1]).replace("\n", "\\n").replace("\t", "\\t")
    return _span(shown if len(shown) <= limit else shown[: limit - 3] + "...")


def names(contents: list[str], room: int) -> str:
    shown = fitting(map(name, contents), room)
    more = f" and {len(contents) - len(shown):,} more" if len(shown) < len(contents) else ""
    return ", ".join(shown) + more


def reason(given: str | None) -> str | None:
    """A reason code needs no quoting. Anything else gets it."""
    if given and not (given.isidentifier() and len(given) <= 40):
        return inline(given, 40)
    return given


def fitting(items: Iterable[str], room: int, overhead: int = 2) -> list[str]:
    """The first items that fit in `room` characters. The rest of the iterable is not consumed."""
    found = []
    for item in items:
        room -= len(item) + overhead
        if room < 0:
            break
        found.append(item)
    return found


def _span(line: str) -> str:
    line, ticks = _delimited(line, 1)
    pad = " " if "`" in line else ""
    return line and f"{ticks}{pad}{line}{pad}{ticks}"


def _delimited(content: str, least: int) -> tuple[str, str]:
    content = re.sub(f"`{{{_MOST_TICKS},}}", "`" * _MOST_TICKS, content)
    return content, "`" * max([least, *(len(run) + 1 for run in re.findall("`+", content))])
