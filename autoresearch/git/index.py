"""A git index of version 2, kept in memory as the bytes of its entries. See gitformat-index(5).

It holds each file's stat, so that `git status` in a worktree need not read the files.
"""

import hashlib
import os
import struct
from bisect import bisect_left
from operator import itemgetter

from autoresearch.util.values import Node

_ENTRY = struct.Struct(">10I20sH")
_NAME = itemgetter(slice(_ENTRY.size, None))  # with the zeros after it, which sort first
_LOW = 0xFFFFFFFF
_LONGEST = 0xFFF


class Index:
    def __init__(self) -> None:
        self._entries: list[bytes] = []

    def put(self, path: str, node: Node, status: os.stat_result) -> None:
        name = os.fsencode(path)
        entry = _ENTRY.pack(
            status.st_ctime_ns // 10**9 & _LOW,
            status.st_ctime_ns % 10**9,
            status.st_mtime_ns // 10**9 & _LOW,
            status.st_mtime_ns % 10**9,
            status.st_dev & _LOW,
            status.st_ino & _LOW,
            node.mode,
            status.st_uid,
            status.st_gid,
            status.st_size & _LOW,
            bytes.fromhex(node.id),
            min(len(name), _LONGEST),
        )
        self._entries[self._place(name)] = [entry + name + bytes(8 - (_ENTRY.size + len(name)) % 8)]

    def drop(self, path: str) -> None:
        del self._entries[self._place(os.fsencode(path))]

    def content(self) -> list[bytes]:
        body = b"".join([b"DIRC", struct.pack(">2I", 2, len(self._entries)), *self._entries])
        return [body, hashlib.sha1(body, usedforsecurity=False).digest()]

    def _place(self, name: bytes) -> slice:
        start = bisect_left(self._entries, name, key=_NAME)
        found = start < len(self._entries) and _NAME(self._entries[start]).rstrip(b"\0") == name
        return slice(start, start + found)
