"""The SQLite file: its schema, its version, and its errors.

A file that is made on a local disk has a write-ahead log (WAL), which needs one sync for each event. Its users
share memory, so it cannot serve several hosts. A file that is written over a network therefore gets a rollback
journal, which needs only locks. It keeps that for good, since the disk that is local to one host may be the
very one that the others mount.
"""

import math
import os
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import apsw

from autoresearch.errors import Declined, Halt, StorageError
from autoresearch.process.file_systems import is_local

APPLICATION_ID = 0x41525452  # "ARTR"
_PATIENCE = 120  # seconds: an NFS server keeps the locks of a dead host for 90
# On a mount that does not share locks, a commit under way looks like a dead writer's. So it is given 5 seconds.
_HALF_DONE_TRIES = 100
# Set before the first read, this keeps SQLite from sharing memory. It also keeps each lock that is taken.
_ALONE = "PRAGMA locking_mode=EXCLUSIVE"
_RELEASE = "PRAGMA locking_mode=NORMAL; PRAGMA user_version"
# The journal's file stays, since another host may remember for a minute that a file was not there.
_ROLLBACK = "PRAGMA journal_mode=PERSIST; PRAGMA journal_size_limit=65536"

# Step N takes a file from version N - 1 to version N. A released step never changes.
MIGRATIONS = (
    """
    CREATE TABLE events (seq INTEGER PRIMARY KEY, body TEXT NOT NULL, hash TEXT NOT NULL);
    CREATE TABLE notes (
        seq INTEGER NOT NULL, name TEXT NOT NULL, salt BLOB NOT NULL, content BLOB NOT NULL,
        PRIMARY KEY (seq, name)
    );
    """,
    "ALTER TABLE notes ADD COLUMN base INTEGER;",
)


class Damaged(Halt):
    def __init__(self, problem: str) -> None:
        self.problem = problem
        super().__init__(
            "tracker_damaged",
            f"The run's record is damaged: {problem}. Restore its folder from a backup, or save the best "
            "tree that is still on record with `autoresearch export --dir DIR` and start a new run.",
        )


class TooNew(Declined):
    def __init__(self, path: Path, what: str) -> None:
        super().__init__(
            f"{path} was written by a newer autoresearch ({what}), and was left untouched. "
            "Upgrade autoresearch to open it."
        )


class _Locked(StorageError):
    pass


def _waiting(seconds: float) -> Callable[[int], bool]:
    """SQLite's own way to wait for a lock has an end, and ignores Ctrl-C."""

    def wait(tries: int) -> bool:
        time.sleep(0.01)
        return tries * 0.01 < seconds

    return wait


class Database:
    def __init__(self, path: Path, *, write: bool = False, create: bool = False) -> None:
        self.path, self._closed, self._unlocked = path, False, False
        self._local = is_local(path)
        if create:
            self._open_to_write(create=True)
            return
        # Even closing a writable connection may rewrite the file, so the version is checked read-only.
        self._open_to_read()
        if write:
            self.close()
            self._open_to_write(create=False)

    @classmethod
    def in_memory(cls) -> "Database":
        return cls(Path(":memory:"), create=True)

    def _open_to_read(self) -> None:
        if not self.path.exists():
            raise Damaged(f"{self.path} is missing")
        try:
            pragmas = () if self._local else (_ALONE, "PRAGMA user_version", _RELEASE)
            version = self._connect(str(self.path), apsw.SQLITE_OPEN_READONLY, *pragmas)
            self._unlocked = False
        except _Locked:
            raise
        except StorageError:
            # A reader of a WAL needs shared memory, and two files that a full or read-only disk refuses.
            # So it goes without locks. Should it meet a write, the hashes keep it from using a torn event.
            logged = self.path.with_name(self.path.name + "-wal").exists()
            how = "vfs=unix-none" if logged else "immutable=1"
            flags = apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI
            version = self._connect(f"{self.path.as_uri()}?{how}", flags, _ALONE)
            self._unlocked = True
        if version > len(MIGRATIONS):
            self.close()
            raise TooNew(self.path, f"schema version {version}; this one reads up to {len(MIGRATIONS)}")

    def _open_to_write(self, create: bool) -> None:
        flags = apsw.SQLITE_OPEN_READWRITE | (apsw.SQLITE_OPEN_CREATE if create else 0)
        # With less than FULL, a power cut can lose an event whose effect has already happened.
        durable = ("PRAGMA fullfsync=ON", "PRAGMA synchronous=FULL")
        if self._local:
            version = self._connect(str(self.path), flags, *durable)
            has_log = create or self.query("PRAGMA journal_mode") == [("wal",)]
            self.query("PRAGMA journal_mode=WAL" if has_log else _ROLLBACK)
        else:
            version = self._connect(str(self.path), flags, _ALONE, *durable, _ROLLBACK, _RELEASE)
        self._unlocked = False
        # With a rollback journal, a reader that was suspended holds a writer up. That is no reason to halt.
        self._connection.set_busy_handler(_waiting(math.inf))
        for number, script in enumerate(MIGRATIONS[version:], version + 1):
            with self.transaction():
                self.query(f"{script} PRAGMA user_version={number}; PRAGMA application_id={APPLICATION_ID}")

    def _connect(self, name: str, flags: int, *pragmas: str) -> int:
        try:
            self._connection = apsw.Connection(name, flags=flags)
        except apsw.Error as error:
            raise StorageError(f"{self.path}: {error}") from None
        self._closed = False
        self._connection.set_busy_handler(_waiting(_PATIENCE))
        if not flags & apsw.SQLITE_OPEN_READWRITE:  # or one without locks might delete a writer's WAL
            self._connection.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
        try:
            for pragma in pragmas:
                self.query(pragma)
            return self.version
        except BaseException:
            self.close()
            raise

    @property
    def version(self) -> int:
        """Asked each time, since a writer may migrate the file under a reader."""
        return int(self.query("PRAGMA user_version")[0][0])

    def query(self, sql: str, *values: Any) -> list[tuple[Any, ...]]:
        """Always reads to the end: an unfinished cursor keeps the WAL from being reused."""
        if self._closed:
            raise RuntimeError(f"{self.path} is closed. Read a record's notes before closing it.")
        try:
            for _ in range(_HALF_DONE_TRIES):
                try:
                    return self._connection.execute(sql, values).fetchall()
                except apsw.ReadOnlyError as error:
                    if getattr(error, "extendedresult", None) != apsw.SQLITE_READONLY_ROLLBACK:
                        raise
                time.sleep(0.05)
            self._roll_back()
            return self._connection.execute(sql, values).fetchall()
        except apsw.Error as error:
            raise self._explained(error) from None

    def _roll_back(self) -> None:
        """Undo what a writer had half done when it died. A read-only connection cannot."""
        with closing(apsw.Connection(str(self.path), flags=apsw.SQLITE_OPEN_READWRITE)) as connection:
            connection.set_busy_handler(_waiting(_PATIENCE))
            connection.execute("PRAGMA fullfsync=ON; PRAGMA user_version").fetchall()

    def catch_up(self) -> None:
        """A reader without locks does not notice writes, until it opens the file again."""
        if self._unlocked and not self._closed:
            self.reopen()

    def reopen(self) -> None:
        """To read, whether or not it was closed."""
        self.close()
        self._open_to_read()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.query("BEGIN IMMEDIATE")
        try:
            yield
            self.query("COMMIT")
        except BaseException:
            with suppress(apsw.Error):  # after a failed write SQLite has rolled back already
                self._connection.execute("ROLLBACK")
            raise

    def close(self) -> None:
        self._closed = True
        self._connection.close(force=True)

    def _explained(self, error: apsw.Error) -> Halt:
        if isinstance(error, apsw.CorruptError | apsw.NotADBError | apsw.SQLError | apsw.ConstraintError):
            return Damaged(f"{self.path}: {error}")
        if isinstance(error, apsw.BusyError):
            return _Locked(
                f"another program keeps {self.path} locked; end it, or let it go on if it is suspended"
            )
        number = self._connection.system_errno
        known = isinstance(error, apsw.IOError | apsw.CantOpenError) and number
        return StorageError(f"{self.path}: {error}" + (f" ({os.strerror(number)})" if known else ""))
