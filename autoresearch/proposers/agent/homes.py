"""An agent's state folders: where the user's are, and the temporary one that each sandboxed job gets.

Opening the real folder would let a proposer leave hooks and instructions for the verifier and for the user's
own sessions, and no list of such places stays complete. So a job gets a new folder, with the user's settings in
it, and only a renewed login is copied back.
"""

import glob
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import product
from pathlib import Path

from autoresearch.process.access import Access
from autoresearch.proposers.agent import keeper, presets
from autoresearch.proposers.agent.presets import Home
from autoresearch.proposers.protocol import Assignment
from autoresearch.util import files


def expand(path: str, env: Mapping[str, str]) -> Path:
    """A relative path is taken to be in the user's home."""
    return Path(
        env.get("HOME") or Path.home(), path.removeprefix("~").lstrip("/") if path[0] == "~" else path
    )


def _root(home: Home, env: Mapping[str, str]) -> Path:
    moved = env.get(home.variable)
    return Path(moved).absolute() if moved and moved[0] != "~" else expand(moved or home.default, env)


def _login_folder(home: Home, env: Mapping[str, str]) -> Path:
    if home.login_variable in env:  # even if it is empty
        return expand(env[home.login_variable] or home.default, env)
    return _root(home, env) / home.inner


def locate(path: str, homes: Sequence[Home], env: Mapping[str, str]) -> Path:
    """The user's own file for a path that starts with ~/, or with the $VARIABLE/ of one of `homes`."""
    start, _, name = path.partition("/")
    for home in homes:
        if start == f"${home.variable}":
            for beside in home.beside:
                if Path(beside).name == name and not env.get(home.variable):
                    return expand(beside, env)
            return (_login_folder(home, env) if name in home.login else _root(home, env) / home.inner) / name
    return expand(path, env)


def store_globs(env: Mapping[str, str]) -> list[str]:
    """Every agent's files that hold a login or can hold a key: where `env` moves them, and in the usual place."""
    found: set[str] = set()
    for preset in presets.every().values():
        found |= {_literal(expand(path, env)) for path in preset.billing.readable}
        for home, each in product(preset.home, (env, {"HOME": env.get("HOME", "")})):
            found |= {_literal(_login_folder(home, each) / name) for name in home.login}
            found |= {f"{_literal(_root(home, each) / home.inner)}/{pattern}" for pattern in home.secrets}
            found |= {_literal(expand(path, each)) + end for path in home.beside for end in ("", ".backup*")}
    return sorted(found)


def stores(env: Mapping[str, str]) -> list[str]:
    """The real paths of those that exist."""
    paths = (path for pattern in store_globs(env) for path in glob.glob(pattern, include_hidden=True))
    return sorted({os.path.realpath(path) for path in paths if os.path.exists(path)})


def _literal(path: Path) -> str:
    return glob.escape(str(path))


@contextmanager
def for_job(
    homes: Sequence[Home], assignment: Assignment, entry: str | None
) -> Iterator[tuple[dict[str, str], Access, keeper.LoginResult]]:
    """Yields the variables that name the temporary folders, what the sandbox must hide, and the login's result.

    `entry` is the account in the login file that the job will use.
    """
    env, moved, logins = assignment.env, {}, []
    with ExitStack() as cleanup:
        for home in homes:
            temporary = assignment.scratch / home.variable.lower()
            if assignment.sandboxed:
                cleanup.callback(files.remove, temporary)  # settings can hold keys
                _fill(home, env, temporary)
                moved[home.variable] = str(temporary)
                if home.login_variable in env:
                    moved[home.login_variable] = str(temporary / home.inner)
            for name in home.login:
                if os.path.isfile(real := _login_folder(home, env) / name):
                    copy = str(temporary / home.inner / name) if assignment.sandboxed else None
                    used = entry if name == home.login[0] else None
                    logins.append(keeper.LoginSpec(str(real), copy, used, home.reusable, home.lock))
        result = cleanup.enter_context(keeper.running(logins, assignment.poll))
        yield moved, Access(hidden=list(_transcripts(env)) if assignment.sandboxed else []), result


def _fill(home: Home, env: Mapping[str, str], temporary: Path) -> None:
    """Copy the user's settings files, and link their settings folders."""
    root, own = _root(home, env), temporary / home.inner
    own.mkdir(parents=True, mode=0o700)
    if home.inner:  # the programs that the agent starts see the variable too
        with suppress(OSError):
            for other in root.iterdir():
                if other.name != home.inner:
                    (temporary / other.name).symlink_to(other)
    found = {path for pattern in home.settings for path in (root / home.inner).glob(pattern)}
    found |= {expand(path, env) for path in home.beside if not env.get(home.variable)}
    for path in found:
        with suppress(OSError):
            if path.is_dir():
                (own / path.name).symlink_to(path)
            elif path.is_file():  # agents rewrite these as they start
                shutil.copyfile(path, own / path.name)
                (own / path.name).chmod(path.stat().st_mode & 0o700 | 0o600)


def _transcripts(env: Mapping[str, str]) -> Iterator[str]:
    """Every agent's transcripts, since the user may have shown held-out data to any of them."""
    for preset in presets.every().values():
        for home in preset.home:
            for pattern in home.transcripts:
                yield from map(os.path.realpath, (_root(home, env) / home.inner).glob(pattern))
