"""Build an agent's job from its preset, and clean up what the agent leaves in the worktree."""

import json
import math
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase

from autoresearch.config import objective
from autoresearch.process.job import Job
from autoresearch.proposers.agent import presets
from autoresearch.proposers.agent.presets import Preset, When
from autoresearch.proposers.protocol import Assignment
from autoresearch.proposers.run_view import RunView
from autoresearch.util import files

_FILES, _BYTES = 50, 200_000  # for an agent that is handed the files to edit


def job(name: str, preset: Preset, settings: objective.Program, assignment: Assignment) -> Job:
    scratch, try_command = assignment.scratch, assignment.env.get("AUTORESEARCH_TRY", "")
    applies: dict[When, bool] = {
        "always": True,
        "model": bool(settings.model),
        "sandboxed": assignment.sandboxed,
        "unsandboxed": not assignment.sandboxed,
        "trying": bool(try_command),
        "trying_unsandboxed": bool(try_command) and not assignment.sandboxed,
        "proposing": not assignment.reviewing,
        "reviewing": assignment.reviewing,
    }
    parts = [part for when, part in preset.when.items() if applies[when]]
    brief = scratch / "brief.md"
    history = os.path.dirname(assignment.env.get("AUTORESEARCH_HISTORY", brief))  # a reviewer gets none
    values = {
        "history": history,
        "history_files": f"{history}/*",
        "scratch": str(scratch),
        "worktree": str(assignment.worktree),
        "brief_file": str(brief),
        "transcripts": str(scratch / "transcripts"),
        "model": settings.model or "",
        "seconds": str(math.ceil(settings.timeout)),
        "try": shlex.quote(try_command),
    }

    def fill(template: str) -> str:
        """{name}, {name:json} or {$VARIABLE}. What is filled in is not searched again."""

        def value(match: re.Match[str]) -> str:
            found = env[match[1][1:]] if match[1][0] == "$" else values[match[1]]
            return _quoted(found) if match[2] else found

        return re.sub(r"\{(\$?\w+)(:json)?\}", value, template)

    sessions = [pattern for each in presets.every().values() for pattern in each.session]
    env = {
        variable: value
        for variable, value in assignment.env.items()
        if not any(fnmatchcase(variable, pattern) for pattern in sessions)
    }
    for part in parts:
        env = {variable: fill(value) for variable, value in part.defaults.items()} | env
        env |= {variable: fill(value) for variable, value in part.env.items()}

    values["brief"] = assignment.brief + "".join(f"\n{fill(part.note)}\n" for part in parts if part.note)
    brief.write_text(values["brief"], encoding="utf-8")
    argv = [name]
    for part in parts:
        for file, template in part.files.items():
            (scratch / file).write_text(fill(template), encoding="utf-8")
        for word in part.args:
            if "{each_file}" in word:
                argv += [word.replace("{each_file}", path) for path in _small_files(assignment.run)]
            else:
                argv.append(fill(word))
    return Job(
        argv=[*argv, *settings.args, *map(fill, preset.last_args)],
        cwd=str(assignment.worktree),
        env=env | {"AUTORESEARCH_ATTEMPT": str(assignment.run.attempt), "AUTORESEARCH_BRIEF": str(brief)},
        timeout=settings.timeout,
        stdin=str(brief) if preset.stdin else None,
    )


def _quoted(words: str) -> str:
    """A string in JSON and YAML alike. YAML has no surrogate pairs, and forbids or folds some characters."""
    raw = json.dumps(words, ensure_ascii=False)
    return re.sub("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]", lambda odd: f"\\u{ord(odd[0]):04x}", raw)


def _small_files(run: RunView) -> Iterator[str]:
    room = _BYTES
    for path in run.editable[:_FILES]:
        content = run.read(path) if run.size(path) <= room else b"\0"
        if len(content) <= room and b"\0" not in content:
            room -= len(content)
            yield path


def clean_up(patterns: Sequence[str], assignment: Assignment) -> None:
    """Undo what an agent writes to a project unasked, which would get the candidate refused."""
    run, root = assignment.run, assignment.worktree.resolve()
    for pattern in patterns:
        with suppress(OSError):
            for path in list(root.glob(pattern)):
                name = str(path.relative_to(root))
                if path.resolve() != path or name in run.editable:  # never through a symlink
                    continue
                if not any(files.within(each, name) for each in run.paths):
                    files.remove(path)
                elif name in run.paths and path.is_file() and path.read_bytes() != run.read(name):
                    mode = path.stat().st_mode
                    path.unlink()  # it may be a hard link
                    path.write_bytes(run.read(name))
                    path.chmod(mode & 0o777)
