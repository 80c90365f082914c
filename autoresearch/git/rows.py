"""A tree object as the list of its entries' bytes, so that a change to one never decodes the others.

pygit2's own tree API needs names in UTF-8.
"""

import os
import re
from bisect import bisect_left, insort

from autoresearch.util.values import FOLDER, Node

_ROW = re.compile(rb"[0-7]+ [^\0]+\0.{20}", re.DOTALL)
_FOLDER = b"%o " % FOLDER
_RUN = 64  # rows that are compared in one step


def split(tree: bytes) -> list[bytes]:
    return _ROW.findall(tree)


def decode(row: bytes) -> tuple[str, Node]:
    mode, _, name = row[:-21].partition(b" ")
    return os.fsdecode(name), Node(int(mode, 8), row[-20:].hex())


def get(rows: list[bytes], name: str) -> Node | None:
    index = _find(rows, name)
    return None if index is None else decode(rows[index])[1]


def put(rows: list[bytes], name: str, node: Node | None) -> None:
    if (index := _find(rows, name)) is not None:
        del rows[index]
    if node:
        insort(rows, b"%o %s\0%s" % (node.mode, os.fsencode(name), bytes.fromhex(node.id)), key=_order)


def unlike(one: list[bytes], other: list[bytes]) -> tuple[dict[str, Node], dict[str, Node]]:
    """What each has that the other lacks."""
    start, end, shorter = 0, 0, min(len(one), len(other))
    while start + _RUN <= shorter and one[start : start + _RUN] == other[start : start + _RUN]:
        start += _RUN
    while (
        start + end + _RUN <= shorter and one[-end - _RUN : -end or None] == other[-end - _RUN : -end or None]
    ):
        end += _RUN
    ones, others = set(one[start : -end or None]), set(other[start : -end or None])
    return dict(map(decode, ones - others)), dict(map(decode, others - ones))


def _find(rows: list[bytes], name: str) -> int | None:
    for key in (os.fsencode(name), os.fsencode(name) + b"/"):
        index = bisect_left(rows, key, key=_order)
        if index < len(rows) and _order(rows[index]) == key:
            return index
    return None


def _order(row: bytes) -> bytes:
    """git sorts a folder as if its name ended in a slash."""
    return row[row.index(b" ") + 1 : -21] + b"/" * row.startswith(_FOLDER)
