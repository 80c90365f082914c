"""Finds every copy of held-out data on this host outside the registry, so that the sandbox can hide it."""

import os
import stat
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from autoresearch.errors import Error, InputError
from autoresearch.evaluation import registry
from autoresearch.evaluation.registry import Registration
from autoresearch.git.repository import Repository
from autoresearch.record import ledger
from autoresearch.util import files
from autoresearch.util.text import listing

_DISTINCTIVE = 64  # bytes; a smaller file is a copy only if it has the name too
_MOST_PLACES = 2000  # each is a mount in every job


@dataclass
class HeldOutPlaces:
    hidden: list[str] = field(default_factory=list)  # files, folders and git histories
    hard_linked: list[str] = field(default_factory=list)  # files with another hard link, which was not found


class HeldOut:
    """Recognizes this evaluator's held-out data by path and by content, and other evaluators' by path only."""

    def __init__(self, registration: Registration, checkout: Path) -> None:
        self._checkout = checkout
        own = _origins(registration)
        self.missing = [path for path in registration.originals if not os.path.lexists(path)]
        self._own = self._locations(own)
        used = list(map(str, registration.own_sources()))
        others: dict[str, Any] = {}
        for other in _other_evaluators(registration):
            others |= _origins(other)
        self._others = [
            path
            for path in self._locations(others)
            if not any(files.within(path, each) or files.within(each, path) for each in used)
        ]
        self._contents: dict[int, dict[str, set[str]]] = defaultdict(dict)  # size -> digest -> names
        public = {pin for name, pin in registration.pins.items() if name.startswith(("dir/", "splits/dev/"))}
        # Whether all of some held-out split is also in `files` or in the dev split.
        self.public = any(
            public.issuperset(registration.split_pins(split).values()) for split in registration.held_out
        )
        for name, pin in registration.pins.items():
            if pin not in public:
                self._add_content((registration.folder / name).stat().st_size, pin, name)
        for path, about in own.items():
            if "digest" in about:
                self._add_content(about["size"], about["digest"], path)

    @cached_property
    def _repository(self) -> Repository | None:
        return Repository.find(self._checkout) if self._checkout.is_dir() else None

    def _locations(self, origins: dict[str, Any]) -> list[str]:
        """Each original path, and the same path in the checkout if that belongs to the same repository."""
        commits = {about["commit"] for about in origins.values() if "commit" in about}
        ours = {commit for commit in commits if self._repository and self._repository.resolve(commit)}
        here = [self._checkout / about["path"] for about in origins.values() if about.get("commit") in ours]
        return [*origins, *map(str, here)]

    def _add_content(self, size: int, digest: str, name: str) -> None:
        if size:
            self._contents[size].setdefault(digest, set()).add(os.path.basename(name))

    def in_commit(self, folder: Path) -> list[str]:
        """The held-out paths of a commit that was written out to `folder`."""
        return self._find_under(folder, self._checkout, [*self._own, *self._others])

    def _find_under(self, folder: Path, mirrors: Path, places: list[str]) -> list[str]:
        """Relative paths in `folder`, which has the layout of `mirrors`: `places`, and copies by content."""
        placed = {os.path.relpath(each, mirrors) for each in places if each.startswith(f"{mirrors}/")}
        copies, counts = [], Counter[str]()  # of the files right in each folder
        for path, status in files.walk(folder, frozenset({".git", *placed})) if self._contents else ():
            if stat.S_ISREG(status.st_mode) and path not in placed:
                counts[path.rpartition("/")[0]] += 1
                if status.st_size in self._contents and self._is_copy(folder / path, status):
                    copies.append(path)
        return sorted({*placed, *_whole_folders(copies, counts)})

    def _is_copy(self, path: Path, status: os.stat_result) -> bool:
        if status.st_size not in self._contents or not os.access(path, os.R_OK):
            return False
        names = self._contents[status.st_size].get(files.digest_file(path), set())
        return bool(names) and (status.st_size >= _DISTINCTIVE or path.name in names)

    def _find_at(self, place: Path) -> list[str]:
        whole = files.within_any(str(place), self._own)
        if whole or (place.is_file() and self._is_copy(place, place.stat())):
            return [str(place)]
        return [str(place / path) for path in self._find_under(place, place, self._own)]

    def refuse_links(self, links: Iterable[str]) -> None:
        for link in links if self._own else ():
            root = (self._checkout / link).resolve()
            targets = (
                (root / path).resolve() for path, status in files.walk(root) if stat.S_ISLNK(status.st_mode)
            )
            # A symlink to a folder above the link is not that link's data.
            places = {root, *(target for target in targets if not root.is_relative_to(target))}
            if found := [path for place in sorted(places) for path in self._find_at(place)]:
                raise InputError(
                    f"The held-out {listing(found)} is under the `link` {link}, which proposers can read. "
                    "Move it out of there and register the evaluator again, or link only the rest of that folder."
                )

    def places(self, withheld: Iterable[str]) -> HeldOutPlaces:
        """All that must be hidden. `withheld` are the paths that were left out of the run's first tree."""
        checkout = self._checkout
        others = [path for path in self._others if os.path.exists(path) and not checkout.is_relative_to(path)]
        found = (*withheld, *self._find_under(checkout, checkout, self._own))
        data = {*self._own, *others, *(str(checkout / path) for path in found)}
        histories: set[str] = set()
        folders = {Path(path) if os.path.isdir(path) else Path(path).parent for path in data}
        if self._own:
            folders.add(checkout)
        for repository in _repositories(set(filter(Path.is_dir, folders))):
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
        if len(hidden) > _MOST_PLACES or files.within_any(str(checkout), hidden):
            raise InputError(
                f"The held-out data at {listing(hidden)} cannot be hidden apart from the rest. "
                "Keep it in a folder of its own, and register the evaluator again."
            )
        return HeldOutPlaces(hidden, _hard_linked(data - (set(others) - set(self._own))) if self._own else [])


class RegisteredHeldOut:
    """The held-out data of every evaluator of this host, in any version."""

    def __init__(self) -> None:
        self.digests = set(ledger.digests())  # of the splits, and of their files
        origins = {path: about for each in self.digests for path, about in ledger.origins(each).items()}
        self._places = list(origins)
        self.digests.update(about["digest"] for about in origins.values() if "digest" in about)
        for name in registry.names():
            for version in registry.versions(name):
                self.digests.update(
                    pin for split in version.held_out for pin in version.split_pins(split).values()
                )

    def contains_path(self, path: Path) -> bool:
        return any(
            files.within_any(each, self._places) for each in (os.path.abspath(path), os.path.realpath(path))
        )


def _origins(registration: Registration) -> dict[str, Any]:
    noted = (ledger.origins(digest) for digest in registration.held_out.values())
    return registration.originals | {path: about for each in noted for path, about in each.items()}


def _other_evaluators(registration: Registration) -> Iterator[Registration]:
    for name in registry.names():
        with suppress(Error):  # a damaged one must not stop another's run
            if name != registration.name:
                yield registry.find(name)


def _repositories(folders: set[Path]) -> Iterator[Repository]:
    """Every repository that contains one of the folders, nested ones too."""
    roots = {
        each for folder in folders for each in (folder, *folder.parents) if os.path.lexists(each / ".git")
    }
    return filter(None, map(Repository.find, sorted(roots)))


def _whole_folders(paths: list[str], direct: Counter[str]) -> Iterator[str]:
    """Each path, or the outermost folder that holds several of them and nothing else."""
    totals = Counter[str]()
    for inner, count in direct.items() if paths else ():
        totals.update(dict.fromkeys(map(str, Path(inner, "x").parents), count))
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
