"""A stand-in for an agent's state folder, which lasts for one job.

Opening the real folder would let a proposer leave hooks and instructions for the verifier and for the user's
own sessions, and no list of such places stays complete. So it gets a new folder, with the user's settings in
it, and only its login leads back.
"""

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from autoresearch import files
from autoresearch.process.sandbox.access import Access
from autoresearch.proposers.agent import logins, presets
from autoresearch.proposers.agent.presets import Home
from autoresearch.proposers.protocol import Assignment


def expand(path: str, env: Mapping[str, str]) -> Path:
    """One that is not absolute is taken to be in the user's home."""
    return Path(
        env.get("HOME") or Path.home(), path.removeprefix("~").lstrip("/") if path[0] == "~" else path
    )


def _root(home: Home, env: Mapping[str, str]) -> Path:
    moved = env.get(home.variable)
    return Path(moved).absolute() if moved and moved[0] != "~" else expand(moved or home.default, env)


@contextmanager
def lend(homes: Sequence[Home], assignment: Assignment) -> Iterator[tuple[dict[str, str], Access]]:
    """The variables that name the stand-ins, and what the job needs of the sandbox."""
    if not assignment.sandboxed:
        yield {}, Access()
        return
    env, moved = assignment.env, {}
    with ExitStack() as afterwards:
        for home in homes:
            stand_in = assignment.scratch / home.variable.lower()
            afterwards.callback(files.remove, stand_in)  # settings can hold keys
            _furnish(home, env, stand_in)
            moved[home.variable] = str(stand_in)
            for name in home.login:
                with suppress(OSError):
                    if (real := _root(home, env) / home.inner / name).is_file():
                        afterwards.enter_context(logins.shared(real, stand_in / home.inner / name))
        yield moved, Access(hidden=list(_transcripts(env)))


def _furnish(home: Home, env: Mapping[str, str], stand_in: Path) -> None:
    root, own = _root(home, env), stand_in / home.inner
    own.mkdir(parents=True, mode=0o700)
    if home.inner:  # the programs that the agent starts see the variable too
        with suppress(OSError):
            for other in root.iterdir():
                if other.name != home.inner:
                    (stand_in / other.name).symlink_to(other)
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
    """Of every agent, since the user may have shown held-out data to any of them."""
    for preset in presets.every().values():
        for home in preset.home:
            for pattern in home.transcripts:
                yield from map(os.path.realpath, (_root(home, env) / home.inner).glob(pattern))
