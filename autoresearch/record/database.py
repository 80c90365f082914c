"""The SQLite file: its schema, its version, and its errors."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import apsw

from autoresearch.errors import Declined, Halt, StorageError

APPLICATION_ID = 0x41525452  # "ARTR"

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


class Database:
    def __init__(self, path: Path, *, write: bool = False, create: bool = False) -> None:
        self.path, self._closed = path, False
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
            version = self._connect(str(self.path), apsw.SQLITE_OPEN_READONLY)
        except StorageError:
            # A reader of a WAL database makes two files, which a full or read-only disk refuses.
            # No writer can be at work there, so reading without locks is safe.
            logged = self.path.with_name(self.path.name + "-wal").exists()
            how = "vfs=unix-none" if logged else "immutable=1"
            flags = apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI
            version = self._connect(f"{self.path.as_uri()}?{how}", flags, "PRAGMA locking_mode=EXCLUSIVE")
        if version > len(MIGRATIONS):
            self.close()
            raise TooNew(self.path, f"schema version {version}; this one reads up to {len(MIGRATIONS)}")

    def _open_to_write(self, create: bool) -> None:
        flags = apsw.SQLITE_OPEN_READWRITE | (apsw.SQLITE_OPEN_CREATE if create else 0)
        # With less than FULL, a power cut can lose an event whose effect has already happened.
        version = self._connect(str(self.path), flags, "PRAGMA synchronous=FULL", "PRAGMA fullfsync=ON")
        self.query("PRAGMA journal_mode=WAL")
        for number, script in enumerate(MIGRATIONS[version:], version + 1):
            with self.transaction():
                self.query(f"{script} PRAGMA user_version={number}; PRAGMA application_id={APPLICATION_ID}")

    def _connect(self, name: str, flags: int, *pragmas: str) -> int:
        try:
            self._connection = apsw.Connection(name, flags=flags)
        except apsw.Error as error:
            raise StorageError(f"{self.path}: {error}") from None
        self._closed = False
        self._connection.set_busy_timeout(30_000)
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
            return self._connection.execute(sql, values).fetchall()
        except apsw.Error as error:
            raise self._explained(error) from None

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
        number = self._connection.system_errno
        known = isinstance(error, apsw.IOError | apsw.CantOpenError) and number
        return StorageError(f"{self.path}: {error}" + (f" ({os.strerror(number)})" if known else ""))
