"""What an audited candidate is compared with, and whose objective judges it: never its own."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from autoresearch.config import load
from autoresearch.config.objective import Objective
from autoresearch.errors import InputError, Warn
from autoresearch.git.command import GitError, line
from autoresearch.git.repository import Repository

_MAIN_LINES = ("main", "master", "origin/HEAD", "origin/main", "origin/master")


class Footing(NamedTuple):
    base: str
    why: str
    objective: Objective


def find(repository: Repository, commit: str | None, given: str | None, path: Path, warn: Warn) -> Footing:
    """`commit` is None for the working tree, and `given` is --base."""
    inner = os.path.relpath(path.resolve(), repository.root)
    name = given or (_trunk(repository, commit, inner) if commit else "HEAD")
    trunk, head = repository.require_commit(name), repository.require_head()
    fork = _fork(repository, trunk, commit or head)
    # The trunk's later commits are no part of the candidate, but its latest rules apply.
    base = fork if fork and fork != commit else trunk
    why = f"where it left {name}" if base != trunk else "its parent" if name == f"{commit}^" else name
    committed = _content(repository, trunk, inner)
    if committed is None or (trunk == head and commit not in (None, head)):
        return Footing(base, why, load.load(Objective, path))
    objective = load.parse(Objective, committed, Path(f"{trunk[:12]}:{inner}"))
    if not path.is_file() or path.read_bytes().splitlines() != committed.splitlines():
        warn(
            f"A candidate has no say over its objective, so {inner} is read from commit {trunk[:12]}. "
            "To judge by other rules, name a file outside the repository with --objective."
        )
    return Footing(base, why, objective)


def _trunk(repository: Repository, commit: str, objective: str) -> str:
    """What the commit would be merged into, so that a branch is judged whole. Failing that, its parent."""
    main = next(filter(repository.resolve, _MAIN_LINES), None)
    parent = f"{commit}^"
    # A main line from before the objective is not where this work began.
    if main and not _content(repository, main, objective) and _content(repository, parent, objective):
        main = None
    on_the_branch = main and not repository.descends(main, "HEAD") and repository.descends(commit, "HEAD")
    for name in (None if on_the_branch else "HEAD", main):
        if name and not repository.descends(name, commit):
            return name
    if not repository.resolve(parent):
        raise InputError(
            f"Commit {commit[:12]} has no parent here to be compared with. Name a commit with --base; "
            "in a shallow clone, `git fetch --unshallow` first."
        )
    return parent


def _fork(repository: Repository, one: str, other: str) -> str | None:
    with suppress(GitError):
        return line(repository.git("merge-base", one, other))
    return None


def _content(repository: Repository, commit: str, path: str) -> bytes | None:
    with suppress(GitError):
        return None if path.startswith("../") else repository.git("cat-file", "blob", f"{commit}:{path}")
    return None
