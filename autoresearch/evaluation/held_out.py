"""Everywhere that held-out data lies on this host, outside the registry."""

import os
import stat
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from autoresearch import files
from autoresearch.errors import InputError
from autoresearch.evaluation import registry
from autoresearch.evaluation.registry import Registration
from autoresearch.git.repository import Repository
from autoresearch.spec.text import listing

_DISTINCTIVE = 64  # bytes; a smaller file is a copy only if it has the name too
_MOST_PLACES = 2000  # each is a mount in every job


@dataclass
class Places:
    hidden: list[str] = field(default_factory=list)  # files, folders and git histories
    hard_linked: list[str] = field(default_factory=list)  # files with a name that was not found


class HeldOut:
    def __init__(self, registration: Registration) -> None:
        self._splits = registration.held_out
        # The same data may have been registered from another place too, or for another evaluator.
        others = (
            (each for name in registry.names() for each in registry.versions(name)) if self._splits else ()
        )
        same = [each for each in others if set(each.held_out.values()) & set(self._splits.values())]
        originals = {path: whole for each in (*same, registration) for path, whole in each.originals.items()}
        self._originals = list(originals)
        self._known: dict[int, dict[str, set[str]]] = defaultdict(dict)  # size -> digest -> names
        public = {pin for name, pin in registration.pins.items() if name.startswith(("dir/", "splits/dev/"))}
        for name, pin in registration.pins.items():
            if pin not in public:
                self._learn((registration.folder / name).stat().st_size, pin, name)
        for path, whole in registration.originals.items():
            if whole:
                self._learn(whole[0], whole[1], path)

    def __bool__(self) -> bool:
        return bool(self._splits)

    def _learn(self, size: int, digest: str, name: str) -> None:
        if size:
            self._known[size].setdefault(digest, set()).add(os.path.basename(name))

    def within(self, folder: Path, stands_for: Path | None = None) -> list[str]:
        """The paths below `folder` that are held-out data: by their place in `stands_for`, or by content."""
        root = str(stands_for or folder)
        placed = [os.path.relpath(each, root) for each in self._originals if each.startswith(root + "/")]
        copies, totals = [], Counter[str]()
        for path, status in files.walk(folder, frozenset({".git", *placed})) if self else ():
            if stat.S_ISREG(status.st_mode) and path not in placed:
                totals.update(map(str, Path(path).parents))
                if self._is_copy(folder / path, status):
                    copies.append(path)
        return sorted({*placed, *_whole_folders(copies, totals)})

    def _is_copy(self, path: Path, status: os.stat_result) -> bool:
        if status.st_size not in self._known or not os.access(path, os.R_OK):
            return False
        names = self._known[status.st_size].get(files.digest_file(path), set())
        return bool(names) and (status.st_size >= _DISTINCTIVE or path.name in names)

    def _at(self, place: Path) -> list[str]:
        whole = any(files.within(str(place), each) for each in self._originals)
        if whole or (place.is_file() and self._is_copy(place, place.stat())):
            return [str(place)]
        return [str(place / path) for path in self.within(place)]

    def refuse_links(self, checkout: Path, links: Iterable[str]) -> None:
        for link in links if self else ():
            root = (checkout / link).resolve()
            leads = (
                (root / path).resolve() for path, status in files.walk(root) if stat.S_ISLNK(status.st_mode)
            )
            # A symlink to a folder above the link is not that link's data.
            places = {root, *(lead for lead in leads if not root.is_relative_to(lead))}
            if found := [path for place in sorted(places) for path in self._at(place)]:
                raise InputError(
                    f"The held-out {listing(found)} is under the `link` {link}, which proposers can read. "
                    "Move it out of there and register the evaluator again, or link only the rest of that folder."
                )

    def places(self, checkout: Path, withheld: Iterable[str]) -> Places:
        if not self:
            return Places()
        data = {*self._originals, *(str(checkout / path) for path in (*withheld, *self.within(checkout)))}
        histories: set[str] = set()
        folders = {Path(path) if os.path.isdir(path) else Path(path).parent for path in data}
        for repository in _repositories({checkout, *filter(Path.is_dir, folders)}):
            inner = [
                os.path.relpath(path, repository.root)
                for path in data
                if files.within(path, str(repository.root))
            ]
            git_folders, checkouts = repository.relatives()
            histories.update(map(str, git_folders))
            data.update(os.path.normpath(other / path) for other in checkouts for path in inner)
        data = _outermost(map(os.path.realpath, data))
        hidden = sorted(_outermost(data | histories))
        if len(hidden) > _MOST_PLACES or any(files.within(str(checkout), each) for each in hidden):
            raise InputError(
                f"The held-out data at {listing(hidden)} cannot be hidden apart from the rest. "
                "Keep it in a folder of its own, and register the evaluator again."
            )
        return Places(hidden, _hard_linked(data))


def _repositories(folders: set[Path]) -> Iterator[Repository]:
    """Those around the folders, and those around these in turn."""
    roots = {
        each for folder in folders for each in (folder, *folder.parents) if os.path.lexists(each / ".git")
    }
    return filter(None, map(Repository.find, sorted(roots)))


def _whole_folders(paths: list[str], totals: Counter[str]) -> Iterator[str]:
    """Each path, or the outermost folder that holds several of them and nothing else."""
    counts = Counter(str(folder) for path in paths for folder in Path(path).parents[:-1])
    for path in paths:
        folders = map(str, reversed(Path(path).parents[:-1]))
        yield next((folder for folder in folders if 1 < counts[folder] == totals[folder]), path)


def _outermost(paths: Iterable[str]) -> set[str]:
    paths = set(paths)
    return {path for path in paths if paths.isdisjoint(map(str, Path(path).parents))}


def _hard_linked(paths: Iterable[str]) -> list[str]:
    names = defaultdict(list)
    for root in filter(os.path.exists, paths):
        for path, status in [("", os.stat(root)), *files.walk(root)]:
            if stat.S_ISREG(status.st_mode) and status.st_nlink > 1:
                names[status.st_dev, status.st_ino, status.st_nlink].append(str(Path(root, path)))
    return sorted(found[0] for (*_, count), found in names.items() if len(found) < count)
