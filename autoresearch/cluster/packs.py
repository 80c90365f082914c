"""Git objects in transit. git names an object by hashing what arrives, so a wrong one is a missing one."""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from autoresearch.git import command

_GIT = ("--git-dir=.", *command.STREAMING, "-c", "pack.compression=1")


def _git(repository: Path, *arguments: str, ids: Iterable[str] = ()) -> list[str]:
    lines = "".join(f"{id}\n" for id in ids).encode()
    return command.git(repository, *_GIT, *arguments, stdin=lines, env=command.ISOLATED).decode().splitlines()


def start_objects(store: Path) -> list[str]:
    """The start commit first."""
    return _git(store, "rev-list", "--objects", "--no-object-names", "refs/start")


def lacking(repository: Path, ids: Iterable[str]) -> list[str]:
    answers = _git(repository, "cat-file", "--batch-check=%(objectname)", "--buffer", ids=ids)
    return [line.split()[0] for line in answers if line.endswith(" missing")]


def write(repository: Path, ids: Iterable[str], folder: Path) -> Path:
    """Returns the pack, which has its index beside it."""
    (name,) = _git(repository, "pack-objects", "-q", "--window=0", str(folder / "pack"), ids=ids)
    return folder / f"pack-{name}.pack"


def add(repository: Path, pack: Path, *, loose: bool) -> None:
    arguments = (*_GIT, *(("unpack-objects", "-q") if loose else ("index-pack", "--stdin")))
    with command.start(repository, *arguments, env=command.ISOLATED) as process, pack.open("rb") as source:
        assert process.stdin
        with suppress(BrokenPipeError):
            shutil.copyfileobj(source, process.stdin)
        _, said = process.communicate()
    if process.returncode:
        raise command.failure(arguments, said)
