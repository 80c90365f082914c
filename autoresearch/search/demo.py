"""The bundled tasks, each set up as an ordinary repository with an ordinary evaluator."""

import itertools
import shutil
from pathlib import Path

import tomlkit

from autoresearch.errors import InputError
from autoresearch.evaluation import registry
from autoresearch.git.command import ISOLATED, git
from autoresearch.search import runs
from autoresearch.spec.evaluator import Evaluator
from autoresearch.spec.load import load

_PACKAGE = Path(__file__).parents[1]
_BUNDLED = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent  # wheel, or clone


def set_up(name: str, folder: Path | None, seed: int | None, attempts: int | None) -> Path:
    """Make the task's repository and register its evaluator. Returns the objective's path."""
    names = sorted(path.parent.name for path in _BUNDLED.glob("objectives/*/autoresearch.toml"))
    if name not in names:
        raise InputError(f"There is no demo named {name!r}. Choose from: {', '.join(names)}.")
    if folder is None:
        free = (runs.current_folder() / f"autoresearch-demo{f'-{n}' * (n > 1)}" for n in itertools.count(1))
        folder = next(path for path in free if not path.exists())
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} already exists, and is not an empty folder. Name a new one with --dir.")
    source = _BUNDLED / "evaluators" / name / "evaluator.toml"
    registry.add(load(Evaluator, source), source.parent, source, refresh=True)
    litter = shutil.ignore_patterns("__pycache__")
    shutil.copytree(_BUNDLED / "objectives" / name, folder, ignore=litter, dirs_exist_ok=True)
    path = folder.resolve() / "autoresearch.toml"
    objective = tomlkit.parse(path.read_text())
    if seed is not None:
        objective["seed"] = seed
    if attempts is not None:
        objective["budget"] = {"attempts": attempts}
    path.write_text(tomlkit.dumps(objective))
    identity = ("-c", "user.name=autoresearch", "-c", "user.email=autoresearch@localhost")
    for command in (("init", "-b", "main"), ("add", "-Af"), (*identity, "commit", "-m", "Baseline")):
        git(folder, *command, env=ISOLATED)
    return path
