"""What this host knows about each held-out split, by its digest: where it came from, and who queried it.

Each query is an empty file, made before it is asked. So one that is asked again after a crash
counts once, and a run that is deleted takes nothing back.
"""

import os
from contextlib import suppress
from typing import Any

from autoresearch.home import home, private_folder
from autoresearch.util import files


def add_query(digest: str, run: str, split: str, attempt: int) -> None:
    folder = private_folder("held-out") / files.hexadecimal(digest)
    path = folder / f"{run}.{split}.{attempt}"
    if not path.exists():
        folder.mkdir(exist_ok=True)
        path.touch()
        files.sync(folder)
        files.sync(folder.parent)


def querying_runs(digest: str) -> list[str]:
    """The run that asked each query."""
    with suppress(FileNotFoundError):
        return sorted(
            name.split(".")[0] for name in os.listdir(home() / "held-out" / files.hexadecimal(digest))
        )
    return []


def add_origins(digest: str, found: dict[str, Any]) -> None:
    """These are kept when the evaluator is removed, since the files still exist."""
    files.write_json(private_folder("held-out") / _origins_name(digest), origins(digest) | found)


def origins(digest: str) -> dict[str, Any]:
    with suppress(FileNotFoundError):
        return dict(files.read_json(home() / "held-out" / _origins_name(digest)))
    return {}


def digests() -> list[str]:
    """Of every split that was ever registered as held-out."""
    return [f"sha256:{path.stem}" for path in home().glob("held-out/[!.]*.json")]


def _origins_name(digest: str) -> str:
    return f"{files.hexadecimal(digest)}.json"
