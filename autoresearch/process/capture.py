"""Bounded capture of a job's output."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from autoresearch.process.job import Job
from autoresearch.util import limits
from autoresearch.util.redaction import Redactor


class HeadAndTail:
    """Keeps the first and the last bytes of a stream, up to `limit` in all."""

    def __init__(self, limit: int) -> None:
        self._half = limit // 2
        self._head = bytearray()
        self._tail = bytearray()
        self._total = 0

    def add(self, chunk: bytes) -> None:
        self._total += len(chunk)
        room = self._half - len(self._head)
        self._head += chunk[:room]
        self._tail += chunk[room:]
        del self._tail[: -self._half]

    def value(self) -> bytes:
        if self._total == len(self._head) + len(self._tail):
            return bytes(self._head + self._tail)
        # Cut at line ends where there are any: half a number must not read as a score.
        head = self._head[: self._head.rfind(b"\n") + 1] or self._head
        tail = self._tail[self._tail.find(b"\n") + 1 :] or self._tail
        gap = f"[... {self._total - len(head) - len(tail):,} bytes left out ...]"
        return bytes(head + gap.encode() + b"\n" + tail)


class Capture:
    """Standard output alone, to read a metric from, and both streams together as the log."""

    def __init__(self, job: Job) -> None:
        self.stdout = HeadAndTail(limits.STDOUT_BYTES)
        self.stdout_hash = hashlib.sha256()
        self.log = HeadAndTail(limits.LOG_BYTES)
        self.total = 0
        self._redactors = {True: Redactor(job.secrets), False: Redactor(job.secrets)}
        self._live_log = job.live_log

    def add(self, chunk: bytes, is_stdout: bool) -> None:
        """An empty chunk ends its stream."""
        self.total += len(chunk)
        if is_stdout:
            self.stdout.add(chunk)
            self.stdout_hash.update(chunk)
        shown = self._redactors[is_stdout].feed(chunk)
        self.log.add(shown)
        if self._live_log and shown:
            append_to_live_log(self._live_log, shown)


def append_to_live_log(path: str | Path, data: bytes) -> None:
    """The live log is only for watching, so writing it may fail, and it starts over when it is full.

    It does so at a line's end if it can, since half a credential is not recognised as one.
    """
    end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
    for part, leeway in ((data[:end], 0), (data[end:], limits.LOG_BYTES)):
        if part:
            with suppress(OSError), open(path, "ab") as file:
                file.write(part)
                if file.tell() > limits.STDOUT_BYTES + leeway:
                    os.unlink(path)
