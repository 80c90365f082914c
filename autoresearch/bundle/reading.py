"""A bundle as a source to verify. It is untrusted, and nothing in it is run."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import zip_longest
from pathlib import Path
from typing import Any

from autoresearch.bundle import layout
from autoresearch.bundle.archive import Archive, no_bundle, open_zip
from autoresearch.git import rows
from autoresearch.git.objects import StoreDamaged
from autoresearch.record.copy import Copy
from autoresearch.record.database import Damaged, TooNew
from autoresearch.record.events import Entry, InnerEnded, Measured
from autoresearch.record.run import Record
from autoresearch.util.text import one_line
from autoresearch.util.values import FOLDER, SUBMODULE

# What JSON of the wrong shape leads to. Anyone can hash such events into a chain.
_MALFORMED = (
    ArithmeticError,
    AssertionError,
    AttributeError,
    LookupError,
    RecursionError,
    TypeError,
    ValueError,
)
_KEYS = {"format": str, "version": int, "run": str, "evaluator": str, "events": int, "head": str}
_ROW = re.compile(rb"[0-7]{5,6} [^\0]+\0.{20}", re.DOTALL)


class Bundled:
    """One run of a bundle. An inner one's names have a `prefix`."""

    def __init__(self, path: Path, archive: Archive, claims: dict[str, Any], prefix: str = "") -> None:
        self._path, self._archive, self._claims, self._prefix = path, archive, claims, prefix

    @cached_property
    def record(self) -> Copy:
        archive, prefix, count = self._archive, self._prefix, self._claims["events"]
        bodies, hashes = (archive.lines(prefix + name) for name in (layout.EVENTS, layout.HASHES))
        try:
            record = Copy(
                self._path, zip_longest(bodies, hashes, fillvalue=b""), (count, self._claims["head"])
            )
        except TooNew:
            raise TooNew(self._path, "it has an event of a kind unknown to this one") from None
        for entry in record.entries:
            for name in layout.notes(record.state, entry):
                if (member := prefix + layout.note_name(entry.seq, name)) in archive:
                    record.add_note(entry.seq, name, archive.read(member))
        return record

    def open(self) -> Record:
        return self.record

    def owes_note(self, record: Record, entry: Entry, name: str) -> bool:
        return name in layout.notes(record.state, entry)

    def owes_tree(self, record: Record, tree: str) -> bool:
        return layout.has_tree(record.state, tree, bool(self._prefix))

    def check_tree(self, tree: str, seen: set[str]) -> None:
        pending = [(tree, "tree")]
        while pending:
            id, kind = pending.pop()
            if (key := f"{kind} {id}") not in seen:
                seen.add(key)
                for _, node in map(rows.decode, _rows(id, self._object(id, kind))):
                    if node.mode != SUBMODULE:
                        pending.append((node.id, "tree" if node.mode == FOLDER else "blob"))

    def _object(self, id: str, kind: str) -> bytes:
        """A tree's content. A blob is only hashed."""
        if (name := layout.object_name(id)) not in self._archive:
            raise StoreDamaged(f"object {id} is missing")
        hashed, kept = hashlib.sha1(usedforsecurity=False), bytearray()
        for chunk in self._archive.chunks(name):
            hashed.update(chunk)
            kept += chunk if kind == "tree" or not kept else b""
        if hashed.hexdigest() != id or not kept.startswith(f"{kind} ".encode()):
            raise StoreDamaged(f"object {id} was altered")
        return bytes(kept.partition(b"\0")[2]) if kind == "tree" else b""

    def damaged_artifacts(self, sample: Measured) -> list[str]:
        """None travels. The chain has their digests."""
        return []

    def inner(self, record: Record, run: str) -> "Bundled":
        last = record.state.inner_runs[run][-1].event
        assert isinstance(last, InnerEnded)
        return Bundled(self._path, self._archive, vars(last), self._prefix + layout.inner_prefix(run))

    def own_problems(self, record: Record) -> Iterator[tuple[int | None, str]]:
        start, count = record.state.start, self._claims["events"]
        if len(record.entries) != count:
            yield count + 1, f"event {count + 1} comes after the head"
        if self._claims["run"] != start.run:
            yield 1, "event 1 starts another run than the one that the bundle names"
        if not self._prefix and self._claims["evaluator"] != start.evaluator["digest"]:
            yield 1, f"event 1 has another evaluator than the one that {layout.MANIFEST} names"
        if not self._prefix and self._archive.unread:
            yield None, f"it holds {one_line(min(self._archive.unread))}, which the chain does not call for"


def _rows(id: str, tree: bytes) -> Iterator[bytes]:
    """Strictly, and in linear time whatever the bytes are."""
    place = 0
    while place < len(tree):
        if not (row := _ROW.match(tree, place)):
            raise StoreDamaged(f"object {id} is no tree")
        yield row[0]
        place = row.end()


@contextmanager
def opened(path: Path) -> Iterator[Bundled]:
    """Raises Damaged for a bundle that cannot be read, also while it is in use."""
    with open_zip(path) as packed:
        try:
            archive = Archive(packed, path.stat().st_size)
            yield Bundled(path, archive, _manifest(path, archive))
        except _MALFORMED as error:
            raise Damaged(
                f"its JSON is malformed ({type(error).__name__}: {one_line(str(error), 100)})"
            ) from None


def _manifest(path: Path, archive: Archive) -> dict[str, Any]:
    if layout.MANIFEST not in archive:
        raise no_bundle(path, f"has no {layout.MANIFEST} at its top")
    try:
        manifest = dict(json.loads(archive.read(layout.MANIFEST)))
    except _MALFORMED:
        raise Damaged(f"{layout.MANIFEST} is malformed: it is no JSON object") from None
    if manifest.get("format") != layout.FORMAT:
        raise no_bundle(path, f"has another program's {layout.MANIFEST}")
    if isinstance(version := manifest.get("version"), int) and version > layout.VERSION:
        raise TooNew(path, f"bundle format {version}; this one reads up to {layout.VERSION}")
    if {key: type(each) for key, each in manifest.items()} != _KEYS or manifest["events"] < 1:
        raise Damaged(f"{layout.MANIFEST} is malformed: a key is missing, unknown, or has a wrong value")
    return manifest
