"""The ledger: what this host knows of held-out data, by its hash: its origins, and its queries.

Each query is an empty file, made before it is asked. So one that is asked again after a crash
counts once, and a run that is deleted takes nothing back.
"""

import os
from contextlib import suppress
from typing import Any

from autoresearch.home import home, private_folder
from autoresearch.util import files


def add_query(digest: str, run: str, split: str, attempt: int) -> None:
    folder = private_folder("held-out") / digest.removeprefix("sha256:")
    path = folder / f"{run}.{split}.{attempt}"
    if not path.exists():
        folder.mkdir(exist_ok=True)
        path.touch()
        files.sync(folder)
        files.sync(folder.parent)


def askers(digest: str) -> list[str]:
    """The run that asked each query."""
    with suppress(FileNotFoundError):
        return sorted(
            name.split(".")[0] for name in os.listdir(home() / "held-out" / digest.removeprefix("sha256:"))
        )
    return []


def add_origins(digest: str, found: dict[str, Any]) -> None:
    """They outlast the evaluator, since the files do."""
    files.write_json(private_folder("held-out") / _origins_name(digest), origins(digest) | found)


def origins(digest: str) -> dict[str, Any]:
    with suppress(FileNotFoundError):
        return dict(files.read_json(home() / "held-out" / _origins_name(digest)))
    return {}


def digests() -> list[str]:
    """Of every split that was ever registered as held-out."""
    return [f"sha256:{path.stem}" for path in home().glob("held-out/[!.]*.json")]


def _origins_name(digest: str) -> str:
    return f"{digest.removeprefix('sha256:')}.json"
