"""How often held-out data has been asked, by any run on this host.

Each question is an empty file, made before it is asked. So one that is asked again after a crash
counts once, and a run that is deleted takes nothing back.
"""

import os
from contextlib import suppress

from autoresearch import files
from autoresearch.home import home, private_folder


def note(digest: str, run: str, split: str, attempt: int) -> None:
    folder = private_folder("held-out") / digest.removeprefix("sha256:")
    path = folder / f"{run}.{split}.{attempt}"
    if not path.exists():
        folder.mkdir(exist_ok=True)
        path.touch()
        files.sync(folder)
        files.sync(folder.parent)


def askers(digest: str) -> list[str]:
    """The run that asked each question."""
    with suppress(FileNotFoundError):
        return sorted(
            name.split(".")[0] for name in os.listdir(home() / "held-out" / digest.removeprefix("sha256:"))
        )
    return []
