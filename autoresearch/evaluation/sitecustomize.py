"""Makes Python import a candidate where an editable install would import the user's checkout.

A copy of this file goes on the PYTHONPATH of an evaluator, so it runs in the user's own Python,
which may be old. Nothing here imports it.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec, spec_from_file_location

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_HERE = os.path.dirname(os.path.abspath(__file__))
with open(os.path.join(_HERE, "paths"), "rb") as _file:
    _CHECKOUT, _WORKTREE, *_LINKS = os.fsdecode(_file.read()).split("\0")


def _inside(path: str, folder: str) -> bool:
    return (path + "/").startswith(folder + "/")


# Linked paths, and an environment that lives in the checkout, really are to be read from there.
_PREFIXES = [os.path.realpath(prefix) for prefix in (sys.prefix, sys.base_prefix)]
_STAYING = _LINKS + [prefix for prefix in _PREFIXES if _inside(prefix, _CHECKOUT) and prefix != _CHECKOUT]


def _moved(path: str) -> str:
    real = os.path.realpath(path)
    if _inside(real, _CHECKOUT) and not any(_inside(real, folder) for folder in _STAYING):
        return _WORKTREE + real[len(_CHECKOUT) :]
    return path


class _Redirect:
    """Asks the other finders, and moves their answers. That covers every way to install in place."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                return self._move(spec)
        return None

    def _move(self, spec: ModuleSpec) -> ModuleSpec | None:
        if spec.has_location and spec.origin:
            origin = _moved(spec.origin)
            if origin != spec.origin:
                if not os.path.exists(origin):
                    message = f"No module named {spec.name!r} in the candidate (it is only at {spec.origin})"
                    raise ModuleNotFoundError(message, name=spec.name)
                return spec_from_file_location(spec.name, origin)
        elif spec.submodule_search_locations:
            folders = list(spec.submodule_search_locations)
            moved = [_moved(folder) if os.path.isdir(_moved(folder)) else folder for folder in folders]
            if moved != folders:
                spec.submodule_search_locations = moved
        return spec


sys.path[:] = [entry for entry in sys.path if entry != _HERE]
# Looked for before the path moves, or a candidate's would run in the evaluator's own process.
_shadowed = PathFinder.find_spec("sitecustomize", sys.path)
sys.path[:] = [_moved(entry) if entry and os.path.exists(_moved(entry)) else entry for entry in sys.path]
sys.meta_path.insert(0, _Redirect())

if _shadowed and _shadowed.loader:
    _shadowed.loader.exec_module(module_from_spec(_shadowed))
