"""Read a repository's objects with their hashes checked, and write them durably."""

import hashlib
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pygit2
from pygit2.enums import ObjectType, RepositoryOpenFlag

from autoresearch.errors import Halt
from autoresearch.git import command
from autoresearch.git.bare import as_os_error
from autoresearch.util import files
from autoresearch.util.limits import MIB

_STREAMED_ABOVE = 8 * MIB

# These bound libgit2's memory: the mapped pages of packs, and its cache of objects.
pygit2.settings.mwindow_size = 8 * MIB
pygit2.settings.mwindow_mapped_limit = 32 * MIB
pygit2.settings.cache_max_size(16 * MIB)


class StoreDamaged(Halt):
    def __init__(self, problem: str) -> None:
        self.problem = problem
        super().__init__(
            "store_damaged",
            f"The run's store is damaged: {problem}. `autoresearch verify` names the attempt. "
            "Restore the run's folder from a backup, or export an earlier attempt and start a new run.",
        )


def hasher(kind: str, size: int) -> "hashlib._Hash":
    """Computes the id of an object that is fed to it in chunks."""
    return hashlib.sha1(f"{kind} {size}\0".encode(), usedforsecurity=False)


def loose_name(id: str) -> str:
    return f"objects/{id[:2]}/{id[2:]}"


class Objects:
    """Safe to share between threads."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._repository = pygit2.Repository(str(path), RepositoryOpenFlag.NO_SEARCH)
            self._database = self._repository.odb
        except (pygit2.GitError, KeyError, ValueError):
            raise StoreDamaged(f"{path} cannot be opened") from None
        self._database.add_backend(pygit2.OdbBackendLoose(str(path / "objects"), 1, False), 10)

    def read(self, id: str) -> bytes:
        """libgit2 checks the content against its id."""
        with reading(id):
            return bytes(self._database.read(id)[1])

    def size(self, id: str) -> int:
        with reading(id):
            return int(self._database.read_header(id)[1])

    def chunks(self, id: str) -> Iterable[bytes]:
        """For an object of any size. Damage to a large one is raised after its last chunk."""
        return (self.read(id),) if self.size(id) <= _STREAMED_ABOVE else self._stream(id)

    def head(self, id: str, length: int) -> bytes:
        """The first `length` bytes."""
        found = b""
        for chunk in self.chunks(id):
            found += chunk[: length - len(found)]
            if len(found) == length:
                break
        return found

    def _stream(self, id: str) -> Iterator[bytes]:
        with reading(id):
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
        """The object may not outlive a power cut until `sync` has been called for it."""
        hashed = hasher(kind, len(data))
        hashed.update(data)
        id = hashed.hexdigest()
        if (path := self.path / loose_name(id)).exists():
            try:  # libgit2 would keep a copy that a power cut or the disk has damaged
                self.read(id)
            except StoreDamaged:
                path.unlink(missing_ok=True)
        with as_os_error():
            return str(self._database.write(ObjectType[kind.upper()], data))

    def sync(self, ids: Iterable[str]) -> None:
        """All at once, which takes about as long as for one. Those in a pack were synced when that was made."""
        loose = [path for id in set(ids) if (path := self.path / loose_name(id)).exists()]
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(files.sync, [*loose, *{path.parent for path in loose}, self.path / "objects"]))


@contextmanager
def reading(id: str) -> Iterator[None]:
    try:
        yield
    except KeyError:
        raise StoreDamaged(f"object {id} is missing") from None
    except (pygit2.GitError, ValueError, OSError, MemoryError):
        raise StoreDamaged(f"object {id} was altered") from None
