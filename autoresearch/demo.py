"""The bundled tasks, each set up as an ordinary repository with an ordinary evaluator."""

import itertools
import shutil
from pathlib import Path

import tomlkit

from autoresearch import shipped
from autoresearch.config.evaluator import Evaluator
from autoresearch.config.load import load
from autoresearch.errors import InputError
from autoresearch.evaluation import registry
from autoresearch.evaluation.registry import Registration
from autoresearch.git.command import ISOLATED, git
from autoresearch.search import runs

_LONG = "long"  # a longer search: the name of its evaluator's file, and of a folder with its own files


def set_up(
    name: str, folder: Path | None, seed: int | None, attempts: int | None, long: bool = False
) -> Path:
    """Make the task's repository and register its evaluator. Returns the objective's path."""
    if long and not (shipped.objective_folder(name) / _LONG).is_dir():
        raise InputError(f"The demo {name} has no longer search. Leave out --long, or choose bin-packing.")
    folder = folder or _free_folder(name)
    require_empty(folder)  # before anything is registered
    register(name, long)
    return make_repository(name, folder, seed=seed, attempts=attempts, long=long)


def register(name: str, long: bool = False) -> Registration:
    source = shipped.evaluator_file(name)
    source = source.with_stem(_LONG) if long else source
    registration, _ = registry.add(load(Evaluator, source), source.parent, source, refresh=True)
    return registration


def make_repository(
    name: str, folder: Path, *, seed: int | None = None, attempts: int | None = None, long: bool = False
) -> Path:
    """Commit the task's starting code, as the same tree every time. Returns the objective's path."""
    source = shipped.objective_folder(name)
    require_empty(folder)
    clutter = shutil.ignore_patterns("__pycache__", ".*_cache", ".DS_Store", _LONG)
    # File modes are not copied: they depend on how the package was installed, and would change the tree's id.
    for each in (source, source / _LONG) if long else (source,):
        shutil.copytree(each, folder, ignore=clutter, copy_function=shutil.copyfile, dirs_exist_ok=True)
    path = folder.resolve() / "autoresearch.toml"
    objective = tomlkit.parse(path.read_text())
    if seed is not None:
        objective["seed"] = seed
    if attempts is not None:
        objective["budget"] = {"attempts": attempts}
    path.write_text(tomlkit.dumps(objective))
    commit_all(folder)
    return path


def commit_all(folder: Path) -> None:
    identity = ("-c", "user.name=autoresearch", "-c", "user.email=autoresearch@localhost")
    for command in (("init", "-b", "main"), ("add", "-Af"), (*identity, "commit", "-m", "Baseline")):
        git(folder, *command, env=ISOLATED)


def _free_folder(name: str) -> Path:
    suffixes = (f"-{n}" if n > 1 else "" for n in itertools.count(1))
    folders = (runs.current_folder() / f"autoresearch-demo-{name}{suffix}" for suffix in suffixes)
    return next(folder for folder in folders if not folder.exists())


def require_empty(folder: Path, advice: str = "Name a new one with --dir.") -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} already exists, and is not an empty folder. {advice}")
