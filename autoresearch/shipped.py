"""The docs and demos that we ship: beside the package in a clone, and inside it in a wheel."""

from pathlib import Path

from autoresearch.errors import InputError

_PACKAGE = Path(__file__).parent
ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent


def page(name: str) -> Path:
    """The path of a page of the docs."""
    return ROOT / "docs" / f"{name}.md"


def tasks() -> list[str]:
    return sorted(path.parent.name for path in ROOT.glob("objectives/*/autoresearch.toml"))


def objective_folder(name: str) -> Path:
    return ROOT / "objectives" / _known(name)


def evaluator_file(name: str) -> Path:
    return ROOT / "evaluators" / _known(name) / "evaluator.toml"


def _known(name: str) -> str:
    if name not in tasks():
        raise InputError(f"There is no demo named {name!r}. Choose from: {', '.join(tasks())}.")
    return name
