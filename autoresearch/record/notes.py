"""How notes are stored. Each brief is much like the last, so most are compressed against an earlier one."""

import zlib
from typing import NamedTuple

from autoresearch.record.database import Database

_BRIEFS_PER_BASE = 50  # after that many, the briefs have drifted too far from their base


class Row(NamedTuple):
    name: str
    salt: bytes
    content: bytes
    base: int | None = None  # the event whose note of that name is zlib's dictionary; None if it is plain


class Packer:
    def __init__(self) -> None:
        self._base, self._dictionary, self._uses = 0, b"", 0

    def pack(self, seq: int, row: Row, pruned_before: int) -> Row:
        if row.name != "brief":
            return row
        if self._base <= pruned_before or self._uses >= _BRIEFS_PER_BASE:
            self._base, self._dictionary, self._uses = seq, row.content, 0
            return row
        self._uses += 1
        deflater = zlib.compressobj(zdict=self._dictionary)
        return row._replace(content=deflater.compress(row.content) + deflater.flush(), base=self._base)


def read(database: Database, seq: int, name: str) -> Row | None:
    """Unpacked, and not yet checked against the chain."""
    row = _stored(database, seq, name)
    if row is None or row.base is None:
        return row
    base = _stored(database, row.base, name)
    try:
        return base and Row(name, row.salt, zlib.decompressobj(zdict=base.content).decompress(row.content))
    except zlib.error:
        return None


def any_named(database: Database, name: str) -> bool:
    return bool(database.query("SELECT 1 FROM notes WHERE name = ? LIMIT 1", name))


def _stored(database: Database, seq: int, name: str) -> Row | None:
    # A reader does not migrate, so the column may not be there.
    base = "base" if database.version > 1 else "NULL"
    columns = f"name, CAST(salt AS BLOB), CAST(content AS BLOB), {base}"
    rows = database.query(f"SELECT {columns} FROM notes WHERE seq = ? AND name = ?", seq, name)
    return Row(*rows[0]) if rows else None
