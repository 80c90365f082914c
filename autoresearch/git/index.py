"""A git index of version 2, kept in memory as the bytes of its entries. See gitformat-index(5).

It holds each file's stat, without which `git apply --index` and `git diff-index` take a worktree for dirty.
pygit2 cannot set that.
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
        self.changed = True  # since `content` was last taken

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
        self.changed = True

    def drop(self, path: str) -> None:
        del self._entries[self._place(os.fsencode(path))]
        self.changed = True

    def content(self) -> bytes:
        self.changed = False
        body = b"".join([b"DIRC", struct.pack(">2I", 2, len(self._entries)), *self._entries])
        return body + hashlib.sha1(body, usedforsecurity=False).digest()

    def _place(self, name: bytes) -> slice:
        start = bisect_left(self._entries, name, key=_NAME)
        found = start < len(self._entries) and _NAME(self._entries[start]).rstrip(b"\0") == name
        return slice(start, start + found)
