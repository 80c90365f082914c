"""Lets a job use the user's Python environment, without importing from their checkout or changing it."""

import os
import re
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from autoresearch.config.evaluator import Evaluator
from autoresearch.git.worktree import Worktree


def is_virtual_environment(path: Path) -> bool:
    return (path / "pyvenv.cfg").is_file()


def lacks_bytecode(path: Path) -> bool:
    """Whether this is a virtual environment in which no package has been compiled, as uv leaves a new one."""
    seeded = ("pip", "setuptools", "pkg_resources", "_distutils_hack")  # venv compiles these itself
    packages = [each.parent for each in path.glob("lib/python3*/site-packages/*/__init__.py")]
    compiled = [(each / "__pycache__").is_dir() for each in packages if each.name not in seeded]
    return is_virtual_environment(path) and bool(compiled) and not any(compiled)


def installs(script: str) -> str | None:
    """The first command in `script` that changes a Python environment."""
    found = re.search(
        r"\b(uv (sync|venv|add|remove)|(pip3?|poetry|pdm) (un)?install|setup\.py develop)\b", script
    )
    return found[0] if found else None


def imports_checkout(evaluator: Evaluator, checkout: Path, environment: Mapping[str, str]) -> bool:
    """Whether a Python that the evaluator could start would find modules in the checkout."""
    if any(is_virtual_environment(checkout / link) for link in evaluator.link):
        return True
    passed = {name: os.environ[name] for name in evaluator.pass_env if name in os.environ}
    environment = {**environment, **passed}
    path_entries = environment.get("PYTHONPATH", "").split(os.pathsep)
    if any(os.path.isabs(entry) and Path(entry).resolve().is_relative_to(checkout) for entry in path_entries):
        return True
    for folder in set(site_folders(evaluator, environment)):
        for pattern in ("*.pth", "*editable*.py", "*.dist-info/direct_url.json"):
            for path in folder.glob(pattern):
                with suppress(OSError):
                    content = path.read_bytes()
                    if os.fsencode(checkout) in content or checkout.as_uri().encode() in content:
                        return True
    return False


def site_folders(evaluator: Evaluator, environment: Mapping[str, str]) -> Iterator[Path]:
    programs = [command[0].replace("{python}", sys.executable) for command in evaluator.commands]
    folders = [*environment.get("PATH", "").split(os.pathsep), *map(os.path.dirname, programs)]
    folders.append(os.path.join(environment.get("HOME", ""), ".local/bin"))
    for prefix in {Path(folder).parent for folder in folders if os.path.isabs(folder)}:
        yield from prefix.glob("lib/python3*/*-packages")
        yield from prefix.glob("versions/*/lib/python3*/site-packages")  # behind pyenv's shims


def shield(env: Mapping[str, str], worktree: Worktree, checkout: Path, redirect: bool) -> dict[str, str]:
    """Add to `env` the variables that keep a process in `worktree` away from the checkout."""
    env = dict(env)
    if worktree.links:
        env["PYTHONDONTWRITEBYTECODE"] = "1"  # Python would write compiled files through the links
    if any(map(is_virtual_environment, worktree.links.values())):
        env["UV_NO_SYNC"] = "1"  # `uv run` would point the user's environment at the worktree, or rebuild it
    if redirect:
        folder = worktree.folder / "python"
        folder.mkdir(exist_ok=True)
        shutil.copyfile(Path(__file__).with_name("sitecustomize.py"), folder / "sitecustomize.py")
        paths = (checkout, worktree.path, *(link.resolve() for link in worktree.links.values()))
        (folder / "paths").write_bytes(b"\0".join(map(os.fsencode, paths)))
        env["PYTHONPATH"] = os.pathsep.join(filter(None, (str(folder), env.get("PYTHONPATH"))))
    return env
