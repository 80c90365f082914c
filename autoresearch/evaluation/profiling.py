"""Spells out `{profiler}` in the evaluator's `profile`."""

import shutil
import sys
from pathlib import Path

from autoresearch.config.evaluator import PROFILER, Evaluator
from autoresearch.git.worktree import Worktree


def expand(command: list[str], evaluator: Evaluator, worktree: Worktree) -> list[str]:
    """Alone, it profiles the evaluator's own command."""
    if command[0] != PROFILER:
        return command
    script = worktree.folder.absolute() / "profiler/sitecustomize.py"
    script.parent.mkdir(exist_ok=True)
    shutil.copyfile(Path(__file__).with_name("profiler.py"), script)
    return [
        sys.executable,
        "-I",
        "-S",
        str(script),
        str(worktree.path),
        "{dir}",
        *(command[1:] or evaluator.command),
    ]
