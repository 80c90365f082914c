"""Finding runs. `origin.json` says whose a run is, so that no tracker need be opened for that."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from autoresearch.errors import Declined, InputError
from autoresearch.git.repository import Repository
from autoresearch.home import RunFolder, home
from autoresearch.util.files import read_json


def origin(folder: RunFolder) -> dict[str, Any]:
    with suppress(OSError, ValueError, TypeError):
        return dict(read_json(folder.origin))
    return {}


def everywhere() -> list[RunFolder]:
    """Oldest first. They are numbered, because clocks get set."""
    folders = [RunFolder(path) for path in home().glob("runs/[!.]*") if path.is_dir()]
    return sorted(folders, key=lambda folder: [origin(folder).get(key, 0) for key in ("number", "time")])


def describe(repository: Repository, commit: str, evaluator: str) -> dict[str, Any]:
    number = max((origin(folder).get("number", 0) for folder in everywhere()), default=0) + 1
    return {
        "number": number,
        "time": time.time(),
        "git": str(repository.common),
        "commit": commit,
        "evaluator": evaluator,
    }


def belongs(folder: RunFolder, repository: Repository) -> bool:
    known = origin(folder)
    return bool(known) and repository.is_same_repository(known["git"], known["commit"])


def here() -> list[RunFolder]:
    repository = Repository.find(current_folder())
    if repository is None:
        raise InputError(
            "This folder is not in a git repository. Go to the run's repository, or name the run "
            "with --run ID; `autoresearch runs --all` lists them."
        )
    return [folder for folder in everywhere() if belongs(folder, repository)]


def repository_here() -> Repository:
    if repository := Repository.find(current_folder()):
        return repository
    raise InputError("This folder is not in a git repository, and a journal belongs to one. Go to it first.")


def find(prefix: str | None, *, to_read: bool = False) -> RunFolder:
    """An inner run is found only `to_read`: what changed it would change its researcher's score."""
    prefix = requested(prefix)
    if prefix is None:
        if runs := here():
            return runs[-1]
        raise InputError(
            "This repository has no run yet. Start one with `autoresearch run`, "
            "or see other repositories' with `autoresearch runs --all`."
        )
    folders = everywhere()
    matches = _starting(prefix, folders) or _starting(
        prefix, (run for each in folders for run in each.inner_runs())
    )
    if len(matches) > 1:
        raise InputError(
            f"{prefix} could be {' or '.join(each.id for each in matches)}. Give more of the id."
        )
    if not matches:
        raise InputError(f"No run's id starts with {prefix!r}. `autoresearch runs --all` lists them.")
    if matches[0] not in folders and not to_read:
        outer = matches[0].path.parents[1].name
        raise InputError(
            f"{matches[0].id} is an inner run, which only its outer run changes. Use --run {outer}."
        )
    return matches[0]


def exists(prefix: str) -> bool:
    return bool(_starting(prefix, (run for each in everywhere() for run in (each, *each.inner_runs()))))


def requested(prefix: str | None) -> str | None:
    """An `on_finish` command is in no repository, and means the run that has just ended."""
    return (os.environ.get("AUTORESEARCH_RUN") or None) if prefix is None else prefix


def _starting(prefix: str, folders: Iterable[RunFolder]) -> list[RunFolder]:
    return [folder for folder in folders if prefix and folder.id.startswith(prefix.lower())]


def start_for(objective_path: Path) -> tuple[Repository, str]:
    """Its repository and commit. One that is kept outside any is for the repository around the current folder."""
    repository = Repository.find(objective_path.parent.resolve()) or Repository.around(current_folder())
    return repository, repository.require_head()


def repository_of(folder: RunFolder, checkout: str, *, prefer_current: bool) -> Repository | None:
    """The run's repository, at its recorded `checkout` or, if that has moved, at the current folder."""
    places = [Path(checkout), current_folder()]
    for place in reversed(places) if prefer_current else places:
        if (repository := Repository.find(place)) and belongs(folder, repository):
            return repository
    return None


def repository_to_act_on(folder: RunFolder, checkout: str) -> Repository:
    """The one around the current folder, and never another. It must be the run's, or share its start commit."""
    repository, start = Repository.find(current_folder()), origin(folder).get("commit")
    where = f"Go to the run's repository, last seen at {checkout}, or to a clone of it."
    if repository is None:
        raise InputError(f"This folder is in no git checkout, so nothing was changed. {where}")
    if not (belongs(folder, repository) or (start and repository.resolve(start))):
        raise Declined(
            f"{repository.root} lacks the commit that run {folder.id} started from, so nothing was changed. "
            f"{where} If this is one, fetch {start or 'that commit'}."
        )
    return repository


def checkout_of(folder: RunFolder, checkout: str) -> Path:
    """Where the run goes on: in its repository, or where that was last seen."""
    repository = repository_of(folder, checkout, prefer_current=False)
    return repository.root if repository else Path(checkout)


def followed(path: str | Path, then: str, now: Path) -> str:
    """Where `path` is today, if it has moved along with a checkout that was at `then` and is at `now`."""
    beside = os.path.normpath(now / os.path.relpath(path, then))
    return beside if not os.path.lexists(path) and os.path.lexists(beside) else str(path)


def current_folder() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:
        raise InputError("The current folder no longer exists. Change to one that does.") from None
