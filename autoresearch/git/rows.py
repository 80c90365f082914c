"""A tree object as the list of its entries' bytes, so that a change to one never decodes the others.

pygit2's own tree API needs names in UTF-8.
"""

import os
import re
from bisect import bisect_left, insort

from autoresearch.spec.values import FOLDER, Node

_ROW = re.compile(rb"[0-7]+ [^\0]+\0.{20}", re.DOTALL)
_FOLDER = b"%o " % FOLDER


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


def _find(rows: list[bytes], name: str) -> int | None:
    for key in (os.fsencode(name), os.fsencode(name) + b"/"):
        index = bisect_left(rows, key, key=_order)
        if index < len(rows) and _order(rows[index]) == key:
            return index
    return None


def _order(row: bytes) -> bytes:
    """git sorts a folder as if its name ended in a slash."""
    return row[row.index(b" ") + 1 : -21] + b"/" * row.startswith(_FOLDER)
