"""Copy the user's start commit into a new store, as a complete checkout of it would look.

git itself writes that checkout, so line endings, filters, LFS, partial clones and every repository
format come out as they do for the user. The store then holds those exact bytes.
"""

import os
import re
import shutil
import stat
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from autoresearch import files
from autoresearch.errors import InputError
from autoresearch.git import command
from autoresearch.git.bare import create_bare
from autoresearch.git.repository import PLAIN_INDEX, Repository
from autoresearch.git.store import Store, mode_of
from autoresearch.spec.text import listing
from autoresearch.spec.values import SUBMODULE, SYMLINK

_LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\n"


@dataclass
class Intake:
    tree: str = ""
    paths: list[str] = field(default_factory=list)
    submodules: list[str] = field(default_factory=list)
    withheld: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


Withhold = Callable[[Path], list[str]]  # given the checked-out commit, the paths that must not be stored


def take_in(repository: Repository, commit: str, path: Path, withhold: Withhold = lambda _: []) -> Intake:
    create_bare(path)
    return add(repository, commit, path, withhold)


def add(
    repository: Repository,
    commit: str,
    path: Path,
    withhold: Withhold = lambda _: [],
    *,
    with_changes: bool = False,
) -> Intake:
    """`with_changes` lays the checkout's uncommitted and untracked files over the commit."""
    intake = Intake()
    scratch = path.resolve() / "intake"
    try:
        _check_out(repository, commit, scratch, "", intake)
        for changed in repository.uncommitted(untracked=True) if with_changes else ():
            source, target = repository.root / changed, scratch / "files" / changed
            if source.is_symlink() or not source.is_dir():  # a folder here is a submodule
                files.remove(target)
                if os.path.lexists(source):
                    target.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy(source, target, follow_symlinks=False)
            elif not target.is_dir():
                files.remove(target)
        for withheld in withhold(scratch / "files"):
            place = scratch / "files" / withheld
            if os.path.lexists(place) and place.parent.resolve() == place.parent:  # never through a symlink
                intake.withheld.append(withheld)
                files.remove(place)
        _pack(scratch / "files", path, intake)
    except command.GitError as error:
        raise InputError(
            f"The start commit cannot be checked out: {error}\nMend that, so that "
            "`git worktree add` would work in this repository, and try again."
        ) from None
    files.remove(scratch)
    return intake


def _check_out(repository: Repository, commit: str, scratch: Path, prefix: str, intake: Intake) -> None:
    target = scratch / "files" / prefix
    target.mkdir(parents=True, exist_ok=True)
    env = repository.borrowing(scratch / f"git{len(intake.submodules)}") | {"GIT_WORK_TREE": str(target)}
    env["GIT_DIR"] = command.line(repository.git("rev-parse", "--absolute-git-dir"))
    command.git(
        target,
        *PLAIN_INDEX,
        *repository.filters_from_root(),
        "-c",
        "core.symlinks=true",
        "read-tree",
        "-u",
        "--reset",
        commit,
        env=env,
    )
    for path, node in repository.files(commit, env).items():
        if node.mode != SUBMODULE:
            continue
        intake.submodules.append(prefix + path)
        inner = Repository.find(repository.root / path)
        if inner and inner.root == repository.root / path and inner.resolve(node.id):
            _check_out(inner, node.id, scratch, f"{prefix}{path}/", intake)
        else:
            intake.warnings.append(
                f"The submodule {prefix}{path} is not checked out at its recorded commit, so the run lacks it. "
                "To include it, run `git submodule update --init --recursive` and start again."
            )


def _pack(source: Path, store: Path, intake: Intake) -> None:
    """Stream every file into one pack, so that no file has to fit in memory."""
    arguments: tuple[str, ...] = (
        "-c",
        "fastimport.unpackLimit=0",
        "-c",
        "pack.compression=1",
        "fast-import",
        "--quiet",
        "--done",
    )
    arguments += ("--big-file-threshold=8m", "--depth=0", "--force")
    with command.start(store, "--git-dir=.", *arguments, env=command.ISOLATED) as process:
        assert process.stdin
        pointers = []
        with suppress(BrokenPipeError):
            process.stdin.write(b"commit refs/start\ncommitter autoresearch <> 0 +0000\ndata 0\n")
            for path, status in files.walk(source):
                if not stat.S_ISDIR(status.st_mode):
                    intake.paths.append(path)
                    if _send(process.stdin, source, path, status).startswith(_LFS_POINTER):
                        pointers.append(path)
            process.stdin.write(b"done\n")
        _, said = process.communicate()
    if process.returncode:
        raise command.failure(arguments, said)
    intake.tree = Store(store).start_tree()
    intake.paths.sort()
    if pointers:
        intake.warnings.append(
            f"The run has Git LFS pointers in place of {listing(sorted(pointers))}. To include their content, "
            "install git-lfs, run `git lfs install && git lfs pull` and start again."
        )


def _send(stream: IO[bytes], source: Path, path: str, status: os.stat_result) -> bytes:
    """Returns the file's first bytes."""
    quoted = re.sub(rb'["\\\n]', lambda match: b"\\%03o" % match[0][0], os.fsencode(path))
    stream.write(b'M %o inline "%s"\ndata %d\n' % (mode_of(status), quoted, status.st_size))
    if mode_of(status) == SYMLINK:
        stream.write(os.fsencode(os.readlink(source / path)))
        return b""
    with open(source / path, "rb") as file:
        start = file.read(65536)
        stream.write(start)
        shutil.copyfileobj(file, stream)
    return start
