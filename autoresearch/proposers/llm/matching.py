"""Find the lines that a model quotes, and replace them."""

import difflib
from collections.abc import Callable

from autoresearch.proposers.llm.parser import DIVIDER, UnusableReply, fenced
from autoresearch.util.text import listing

_STRICTEST_FIRST: tuple[Callable[[str], str], ...] = (str, str.rstrip, str.strip)
_QUOTED = 12


def replace(path: str, text: str, splits: list[tuple[list[str], list[str]]]) -> str:
    """Apply one block. If it can be split in several ways, the longest search text that matches is used."""
    for search, replacement in reversed(splits):
        if len(splits) == 2 and replacement and DIVIDER.match(replacement[-1]):
            replacement = replacement[:-1]  # a second divider, written before the closing marker
        if (changed := _replace_lines(path, text, search, replacement)) is not None:
            return changed
    search = splits[0][0]
    message = f"These lines to search for are not in {path}:\n{_quote(search)}"
    if near := _nearest(text.split("\n"), search):
        message += f"\nThe most similar lines that it has are:\n{_quote(near)}"
    raise UnusableReply(message)


def contains(text: str, search: list[str]) -> bool:
    wanted = "\n".join(filter(None, map(str.strip, search)))
    return bool(wanted) and wanted in "\n".join(filter(None, map(str.strip, text.split("\n"))))


def _replace_lines(path: str, text: str, search: list[str], replacement: list[str]) -> str | None:
    lines = text.split("\n")
    if not any(map(str.strip, search)):
        return None
    for same in _STRICTEST_FIRST:
        if same is str.strip:
            search, replacement = _trimmed(search, replacement)
        # The loosest comparison ignores blank lines too.
        places = [n for n, line in enumerate(lines) if same is not str.strip or line.strip()]
        have = [same(lines[n]) for n in places]
        want = [same(line) for line in search if same is not str.strip or line.strip()]
        starts = [n for n, line in enumerate(have) if line == want[0] and have[n : n + len(want)] == want]
        if len(starts) > 1:
            raise _ambiguous(path, search, [places[n] for n in starts])
        if starts:
            first, end = places[starts[0]], places[starts[0] + len(want) - 1] + 1
            if same is str.strip:
                replacement = _reindented(path, lines[first:end], search, replacement)
            return "\n".join([*lines[:first], *replacement, *lines[end:]])
    return _replace_within_lines(path, text, search, replacement)


def _replace_within_lines(path: str, text: str, search: list[str], replacement: list[str]) -> str | None:
    """Never matches a part of a word or a number: `n = 1` is not in `n = 10` or `n = 1.5`."""
    old, starts = "\n".join(search).strip(), []
    at = text.find(old)
    while at >= 0:
        if not _joined(text, at) and not _joined(text, at + len(old)):
            starts.append(at)
        at = text.find(old, at + 1)
    if len(starts) > 1:
        raise _ambiguous(path, search, [text.count("\n", 0, at) for at in starts[:100]])
    if not starts:
        return None
    before = text[: starts[0]]
    if len(search) == 1 and replacement:  # the further lines belong under the line that was found
        indent, given = _indent(before.rpartition("\n")[2]), _indent(replacement[0])
        replacement = [indent + line.removeprefix(given) if line.strip() else "" for line in replacement]
    return before + "\n".join(replacement).strip() + text[starts[0] + len(old) :]


def _joined(text: str, at: int) -> bool:
    pair = text[max(at - 1, 0) : at + 1]
    return len(pair) == 2 and all(each.isalnum() or each in "_." for each in pair)


def _trimmed(search: list[str], replacement: list[str]) -> tuple[list[str], list[str]]:
    search, replacement = list(search), list(replacement)
    for end in (0, -1):
        while not search[end].strip():
            search.pop(end)
            if replacement and not replacement[end].strip():
                replacement.pop(end)
    return search, replacement


def _reindented(path: str, found: list[str], search: list[str], replacement: list[str]) -> list[str]:
    """Undo in the replacement what the model did to the indentation of its quote."""
    real, quoted, new = (
        [_indent(line) for line in each if line.strip()] for each in (found, search, replacement)
    )
    if not new or real == quoted or (new[0] == real[0] != quoted[0]):
        return replacement
    levels = dict(zip(quoted, real, strict=True))
    if [levels[each] for each in quoted] != real:  # it flattened the lines
        if new != quoted:
            raise UnusableReply(
                f"Copy these lines with the indentation that they have in {path}:\n{_quote(found)}"
            )
        indents = iter(real)
        return [next(indents) + line.lstrip() if line.strip() else "" for line in replacement]
    shallow, deep = min(levels, key=len), max(levels, key=len)
    blank = ("".join(real) or " ")[0]
    if deep != shallow:
        scale = (len(levels[deep]) - len(levels[shallow])) / ((len(deep) - len(shallow)) or 1)
    else:
        scale = 0.25 if blank == "\t" and "\t" not in "".join(new) else 1

    def corrected(indent: str) -> str:
        near = min(levels, key=lambda each: abs(len(each) - len(indent)))
        width = len(levels[near]) + round((len(indent) - len(near)) * scale)
        return levels.get(indent, blank * width)

    return [corrected(_indent(line)) + line.lstrip() if line.strip() else "" for line in replacement]


def _nearest(lines: list[str], search: list[str]) -> list[str]:
    offset, longest = max(enumerate(search or [""]), key=lambda each: len(each[1].strip()))
    bare = [line.strip()[:200] for line in lines]
    close = difflib.get_close_matches(longest.strip()[:200], set(filter(None, bare)), 1)
    start = max(bare.index(close[0]) - offset, 0) if close else len(lines)
    return lines[start : start + len(search)]


def _ambiguous(path: str, search: list[str], starts: list[int]) -> UnusableReply:
    where = listing(str(start + 1) for start in starts)
    return UnusableReply(
        f"These lines to search for occur more than once in {path}, at lines {where}. "
        f"Quote enough of the lines around them to single out one place:\n{_quote(search)}"
    )


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _quote(lines: list[str]) -> str:
    return fenced("\n".join(line[:200] for line in lines[:_QUOTED]))
