"""A file with EVOLVE-BLOCK markers may change only between them."""

import re
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import NamedTuple

from autoresearch.rules.keys.review import Blobs
from autoresearch.util import limits, text
from autoresearch.util.values import EXECUTABLE, FILE, Change, Node

_WORDS = "EVOLVE-BLOCK-"
_NAME = rf"{_WORDS}(START|END)\b"
_SIGNS = r"[^\w\"'`]*"  # without quotes, since a marker in quotes is only mentioned
_COMMENT = r"(?:#|//|/\*|\(\*|--|[;%!])"
_MARKER = re.compile(
    rf"{_SIGNS}(?:(?:['\"]|(?i:rem|dnl|c))\s+)?{_NAME}{_SIGNS}$"  # alone on its line, in any syntax
    rf"|[\s\ufeff<{{]*{_COMMENT}[\s#/*;%!=-]*{_NAME}"  # the first word of a comment line
    rf"|[^\"'`]*\s{_COMMENT}\s*{_NAME}{_SIGNS}$"  # all of a comment that follows code
)
_LONGEST = 500  # bytes of a marker's line, which bounds the time that the pattern can take


class _Line(NamedTuple):
    number: int
    content: bytes
    marker: str | None


@dataclass
class Layout:
    fixed: list[_Line] = field(default_factory=list)  # the markers, and the lines outside the blocks
    blocks: list[tuple[int, int]] = field(default_factory=list)  # the lines of each outermost pair of markers
    unpaired: list[int] = field(default_factory=list)  # the lines of markers that lack a partner

    @property
    def markers(self) -> list[_Line]:
        return [line for line in self.fixed if line.marker]


def layout(data: bytes) -> Layout:
    """Empty for a file without markers. Lines end at LF, CRLF or CR, as they do for a compiler."""
    mark, encoding = text.sniff(data)
    if encoding != "utf-8":
        data = mark + data[len(mark) :].decode(encoding, "replace").encode()
    found, starts = Layout(), list[int]()
    if _WORDS.encode() not in data or b"\0" in data or len(data) > limits.MARKED_BYTES:
        return found
    for number, content in enumerate(data.splitlines(keepends=True), 1):
        marker = _marker(content)
        if marker or not starts:
            found.fixed.append(_Line(number, content, marker))
        if marker == "START":
            starts.append(number)
        elif marker and not starts:
            found.unpaired.append(number)
        elif marker:
            start = starts.pop()
            found.blocks += [] if starts else [(start, number)]
    found.unpaired += starts
    return found if found.markers else Layout()


def _marker(line: bytes) -> str | None:
    if len(line) > _LONGEST or line.count(_WORDS.encode()) != 1:
        return None
    match = _MARKER.match(line.decode(errors="ignore"))
    return match and match[match.lastindex or 0]


def fault(path: str, old: bytes, new: bytes) -> str | None:
    """The first place where the edit leaves the blocks, as PATH:LINE and the cause."""
    before, after = layout(old), layout(new)
    had, has = len(before.markers), len(after.markers)
    if has < had:
        pairs = zip_longest(before.markers, after.markers)
        lost = next(one for one, other in pairs if not other or one.content != other.content)
        return f"{path}:{lost.number} (removes the marker that was there)"
    if has and not had:
        return f"{path}:{after.markers[0].number} (adds a marker)"
    for one, other in zip_longest(before.fixed, after.fixed):
        if one and other and (bare := one.content.rstrip(b"\r\n")) == other.content.rstrip(b"\r\n"):
            # Editors add or drop the last newline unasked. Another line ending can change what a script does.
            if one.content == other.content or bare in (one.content, other.content):
                continue
            why = "changes the line ending"
        elif has > had:
            why = "adds a marker"
        elif any(line and line.marker for line in (one, other)):
            why = "moves or changes a marker, or a line outside it"
        else:
            why = "is outside the markers"
        return f"{path}:{other.number if other else after.fixed[-1].number + 1} ({why})"
    return None


def content(node: Node | None, blobs: Blobs) -> bytes:
    """Empty for what cannot have markers."""
    if node and node.mode in (FILE, EXECUTABLE) and blobs.size(node.id) <= limits.MARKED_BYTES:
        return blobs.read(node.id)
    return b""


def review(change: Change, blobs: Blobs) -> str | None:
    path, old, new = change
    before = content(old, blobs)
    if old and (not new or new.mode != old.mode) and layout(before).markers:
        return f"{path} (has markers, so it may not be deleted, renamed, made a link or given another mode)"
    return fault(path, before, content(new, blobs))
