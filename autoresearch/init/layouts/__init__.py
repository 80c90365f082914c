"""Tasks that were written for other tools. Each layout is one module of this package, named in `LAYOUTS`."""

import shlex
from importlib import import_module
from pathlib import Path
from typing import Protocol

from autoresearch.errors import InputError
from autoresearch.git.repository import Repository
from autoresearch.init.dialogue import Answers, Dialogue
from autoresearch.init.layouts.task import Task
from autoresearch.init.survey import Survey
from autoresearch.util.text import listing

LAYOUTS = ["openevolve", "shinka", "karpathy"]  # the first that matches is taken
# Without keys and environments, which a folder that was never committed may not ignore yet.
_COMMIT = "git add -A . ':!*.env' ':!*.env.*' ':!*venv/*' && git commit -qm 'Add the task' ."


class Layout(Protocol):
    def matches(self, folder: Path) -> list[str]:
        """The files that make this folder such a task, and that must be committed. Empty if it is none."""

    def read(self, survey: Survey, name: str, answers: Answers, dialogue: Dialogue) -> Task:
        """`name` is the evaluator's. This writes nothing, and raises InputError or Declined with the next step."""


def find(folder: Path) -> Layout | None:
    for name in LAYOUTS:
        layout: Layout = import_module(f"{__name__}.{name}")
        if files := layout.matches(folder):
            _require_committed(folder, files)
            return layout
    return None


def _require_committed(folder: Path, files: list[str]) -> None:
    command = f"git init -q && {_COMMIT}"
    if (repository := Repository.find(folder)) and (head := repository.head()):
        paths = {(folder / name).relative_to(repository.root).as_posix(): name for name in files}
        changed, committed = set(repository.uncommitted(untracked=True)), repository.files(head)
        files = [name for path, name in paths.items() if path in changed or path not in committed]
        if not changed.isdisjoint(
            paths
        ):  # otherwise it ignores them, and they need a repository of their own
            command = _COMMIT
    elif repository:
        command = _COMMIT
    if files:
        raise InputError(
            f"A run starts from a commit, and this task has not committed {listing(files)}. "
            f"In {shlex.quote(str(folder))}, run this, and then `init` again:\n  {command}"
        )
