"""A run's record that came from elsewhere. It is held in memory, and read as one on disk is."""

from collections.abc import Iterable
from pathlib import Path

from autoresearch.home import RunFolder
from autoresearch.record.chain import GENESIS, SALT_BYTES
from autoresearch.record.database import Database
from autoresearch.record.events import KINDS
from autoresearch.record.reader import Reader
from autoresearch.record.run import Record


class Copy(Record):
    def __init__(self, origin: Path, rows: Iterable[tuple[bytes, bytes]], anchor: tuple[int, str]) -> None:
        """`rows` has each event's body and hash. `origin` is only named in messages."""
        Reader.__init__(self, RunFolder(origin), Database(Path(":memory:"), create=True), KINDS)
        self._anchor = anchor
        self.bad_checkpoint = self._to_compare = None
        for seq, (body, head) in enumerate(rows, 1):
            self._database.query("INSERT INTO events VALUES (?, ?, ?)", seq, body, head)
            if len(head) != len(GENESIS):  # reading stops here, and millions of such rows fit in a small file
                break
        self.refresh()

    def add_note(self, seq: int, name: str, salted: bytes) -> None:
        salt, content = salted[:SALT_BYTES], salted[SALT_BYTES:]
        self._database.query("INSERT INTO notes VALUES (?, ?, ?, ?, NULL)", seq, name, salt, content)

    def close(self) -> None:
        """There is no file to let go of, nor one to open again."""

    def _anchored(self) -> tuple[int, str]:
        return self._anchor
