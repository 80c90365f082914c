"""The chain's head, kept outside the database so that a truncated chain is noticed.

It has a fixed size, well below a sector's, and is overwritten in place. So after a power cut it is
whole, though it may be an earlier head: it is written only once its event is on the disk.
"""

import json
import os
from contextlib import suppress
from pathlib import Path

from autoresearch.util import files

_BYTES = 128


def read(path: Path) -> tuple[int, str] | None:
    try:
        content = path.read_bytes()
        while content != (again := path.read_bytes()):  # a read that meets a write may get a part of each
            content = again
        anchor = json.loads(content)
        return int(anchor["seq"]), str(anchor["hash"])
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None


def write(path: Path, seq: int, head: str) -> None:
    content = files.canonical({"seq": seq, "hash": head}).encode().ljust(_BYTES - 1) + b"\n"
    with suppress(FileNotFoundError):
        descriptor = os.open(path, os.O_WRONLY)
        try:
            if os.fstat(descriptor).st_size == _BYTES == os.write(descriptor, content):
                return
        finally:
            os.close(descriptor)
    files.write_bytes(path, content)  # the first, or one of another size
