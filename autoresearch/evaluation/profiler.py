"""What `{profiler}` runs: it profiles every Python that a command starts, and prints where the time went.

A copy of this file is two programs. As a script it runs the command and prints the table. As the
`sitecustomize` of that command it runs in the user's own Python, which may be old. Nothing here imports it.
"""

from __future__ import annotations

import marshal
import os
import sys
import time
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import module_from_spec

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

    Function = tuple[bool, str, int, str]  # whether it is the repository's; its file, line and name
    Figures = dict[Function, list[float]]  # its own seconds, those with all that it calls, and its calls

_HERE = os.path.dirname(os.path.abspath(__file__))
_OUT = "PROFILER_FOLDER"  # not AUTORESEARCH_..., which autoresearch_eval keeps from a candidate
_BY_OWN, _BY_TOTAL, _ELSEWHERE = 14, 6, 5  # rows
_LEAST = 0.005  # of the time, for a row


class _Recorder:
    """Leaves this process's figures in a file, however it ends, unless it is killed."""

    def __init__(self, folder: str) -> None:
        self._folder, self._next_save = folder, 0.0
        self._exit, self._write = os._exit, os.write
        self._profiles: list[Any] = []

    def install(self) -> None:
        import atexit
        import signal
        import threading

        atexit.register(self._save)
        os.register_at_fork(after_in_child=self._restart)
        # A worker of multiprocessing ends in one of these two ways.
        setattr(os, "_exit", self._save_and_exit)  # noqa: B010
        if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            signal.signal(signal.SIGTERM, lambda number, _: self._save_and_exit(128 + number))
        if sys.argv[0].endswith("autoresearch_eval.pyc"):  # a Candidate, which is killed after its last reply
            setattr(os, "write", self._save_and_write)  # noqa: B010
        if sys.version_info < (3, 12):  # later, one profile covers all threads
            threading.setprofile(self._start)
        # pytest-benchmark turns off any profiler that it sees, around the very loop that matters.
        sys.getprofile = lambda: None
        self._restart()

    def _start(self, *_: object) -> None:
        # This is cProfile's core. cProfile itself imports `profile`, which may be a name of the user's.
        self._profiles.append(import_module("_lsprof").Profiler(subcalls=False, builtins=False))
        self._profiles[-1].enable()

    def _restart(self) -> None:
        while self._profiles:
            self._profiles.pop().disable()
        self._file = os.path.join(self._folder, os.urandom(8).hex())
        self._start()

    def _save(self) -> None:
        rows = [
            (each.code.co_filename, each.code.co_firstlineno, getattr(each.code, "co_qualname", each.code.co_name),
             each.inlinetime, each.totaltime, each.callcount)
            for profile in self._profiles
            for each in profile.getstats()
        ]  # fmt: skip
        try:
            with open(f"{self._file}.new", "wb") as file:
                marshal.dump(rows, file, 2)  # a version that every Python reads
            os.replace(f"{self._file}.new", self._file)
        except OSError:
            pass

    def _save_and_exit(self, status: int) -> NoReturn:
        for profile in self._profiles:
            profile.disable()  # which counts the calls that have not returned
        self._save()
        self._exit(status)

    def _save_and_write(self, descriptor: int, data: bytes) -> int:
        if (start := time.monotonic()) > self._next_save:
            self._save()
            self._next_save = start + 20 * (time.monotonic() - start)
        return self._write(descriptor, data)


def _read(path: str, root: str, private: str) -> Figures:
    """One process's figures, without this file's functions and the evaluator's own."""
    with open(path, "rb") as file:
        rows = marshal.load(file)
    found: Figures = {}
    for source, line, name, *figures in rows:
        real = source if source.startswith("<") else os.path.realpath(source)
        if real.startswith((f"{os.path.realpath(_HERE)}/", f"{private}/")):
            continue
        ours = real.startswith(f"{root}/") and "-packages/" not in real[len(root) :]
        shown = real[len(root) + 1 :] if ours else "/".join(real.split("/")[-2:])
        _add(found, (ours, shown, line, name), figures)
    return found


def _add(found: Figures, function: Function, figures: list[float]) -> None:
    found[function] = [each + more for each, more in zip(found.get(function, [0, 0, 0]), figures)]  # noqa: B905


def _table(processes: list[Figures]) -> str:
    found: Figures = {}
    for process in processes:
        for function, figures in process.items():
            _add(found, function, figures)
    total = sum(own for own, _, _ in found.values())

    def top(ours: bool, column: int, count: int, but: list[Function]) -> list[Function]:
        wanted = [each for each in found if each[0] == ours and found[each][column] >= _LEAST * total]
        return sorted(set(wanted) - set(but), key=lambda each: -found[each][column])[:count]

    busiest = top(True, 0, _BY_OWN, [])
    several = f" in {len(processes)} processes" if processes[1:] else ""
    lines = [
        f"{total:.2f} s{several} under Python's profiler, which overstates small functions that are called often.",
        "`own` includes the built-in functions that it calls, and `total` all that it calls.",
        "",
        "   own   total       calls  function",
    ]
    for heading, functions in (
        ("In the repository", busiest),
        ("Others there, by total", top(True, 1, _BY_TOTAL, busiest)),
        ("Elsewhere", top(False, 0, _ELSEWHERE, [])),
    ):
        lines += [f"{heading}:"] if functions else []
        for function in functions:
            (_, path, line, name), (own, whole, calls) = function, found[function]
            lines.append(f"{own / total:6.1%} {whole / total:7.1%} {calls:11,}  {path}:{line} {name}")
    return "\n".join(lines)


def _main(root: str, private: str, *command: str) -> int | str:
    import subprocess
    import tempfile

    # A Candidate may write there, and not to our $TMPDIR.
    with tempfile.TemporaryDirectory(dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None) as folder:
        search = os.pathsep.join(filter(None, (_HERE, os.environ.get("PYTHONPATH"))))
        try:
            status = subprocess.call(
                command, stdout=2, env={**os.environ, "PYTHONPATH": search, _OUT: folder}
            )
        except OSError as error:
            return f"Cannot start {command[0]}: {error.strerror}."
        paths = [os.path.join(folder, name) for name in os.listdir(folder) if not name.endswith(".new")]
        processes = [_read(path, os.path.realpath(root), os.path.realpath(private)) for path in paths]
    # The others only wait for these.
    if processes := [each for each in processes if any(function[0] for function in each)]:
        print(_table(processes))
    elif not status:
        return "No Python code of the repository was seen to run. `python -I`, `-E` and `-S` hide it."
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(_main(*sys.argv[1:]))
elif __name__ == "sitecustomize":
    sys.path[:] = [entry for entry in sys.path if entry != _HERE]
    _shadowed = PathFinder.find_spec("sitecustomize", sys.path)
    if _shadowed and _shadowed.loader:
        _shadowed.loader.exec_module(module_from_spec(_shadowed))
    if _OUT in os.environ:
        _Recorder(os.environ[_OUT]).install()
