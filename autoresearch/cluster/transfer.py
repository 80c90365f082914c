"""Move files and git objects between machines. Both are named by their hashes, so damage is always noticed."""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from autoresearch.cluster.messages import WorkerError
from autoresearch.evaluation import sources
from autoresearch.evaluation.artifacts import Artifacts, Manifest
from autoresearch.evaluation.registry import Registration
from autoresearch.git import command
from autoresearch.home import RunFolder
from autoresearch.util import files, limits

EVALUATOR, LINKS = "evaluator", "links"  # in the run's folder on a worker
_BATCH_BYTES = 4 * limits.MIB  # the most of any file that is in memory at one time
_BATCH_CHUNKS = 2000  # so that one message never keeps a worker busy for long
_GIT = ("--git-dir=.", *command.STREAMING, "-c", "pack.compression=1")


@dataclass(frozen=True)
class Layout:
    """Files for a worker, by their paths in the run's folder there."""

    digests: dict[str, str] = field(default_factory=dict)
    symlinks: dict[str, str] = field(default_factory=dict)
    folders: list[str] = field(default_factory=list)
    cached: bool = True  # whether they may stay on the worker after the run


class Payload(NamedTuple):
    layout: Layout
    sources: dict[str, Path]  # the controller's file for each digest


class FileChunk(NamedTuple):
    digest: str
    offset: int
    data: bytes
    last: bool


def evaluator_payload(registration: Registration, split: str) -> Payload:
    """A split's data, and with dev the evaluator's own files. Held-out data is never cached on a worker."""
    roots = ["dir", "splits/dev"] if split == "dev" else [f"splits/{split}"]
    pins = {name: pin for name, pin in registration.pins.items() if files.within_any(name, roots)}
    if split == "dev" and (registration.folder / sources.HELPER).exists():
        pins.setdefault(sources.HELPER, files.digest_file(registration.folder / sources.HELPER))
    digests = {f"{EVALUATOR}/{name}": pin for name, pin in pins.items()}
    layout = Layout(digests, folders=[f"{EVALUATOR}/dir"], cached=split == "dev")
    return Payload(layout, {pin: registration.folder / name for name, pin in pins.items()})


def artifacts_payload(manifest: Manifest, folder: RunFolder) -> Payload:
    stored = Artifacts(folder.artifacts)
    stored.check(manifest)
    found = {each["digest"]: stored.path(each) for each in manifest.values()}
    return Payload(
        Layout({str(path.relative_to(folder.path)): digest for digest, path in found.items()}), found
    )


def links_payload(linked: Mapping[str, Path], hidden: Sequence[str], poll: Callable[[], object]) -> Payload:
    """A symlink that stays within its `link` is sent as a symlink. Any other is replaced by its target.

    What a job could not read here is left out, since a worker does not know where a file came from.
    """
    layout, found = Layout(), {}
    pending = [(f"{LINKS}/{link}", path.resolve(), [path.resolve()]) for link, path in linked.items()]
    while pending:
        name, path, roots = pending.pop()
        poll()
        if path.is_symlink():
            target = Path(os.path.realpath(path))
            if target.is_relative_to(roots[-1]):
                layout.symlinks[name] = os.path.relpath(target, path.parent)
            elif not any(root.is_relative_to(target) for root in roots):  # which would be a loop
                pending.append((name, target, [*roots, target]))
        elif files.within_any(str(path), hidden) or not os.access(path, os.R_OK):
            continue
        elif path.is_dir():
            layout.folders.append(name)
            inner = (each for each in path.iterdir() if each.name != "__pycache__")
            pending += [(f"{name}/{each.name}", each, roots) for each in inner]
        elif path.is_file():
            digest = layout.digests[name] = _digest(path, poll)
            found[digest] = path
    return Payload(layout, found)


def _digest(path: Path, poll: Callable[[], object]) -> str:
    """Hashing a data set can take minutes, during which the run must still react to `stop`."""
    hasher = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(_BATCH_BYTES):
            hasher.update(chunk)
            poll()
    return "sha256:" + hasher.hexdigest()


def batches(paths: Mapping[str, Path]) -> Iterator[list[FileChunk]]:
    """Cut files, given by digest, into messages. Small files share a message, and a large one takes many."""
    batch: list[FileChunk] = []
    room = _BATCH_BYTES
    for digest, path in paths.items():
        with path.open("rb") as file:
            last = False
            while not last:
                offset, data = file.tell(), file.read(room)
                last, room = len(data) < room, room - len(data)
                batch.append(FileChunk(digest, offset, data, last))
                if not room or len(batch) == _BATCH_CHUNKS:
                    yield batch
                    batch, room = [], _BATCH_BYTES
    if batch:
        yield batch


def receive(batch: list[FileChunk], folder: Path) -> list[Path]:
    """Write one message of `batches`. Returns the files that it completes, each named by its hash."""
    complete = []
    for digest, offset, data, last in batch:
        draft = folder / f"{files.hexadecimal(digest)}.part"
        with draft.open("ab" if offset else "wb") as file:
            file.write(data)
        if last:
            if files.digest_file(draft) != digest:
                raise WorkerError("a file was damaged in transit, or changed while it was being sent")
            complete.append(draft.replace(draft.with_suffix("")))
    return complete


def start_objects(store: Path) -> list[str]:
    """The ids of the start commit, which comes first, and of everything in it."""
    return _git(store, "rev-list", "--objects", "--no-object-names", "refs/start")


def missing_objects(repository: Path, ids: Iterable[str]) -> list[str]:
    answers = _git(repository, "cat-file", "--batch-check=%(objectname)", "--buffer", ids=ids)
    return [line.split()[0] for line in answers if line.endswith(" missing")]


def write_pack(repository: Path, ids: Iterable[str], folder: Path) -> Path:
    """Returns the pack, which has its index beside it."""
    (name,) = _git(repository, "pack-objects", "-q", "--window=0", str(folder / "pack"), ids=ids)
    return folder / f"pack-{name}.pack"


def add_pack(repository: Path, pack: Path, *, loose: bool) -> None:
    arguments = (*_GIT, *(("unpack-objects", "-q") if loose else ("index-pack", "--stdin")))
    with command.start(repository, *arguments, env=command.ISOLATED) as process, pack.open("rb") as source:
        assert process.stdin
        with suppress(BrokenPipeError):
            shutil.copyfileobj(source, process.stdin)
        _, stderr = process.communicate()
    if process.returncode:
        raise command.failure(arguments, stderr)


def _git(repository: Path, *arguments: str, ids: Iterable[str] = ()) -> list[str]:
    lines = "".join(f"{id}\n" for id in ids).encode()
    return command.git(repository, *_GIT, *arguments, stdin=lines, env=command.ISOLATED).decode().splitlines()
