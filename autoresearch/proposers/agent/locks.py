"""Two locks beside the user's login: ours among all runs, and the one that the agent's own sessions heed."""

import fcntl
import os
import time
from contextlib import suppress
from pathlib import Path

from autoresearch.util import files

_STALE = 60  # seconds, after which Claude Code ignores a lock


class Lease:
    """The right to renew one grant. The system frees it when its holder dies."""

    def __init__(self, login: Path, name: str) -> None:
        self.possible = os.access(login, os.W_OK)  # a renewal that cannot be saved would end the login
        self._descriptor = -1
        self._path = login.with_name(f".autoresearch-{files.digest(name)[-12:]}.lock")

    @property
    def held(self) -> bool:
        return self._descriptor >= 0

    def take(self) -> bool:
        if self.possible and not self.held:
            try:
                with open(self._path, "ab") as file:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    if os.path.samestat(os.fstat(file.fileno()), self._path.stat()):  # not a released one
                        self._descriptor = os.dup(file.fileno())
            except (BlockingIOError, FileNotFoundError):
                pass
            except OSError:  # as on a disk that is full or read-only
                self.possible = False
        return self.held

    def release(self) -> None:
        if self.held:
            with suppress(OSError):
                self._path.unlink()
            os.close(self._descriptor)
            self._descriptor = -1


class AgentsLock:
    """A folder that exists while someone renews."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._made: os.stat_result | None = None

    def take(self) -> bool:
        """False while one of the user's sessions has it."""
        try:
            if not self._made:
                self._path.mkdir()
                self._made = self._path.stat()
        except OSError:
            with suppress(OSError):
                return time.time() - self._path.stat().st_mtime > _STALE
            return False
        return True

    def release(self) -> None:
        with suppress(OSError):
            if self._made and self._path.stat().st_mtime_ns == self._made.st_mtime_ns:  # not taken over
                self._path.rmdir()
        self._made = None
