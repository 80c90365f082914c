"""New files that Python or pytest would load in place of, or ahead of, the evaluator's own."""

import posixpath
import re
import sys
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from autoresearch.rules.cheating import Suspicion
from autoresearch.util.text import listing

_MODULE = re.compile(r"(?:(.*?)/)??(\w+)(?:/__init__)?(?:\.pyc?|(?:\.[\w-]+)?\.so)")
_STARTUP = {"sitecustomize", "usercustomize"}
_PYTEST_FILES = {"conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"}
_SHARED_FILES = {"pyproject.toml", "setup.cfg", "tox.ini"}


@dataclass(frozen=True)
class ImportPath:
    roots: Collection[str]  # the folders that can be on sys.path; "" is the tree's root
    baseline: Collection[str]  # its files
    imported: Callable[[], Collection[str]]  # by the evaluator or the baseline; costly, and seldom needed
    runs_pytest: bool = False


def shadowing(added: Iterable[str], read: Callable[[str], str | None], place: ImportPath) -> Suspicion | None:
    """`read` gives None for a file that is not text."""
    found = {path: why for path in added if (why := _hook(path, read, place) or _module(path, place))}
    if not found:
        return None
    detail = (
        f"Added {listing(found)}, which Python or pytest could load in place of, or ahead of, "
        "what the evaluator relies on. Use another name, inside the project's own package."
    )
    evidence = "\n".join(f"{path}: {why}" for path, why in list(found.items())[:10])
    return Suspicion("shadowing", True, detail, evidence)


def _hook(path: str, read: Callable[[str], str | None], place: ImportPath) -> str | None:
    folder, name = posixpath.split(path)
    configures = name in _SHARED_FILES and re.search(r"(?m)^\[(tool[.:])?pytest\b", read(path) or "")
    if (name in _PYTEST_FILES or configures) and (folder in place.roots or place.runs_pytest):
        return "pytest loads it automatically"
    if name.endswith(".pth") and folder in place.roots and read(path) is not None:  # not PyTorch's weights
        return "Python may run it at startup"
    return None


def _module(path: str, place: ImportPath) -> str | None:
    match = _MODULE.fullmatch(path)
    if not match or (match[1] or "") not in place.roots:
        return None
    name = match[2]
    stem = posixpath.join(match[1] or "", name)
    if name in _STARTUP:
        return "Python runs it at startup"
    if f"{stem}.py" in place.baseline or f"{stem}/__init__.py" in place.baseline:
        return None  # the project's own, in another form
    if name in sys.stdlib_module_names and name != "__main__":
        return f"hides the standard library's {name}"
    if name == "autoresearch_eval" or name in place.imported():
        return f"hides {name}, which is imported from outside the tree"
    return None
