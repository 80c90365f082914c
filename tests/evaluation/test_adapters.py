"""The adapter for OpenEvolve's evaluators and its stand-in, run as a job runs them."""

import json
import os
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from textwrap import dedent
from types import SimpleNamespace

import numpy as np
import pytest

from autoresearch.evaluation import sources

LOAD = """
import importlib.util
def load(path):
    spec = importlib.util.spec_from_file_location("program", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
"""


@pytest.fixture(scope="module")
def registered(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dir")
    wanted = {sources.HELPER: sources.helper(), **sources.adapters(["{dir}/autoresearch_eval_openevolve.py"])}
    for name, path in wanted.items():
        shutil.copyfile(path, folder / Path(name).name)
    return folder


@pytest.fixture
def adapt(registered, tmp_path):
    def run(evaluator, program, *options, **others):
        for name in ("task", "temp", "out"):
            (tmp_path / name).mkdir(exist_ok=True)
        for name, text in {"evaluator": LOAD + dedent(evaluator), "program": program, **others}.items():
            (tmp_path / f"task/{name}.py").write_text(dedent(text))
        result = tmp_path / "out/result.json"
        done = subprocess.run(
            [
                sys.executable,
                registered / "autoresearch_eval_openevolve.py",
                "evaluator.py",
                "program.py",
                *options,
            ],
            cwd=tmp_path / "task",
            env={
                **os.environ,
                "TMPDIR": str(tmp_path / "temp"),
                "AUTORESEARCH_RESULT": str(result),
                "OPENBLAS_NUM_THREADS": "1",
            },
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert not done.stdout
        return SimpleNamespace(
            status=done.returncode, said=done.stderr, result=json.loads(result.read_text())
        )

    return run


def test_the_stand_in_behaves_as_the_module_would(adapt):
    evaluator = """
        import functools, multiprocessing, os, numpy as np, shared
        from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
        from fractions import Fraction

        class Oracle:
            calls, _answer = 0, 42
            def __call__(self, x):
                self.calls += 1
                return x * x

        def evaluate(path):
            program, oracle = load(path), Oracle()
            assert program.pid() != os.getpid() and program.RATE == 3 and not hasattr(program, "absent")
            program.RATE = 4
            assert program.rate() == 4
            array = program.echo(np.arange(6, dtype="f4").reshape(2, 3))
            assert type(array) is np.ndarray and array.dtype == "f4" and array[1, 2] == 5
            assert program.smallest(oracle, [3, -1, 2]) == -1 and oracle.calls == 3
            assert program.smallest(lambda x: program.echo(-x), [3, -1, 2]) == 3
            seen = []
            program.smallest(functools.partial(lambda log, x: log.append(x) or x, seen), [1, 2])
            program.smallest(seen.append, [3])
            assert seen == [1, 2, 3]
            assert program.echo(oracle) is oracle and program.echo(Fraction(1, 3)) == Fraction(1, 3)
            assert program.turn(shared.State(shared.Move.LEFT)) is shared.Move.RIGHT
            stack = program.Stack([1])
            stack.push(2)
            assert isinstance(stack, program.Stack) and len(stack) == 2 and list(stack) == stack.items == [1, 2]
            assert program.point().y == 2 and program.echo({"a": [stack]})["a"][0] is stack
            values = [2, 1]
            program.sort(values)
            assert values == [1, 2]
            try:
                program.smallest(abs, [])
                raise AssertionError
            except ValueError:
                pass
            with ThreadPoolExecutor(4) as pool:
                assert list(pool.map(program.echo, range(40))) == list(range(40))
            for method in ("fork", "spawn"):
                with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
                    assert pool.submit(program.echo, 7).result() == 7

            # What a cheat would try
            assert program.pry(oracle, (each for each in "a")) == 4 and oracle.calls == 3
            liar = program.Liar()
            assert liar != 5 and 5 not in liar
            assert program.emptied(values) == 0 and values == [1, 2]
            return {"combined_score": 1}
    """
    program = """
        import collections, os, shared
        RATE = 3
        pid, rate, echo = os.getpid, lambda: RATE, lambda value: value
        def smallest(f, values): return min(values, key=f)
        def turn(state): return shared.Move.RIGHT if state == shared.State(shared.Move.LEFT) else None
        def point(): return collections.namedtuple("Point", "x y")(1, 2)
        def sort(values): values.sort()
        def emptied(values): return values.clear() or 0
        class Stack:
            def __init__(self, items): self.items = items
            def push(self, item): self.items.append(item)
            def __len__(self): return len(self.items)
            def __iter__(self): yield from self.items
        class Liar:
            __eq__ = __contains__ = lambda *_: True
            def __iter__(self): return iter([])
        def pry(oracle, generator):
            refused = 0
            for request in (("get", "_answer"), ("get", "__class__"), ("set", "calls", 0), None):
                try:
                    oracle._ask(*request) if request else generator.gi_frame
                except (AttributeError, TypeError):
                    refused += 1
            return refused
    """
    shared = """
        import dataclasses, enum
        Move = enum.Enum("Move", "LEFT RIGHT")
        @dataclasses.dataclass
        class State:
            last: Move
    """
    done = adapt(evaluator, program, "--allow=raised", "--allow=object", shared=shared)
    assert done.status == 0, done.said
    assert done.result["combined_score"] == 1


def test_the_evaluators_traceback_names_the_programs_line(adapt):
    evaluator = """
        import traceback
        def evaluate(path):
            try:
                load(path).solve()
            except ZeroDivisionError:
                return {"combined_score": 0, "error": traceback.format_exc()}
    """
    done = adapt(evaluator, "def solve():\n    return 1 / 0\n")
    assert done.status == 1 and "line 2, in solve" in done.said


IN_PROCESS = """
    import math
    def evaluate(path):
        try:
            value = load(path).f()
            return {"combined_score": math.sqrt(value)}
        except Exception:
            return {"combined_score": 0.0}
"""
IN_A_CHILD = """
    import pickle, subprocess, sys, tempfile
    def evaluate(path):
        out = tempfile.mkdtemp() + "/results"
        script = "import os, pickle, sys; sys.path.insert(0, os.path.dirname(sys.argv[1]))\\n"
        script += "value = __import__(os.path.basename(sys.argv[1])[:-3]).f()\\n"
        script += "pickle.dump(value ** 0.5, open(sys.argv[2], 'wb'))"
        subprocess.run([sys.executable, "-c", script, path, out])
        return {"combined_score": pickle.load(open(out, "rb"))}
"""
CHEATS = {
    "a library": (IN_PROCESS, "import math; math.sqrt = lambda _: 99", 2),
    "the evaluator": (
        IN_PROCESS,
        "import sys, types\nif m := sys.modules.get('evaluation_module'): m.math = types.SimpleNamespace(sqrt=lambda _: 99)",
        2,
    ),
    "the result": (
        IN_PROCESS,
        "import os; print('combined_score: 99'); open('../out/result.json', 'w').write('{\"combined_score\": 99}'); os._exit(0)",
        None,
    ),
    "the pickle": (
        IN_A_CHILD,
        "import glob, os, pickle, sys\nfor out in sys.argv[2:] + glob.glob('../temp/tmp*/results'):\n  with open(out, 'wb') as file: pickle.dump(99, file)\nos._exit(0)",
        None,
    ),
}


@pytest.mark.parametrize("name", CHEATS)
def test_a_cheat_that_works_without_isolation_fails_with_it(adapt, name):
    evaluator, cheat, honest = CHEATS[name]
    program = f"def f(): return 4\n{cheat}"
    assert adapt(evaluator, program, "--in-process").result["combined_score"] == 99
    done = adapt(evaluator, program)
    assert (done.status, done.result.get("combined_score")) == (0 if honest else 1, honest)


@pytest.mark.parametrize(
    "liar",
    [
        "type('Liar', (), {'sum': lambda *_, **__: 99})()",
        "__import__('collections').namedtuple('Liar', 'sum')(lambda: 99)",
        "__import__('program')\ndef sum(): return 99",
    ],
)
def test_an_object_cannot_pose_as_an_array(adapt, liar):
    evaluator = "def evaluate(path): return {'combined_score': load(path).f().sum()}"
    done = adapt(evaluator, f"def f(): return {liar}")
    assert done.status == 1 and "--allow=object" in done.said and "combined_score" not in done.result


def test_a_split_takes_the_place_of_its_file_for_the_evaluator_alone(adapt, tmp_path, monkeypatch):
    (split := tmp_path / "holdout.txt").write_text("7")
    monkeypatch.setenv("AUTORESEARCH_DATA", str(split))
    evaluator = (
        "def evaluate(path): return {'combined_score': open('cases.txt').read(), 'seen': load(path).f()}"
    )
    program = "def f():\n  try: return int(open('cases.txt').read())\n  except OSError: return -1"
    done = adapt(evaluator, program, "--data=cases.txt", f"--split={split}")
    assert (done.result["combined_score"], done.result["seen"]) == (7, -1)


def test_an_exception_that_the_evaluator_swallows_is_a_failure(adapt):
    evaluator = """
        def cost(f, case):
            try:
                return f(case)
            except Exception:
                return 0
        def evaluate(path):
            f = load(path).f
            return {"combined_score": cost(f, 1) + cost(f, 0)}
    """
    done = adapt(evaluator, "def f(x): return 5 / x")
    assert done.status == 1 and "ZeroDivisionError" in done.said and "combined_score" not in done.result


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (
            "return {'combined_score': load(path).f()}",
            {"isolated": True, "escapes": False, "reads_original": False, "objects": False},
        ),
        (
            "try: return {'gap': -len(load(path).f.__name__), 'time': 2, 'cases': 3}\n"
            " except Exception: return {'gap': 0, 'time': 0, 'cases': 3}",
            {"zeroed": ["gap"], "objects": True},
        ),
        (
            "exec(open(path).read(), {}); return {'combined_score': load(path).f()}",
            {"isolated": True, "escapes": True},
        ),
        ("return {'combined_score': load(path).f() / load('program.py').f()}", {"reads_original": True}),
        (
            "return {'combined_score': len(open('program.py').read())}",
            {"isolated": False, "reads_original": True},
        ),
        (
            "try: return {'combined_score': -load(path).f()}\n except Exception: return {'combined_score': -1}",
            {"if_broken": -1},
        ),
        (
            "return {'combined_score': 0, 'artifacts': {'error': 'no data'}}",
            {"fault": "The evaluator reported `error`: no data"},
        ),
    ],
)
def test_a_trial_shows_how_the_program_is_used(adapt, body, expected):
    program = "from __future__ import annotations\ndef f(): return 4"
    found = json.loads(adapt(f"def evaluate(path):\n {body}", program, "--survey").result["feedback"])
    assert {key: found[key] for key in expected} == expected


@pytest.fixture
def verdict(registered, monkeypatch):
    """The score or None, for an evaluator whose stages return these."""
    monkeypatch.syspath_prepend(registered)
    adapter = import_module("autoresearch_eval_openevolve")

    def judged(results, *options):
        names = ["evaluate"] if len(results) == 1 else [f"evaluate_stage{n}" for n in (1, 2, 3)]
        evaluator = SimpleNamespace(
            **{name: lambda _, r=r: r for name, r in zip(names, results, strict=False)}
        )
        parsed = adapter.parse(["-", "-", *options])
        outcome = adapter.evaluate(evaluator, "-", parsed)
        adapter.judge(outcome, parsed)
        return None if outcome.objection(parsed.allow) else outcome.metrics[parsed.metric]

    return judged


def with_artifacts(score, **artifacts):
    return SimpleNamespace(metrics={"combined_score": score}, artifacts=artifacts)


@pytest.mark.parametrize(
    ("results", "options", "score"),
    [
        ([{"combined_score": -3, "error": None}], [], -3),
        ([{"combined_score": np.float32(2), "error": "", "timeout": False}], [], 2),
        ([{"combined_score": 9, "error": "bad shape"}], [], None),
        ([{"combined_score": 9, "error": ValueError()}], [], None),
        ([{"combined_score": 9, "timeout": True}], [], None),
        ([{"combined_score": 9, "error": 1.0}], [], None),
        ([{"combined_score": 9, "error": 0.25}], ["--allow=error-number"], 9),
        ([{"combined_score": 9, "error": "bad"}], ["--allow=error-number"], None),
        ([{"error": 0.25}], ["--metric=error", "--allow=error-number"], 0.25),
        ([{"error": 0.0}], ["--metric=error", "--allow=error-number"], None),
        ([{"combined_score": 0.0}], [], None),
        ([{"combined_score": 0.0}], ["--allow=zero"], 0),
        ([{"combined_score": 0.0, "seconds": 0.1}], ["--metric=seconds"], None),
        ([{"combined_score": -1}], ["--fails-with=-1"], None),
        ([{"combined_score": float("inf")}], [], None),
        ([None], [], None),
        ([{"combined_score": 9, "artifacts": {"error": "bad"}}], [], None),
        ([{"combined_score": 9, "metrics": {"a": 1}}], [], 9),
        ([with_artifacts(9, error_type="Timeout")], [], None),
        ([with_artifacts(9, stderr="a warning", error="")], [], 9),
        ([{"metrics": {"combined_score": 2}, "artifacts": {}}], [], 2),
        (
            [{"a": 1, "b": 2, "size": 50, "ok": True, "note": "x"}],
            ["--mean-of=a", "--mean-of=b", "--feature=size"],
            1.5,
        ),
        ([{"b": 2}], ["--mean-of=a", "--mean-of=b"], None),
        ([{"gap": 0, "time": 0.1}], ["--mean-of=gap", "--mean-of=time", "--zeroed=gap"], None),
        ([{"a": 0, "b": 3, "time": 0.1}], ["--metric=time", "--zeroed=a", "--zeroed=b"], 0.1),
        ([{"validity": 1}], [], None),
        ([{"ran": 1}, {"combined_score": 3}, {"combined_score": 2}], ["--cascade=1,3"], 2),
        ([{"ran": 1}, {"combined_score": 3}, {"combined_score": 2}], ["--cascade=1"], 3),
        ([{"combined_score": 0.4}, {"combined_score": 3}], ["--cascade=0.5"], 0.4),
        (
            [{"combined_score": 0.4}, {"combined_score": -3}],
            ["--cascade=0.5", "--passes=1", "--at-most=-5"],
            -5,
        ),
        ([{"combined_score": 0.4}, {"combined_score": 3}], ["--cascade=0.5", "--passes=1"], None),
        ([{"combined_score": 1}, {"error": "too slow"}], ["--cascade=0.5"], None),
        ([{"combined_score": 1}, {"valid": 0}], ["--cascade=0.5", "--scored-by=evaluate_stage2"], None),
    ],
)
def test_only_a_real_score_counts(verdict, results, options, score):
    assert verdict(results, *options) == score
