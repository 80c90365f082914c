"""Choose the commit that a candidate is compared with, and the objective that applies: never the candidate's own."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from autoresearch.config import load
from autoresearch.config.objective import Objective
from autoresearch.errors import InputError, Warn
from autoresearch.git.command import GitError, line
from autoresearch.git.repository import Repository

_MAIN_BRANCHES = ("main", "master", "origin/HEAD", "origin/main", "origin/master")


class AuditBase(NamedTuple):
    commit: str
    description: str  # how it was chosen, for the output
    objective: Objective


def find_base(
    repository: Repository, commit: str | None, given: str | None, path: Path, warn: Warn
) -> AuditBase:
    """`commit` is None for the working tree, and `given` is --base."""
    relative = os.path.relpath(path.resolve(), repository.root)
    name = given or (_merge_target(repository, commit, relative) if commit else "HEAD")
    target, head = repository.require_commit(name), repository.require_head()
    fork = _merge_base(repository, target, commit or head)
    # The target's later commits are not part of the candidate, but its latest rules apply.
    base = fork if fork and fork != commit else target
    description = "its parent" if name == f"{commit}^" else name
    if base != target:
        description = f"where it left {name}"
    committed = _content(repository, target, relative)
    if committed is None or (target == head and commit not in (None, head)):
        return AuditBase(base, description, load.load(Objective, path))
    objective = load.parse(Objective, committed, Path(f"{target[:12]}:{relative}"))
    if not path.is_file() or path.read_bytes().splitlines() != committed.splitlines():
        warn(
            f"A candidate may not change its own objective, so {relative} is read from commit {target[:12]}. "
            "To apply other rules, name a file outside the repository with --objective."
        )
    return AuditBase(base, description, objective)


def _merge_target(repository: Repository, commit: str, objective: str) -> str:
    """What the commit would be merged into, so that a whole branch is audited. Otherwise its parent."""
    main = next(filter(repository.resolve, _MAIN_BRANCHES), None)
    parent = f"{commit}^"
    # A main branch that does not have the objective yet is not where this work began.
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


def _merge_base(repository: Repository, one: str, other: str) -> str | None:
    with suppress(GitError):
        return line(repository.git("merge-base", one, other))
    return None


def _content(repository: Repository, commit: str, path: str) -> bytes | None:
    with suppress(GitError):
        return None if path.startswith("../") else repository.git("cat-file", "blob", f"{commit}:{path}")
    return None
