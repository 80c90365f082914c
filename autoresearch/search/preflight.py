"""The quick checks that start every run."""

import os
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from autoresearch import files
from autoresearch.errors import InputError
from autoresearch.evaluation import python, registry
from autoresearch.git.repository import Repository
from autoresearch.home import home
from autoresearch.spec.evaluator import Evaluator
from autoresearch.spec.globs import Globs
from autoresearch.spec.objective import Objective
from autoresearch.spec.text import listing


def check_host(repository: Repository, evaluator: Evaluator) -> None:
    if home().is_relative_to(repository.root):
        raise InputError(
            f"autoresearch's home, {home()}, is inside the repository, where a candidate could reach it. "
            "Set AUTORESEARCH_HOME to a folder outside, and register the evaluator there."
        )
    for link in evaluator.link:
        if not (repository.root / link).exists():
            raise InputError(
                f"The evaluator links {link}, which is not in {repository.root}. "
                "Create it there, or remove it from `link`."
            )
        for command in evaluator.commands:
            syncs = Path(command[0]).name == "uv" and command[1:2] in (["sync"], ["venv"])
            if syncs and python.is_virtual_environment(repository.root / link):
                raise InputError(
                    f"`{shlex.join(command)}` would rewrite your own {link} through its `link`. Drop that "
                    f"command, or move {link} from `link` to `cache` to give the run an environment of its own."
                )


def check_tree(evaluator: Evaluator, paths: Sequence[str]) -> None:
    for key, listed in (("link", evaluator.link), ("cache", evaluator.cache), ("result", [evaluator.result])):
        for each in filter(None, listed):
            if any(files.within(path, each) or files.within(each, path) for path in paths):
                raise InputError(
                    f"`{key}` names {each}, but git tracks files there, and a worktree has those already. "
                    f"Name only untracked paths, or stop tracking it with `git rm -r --cached {each}`."
                )
    if evaluator.workdir and not any(path.startswith(evaluator.workdir + "/") for path in paths):
        raise InputError(
            f"`workdir` names {evaluator.workdir}, which is not a folder of the start commit. "
            "Give its path from the repository's root."
        )


def warnings(
    repository: Repository,
    objective: Objective,
    objective_path: Path,
    registration: registry.Registration,
    paths: Sequence[str],
) -> Iterator[str]:
    evaluator = registration.evaluator
    if changed := repository.uncommitted():
        yield (
            f"Your uncommitted changes to {listing(changed)} are not part of the run, which starts from "
            "the last commit. To include them, commit them (`git commit -a`) and start a new run."
        )
    if registry.source_changed(registration):
        yield (
            f"{registration.source} or its files have changed since it was registered, and the run uses the "
            "registered version. To use the change, run "
            f"`autoresearch evaluator add {shlex.quote(str(registration.source))}`."
        )
    yield from missing_variables(evaluator)
    folder = os.path.relpath(objective_path.parent, repository.root)
    for key, patterns in (
        ("mutable", objective.mutable),
        ("protected", objective.protected),
        ("context", objective.context),
        ("frozen", evaluator.frozen),
    ):
        for pattern in patterns:
            if not _matches(pattern, paths):
                others = [
                    other for other in (f"{folder}/{pattern}", f"**/{pattern}") if _matches(other, paths)
                ]
                yield (
                    f"The glob {pattern} in `{key}` matches no committed file. Globs start at the "
                    "repository's root" + (f"; did you mean {others[0]}?" if others else ".")
                )


def missing_variables(evaluator: Evaluator) -> Iterator[str]:
    for name in evaluator.pass_env:
        if name not in os.environ:
            yield f"{name} is in `pass_env`, but is not set here. If the evaluator needs it, export it first."


def _matches(pattern: str, paths: Sequence[str]) -> bool:
    globs = Globs([pattern])
    return any(path in globs for path in paths)
