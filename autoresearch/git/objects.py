"""The objects of a bare repository, read with their hashes checked and written durably.

libgit2 only reads. Whether it syncs a write is a setting of the whole process, and it waits for each in turn.
"""

import hashlib
import os
import threading
import zlib
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import pygit2
from pygit2.enums import ObjectType, RepositoryOpenFlag

from autoresearch.errors import Halt
from autoresearch.git import command
from autoresearch.util import files
from autoresearch.util.limits import KIB, MIB

_WHOLE = 8 * MIB  # the largest object that `chunks` holds in memory

# Every page of a pack that was read stays part of this process for as long as it is mapped.
pygit2.settings.mwindow_size = 8 * MIB
pygit2.settings.mwindow_mapped_limit = 32 * MIB


class StoreDamaged(Halt):
    def __init__(self, problem: str) -> None:
        self.problem = problem
        super().__init__(
            "store_damaged",
            f"The run's store is damaged: {problem}. `autoresearch verify` names the attempt. "
            "Restore the run's folder from a backup, or export an earlier attempt and start a new run.",
        )


def hasher(kind: str, size: int) -> "hashlib._Hash":
    """Gives an object's id, once it has been fed the content."""
    return hashlib.sha1(_header(kind, size), usedforsecurity=False)


def object_id(kind: str, data: bytes) -> str:
    hashed = hasher(kind, len(data))
    hashed.update(data)
    return hashed.hexdigest()


def loose(kind: str, data: bytes) -> Iterator[bytes]:
    """The content of the object's own file. A tree is mostly hashes, which do not shrink."""
    tables = 1 if len(data) < 4 * KIB else 8  # clearing large ones takes longer than packing a small object
    packer = zlib.compressobj(level=int(kind == "blob"), memLevel=tables)
    packed = packer.compress(_header(kind, len(data)))
    for start in range(0, len(data), MIB):
        if start:
            yield packed
            packed = b""
        packed += packer.compress(data[start : start + MIB])
    yield packed + packer.flush()


def loose_name(id: str) -> str:
    return f"objects/{id[:2]}/{id[2:]}"


def _header(kind: str, size: int) -> bytes:
    return f"{kind} {size}\0".encode()


class Objects:
    """Safe to share between threads."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._writing = threading.Lock()
        self._unsynced: set[str] = set()
        self._synced_folders: set[str] = set()
        self._syncers = ThreadPoolExecutor(8, "sync")
        try:
            self._repository = pygit2.Repository(str(path), RepositoryOpenFlag.NO_SEARCH)
            self._database = self._repository.odb
        except (pygit2.GitError, KeyError, ValueError):
            raise StoreDamaged(f"{path} cannot be opened") from None

    def read(self, id: str) -> bytes:
        """libgit2 checks the content against its id."""
        with _reading(id):
            return bytes(self._database.read(id)[1])

    def size(self, id: str) -> int:
        with _reading(id):
            return int(self._database.read_header(id)[1])

    def chunks(self, id: str) -> Iterable[bytes]:
        """For an object of any size. Damage to a large one is raised after its last chunk."""
        return (self.read(id),) if self.size(id) <= _WHOLE else self._streamed(id)

    def head(self, id: str, length: int) -> bytes:
        """The first `length` bytes."""
        found = b""
        for chunk in self.chunks(id):
            found += chunk[: length - len(found)]
            if len(found) == length:
                break
        return found

    def _streamed(self, id: str) -> Iterator[bytes]:
        with _reading(id):
            kind, size = self._database.read_header(id)
        name = ObjectType(kind).name.lower()
        hashed = hasher(name, size)
        arguments = ("--git-dir=.", *command.STREAMING, "cat-file", name, id)
        with command.start(self.path, *arguments, env=command.ISOLATED) as process:
            assert process.stdout
            while chunk := process.stdout.read(MIB):
                hashed.update(chunk)
                yield chunk
        if hashed.hexdigest() != id:
            raise StoreDamaged(f"object {id} was altered")

    def write(self, data: bytes, kind: str = "blob") -> str:
        """The object may not outlive a power cut until `sync` has returned."""
        id = object_id(kind, data)
        path = f"{self.path}/{loose_name(id)}"
        with self._writing:
            if os.path.exists(path):
                # Whoever wrote it may have died before syncing it, and a power cut may then have torn it.
                if not _holds(path, id):
                    files.write_bytes(Path(path), b"".join(loose(kind, data)))
            elif self._database.exists(id):
                return id  # in a pack
            else:
                self._place(path, loose(kind, data))
            self._unsynced.add(path)
        return id

    def _place(self, path: str, content: Iterable[bytes]) -> None:
        with suppress(FileExistsError):
            os.mkdir(os.path.dirname(path))
        draft = f"{self.path}/objects/tmp_{os.urandom(8).hex()}"
        try:
            files.create(draft, content, 0o444, write_back=True)
            try:
                os.link(draft, path)  # never over another process's copy, which an event may name already
            except OSError:
                files.sync(draft)
                os.replace(draft, path)
        finally:
            with suppress(OSError):
                os.unlink(draft)

    def sync(self) -> None:
        """Wait for all that was written, side by side, so that it takes about as long as for one file."""
        with self._writing:
            folders = set(map(os.path.dirname, self._unsynced))
            above = [f"{self.path}/objects"] * bool(folders - self._synced_folders)
            list(self._syncers.map(files.sync, [*self._unsynced, *folders, *above]))
            self._synced_folders |= folders
            self._unsynced.clear()


def _holds(path: str, id: str) -> bool:
    unpacker, hashed = zlib.decompressobj(), hashlib.sha1(usedforsecurity=False)
    with open(path, "rb") as file, suppress(zlib.error):
        while chunk := file.read(16 * KIB):
            hashed.update(unpacker.decompress(chunk))
    return unpacker.eof and hashed.hexdigest() == id


@contextmanager
def _reading(id: str) -> Iterator[None]:
    try:
        yield
    except KeyError:
        raise StoreDamaged(f"object {id} is missing") from None
    except (pygit2.GitError, ValueError, OSError, MemoryError):
        raise StoreDamaged(f"object {id} was altered") from None
