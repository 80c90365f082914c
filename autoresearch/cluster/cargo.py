"""What the controller has for its workers, as files named by their hashes."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from autoresearch.cluster.messages import CHUNK, Parcel, Piece
from autoresearch.cluster.site import EVALUATOR, LINKS
from autoresearch.evaluation import sources
from autoresearch.evaluation.artifacts import Artifacts, Manifest
from autoresearch.evaluation.registry import Registration
from autoresearch.home import RunFolder
from autoresearch.util import files

_PIECES = 2000  # in one message, so that a worker is never busy with it for long


class Cargo(NamedTuple):
    parcel: Parcel
    sources: dict[str, Path]  # by digest


def evaluator(registration: Registration, split: str) -> Cargo:
    """For dev, the evaluator's own files too. Held-out data is never left on a worker after the run."""
    roots = ["dir", "splits/dev"] if split == "dev" else [f"splits/{split}"]
    pins = {name: pin for name, pin in registration.pins.items() if files.within_any(name, roots)}
    if split == "dev" and (registration.folder / sources.HELPER).exists():
        pins.setdefault(sources.HELPER, files.digest_file(registration.folder / sources.HELPER))
    digests = {f"{EVALUATOR}/{name}": pin for name, pin in pins.items()}
    parcel = Parcel(digests, {}, [f"{EVALUATOR}/dir"], cached=split == "dev")
    return Cargo(parcel, {pin: registration.folder / name for name, pin in pins.items()})


def artifacts(manifest: Manifest, folder: RunFolder) -> Cargo:
    stored = Artifacts(folder.artifacts)
    stored.check(manifest)
    found = {each["digest"]: stored.path(each) for each in manifest.values()}
    digests = {str(path.relative_to(folder.path)): digest for digest, path in found.items()}
    return Cargo(Parcel(digests, {}, []), found)


def links(linked: Mapping[str, Path], hidden: Sequence[str], poll: Callable[[], object]) -> Cargo:
    """A symlink that stays within its link travels as one. Any other stands for what it leads to.

    What a job could not read here stays here, since a worker knows nothing of where a file came from.
    """
    cargo = Cargo(Parcel({}, {}, []), {})
    pending = [(f"{LINKS}/{link}", path.resolve(), [path.resolve()]) for link, path in linked.items()]
    while pending:
        name, path, roots = pending.pop()
        poll()
        if path.is_symlink():
            target = Path(os.path.realpath(path))
            if target.is_relative_to(roots[-1]):
                cargo.parcel.symlinks[name] = os.path.relpath(target, path.parent)
            elif not any(root.is_relative_to(target) for root in roots):  # which would never end
                pending.append((name, target, [*roots, target]))
        elif files.within_any(str(path), hidden) or not os.access(path, os.R_OK):
            continue
        elif path.is_dir():
            cargo.parcel.folders.append(name)
            inner = (each for each in path.iterdir() if each.name != "__pycache__")
            pending += [(f"{name}/{each.name}", each, roots) for each in inner]
        elif path.is_file():
            digest = cargo.parcel.digests[name] = _digest(path, poll)
            cargo.sources[digest] = path
    return cargo


def _digest(path: Path, poll: Callable[[], object]) -> str:
    """A data set can take minutes, in which the run must still hear `stop`."""
    hasher = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(CHUNK):
            hasher.update(chunk)
            poll()
    return "sha256:" + hasher.hexdigest()


def batches(found: Iterable[tuple[str, Path]]) -> Iterator[list[Piece]]:
    """Small files share a message, and a large one takes many."""
    batch: list[Piece] = []
    room = CHUNK
    for digest, path in found:
        with path.open("rb") as file:
            last = False
            while not last:
                offset, data = file.tell(), file.read(room)
                last, room = len(data) < room, room - len(data)
                batch.append(Piece(digest, offset, data, last))
                if not room or len(batch) == _PIECES:
                    yield batch
                    batch, room = [], CHUNK
    if batch:
        yield batch
