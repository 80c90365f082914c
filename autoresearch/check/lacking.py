"""What does the user's checkout or shell have that a fresh worktree lacks? Found by trying."""

import itertools
import json
import os
import re
import shutil
import stat
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from autoresearch.check.trial import Trial
from autoresearch.config import credentials
from autoresearch.evaluation import pins, python
from autoresearch.evaluation.credentials import Credentials
from autoresearch.evaluation.pins import Pinned
from autoresearch.evaluation.results import Result
from autoresearch.git.ignore import LITTER
from autoresearch.search.preflight import Finding
from autoresearch.search.preflight.clues import judge_texts, names
from autoresearch.util import files, text
from autoresearch.util.limits import MIB

_COPY_BYTES, _COPY_FILES, _PATHS = 200 * MIB, 20_000, 200
_REGISTERED = ("PATH", "HOME", "LANG")
_NEVER_PASSED = re.compile(r"AUTORESEARCH_.*|GIT_.*|PWD|OLDPWD|TMPDIR|SHLVL|_|.*\W.*|\d.*")
_LEADS_TO_ENVIRONMENT = re.compile(r"PATH|VIRTUAL_ENV|CONDA_.*|UV_.*|PIP_.*")


class _Lack(NamedTuple):
    name: str
    is_path: bool


def explain(trial: Trial, failed: Result) -> Iterator[Finding]:
    clues = "\n".join([text.decode(failed.log), *judge_texts(trial.bench.registration).values()])
    stores = _stores(trial)
    groups, cautious = _paths(trial, stores), _may_install(trial)
    lacks = [*(_Lack(name, True) for name in groups), *_variables(trial, cautious)]
    # A credential is given to no job unasked, not even to find out whether it helps.
    keys = [
        lack
        for lack in lacks
        if not lack.is_path and credentials.in_variable(lack.name, os.environ[lack.name])
    ]
    lacks = [lack for lack in lacks if lack not in keys]
    named = [lack for lack in lacks if names(clues, Path(lack.name).name)]
    paths = [lack.name for lack in sorted(lacks, key=lambda lack: lack not in named) if lack.is_path]
    stand_ins = _stand_ins(trial, paths[:_PATHS], cautious, stores)
    guards = {
        name: Pinned({name: copy}, pins.take({name: copy}, 0), "", "") for name, copy in stand_ins.items()
    }
    slowest = failed.seconds

    def scores(given: list[_Lack]) -> bool:
        nonlocal slowest
        links = {
            path: stand_ins[lack.name] / os.path.relpath(path, lack.name)
            for lack in given
            if lack.is_path
            for path in groups[lack.name]
        }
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
        about_credentials = list(_advise_credentials(trial, clues, keys, stores))
        yield from about_credentials
        if untried := [lack for lack in named if lack.is_path and lack.name not in stand_ins]:
            yield from _advise(trial, untried, "may need")
        elif paths and (untried := [_Lack(path, True) for path in paths if path not in stand_ins]):
            yield from _advise(trial, untried[:10], "may need")
        elif not about_credentials:
            message = "Your checkout's untracked files and your shell's variables do not mend it."
            if keys or stores:
                message += " No credential or .env was tried; `pass_env` and `readable` give it one."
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
    written = [lack for lack in enough if lack.is_path and guards[lack.name].moved()]
    for lack in written:
        yield Finding(
            "link",
            "problem",
            f"It needs {lack.name}, and writes there. Do not `link` that, or it would change your own files. "
            "If it reads there too, have it write elsewhere. "
            f"Otherwise make it in the worktree, as with\n  setup = {json.dumps([['mkdir', '-p', lack.name]])}",
        )
    enough = [lack for lack in enough if lack not in written]
    yield from _advise(
        trial, enough, "needs" if len(enough) == 1 or trial.affords(slowest) else "needs some of"
    )


def _stores(trial: Trial) -> list[str]:
    """Without a sandbox nothing is hidden, but a .env is still not to be linked in unasked."""
    confinement, root = trial.bench.confinement, trial.repository.root
    if confinement.credentials:
        return [each.path for each in confinement.hidden_credentials()]
    linked = [str(root / link) for link in trial.evaluator.link]
    return [each.path for each in Credentials([os.environ], [root]).find(linked)]


def _paths(trial: Trial, stores: list[str]) -> dict[str, list[str]]:
    """Each name that `link` could take, with the untracked paths that it stands for."""
    hidden = (os.path.relpath(path, trial.repository.root) for path in trial.hidden)
    own = [*trial.evaluator.untracked, *hidden]
    by_folder = defaultdict(list)
    for path in trial.repository.untracked():
        if files.within_any(os.path.realpath(trial.repository.root / path), stores):
            continue
        if LITTER.isdisjoint(path.split("/")) and not any(
            files.within(path, each) or files.within(each, path) for each in own
        ):
            by_folder[os.path.dirname(path)].append(path)
    grouped: dict[str, list[str]] = {}
    for folder, paths in by_folder.items():
        grouped |= {folder: paths} if folder and len(paths) > 3 else {path: [path] for path in paths}
    return grouped


def _may_install(trial: Trial) -> bool:
    """Whether the evaluator, or a script of the repository that it might call, changes an environment."""
    texts = [*judge_texts(trial.bench.registration).values()]
    mentioned = " ".join(texts).replace("make", "Makefile")
    for path, node in trial.nodes.items():
        if Path(path).name in mentioned and (Path(path).suffix in ("", ".sh") or path in mentioned):
            texts.append(os.fsdecode(trial.store.head(node.id, MIB)))
    return bool(python.installs("\n".join(texts)))


def _variables(trial: Trial, cautious: bool) -> list[_Lack]:
    registered = trial.bench.registration.environment
    return [
        _Lack(name, False)
        for name, value in sorted(os.environ.items())
        if registered.get(name) != value
        and name not in (*trial.evaluator.env, *trial.evaluator.pass_env)
        and not _NEVER_PASSED.fullmatch(name)
        and not (cautious and _LEADS_TO_ENVIRONMENT.fullmatch(name))
    ]


def _stand_ins(trial: Trial, paths: list[str], cautious: bool, stores: list[str]) -> dict[str, Path]:
    """Copies, because the evaluator may write there. What is too large to copy is not tried."""

    def hidden(folder: str, names: list[str]) -> list[str]:
        return [name for name in names if os.path.realpath(os.path.join(folder, name)) in stores]

    stand_ins, room = {}, _COPY_BYTES
    for number, path in enumerate(paths):
        source, copy = trial.repository.root / path, trial.folder.path / f"lent{number}"
        if cautious and python.is_virtual_environment(source):
            continue  # even a copy's scripts lead back to the original
        try:
            found = [status for _, status in itertools.islice(files.walk(source), _COPY_FILES + 1)]
            size = sum(status.st_size for status in (*found, source.stat()))
            if (
                size <= room
                and len(found) <= _COPY_FILES
                and not any(stat.S_ISFIFO(s.st_mode) for s in found)
            ):
                # A symlink could lead back to the user's own files; an environment's lead to its interpreter.
                keep_links = python.is_virtual_environment(source)
                if not keep_links and any(stat.S_ISLNK(status.st_mode) for status in found):
                    continue
                if source.is_dir():
                    shutil.copytree(source, copy, symlinks=True, ignore=hidden)
                else:
                    shutil.copy2(source, copy)
                stand_ins[path], room = copy, room - size
        except OSError:
            continue
    return stand_ins


def _setting(trial: Trial, **added: list[str]) -> str:
    lines = (
        f"\n  {key} = {json.dumps([*getattr(trial.evaluator, key), *more], ensure_ascii=False)}"
        for key, more in added.items()
        if more
    )
    return f"put this in the evaluator, and register it again:{''.join(lines)}"


def _advise_credentials(trial: Trial, clues: str, keys: list[_Lack], stores: list[str]) -> Iterator[Finding]:
    if named := [lack for lack in keys if names(clues, lack.name)]:
        yield from _advise(trial, named, "may need")
    root = trial.repository.root
    inside = [os.path.relpath(path, root) for path in stores if files.within(path, str(root))]
    inside = [path for path in inside if not files.within(path, ".git")]
    if paths := [path for path in inside if names(clues, Path(path).name) or "dotenv" in clues]:
        links = [path for path in paths if not files.within_any(path, [*trial.evaluator.link, *trial.nodes])]
        yield Finding(
            "link",
            "problem",
            f"It may need {text.listing(paths)}, which was not tried, since it may hold credentials. "
            "Export the variables that it needs, and list them under `pass_env`. Or, to let every candidate "
            f"read all of it, {_setting(trial, link=links, readable=[str(root / path) for path in paths])}",
        )


def _advise(trial: Trial, lacks: list[_Lack], verb: str) -> Iterator[Finding]:
    if paths := [lack.name for lack in lacks if lack.is_path]:
        yield Finding(
            "link",
            "problem",
            f"It {verb} {text.listing(paths)} from your checkout, which git does not track. "
            f"Commit what is source; for the rest {_setting(trial, link=paths)}",
        )
    variables = [lack.name for lack in lacks if not lack.is_path]
    if passed := [name for name in variables if name not in _REGISTERED]:
        yield Finding(
            "environment",
            "problem",
            f"It {verb} {text.listing(passed)} from your shell, and its environment is closed. "
            f"Set `env`, or {_setting(trial, pass_env=passed)}",
        )
    if stale := [name for name in variables if name in _REGISTERED]:
        yield Finding(
            "environment",
            "problem",
            f"It {verb} today's {text.listing(stale)}, which has changed since the evaluator was registered. "
            "Add it again with `autoresearch evaluator add --refresh`.",
        )
