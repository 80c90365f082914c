"""Several built trees, which take turns at one path.

Build output holds absolute paths. At a second path, a copied CMake or virtual environment would
build or import the tree at the first, and a timing would depend on which path a tree got.
"""

from collections.abc import Callable, Collection, Hashable
from contextlib import suppress
from pathlib import Path

from autoresearch import files
from autoresearch.evaluation.local import Bench


class Benches:
    def __init__(self, make: Callable[[], Bench]) -> None:
        self._make = make
        self._benches = [make()]
        self._holders: list[Hashable] = [None]
        self._active = 0

    @property
    def active(self) -> Bench:
        return self._benches[self._active]

    def holds(self, holder: Hashable) -> bool:
        return holder in self._holders and self._benches[self._holders.index(holder)].built is not None

    def take(self, holder: Hashable, needed: Collection[Hashable] = ()) -> Bench:
        """The bench of `holder`, or else one that is free: that of no holder in `needed`."""
        if holder not in self._holders:
            free = next((number for number, each in enumerate(self._holders) if each not in needed), None)
            if free is None:
                free = len(self._benches)
                self._benches.append(self._make())
                self._holders.append(None)
            self._holders[free], self._benches[free].built = holder, None
        if (number := self._holders.index(holder)) != self._active:
            folder = self.active.worktree.folder
            files.remove(self._parked(self._active))
            for source, target in ((folder, self._parked(self._active)), (self._parked(number), folder)):
                with suppress(FileNotFoundError):
                    source.rename(target)
            self._active = number
        if not self.active.worktree.path.exists():
            self.active.built = None
        return self.active

    def _parked(self, number: int) -> Path:
        return self.active.worktree.folder.with_name(f"parked-{number}")
