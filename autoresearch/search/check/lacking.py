"""What does the user's checkout or shell have that a fresh worktree lacks? Found by trying."""

import itertools
import json
import os
import re
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from autoresearch import files
from autoresearch.evaluation import python
from autoresearch.evaluation.results import Result
from autoresearch.git.ignore import LITTER
from autoresearch.search.check.trial import Trial
from autoresearch.search.preflight import Finding, judge_texts
from autoresearch.spec import limits, text

_COPY_BYTES, _COPY_FILES, _PATHS = 200 * limits.MIB, 20_000, 200
_REGISTERED = ("PATH", "HOME", "LANG")
_NEVER_PASSED = re.compile(r"AUTORESEARCH_.*|GIT_.*|PWD|OLDPWD|TMPDIR|SHLVL|_|.*\W.*|\d.*")


class _Lack(NamedTuple):
    name: str
    is_path: bool


def explain(trial: Trial, failed: Result) -> Iterator[Finding]:
    clues = "\n".join([text.decode(failed.log), *judge_texts(trial.bench.registration).values()])
    lacks = [*_paths(trial), *_variables(trial)]
    named = [
        lack for lack in lacks if re.search(rf"(?<![\w.-]){re.escape(Path(lack.name).name)}(?![\w-])", clues)
    ]
    paths = [lack.name for lack in sorted(lacks, key=lambda lack: lack not in named) if lack.is_path]
    stand_ins = _stand_ins(trial, paths[:_PATHS])
    slowest = failed.seconds

    def scores(given: list[_Lack]) -> bool:
        nonlocal slowest
        links = {lack.name: stand_ins[lack.name] for lack in given if lack.is_path}
        passed = [*trial.evaluator.pass_env, *(lack.name for lack in given if not lack.is_path)]
        # The shell's own variables may lead into the checkout, which must stay as it is.
        env = {"PYTHONDONTWRITEBYTECODE": "1"} | trial.evaluator.env
        result = trial.evaluate(bench=trial.varied(links, pass_env=passed, env=env))
        slowest = max(slowest, result.seconds)
        return result.score is not None

    def available(some: list[_Lack]) -> list[_Lack]:
        return [lack for lack in some if not lack.is_path or lack.name in stand_ins]

    enough = next((some for some in (available(named), available(lacks)) if some and scores(some)), None)
    if enough is None:
        if untried := [lack for lack in named if lack.is_path and lack.name not in stand_ins]:
            yield from _advise(trial, untried, "may need")
        elif paths and (untried := [_Lack(path, True) for path in paths if path not in stand_ins]):
            yield from _advise(trial, untried[:10], "may need")
        else:
            message = "Your checkout's untracked files and your shell's variables do not mend it."
            yield Finding("baseline", "note", message)
        return
    # Drop what is not needed, in ever smaller pieces, while there is time.
    size = len(enough)
    while size > 1 and trial.affords(slowest):
        size = (size + 1) // 2
        for piece in [enough[start : start + size] for start in range(0, len(enough), size)]:
            rest = [lack for lack in enough if lack not in piece]
            if rest and trial.affords(slowest) and scores(rest):
                enough = rest
    yield from _advise(
        trial, enough, "needs" if len(enough) == 1 or trial.affords(slowest) else "needs some of"
    )


def _paths(trial: Trial) -> list[_Lack]:
    own = trial.evaluator.untracked
    return [
        _Lack(path, True)
        for path in trial.repository.untracked()
        if LITTER.isdisjoint(path.split("/"))
        and not any(files.within(path, each) or files.within(each, path) for each in own)
    ]


def _variables(trial: Trial) -> list[_Lack]:
    registered = trial.bench.registration.environment
    return [
        _Lack(name, False)
        for name, value in sorted(os.environ.items())
        if registered.get(name) != value
        and name not in (*trial.evaluator.env, *trial.evaluator.pass_env)
        and not _NEVER_PASSED.fullmatch(name)
    ]


def _stand_ins(trial: Trial, paths: list[str]) -> dict[str, Path]:
    """Copies, because the evaluator may write there. What is too large to copy is not tried."""
    stand_ins, room = {}, _COPY_BYTES
    for number, path in enumerate(paths):
        source, copy = trial.repository.root / path, trial.folder.path / f"lent{number}"
        if python.is_virtual_environment(source):
            if not {"sync", "venv", "install"} & set(" ".join(trial.evaluator.words).split()):
                stand_ins[path] = source  # shielded, as it is in a run
            continue
        try:
            found = [status for _, status in itertools.islice(files.walk(source), _COPY_FILES + 1)]
            size = sum(status.st_size for status in (*found, source.stat()))
            if (
                size <= room
                and len(found) <= _COPY_FILES
                and not any(stat.S_ISFIFO(s.st_mode) for s in found)
            ):
                shutil.copytree(source, copy, symlinks=True) if source.is_dir() else shutil.copy2(
                    source, copy
                )
                stand_ins[path], room = copy, room - size
        except OSError:
            continue
    return stand_ins


def _advise(trial: Trial, lacks: list[_Lack], verb: str) -> Iterator[Finding]:
    def setting(key: str, names: list[str]) -> str:
        line = json.dumps([*getattr(trial.evaluator, key), *names], ensure_ascii=False)
        return f"put this in the evaluator, and register it again:\n  {key} = {line}"

    if paths := [lack.name for lack in lacks if lack.is_path]:
        yield Finding(
            "link",
            "problem",
            f"It {verb} {text.listing(paths)} from your checkout, which git does not track. "
            f"Commit what is source; for the rest {setting('link', paths)}",
        )
    variables = [lack.name for lack in lacks if not lack.is_path]
    if passed := [name for name in variables if name not in _REGISTERED]:
        yield Finding(
            "environment",
            "problem",
            f"It {verb} {text.listing(passed)} from your shell, and its environment is closed. "
            f"Set `env`, or {setting('pass_env', passed)}",
        )
    if stale := [name for name in variables if name in _REGISTERED]:
        yield Finding(
            "environment",
            "problem",
            f"It {verb} today's {text.listing(stale)}, which has changed since the evaluator was registered. "
            "Add it again with `autoresearch evaluator add --refresh`.",
        )
