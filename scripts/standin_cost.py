"""What isolation adds to a call from an imported evaluator: `python scripts/standin_cost.py`."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from autoresearch.evaluation import sources

PROGRAM = "def echo(value): return value\ndef call(f): return f(1)\n"
EVALUATOR = """
import importlib.util, statistics, time, numpy

def microseconds(f, argument, count):
    def once():
        start = time.perf_counter()
        f(argument)
        return time.perf_counter() - start
    return round(1e6 * statistics.median(once() for _ in range(count)), 1)

def evaluate(path):
    def load(_):
        spec = importlib.util.spec_from_file_location("program", path)
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module
    program = load(None)
    return {
        "combined_score": 1,
        "load": microseconds(load, None, 9),
        "a number": microseconds(program.echo, 1, 2000),
        "an array of 1 MB": microseconds(program.echo, numpy.zeros(125_000), 100),
        "with a callback": microseconds(program.call, lambda x: x, 1000),
    }
"""


def main() -> None:
    adapter = "autoresearch_eval_openevolve.py"
    with tempfile.TemporaryDirectory() as own, tempfile.TemporaryDirectory() as task:
        for name, path in {sources.HELPER: sources.helper(), **sources.adapters([adapter])}.items():
            shutil.copyfile(path, Path(own, Path(name).name))
        Path(task, "program.py").write_text(PROGRAM)
        Path(task, "evaluator.py").write_text(EVALUATOR)
        with tempfile.TemporaryDirectory() as temp:
            command = [sys.executable, f"{own}/{adapter}", "evaluator.py", "program.py"]
            print("Median microseconds:", flush=True)
            subprocess.run(command, cwd=task, env=os.environ | {"TMPDIR": temp}, check=True)


if __name__ == "__main__":
    main()
