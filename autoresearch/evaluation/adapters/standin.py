"""Isolates a candidate from an evaluator that imports it, without a change to that evaluator.

After `install(program)`, whatever loads that file or a copy of it, here or in a child Python, gets a stand-in.
Its functions, classes and objects live in an `autoresearch_eval.Candidate`, and are reached through
autoresearch_eval_remote. `events()` then tells what the candidate did, which an evaluator may have swallowed.
"""

from __future__ import annotations

import json
import os
import sys
from contextlib import contextmanager, suppress
from importlib.machinery import PathFinder, SourceFileLoader
from importlib.util import module_from_spec
from types import ModuleType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator
    from typing import Any

_HERE = os.path.dirname(os.path.abspath(__file__))
_CHILD = """import sys
sys.path.append({here!r})
import autoresearch_eval_standin
autoresearch_eval_standin.in_child({folder!r})
"""
_MARK = """if not __import__("sys").argv[0].endswith("autoresearch_eval.pyc"):
    open({log!r}, "a").write('["escaped", ""]\\n')
"""
_folder = ""  # in TMPDIR, which a candidate can neither read nor write
_settings: dict[str, Any] = {}
_logged: set[str] = set()
_calling = False


def install(program: str, writable: Iterable[str] = ()) -> None:
    """Call it before the evaluator is loaded. The candidate may write to `writable`."""
    import tempfile

    folder = tempfile.mkdtemp()
    site = os.path.join(folder, "site")
    os.mkdir(site)
    with open(os.path.join(site, "sitecustomize.py"), "w") as file:
        file.write(_CHILD.format(here=_HERE, folder=folder))
    path = os.environ.get("PYTHONPATH")
    _settings.update(program=os.path.realpath(program), writable=[*map(os.path.abspath, writable)], path=path)
    _hook(folder)
    _save(_settings["program"])
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, (site, path)))


def events() -> dict[str, str]:
    """Since the last call, the first of each: `loaded`, `raised` in a call, and `failed` to load or to reply.

    There is also `object`, if the evaluator used one of the program's; `loaded by name`, for the program itself and
    not a copy; and `escaped`, for which see `marked`.
    """
    found: dict[str, str] = {}
    with suppress(FileNotFoundError), open(os.path.join(_folder or os.devnull + "-", "log"), "r+") as file:
        for line in file:
            found.setdefault(*json.loads(line))
        file.truncate(0)
    _logged.clear()
    return found


@contextmanager
def marked(content: bytes, write: Callable[[bytes], str]) -> Iterator[str]:
    """The path of a copy, made by `write`, that causes the event `escaped` wherever it runs without isolation."""
    import ast

    future = [each for each in ast.parse(content).body if getattr(each, "module", "") == "__future__"]
    lines, at = content.lstrip(b"\xef\xbb\xbf").splitlines(True), future[-1].end_lineno if future else 0
    mark = _MARK.format(log=os.path.join(_folder, "log")).encode()
    path = write(b"".join([*lines[:at], b"\n", mark, *lines[at:]]))
    _save(path)
    try:
        yield path
    finally:
        _save(_settings["program"])


def is_calling() -> bool:
    """Whether it is this module that reads the program just now."""
    return _calling


def in_child(folder: str) -> None:
    with open(os.path.join(folder, "settings")) as file:
        _settings.update(json.load(file))
    _hook(folder)
    sys.path[:] = [entry for entry in sys.path if entry != os.path.join(folder, "site")]
    shadowed = PathFinder.find_spec("sitecustomize", sys.path)
    if shadowed and shadowed.loader:
        shadowed.loader.exec_module(module_from_spec(shadowed))


def _save(copied: str) -> None:
    """`copied` is the file whose copies are the candidate."""
    _settings["text"] = _essence(copied)
    with open(os.path.join(_folder, "settings"), "w") as file:
        json.dump(_settings, file)


def _essence(path: str) -> str:
    """What stays the same if the file is read as text and written again."""
    global _calling
    _calling = True
    try:
        with open(path, "rb") as file:
            return "".join(file.read().decode("ascii", "ignore").split())
    finally:
        _calling = False


def log(kind: str, text: str = "") -> None:
    if kind not in _logged:
        _logged.add(kind)
        with open(os.path.join(_folder, "log"), "a") as file:
            file.write(json.dumps([kind, text[-3000:]]) + "\n")


def _hook(folder: str) -> None:
    global _folder
    _folder, run = folder, SourceFileLoader.exec_module
    program = _settings["program"]
    # The task's other files are never the candidate, although one may be the reference that it started as.
    others = tuple(
        os.path.realpath(each) + "/" for each in (sys.prefix, sys.base_prefix, os.path.dirname(program))
    )

    def exec_module(loader: SourceFileLoader, module: ModuleType) -> None:
        path = os.path.realpath(loader.path)
        if path == program:
            log("loaded by name")
        elif path.startswith(others) or _essence(path) != _settings["text"] or not _settings["text"]:
            run(loader, module)
            return
        log("loaded")
        remote().stand_in(module)

    SourceFileLoader.exec_module = exec_module  # type: ignore[method-assign, assignment]


def remote() -> Any:
    """Imported late, since most child Pythons never need it."""
    before = sys.path[:]
    sys.path.append(_HERE)
    try:
        __import__("autoresearch_eval")  # which takes the worktree off the path
        return __import__("autoresearch_eval_remote")
    finally:
        sys.path[:] = before


def start() -> tuple[Any, str]:
    """A new process, and the path that it is to load."""
    candidate = sys.modules["autoresearch_eval"].Candidate(
        "sys",
        adapter=f"{_HERE}/autoresearch_eval_remote.py:Server",
        env={"PYTHONPATH": _settings["path"]},
        writable=_settings["writable"],
    )
    candidate.target = "The program"
    return candidate, _settings["program"]
