"""Keep the copy of a login in step with the user's own while an agent works.

Renewing a token voids the old one, so each side must soon learn of the other's. A link would not do: agents
save by renaming a new file into the real folder.
"""

import json
import os
import secrets
import stat
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from autoresearch.spec import limits

_PAUSE = 0.25


class _File:
    """Reached through its open folder, so that no symlink made later can lead the host elsewhere."""

    def __init__(self, path: Path, stack: ExitStack) -> None:
        self._name, self._folder = path.name, os.open(path.parent, os.O_RDONLY | os.O_DIRECTORY)
        stack.callback(os.close, self._folder)

    def read(self) -> bytes | None:
        """None if it is gone, or half written."""
        with suppress(OSError, ValueError, RecursionError):
            flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
            with open(
                self._name, "rb", opener=lambda name, _: os.open(name, flags, dir_fd=self._folder)
            ) as file:
                status = os.fstat(file.fileno())
                if stat.S_ISREG(status.st_mode) and 0 < status.st_size <= limits.REPORT_BYTES:
                    content = file.read(limits.REPORT_BYTES)
                    # Gemini keeps a key as encrypted fields of hexadecimal, whatever the name says.
                    if not content.strip(b"0123456789abcdef:") or json.loads(content):
                        return content or None
        return None

    def write(self, content: bytes) -> None:
        new, folder = f".{secrets.token_hex(8)}", self._folder
        with open(new, "xb", opener=lambda name, flags: os.open(name, flags, 0o600, dir_fd=folder)) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(new, self._name, src_dir_fd=folder, dst_dir_fd=folder)


@contextmanager
def shared(real: Path, copy: Path) -> Iterator[None]:
    with ExitStack() as stack:
        users, agents = _File(real.resolve(), stack), _File(copy, stack)
        agreed, done = None, threading.Event()

        def settle() -> None:
            nonlocal agreed
            with suppress(OSError):
                if (theirs := users.read()) is None:  # the user has logged out
                    return
                if theirs != agreed:
                    agents.write(theirs)
                    agreed = theirs
                elif (renewed := agents.read()) and renewed != agreed:
                    users.write(renewed)
                    agreed = renewed

        def watch() -> None:
            while not done.wait(_PAUSE):
                settle()

        settle()
        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            done.set()
            watcher.join()
            settle()
