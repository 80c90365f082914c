"""Read a bundle, which anyone may have made. Nothing in it is run, or unpacked to disk."""

import hashlib
import json
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import zip_longest
from pathlib import Path
from typing import Any

from pydantic_core import PydanticSerializationError

from autoresearch.bundle import layout
from autoresearch.config.evaluator import Evaluator
from autoresearch.config.objective import Objective
from autoresearch.errors import InputError
from autoresearch.git.objects import StoreDamaged
from autoresearch.record.config import stored
from autoresearch.record.copy import Copy
from autoresearch.record.database import Damaged, TooNew
from autoresearch.record.events import Entry, Measured, RunStarted
from autoresearch.record.run import Record
from autoresearch.util.limits import MIB
from autoresearch.util.text import one_line
from autoresearch.util.units import show_bytes
from autoresearch.util.values import FOLDER, SUBMODULE, Node

# What JSON of the wrong shape can raise. Anyone can give such events correct hashes.
_MALFORMED = (
    ArithmeticError,
    AssertionError,
    AttributeError,
    LookupError,
    RecursionError,
    TypeError,
    ValueError,
)
_UNREADABLE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, OSError, ValueError)
_ENCRYPTED = 1  # a flag of a zip member
_MANIFEST_KEYS = {"format": str, "version": int, "run": str, "evaluator": str, "events": int, "head": str}
_ROW = re.compile(rb"[0-7]{5,6} [^\0]+\0.{20}", re.DOTALL)


class Archive:
    """A zip file that is safe to read. `unread` has the members that were never asked for."""

    def __init__(self, packed: zipfile.ZipFile, size: int) -> None:
        self._zip, members = packed, packed.infolist()
        if sum(each.file_size for each in members) > (most := layout.max_unpacked_size(size)):
            raise Damaged(
                f"it would unpack to more than {show_bytes(most)}, which is too much for a bundle of its size"
            )
        for name, count in Counter(packed.namelist()).items():
            if count > 1 or name.startswith("/") or "\\" in name or ".." in name.split("/"):
                raise Damaged(f"the name {one_line(name)} appears twice, or leads out of the bundle")
        bounded = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # other methods can unpack to any size
        for each in members:
            if each.compress_type not in bounded or each.flag_bits & _ENCRYPTED:
                raise Damaged(f"{one_line(each.filename)} is encrypted, or uses another method than deflate")
        self._names = {each.filename for each in members if each.file_size or not each.filename.endswith("/")}
        self.unread = set(self._names)

    def __contains__(self, name: str) -> bool:
        return name in self._names

    def chunks(self, name: str) -> Iterator[bytes]:
        if name not in self:
            raise Damaged(f"{one_line(name)} is missing")
        self.unread.discard(name)
        try:
            with self._zip.open(name) as member:
                while chunk := member.read(MIB):
                    yield chunk
        except _UNREADABLE:
            raise Damaged(f"{one_line(name)} was altered, and cannot be unpacked") from None

    def read(self, name: str) -> bytes:
        return b"".join(self.chunks(name))

    def lines(self, name: str) -> Iterator[bytes]:
        return (match[0] for match in re.finditer(rb"[^\n]+", self.read(name)))


class BundledRun:
    """One run of a bundle, as a source for `verify`. The members of an inner run have a `prefix`."""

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
            raise TooNew(self._path, "it has an unknown kind of event") from None
        _check_settings(record.state.start)
        for entry in record.entries:
            for name in layout.notes(record.state, entry):
                if (member := prefix + layout.note_name(entry.seq, name)) in archive:
                    record.add_note(entry.seq, name, archive.read(member))
        return record

    def open(self) -> Record:
        return self.record

    def expects_note(self, record: Record, entry: Entry, name: str) -> bool:
        return name in layout.notes(record.state, entry)

    def expects_tree(self, record: Record, tree: str) -> bool:
        return layout.has_tree(record.state, tree, bool(self._prefix))

    def check_tree(self, tree: str, seen: set[str]) -> None:
        pending = [(tree, "tree")]
        while pending:
            id, kind = pending.pop()
            if (key := f"{kind} {id}") not in seen:
                seen.add(key)
                for node in map(_node, _rows(id, self._object(id, kind))):
                    if node.mode != SUBMODULE:
                        pending.append((node.id, "tree" if node.mode == FOLDER else "blob"))

    def _object(self, id: str, kind: str) -> bytes:
        """Check an object's hash. Returns a tree's content, and nothing for a blob."""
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
        """A bundle holds only the digests of artifacts."""
        return []

    def inner(self, record: Record, run: str) -> "BundledRun":
        claims = vars(layout.inner_end(record.state, run))
        return BundledRun(self._path, self._archive, claims, self._prefix + layout.inner_prefix(run))

    def own_problems(self, record: Record) -> Iterator[tuple[int | None, str]]:
        start, count = record.state.start, self._claims["events"]
        if len(record.entries) != count:
            yield count + 1, f"event {count + 1} comes after the last one that the bundle declares"
        if self._claims["run"] != start.run:
            yield 1, "event 1 starts another run than the one that the bundle names"
        if not self._prefix and self._claims["evaluator"] != record.state.config.evaluator_digest:
            yield 1, f"event 1 has another evaluator than the one that {layout.MANIFEST} names"
        if not self._prefix and self._archive.unread:
            yield None, f"it holds {one_line(min(self._archive.unread))}, which none of its events refers to"


def _check_settings(start: RunStarted) -> None:
    """`state.config` trusts the first event. Only the types are checked, since an earlier release may allow more."""
    if not (start.objective.get("proposer") or start.objective.get("proposers")):
        raise Damaged("the objective in event 1 is malformed: it lacks `proposer`")
    for model, table in ((Objective, start.objective), (Evaluator, start.evaluator["spec"])):
        problem = f"the {model.__name__.lower()} in event 1 is malformed"
        for name, field in model.model_fields.items():
            if field.is_required() and table.get(name) is None:
                raise Damaged(f"{problem}: it lacks `{name}`")
        try:
            stored(model, table).model_dump(warnings="error")
        except PydanticSerializationError:
            raise Damaged(f"{problem}: a setting is missing, or has the wrong type") from None


def _node(row: bytes) -> Node:
    """One entry of a tree object: its mode, a space, its name, a zero byte, and 20 bytes of id."""
    return Node(int(row.partition(b" ")[0], 8), row[-20:].hex())


def _rows(id: str, tree: bytes) -> Iterator[bytes]:
    """Split a tree object strictly, and in linear time whatever its bytes are."""
    place = 0
    while place < len(tree):
        if not (row := _ROW.match(tree, place)):
            raise StoreDamaged(f"object {id} is not a tree")
        yield row[0]
        place = row.end()


@contextmanager
def opened(path: Path) -> Iterator[BundledRun]:
    """Raises Damaged for a malformed bundle, also from the body of the `with`."""
    with _open_zip(path) as packed:
        try:
            archive = Archive(packed, path.stat().st_size)
            yield BundledRun(path, archive, _manifest(path, archive))
        except _MALFORMED as error:
            cause = f"{type(error).__name__}: {one_line(str(error), 100)}"
            raise Damaged(
                f"an event is malformed: a value is missing, or has the wrong type ({cause})"
            ) from None


def _open_zip(path: Path) -> zipfile.ZipFile:
    try:
        if not path.is_file():
            raise InputError(f"There is no file {path}. Name a bundle, or a run with --run ID.")
        with path.open("rb") as file:
            start = file.read(4)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if start != b"PK\3\4":
        raise _not_a_bundle(path, "is not a zip file")
    try:
        return zipfile.ZipFile(path)
    except _UNREADABLE:
        raise Damaged("the zip file was cut short, or its index altered") from None


def _not_a_bundle(path: Path, why: str) -> InputError:
    return InputError(f"{path} {why}, so it is not a bundle. `autoresearch report --bundle FILE` writes one.")


def _manifest(path: Path, archive: Archive) -> dict[str, Any]:
    if layout.MANIFEST not in archive:
        raise _not_a_bundle(path, f"has no {layout.MANIFEST} at its top")
    try:
        manifest = dict(json.loads(archive.read(layout.MANIFEST)))
    except _MALFORMED:
        raise Damaged(f"{layout.MANIFEST} is malformed: it is not a JSON object") from None
    if manifest.get("format") != layout.FORMAT:
        raise _not_a_bundle(path, f"has another program's {layout.MANIFEST}")
    if isinstance(version := manifest.get("version"), int) and version > layout.VERSION:
        raise TooNew(path, f"bundle format {version}; this one reads up to {layout.VERSION}")
    if {key: type(each) for key, each in manifest.items()} != _MANIFEST_KEYS or manifest["events"] < 1:
        raise Damaged(f"{layout.MANIFEST} is malformed: a key is missing, unknown, or has a wrong value")
    return manifest
