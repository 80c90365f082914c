"""Copy a checkout of the user's commit into a store, which then holds those exact bytes.

Most files are the same as their blobs, and git copies those as they are, without compressing them again.
The others, which a filter or a submodule gave, are streamed, so that no file has to fit in memory.
"""

import os
import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from autoresearch.errors import InputError
from autoresearch.git import command
from autoresearch.git.bare import create_bare
from autoresearch.git.checkout import Blob, Checkout
from autoresearch.git.repository import Repository
from autoresearch.git.store import Store, mode_of
from autoresearch.git.worktree import ready_made
from autoresearch.util import files
from autoresearch.util.limits import MIB
from autoresearch.util.text import listing
from autoresearch.util.values import SYMLINK

_LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\n"
_POINTER_BYTES = range(100, 300)  # the version, a hash and a size, and perhaps an extension
_LARGE = 8 * MIB
# Whoever needs the store to last syncs all of it afterwards.
_PACKING = (*command.STREAMING, "-c", "pack.compression=1", "-c", "core.fsync=none")


@dataclass
class Intake:
    tree: str = ""
    paths: list[str] = field(default_factory=list)
    submodules: list[str] = field(default_factory=list)
    withheld: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


Withhold = Callable[[Path], list[str]]  # given the checked-out commit, the paths that must not be stored


def take_in(checkout: Checkout, store: Path, withhold: Withhold, worktrees: Path) -> Intake:
    """Into a new store. The files are left for the first worktree that shares the folder `worktrees`."""
    create_bare(store)
    intake = _take(checkout, store, withhold)
    checkout.path.rename(ready_made(worktrees, intake.tree))
    return intake


def add(
    repository: Repository,
    commit: str,
    store: Path,
    withhold: Withhold = lambda _: [],
    *,
    with_changes: bool = False,
) -> Intake:
    """`with_changes` lays the checkout's uncommitted and untracked files over the commit."""
    with Checkout(repository, commit, store / "intake") as checkout:
        return _take(checkout, store, withhold, with_changes)


def _take(checkout: Checkout, store: Path, withhold: Withhold, with_changes: bool = False) -> Intake:
    intake = Intake(submodules=checkout.submodules, warnings=checkout.warnings)
    try:
        checkout.finish()
        if with_changes:
            checkout.add_uncommitted()
        for withheld in withhold(checkout.path):
            place = checkout.path / withheld
            if os.path.lexists(place) and not files.behind_link(place):
                intake.withheld.append(withheld)
                files.remove(place)
        found = dict(_files(str(checkout.path)))
        copied = {path: blob for path, blob in checkout.blobs.items() if found.get(path) is False}
        _copy(copied.values(), checkout, store)
        intake.paths = sorted(found)
        _commit(checkout.path, store, intake.paths, copied)
    except command.GitError as error:
        raise InputError(
            f"The start commit cannot be checked out: {error}\nMend that, so that "
            "`git worktree add` would work in this repository, and try again."
        ) from None
    intake.tree = Store(store).start_tree()
    suspects = (
        p for p in intake.paths if not found[p] and (p not in copied or copied[p].size in _POINTER_BYTES)
    )
    if pointers := [path for path in suspects if _is_pointer(f"{checkout.path}/{path}")]:
        intake.warnings.append(
            f"The run has Git LFS pointers in place of {listing(pointers)}. To include their content, "
            "install git-lfs, run `git lfs install && git lfs pull` and start again."
        )
    return intake


def _files(root: str) -> Iterator[tuple[str, bool]]:
    """Each path, and whether it is a symlink. Folders without a file are removed, as a tree has none."""
    folders = [""]
    for prefix in folders:
        with os.scandir(f"{root}/{prefix}") as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    folders.append(f"{prefix}{entry.name}/")
                else:
                    yield prefix + entry.name, entry.is_symlink()
    for prefix in folders[:0:-1]:
        with suppress(OSError):
            os.rmdir(f"{root}/{prefix}")


def _copy(blobs: Collection[Blob], checkout: Checkout, store: Path) -> None:
    if blobs:
        # Only a blob that is loose is compressed again, which would take seconds for a large one.
        level = f"--compression={int(all(blob.size < _LARGE for blob in blobs))}"
        target = f"{store.resolve()}/objects/pack/pack"
        packing = (*_PACKING, "pack-objects", "--quiet", "--window=0", level, target)
        wanted = "".join(f"{blob.id}\n" for blob in blobs).encode()
        checkout.repository.git(*packing, stdin=wanted, env=checkout.env)


def _commit(source: Path, store: Path, paths: list[str], copied: dict[str, Blob]) -> None:
    arguments: tuple[str, ...] = (*_PACKING, "-c", "fastimport.unpackLimit=0", "fast-import")
    arguments += ("--quiet", "--done", "--big-file-threshold=8m", "--depth=0", "--force")
    with command.start(store, "--git-dir=.", *arguments, env=command.ISOLATED) as process:
        assert process.stdin
        with suppress(BrokenPipeError):
            process.stdin.write(b"commit refs/start\ncommitter autoresearch <> 0 +0000\ndata 0\n")
            for path in paths:
                if blob := copied.get(path):
                    process.stdin.write(b"M %o %s %s\n" % (blob.mode, blob.id.encode(), command.quoted(path)))
                else:
                    _send(process.stdin, source, path)
            process.stdin.write(b"done\n")
        command.finish(process, arguments)


def _send(stream: IO[bytes], source: Path, path: str) -> None:
    status = os.lstat(source / path)
    stream.write(b"M %o inline %s\ndata %d\n" % (mode_of(status), command.quoted(path), status.st_size))
    if mode_of(status) == SYMLINK:
        stream.write(os.fsencode(os.readlink(source / path)))
    else:
        with open(source / path, "rb") as file:
            shutil.copyfileobj(file, stream)


def _is_pointer(path: str) -> bool:
    with open(path, "rb", buffering=0) as file:
        return file.read(len(_LFS_POINTER)) == _LFS_POINTER
