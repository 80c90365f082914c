"""Does the evaluator really run the candidate? Break the mutable files, and see whether it notices."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from autoresearch.check.noise import Repeats
from autoresearch.check.trial import Trial
from autoresearch.evaluation import python
from autoresearch.search.preflight import Finding
from autoresearch.search.preflight.clues import (
    FILES_SEARCHED,
    is_code,
    judge_texts,
    looks_like_judge,
    mentions,
    named_in_commands,
)
from autoresearch.util.text import listing
from autoresearch.util.units import show_score
from autoresearch.util.values import SYMLINK, Node

_BROKEN = b"\n)]}: broken on purpose by autoresearch check ([{ '\n"
_COMPILED = {".rs", ".c", ".cc", ".cpp", ".h", ".hpp", ".cu", ".go", ".java", ".kt", ".pyx", ".zig"}


def probe(trial: Trial, repeats: Repeats) -> Iterator[Finding]:
    files = [path for path in trial.editable if trial.nodes[path].mode != SYMLINK]
    # A broken benchmark script or build file would fail whether or not the code under test is read.
    subjects = [path for path in files if not looks_like_judge(path)] or files
    named = named_in_commands(trial.evaluator, subjects)
    inner = [
        path for path in subjects if is_code(path) and path not in named and Path(path).name != "setup.py"
    ]
    if not subjects:
        return
    probes = [subjects, inner]
    if trial.evaluator.cache:  # a build may notice one kind of file and not another
        suffixes = sorted({Path(path).suffix for path in inner} & _COMPILED)
        probes += [[path for path in inner if path.endswith(suffix)] for suffix in suffixes]
    for paths in [paths for number, paths in enumerate(probes) if paths and paths not in probes[:number]]:
        if (score := _survives(trial, repeats, paths, warm=True)) is None:
            continue
        broken = f"With {listing(paths)} broken on purpose, the score is"
        if repeats.noise is None and score != repeats.same_seed[0]:
            scores = f"{show_score(score)}, against {show_score(repeats.same_seed[0])}"
            yield Finding(
                "candidate", "warning", f"{broken} {scores}. If that is mere noise, they are not read."
            )
        else:
            yield Finding(
                "candidate",
                "problem" if paths is subjects else "warning",
                f"{broken} still {show_score(score)}, so edits there would not be measured. "
                + _cause(trial, repeats, paths),
            )
        return
    message = "The evaluator runs the candidate: the score does not survive breaking the mutable files."
    yield Finding("candidate", "ok", message)


def _survives(trial: Trial, repeats: Repeats, paths: list[str], *, warm: bool) -> float | None:
    blob = trial.store.write(_BROKEN)
    tree = trial.store.edit(
        trial.state.start.tree, {path: Node(trial.nodes[path].mode, blob) for path in paths}
    )
    # The checks and the build may well read the candidate while the command runs something else.
    result = trial.evaluate(tree, warm=warm, bench=trial.varied(checks=[]))
    if result.reason == "setup":
        result = trial.evaluate(tree, warm=False, bench=trial.varied(checks=[], setup=[]))
    return None if result.score is None or repeats.rules_out(result.score) else result.score


def _cause(trial: Trial, repeats: Repeats, paths: list[str]) -> str:
    evaluator, root = trial.evaluator, trial.repository.root
    if evaluator.cache and _survives(trial, repeats, paths, warm=False) is None:
        return (
            "That happens only with `cache`: the build does not see that these files changed, and reuses "
            "the parent's output. Mend its dependencies, or remove `cache`."
        )
    if places := _mentions_of_checkout(trial):
        return (
            f"The path of your checkout, {root}, stands in {listing(places)}, so that is what runs. "
            "Use paths relative to the working folder."
        )
    environment = trial.bench.registration.environment | evaluator.env
    if any(path.endswith(".py") for path in paths):
        if re.search(
            r"python[\d.}]*( -\w+)* -\w*[IE]", "\n".join(judge_texts(trial.bench.registration).values())
        ):
            return "Python's -I and -E make an editable install import your checkout. Drop that flag."
        if any("PYTHONPATH=" in text for text in judge_texts(trial.bench.registration).values()):
            return "A script replaces PYTHONPATH, which leads to the candidate. Add to $PYTHONPATH instead."
        if installed := _installed_copy(trial, paths, environment):
            return (
                f"Python imports the installed copy in {installed}. Install the project in editable mode "
                "(`pip install -e .`), or set PYTHONPATH to its folder in the evaluator's `env`."
            )
    if not evaluator.setup and any(Path(path).suffix in _COMPILED for path in paths):
        return (
            "They need compiling, and the evaluator has no `setup`. Build there, and do not `link` the build."
        )
    programs = [
        entry for entry in environment.get("PATH", "").split(os.pathsep) if entry.startswith(f"{root}/")
    ]
    if programs := [entry for entry in programs if not python.is_virtual_environment(Path(entry).parent)]:
        return f"PATH leads into your checkout ({programs[0]}). Call the program by a relative path."
    return (
        "The evaluator does not seem to read them. Check `mutable`; otherwise look for an editable install "
        "or a path that leads back to your checkout, or for a build or a cached result under a `link`."
    )


def _mentions_of_checkout(trial: Trial) -> list[str]:
    texts = judge_texts(trial.bench.registration)
    searched = [path for path in trial.nodes if is_code(path) or trial.nodes[path].mode == SYMLINK]
    for path in searched[:FILES_SEARCHED]:
        texts[path] = os.fsdecode(trial.store.read(trial.nodes[path].id))
    return mentions(trial.repository.root, texts, trial.evaluator)


def _installed_copy(trial: Trial, paths: list[str], environment: dict[str, str]) -> Path | None:
    folders = [*python.site_folders(trial.evaluator, environment)]
    for link in trial.bench.worktree.links.values():
        folders += link.glob("lib/python3*/site-packages")
    for path in [Path(path) for path in paths if path.endswith(".py")][:20]:
        for tail in (Path(*path.parts[start:]) for start in range(len(path.parts))):
            if found := next((folder for folder in folders if (folder / tail).is_file()), None):
                return found
    return None
