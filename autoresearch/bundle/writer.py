"""Write a bundle. It takes no lock, so the bundle of a live run has the events so far."""

import json
import zipfile
from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from pathlib import Path

from autoresearch.bundle import layout, reader, verify
from autoresearch.bundle.leaks import LeakScan
from autoresearch.errors import Declined
from autoresearch.git.store import Store
from autoresearch.home import RunFolder
from autoresearch.record.chain import SALT_BYTES
from autoresearch.record.copy import Copy
from autoresearch.record.database import Damaged
from autoresearch.record.run import Record
from autoresearch.util import files
from autoresearch.util.values import FOLDER, SUBMODULE, Node

Member = tuple[str, Iterable[bytes], int]  # name, content, size


def write(record: Record, path: Path, allowed: Collection[str]) -> verify.Verification:
    """The file appears only after it has passed the verification that its reader will run."""
    with files.new_file(path) as draft:
        try:
            if record.damage:
                raise Damaged(record.damage[1])
            # If it compresses so well that it would look like a zip bomb, it is packed again uncompressed.
            for method in (zipfile.ZIP_DEFLATED, zipfile.ZIP_STORED):
                scan = LeakScan(record.state, allowed)
                members = chain([_manifest(record)], _Packer(scan).run(record, record))
                unpacked = _pack(draft, method, members)
                scan.decline_if_found()
                if unpacked <= layout.max_unpacked_size(draft.stat().st_size):
                    break
            with reader.opened(draft) as bundled:
                found = verify.verify(bundled)
            if found.problem:
                raise Damaged(found.problem)
        except Damaged as damaged:
            raise Declined(
                f"The run is damaged, so no bundle was written: {damaged.problem}. See `autoresearch verify`."
            ) from None
    return found


def _pack(path: Path, method: int, members: Iterable[Member]) -> int:
    """Stores no time or owner, so the same record gives the same bytes. Returns the unpacked size."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, content, size in members:
            info = zipfile.ZipInfo(name)
            info.compress_type, info.file_size, info.external_attr = method, size, 0o100644 << 16
            with archive.open(info, "w") as member:
                for chunk in content:
                    member.write(chunk)
        return sum(each.file_size for each in archive.infolist())


def _member(name: str, content: bytes) -> Member:
    return name, [content], len(content)


def _manifest(record: Record) -> Member:
    manifest = {
        "format": layout.FORMAT,
        "version": layout.VERSION,
        "run": record.state.start.run,
        "evaluator": record.state.config.evaluator_digest,
        "events": len(record.entries),
        "head": record.head,
    }
    return _member(layout.MANIFEST, json.dumps(manifest, indent=2).encode() + b"\n")


class _Packer:
    """Yields the members of a bundle, and scans each for leaks."""

    def __init__(self, scan: LeakScan) -> None:
        self._scan, self._seen = scan, set[str]()

    def run(self, stored: Record, part: Record, prefix: str = "") -> Iterator[Member]:
        """`part` has those events of the `stored` run that go into the bundle."""
        state, store, rows = part.state, Store(stored.folder.store), part.rows()
        yield _member(prefix + layout.EVENTS, b"".join(body + b"\n" for body, _ in rows))
        yield _member(prefix + layout.HASHES, b"".join(head + b"\n" for _, head in rows))
        for entry in part.entries:
            self._scan.event(entry, prefix)
            for name in layout.notes(state, entry):
                if note := stored.salted_note(entry, name):
                    member = prefix + layout.note_name(entry.seq, name)
                    self._scan.note(member, note[SALT_BYTES:])
                    yield _member(member, note)
            if (tree := getattr(entry.event, "tree", None)) and layout.has_tree(state, tree, bool(prefix)):
                yield from self._objects(store, tree)
        for run in state.inner_runs:
            ended = layout.inner_end(state, run)
            with Record(RunFolder(stored.folder.inner / ended.run)) as inner:
                covered = Copy(inner.folder.path, inner.rows()[: ended.events], (ended.events, ended.head))
                yield from self.run(inner, covered, prefix + layout.inner_prefix(ended.run))

    def _objects(self, store: Store, tree: str) -> Iterator[Member]:
        pending = [("", Node(FOLDER, tree))]
        for path, node in pending:
            if node.mode == SUBMODULE or node.id in self._seen:
                continue
            self._seen.add(node.id)
            if node.mode == FOLDER:
                pending += [
                    (f"{path}/{name}".lstrip("/"), each) for name, each in store.entries(node.id).items()
                ]
            kind, size = "tree" if node.mode == FOLDER else "blob", store.size(node.id)
            header = f"{kind} {size}\0".encode()
            content = self._scan.file(path or ".", store.chunks(node.id))
            yield layout.object_name(node.id), chain([header], content), len(header) + size
