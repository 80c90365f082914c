"""Optuna and OpenEvolve on the benchmark's toy task, each with the toy's own evaluator command.

Both write a candidate to src/value, run the evaluator there, and note the time. Their pace is the time
from evaluation to evaluation, so that their start does not count either.
"""

import itertools
import json
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from benchmark_toy import START, Toy

PACKAGES = {"optuna": "5.1.0", "openevolve": "0.4.1"}

SCORING = """\
import os, pathlib, subprocess, time

def score(candidate):
    pathlib.Path("src/value").write_text(candidate + "\\n")
    printed = subprocess.check_output(["sh", os.environ["EVALUATOR"]], text=True)
    with open("times", "a") as times:
        print(time.time(), file=times)
    return float(printed.split()[1])

def evaluate(path):
    return {"combined_score": -score(pathlib.Path(path).read_text())}
"""
STUDY = """\
import sys, optuna, scoring

sampler = getattr(optuna.samplers, sys.argv[1])(seed=0)
study = optuna.create_study(storage="sqlite:///study.db", sampler=sampler)
study.optimize(lambda trial: scoring.score(str(trial.suggest_int("value", 0, 10**7))), int(sys.argv[2]))
"""


class Rivals:
    def __init__(self, toy: Toy, venv: Path) -> None:
        self._toy, self._python = toy, str(venv / "bin/python")
        if not venv.exists():
            pins = [f"{name}=={version}" for name, version in PACKAGES.items()]
            subprocess.run([sys.executable, "-m", "venv", venv], check=True)
            self._call(toy.root, "-m", "pip", "install", *pins)

    def optuna_pace(self, sampler: str, attempts: int) -> float:
        """With SQLite storage."""
        folder = self._prepare()
        self._call(folder, "-c", STUDY, sampler, str(attempts + 1))
        return _pace(folder, attempts)

    def openevolve_pace(self, attempts: int) -> float:
        """With whole rewrites by a model on loopback that answers at once, and otherwise its defaults."""
        folder = self._prepare()
        (folder / "start.txt").write_text(f"{START} 0\n")
        with _model() as address:
            settings = {
                "llm": {"api_base": address, "api_key": "none", "primary_model": "mock"},
                "diff_based_evolution": False,
                "language": "text",
                "evaluator": {"cascade_evaluation": False},
            }
            (folder / "config.yaml").write_text(json.dumps(settings))
            options = "--config", "config.yaml", "--iterations", str(attempts + 1)
            self._call(folder, "-m", "openevolve.cli", "start.txt", "scoring.py", *options)
        return _pace(folder, attempts)

    def _prepare(self) -> Path:
        folder = Path(tempfile.mkdtemp(dir=self._toy.root))
        (folder / "src").mkdir()
        (folder / "scoring.py").write_text(SCORING)
        return folder

    def _call(self, folder: Path, *arguments: str) -> None:
        env = self._toy.env | {"EVALUATOR": str(self._toy.evaluator)}
        done = subprocess.run([self._python, *arguments], cwd=folder, env=env, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"A rival failed:\n{done.stderr[-2000:]}")


def _pace(folder: Path, attempts: int) -> float:
    times = [float(line) for line in (folder / "times").read_text().split()]
    if len(times) <= attempts:
        sys.exit(f"A rival evaluated only {len(times)} of its {attempts + 1} candidates.")
    return (times[-1] - times[-1 - attempts]) / attempts


@contextmanager
def _model() -> Iterator[str]:
    """A chat server whose every answer is a new candidate. One in twenty is a gain."""
    numbers = itertools.count(1)

    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["Content-Length"]))
            n = next(numbers)
            message = {"role": "assistant", "content": f"```text\n{START + (n if n % 20 else -n)} {n}\n```"}
            body = json.dumps(
                {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}
            ).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
