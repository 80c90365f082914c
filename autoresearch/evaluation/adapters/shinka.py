"""Runs a ShinkaEvolve evaluator on a program, and passes on only what ShinkaEvolve calls public."""

from __future__ import annotations

import argparse
import json
import os
import runpy
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any


class Script:
    """evaluate.py, as an evaluator of OpenEvolve's kind, so that one set of rules judges both."""

    def __init__(self, path: str, arguments: list[str], text_feedback: bool) -> None:
        self._path, self._arguments, self._text_feedback = os.path.abspath(path), arguments, text_feedback
        sys.path.insert(0, os.path.dirname(self._path))

    def evaluate(self, program: str) -> dict[str, Any]:
        folder = tempfile.mkdtemp()  # in TMPDIR, which an isolated candidate can neither read nor write
        sys.argv = [self._path, "--program_path", program, "--results_dir", folder, *self._arguments]
        status = None
        try:
            with _silenced():
                runpy.run_path(self._path, run_name="__main__")
        except SystemExit as ending:
            status = ending.code
        return result(Path(folder), status, self._text_feedback)


def result(folder: Path, status: object, text_feedback: bool) -> dict[str, Any]:
    verdict, written = _read(folder / "correct.json"), _read(folder / "metrics.json")
    if verdict is None or written is None:
        lacking = "correct.json" if verdict is None else "metrics.json"
        ending = f" It exited with {status!r}." if status else ""
        return {"metrics": {"error": f"It wrote no JSON object to {lacking}.{ending}"}}
    public, private = (written.get(key) for key in ("public", "private"))
    metrics = {
        **(public if isinstance(public, dict) else {}),
        "combined_score": written.get("combined_score"),
    }
    errors = [
        verdict.get("error"),
        _error(written),
        verdict.get("correct") not in (True,) and "The program is not `correct`.",
        _error(private) and "It is among the private metrics, and so is not shown.",
        status and f"It exited with {status!r}.",
    ]
    if error := next(filter(None, errors), None):
        metrics["error"] = str(error)
    said = written.get("text_feedback") if text_feedback else None
    said = "\n".join(map(str, said)) if isinstance(said, list) else said
    return {"metrics": metrics, "artifacts": {"text_feedback": said or ""}}


def _error(metrics: object) -> object:
    """A number of that name is a measurement."""
    error = metrics.get("error") if isinstance(metrics, dict) else None
    return None if type(error) in (int, float) else error


def _read(path: Path) -> dict[str, Any] | None:
    try:
        found = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None
    return found if isinstance(found, dict) else None


@contextmanager
def _silenced() -> Iterator[None]:
    """Evaluators print their private metrics, and a proposer may read a log."""
    log = os.dup(2)
    with open(os.devnull, "w") as nowhere:
        for descriptor in (1, 2):
            os.dup2(nowhere.fileno(), descriptor)
    try:
        yield
    finally:
        for descriptor, stream in ((1, sys.stdout), (2, sys.stderr)):
            stream.flush()
            os.dup2(log, descriptor)
        os.close(log)


if __name__ == "__main__":
    if TYPE_CHECKING:
        from autoresearch.evaluation.adapters import openevolve
    else:
        import autoresearch_eval_openevolve as openevolve

    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--pass", dest="arguments", action="append", default=[])
    parser.add_argument("--no-text-feedback", dest="text_feedback", action="store_false")
    own, others = parser.parse_known_args()
    openevolve.main(others, lambda path: Script(path, own.arguments, own.text_feedback))
