"""A run's record from a bundle. It is held in memory, and read like one on disk."""

from collections.abc import Iterable
from pathlib import Path

from autoresearch.home import RunFolder
from autoresearch.record.chain import GENESIS, SALT_BYTES
from autoresearch.record.database import Database
from autoresearch.record.run import Record


class Copy(Record):
    def __init__(self, origin: Path, rows: Iterable[tuple[bytes, bytes]], anchor: tuple[int, str]) -> None:
        """`rows` has each event's body and hash. `origin` is only named in messages."""
        self._anchor = anchor
        database = Database.in_memory()
        for seq, (body, head) in enumerate(rows, 1):
            database.query("INSERT INTO events VALUES (?, ?, ?)", seq, body, head)
            if len(head) != len(GENESIS):  # reading stops here, and millions of such rows fit in a small file
                break
        super().__init__(RunFolder(origin), database)

    def add_note(self, seq: int, name: str, salted: bytes) -> None:
        salt, content = salted[:SALT_BYTES], salted[SALT_BYTES:]
        self._database.query("INSERT INTO notes VALUES (?, ?, ?, ?, NULL)", seq, name, salt, content)

    def close(self) -> None:
        """It stays usable, since there is no file to open again."""

    def _read_anchor(self) -> tuple[int, str]:
        return self._anchor
