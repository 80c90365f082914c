"""Find out what this machine can enforce, by trying it."""

import os
import shutil
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from autoresearch.errors import InputError, StorageError
from autoresearch.process import system
from autoresearch.process.job import Job
from autoresearch.process.sandbox import landlock, seccomp
from autoresearch.process.sandbox.access import Access, Sandbox
from autoresearch.process.sandbox.forks import NotConfined
from autoresearch.process.sandbox.spawn import Spawner
from autoresearch.util import files

_CHOICES = ("landlock", "bubblewrap", "landlock-alone", "none")


def detect(folder: Path) -> Sandbox:
    """The best that works. The trial is made in `folder`, since not every disk can hold an overlay."""
    chosen = os.environ.get("AUTORESEARCH_SANDBOX")
    if chosen and chosen not in _CHOICES:
        raise InputError(
            f"AUTORESEARCH_SANDBOX is {chosen!r}. Unset it, or use one of {', '.join(_CHOICES)}."
        )
    trial = folder / ".sandbox-trial"
    for name, sandbox in _candidates():
        if chosen in (name, None, "") and _works(sandbox, trial):
            return sandbox
    return Sandbox()


def _candidates() -> Iterator[tuple[str, Sandbox]]:
    if not system.LINUX:
        return
    alone = Sandbox("landlock", landlock.abi())
    for overlays in (True, False) * (alone.abi >= 2):  # ABI 1 forbids every rename between folders
        yield "landlock", replace(alone, namespaces=True, overlays=overlays)
    if program := shutil.which("bwrap"):
        for overlays in (True, False):
            yield "bubblewrap", Sandbox("bubblewrap", 0, True, overlays, program)
    if alone.abi >= 3:  # before that, any file could be truncated
        if seccomp.supported():
            yield "landlock-alone", replace(alone, seccomp=True)
        yield "landlock-alone", alone


def _works(sandbox: Sandbox, trial: Path) -> bool:
    files.remove(trial)
    for name in ("hidden", "private"):
        (trial / name).mkdir(parents=True)
    (trial / "hidden/file").touch()
    access = Access(
        private=[str(trial / "private")] * sandbox.overlays,
        hidden=[str(trial / "hidden")],
        layers=[str(trial / "layer")],
        network=False,
    )
    script = "! (: < hidden/file) && ! (: > file)" + " && : > private/file" * sandbox.overlays
    job = Job(["/bin/sh", "-c", script], str(trial), {}, 0, sandbox=sandbox, access=access)
    try:
        with closing(Spawner()) as spawner:
            child = spawner.spawn(job)
            with open(child.stdout, "rb"), open(child.stderr, "rb"):
                return os.waitpid(child.pid, 0)[1] == 0
    except (NotConfined, FileNotFoundError, PermissionError) as error:
        if isinstance(error, NotConfined) and error.on_disk:  # which is no reason to settle for less
            raise StorageError(error) from None
        return False
    finally:
        files.remove(trial)
