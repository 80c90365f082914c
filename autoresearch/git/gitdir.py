"""A worktree's git folder, in which a job may do as it likes.

It holds throwaway copies of the store's objects, so that `git gc`, a deleted ref or a changed config cannot
reach a recorded attempt. The packs are as large as the repository, so all worktrees link to one copy of them,
which a sandboxed job can only read, and which is made again if another job alters it.
"""

import os
import shutil
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from autoresearch.git import bare, objects
from autoresearch.git.index import Index
from autoresearch.git.manifest import Manifest
from autoresearch.git.store import Store
from autoresearch.util import files

OWN = "worktrees/tree"
_HEAD, _INDEX, _PACKS = f"{OWN}/HEAD", f"{OWN}/index", "objects/pack/"
_IDENTITY = b"[user]\n\tname = autoresearch\n\temail = autoresearch@localhost\n[gc]\n\tauto = 0\n"
_SIGNATURE = "autoresearch <autoresearch@localhost> 0 +0000"

_copying = threading.Lock()
_copies: dict[str, tuple[int, ...]] = {}  # each pack's fingerprint when it was copied


class GitFolder:
    """Is told what it should hold, and then `write` makes it so."""

    def __init__(self, store: Store, path: Path, worktree: Path, packs: Path, ignored: Iterable[str]) -> None:
        self._store, self._path, self._packs = store, path, packs
        self._manifest = Manifest(path)
        self._index = Index()
        self._uses = Counter[str]()  # of each loose object, by the tree's paths
        self._commit = ""
        self._wanted: dict[str, bytes | None] = {  # None for the index, a pack or a copy
            **bare.FILES,
            "config": bare.FILES["config"] + _IDENTITY,
            "info/exclude": b"".join(b"/%s\n" % os.fsencode(each) for each in ignored),
            f"{OWN}/commondir": b"../..\n",
            f"{OWN}/gitdir": os.fsencode(worktree / ".git") + b"\n",
            _INDEX: None,
        }
        self._stale = set(self._wanted)

    def editing_index(self) -> Index:
        self._stale.add(_INDEX)
        return self._index

    def use(self, ids: Iterable[str]) -> None:
        loose = set(os.listdir(self._store.path / "objects")) if not self._commit else None
        for id in ids:
            name = objects.loose_name(id)
            if id in self._uses:
                self._uses[id] += 1
            elif (loose is None or id[:2] in loose) and os.path.exists(f"{self._store.path}/{name}"):
                self._uses[id] = 1
                self._want(name)

    def release(self, ids: Iterable[str]) -> None:
        for id in ids:
            if id in self._uses:
                self._uses[id] -= 1
                if not self._uses[id]:
                    del self._uses[id]
                    self._unwant(objects.loose_name(id))

    def set_head(self, tree: str) -> None:
        commit = f"tree {tree}\nauthor {_SIGNATURE}\ncommitter {_SIGNATURE}\n\nCandidate\n".encode()
        if self._commit:
            self._unwant(objects.loose_name(self._commit))
        self._commit = objects.object_id("commit", commit)
        self._want(objects.loose_name(self._commit), b"".join(objects.loose("commit", commit)))
        self._want(_HEAD, f"{self._commit}\n".encode())

    def write(self) -> None:
        for name in _share_packs(self._store, self._packs):
            if _PACKS + name not in self._wanted:
                self._want(_PACKS + name)
        lacking = self._manifest.sweep()
        for folder in bare.FOLDERS:
            self._make_folder(folder)
        # The sweep has shown these to be our own, and reusing a file is much quicker than making one.
        spare = [path for path in self._stale if path in self._manifest and path not in self._wanted]
        for path in self._wanted.keys() & {*lacking, *self._stale}:
            self._make_folder(path.rpartition("/")[0])
            place = f"{self._path}/{path}"
            if path.startswith(_PACKS):
                os.symlink(self._packs / path.removeprefix(_PACKS), place)
            else:
                if spare and path not in self._manifest:
                    self._manifest.rename(spare.pop(), path)
                (files.overwrite if path in self._manifest else files.create)(place, self._content(path))
            self._manifest.remember(path)
        self._manifest.remove(spare)
        self._stale.clear()

    def _want(self, path: str, content: bytes | None = None) -> None:
        self._wanted[path] = content
        self._stale.add(path)

    def _unwant(self, path: str) -> None:
        del self._wanted[path]
        self._stale.add(path)

    def _make_folder(self, folder: str) -> None:
        if folder not in self._manifest:
            self._make_folder(os.path.dirname(folder))
            os.mkdir(f"{self._path}/{folder}")
            self._manifest.remember(folder)

    def _content(self, path: str) -> Iterator[bytes]:
        if (content := self._wanted[path]) is not None:
            yield content
        elif path == _INDEX:
            yield from self._index.content()
        else:
            with open(f"{self._store.path}/{path}", "rb", buffering=0) as source:
                yield from iter(lambda: source.read(65536), b"")


def _share_packs(store: Store, folder: Path) -> list[str]:
    names = [name for name in os.listdir(f"{store.path}/objects/pack") if name.startswith("pack-")]
    with _copying:
        for name in names:
            copy = f"{folder}/{name}"
            with suppress(OSError):
                if files.fingerprint(os.lstat(copy)) == _copies.get(copy):
                    continue
            if folder.is_symlink() or not os.access(folder, os.R_OK | os.W_OK | os.X_OK) or folder.is_file():
                files.remove(folder)
            folder.mkdir(parents=True, exist_ok=True)
            draft = files.draft_for(folder / name)  # git may be reading the old copy in another worktree
            files.remove(draft)
            shutil.copy(store.path / "objects/pack" / name, draft)
            if os.path.isdir(copy):
                files.remove(copy)
            draft.replace(copy)
            _copies[copy] = files.fingerprint(os.lstat(copy))
    return names
