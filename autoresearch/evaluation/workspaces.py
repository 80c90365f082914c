"""Several built trees, which take turns at one path.

Build output holds absolute paths. At a second path, a copied CMake or virtual environment would
build or import the tree at the first, and a timing would depend on which path a tree got.
"""

from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from autoresearch.evaluation.workspace import Workspace
from autoresearch.util import files


class WorkspaceKey(NamedTuple):
    attempt: int
    cold: bool = False
    split: str = "dev"


class Workspaces:
    def __init__(self, make: Callable[[], Workspace]) -> None:
        self._make = make
        self._benches = [make()]
        self._holders: list[WorkspaceKey | None] = [None]
        self._active = 0

    @property
    def active(self) -> Workspace:
        return self._benches[self._active]

    def holds(self, holder: WorkspaceKey) -> bool:
        return holder in self._holders and self._benches[self._holders.index(holder)].built is not None

    def take(self, holder: WorkspaceKey, needed: Collection[WorkspaceKey] = ()) -> Workspace:
        """The bench of `holder`, or else one that is free: that of no holder in `needed`.

        A bench stays with one split, so that nothing of held-out data is ever left where dev is measured.
        """
        if holder not in self._holders:
            free = next(
                (
                    number
                    for number, each in enumerate(self._holders)
                    if each is None or (each not in needed and each.split == holder.split)
                ),
                None,
            )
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
        folder = self.active.worktree.folder
        return folder.with_name(f"{folder.name}.parked-{number}")
