"""Create a repository that stores files byte for byte, whatever the user's git settings are."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import pygit2

_SETTINGS = {
    "core.filemode": "true",
    "core.symlinks": "true",
    "core.ignoreCase": "false",
    "core.autocrlf": "false",
    "core.protectNTFS": "false",
    "core.excludesFile": os.devnull,
    "core.attributesFile": os.devnull,
}


def create_bare(path: Path, settings: Mapping[str, str] = {}) -> None:
    with as_os_error():
        config = pygit2.init_repository(path, bare=True, initial_head="main").config
        for name, value in {**_SETTINGS, **settings}.items():
            config[name] = value
    (path / "info/attributes").write_text("* -text -eol -ident -filter -working-tree-encoding\n")


@contextmanager
def as_os_error() -> Iterator[None]:
    """pygit2 reports a failed write as any of these. Callers handle it like any other failure of the disk."""
    try:
        yield
    except (pygit2.GitError, KeyError, ValueError) as error:
        raise OSError(str(error)) from None
