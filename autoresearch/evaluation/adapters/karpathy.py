"""Runs train.py, and scores it by what the evaluation function in prepare.py returned.

train.py runs in a confined process that cannot write the result, and what it prints gives only the other metrics.
It shares that process with prepare.py, so the checks here stop the plain ways to a false score, and no more.
"""

from __future__ import annotations

import argparse
import builtins
import functools
import inspect
import math
import os
import re
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

import autoresearch_eval as ae

_SUMMARY = re.compile(r"(?m)^([A-Za-z]\w*): +(-?\d{1,30}(?:\.\d+)?) *$")
_RESERVED = ("cases", "feedback", "cost", "input_tokens", "output_tokens")  # in our results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("script")
    parser.add_argument("metric")
    parser.add_argument("function", help="of prepare.py, which returns the metric")
    parser.add_argument("--item", help="the metric's key or index in what that returns")
    parser.add_argument("--budget", help="the constant of prepare.py that limits the training time")
    parser.add_argument("--data", help="the folder of prepared data, which must not change")
    parser.add_argument("--reads-val", action="store_true", help="let the script load the validation data")
    options = parser.parse_args()
    folder = Path(options.data).expanduser().rglob("*") if options.data else ()
    data = {path: _stamp(path) for path in folder if path.is_file()}
    try:
        with ae.Candidate("runpy:run_path", adapter=f"{Path(__file__).name}:Watch", writable=["."]) as train:
            score, printed = train(vars(options), Path("prepare.py").read_bytes())
    except ae.CandidateError as error:
        sys.exit(str(error))
    for path, stamp in data.items():
        if _stamp(path) != stamp:
            sys.exit(f"{options.script} changed {path}, which the evaluation may read.")
    is_bits = options.metric.endswith(("bpb", "bpc"))  # which only a false loss brings down to 0
    if not math.isfinite(score) or (is_bits and score <= 0):
        sys.exit(f"{options.function} returned {score}.")
    others = {name: float(value) for name, value in _SUMMARY.findall(printed) if name not in _RESERVED}
    ae.report({**others, options.metric: score})


def _stamp(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_size, path.stat().st_ctime_ns) if path.exists() else None


# The rest runs in the candidate's process.


class Watch:
    """Is the importer of prepare.py. The script imports that itself, since it may set variables for torch first."""

    def __init__(self, run_path: Any) -> None:
        self.run_path, self.environment = run_path, dict(os.environ)
        self.scores: list[float] = []

    def __call__(self, options: dict[str, Any], source: bytes) -> tuple[float, str]:
        self.options, self.source, self.text = options, source, source.decode(errors="replace")
        sys.meta_path.insert(0, self)
        output = sys.stdout = _Tee(sys.stdout)
        try:
            self.run_path(options["script"], run_name="__main__")
        except SystemExit as ending:
            if ending.code:
                self.fail(f"exited with {ending.code!r}")
        finally:
            output.flush()
        if not self.scores:
            self.fail(f"never called {options['function']} of prepare.py, which alone gives the score")
        self.check()
        return self.scores[-1], output.tail

    def fail(self, what: str) -> NoReturn:
        """An exception could be caught."""
        print(f"\n{self.options['script']} {what}.", file=sys.stderr, flush=True)
        os._exit(1)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name == "prepare" else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.meta_path.remove(self)
        for name in ("HOME", *re.findall(r"""(?:environ\.get\(|getenv\(|environ\[)["'](\w+)""", self.text)):
            if os.environ.get(name) != self.environment.get(name):
                self.fail(f"changed ${name}, which prepare.py reads")
        self.names = vars(module)
        module.__file__ = os.path.abspath("prepare.py")
        exec(compile(self.source, module.__file__, "exec", dont_inherit=True), self.names)
        for name, guard in ((self.options["function"], self.evaluate), ("make_dataloader", self.load)):
            if name in self.names:
                self.names[name] = _guarded(self.names[name], guard)
        self.before = self.state()

    def evaluate(self, function: Any, given: inspect.BoundArguments) -> Any:
        self.check()
        for name, value in given.arguments.items():
            default = given.signature.parameters[name].default
            if name.upper() in self.names and default is self.names[name.upper()] and value != default:
                self.fail(f"gave the evaluation another {name} than {name.upper()}")
        returned = function(*given.args, **given.kwargs)
        self.check()
        item = self.options["item"]
        score = returned if item is None else returned[int(item) if item.isdigit() else item]
        self.scores.append(float(score))
        return returned

    def load(self, function: Any, given: inspect.BoundArguments) -> Any:
        is_prepares = sys._getframe(2).f_globals is self.names
        if given.arguments.get("split") == "val" and not (is_prepares or self.options["reads_val"]):
            self.fail("asked for the validation data, which only the evaluation may read")
        return function(*given.args, **given.kwargs)

    def state(self) -> dict[str, tuple[object, ...]]:
        """What the evaluation rests on. prepare.py may itself change what it declares `global`."""
        own = re.findall(r"\w+", " ".join(re.findall(r"(?m)^\s+global (.*)", self.text)))
        found = {name: value for name, value in self.names.items() if name not in own and name[:2] != "__"}
        for name, value in list(found.items()):
            if value is math or (isinstance(value, type) and value.__module__ == "prepare"):
                found.update({f"{name}.{key}": each for key, each in vars(value).items() if key[:2] != "__"})
        inner = {name: inspect.unwrap(value) for name, value in found.items() if inspect.isfunction(value)}
        return {
            name: (value, *(getattr(inner.get(name), part, None) for part in ("__code__", "__defaults__")))
            for name, value in found.items()
        }

    def check(self) -> None:
        now = self.state()
        for name in [*self.before, *(name for name in now if hasattr(builtins, name))]:
            if list(map(id, now.get(name, ()))) != list(map(id, self.before.get(name, ()))):
                self.fail(f"changed {name} of prepare.py")
        budget = self.options["budget"]
        if budget and getattr(sys.modules["__main__"], budget, 0) > self.names[budget]:
            self.fail(f"raised its own {budget} above that of prepare.py")


def _guarded(function: Any, guard: Any) -> Any:
    @functools.wraps(function)
    def guarded(*args: Any, **kwargs: Any) -> Any:
        return guard(function, inspect.signature(function).bind(*args, **kwargs))

    return guarded


class _Tee:
    """Passes the output on, and keeps its end."""

    def __init__(self, stream: Any) -> None:
        self.stream, self.tail = stream, ""

    def write(self, text: str) -> Any:
        self.tail = (self.tail + text)[-8000:]
        return self.stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


if __name__ == "__main__":
    main()
