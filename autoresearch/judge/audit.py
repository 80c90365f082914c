"""The edit boundary, judged on the difference between two trees."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol

from autoresearch.spec.globs import Globs
from autoresearch.spec.text import listing
from autoresearch.spec.values import SUBMODULE, Change, Decision
from autoresearch.tracker.state import State

_MAX_HOPS = 40  # as in Linux


@dataclass(frozen=True)
class Boundary:
    mutable: Globs
    protected: Globs
    frozen: Globs
    max_edits: int | None = None
    links: Sequence[str] = ()  # paths of the worktree that lead to the user's checkout
    withheld: Sequence[str] = ()  # held-out paths, which the user's commit has and the tree lacks

    @classmethod
    def of(cls, state: State) -> "Boundary":
        """The same object each time, so that what was worked out from its `editable` can be used again."""
        objective, evaluator, start = state.objective, state.evaluator, state.start
        protected = [*objective["protected"], *start.protected]
        listed = (objective["mutable"], protected, evaluator["frozen"], evaluator["link"], start.withheld)
        return _boundary(objective["policy"]["max_edits"], *map(tuple, listed))

    def editable(self, path: str) -> bool:
        return path in self.mutable and path not in self.protected and path not in self.frozen


@lru_cache(8)
def _boundary(max_edits: int | None, *listed: tuple[str, ...]) -> Boundary:
    mutable, protected, frozen, links, withheld = listed
    globs = Globs(mutable), Globs(protected, wide=True), Globs(frozen, wide=True)
    return Boundary(*globs, max_edits, links, withheld)


class Trees(Protocol):
    def changes(self, old: str, new: str) -> list[Change]: ...

    def symlinks(self, tree: str) -> dict[str, str]: ...


def between(boundary: Boundary, trees: Trees, old: str, new: str) -> Decision | None:
    return audit(boundary, trees.changes(old, new), trees.symlinks(old), trees.symlinks(new))


def audit(
    boundary: Boundary,
    changes: Sequence[Change],
    symlinks_before: Mapping[str, str],
    symlinks_after: Mapping[str, str],
) -> Decision | None:
    """None if the candidate may be measured. The mappings give each symlink's target."""
    if not changes:
        return Decision("failed", "empty", "The proposer changed nothing that git would track.")
    paths = [change.path for change in changes]
    # A link that did not change can be led astray by one that did.
    escaping = [
        path
        for path in symlinks_after
        if _leaves(path, symlinks_after, boundary.links)
        and (path in paths or not _leaves(path, symlinks_before, boundary.links))
    ]
    nested = [change.path for change in changes if change.new and change.new.mode == SUBMODULE]
    for reason, offenders, rule in (
        ("frozen", boundary.frozen.among(paths), "Changed what is the evaluator's (`frozen`)"),
        ("protected", boundary.protected.among(paths), "Changed what is `protected`"),
        ("protected", _overlapping(paths, boundary.withheld), "Took the place of held-out data"),
        ("submodule", nested, "Added a repository or a submodule link"),
        ("outside_mutable", [p for p in paths if p not in boundary.mutable], "Changed what is not `mutable`"),
        ("symlink", escaping, "Made a symlink that leads out of the worktree"),
    ):
        if offenders:
            return Decision("refused", reason, f"{rule}: {listing(offenders)}.")
    if boundary.max_edits is not None and len(paths) > boundary.max_edits:
        detail = f"Changed {len(paths)} files, and `max_edits` is {boundary.max_edits}: {listing(paths)}."
        return Decision("refused", "max_edits", detail)
    return None


def _overlapping(paths: Sequence[str], others: Sequence[str]) -> list[str]:
    return [
        path
        for path in paths
        if any(f"{path}/".startswith(f"{other}/") or other.startswith(f"{path}/") for other in others)
    ]


def _leaves(path: str, symlinks: Mapping[str, str], links: Sequence[str]) -> bool:
    """Resolve `path` as the kernel would, one name at a time."""
    place: list[str] = []
    ahead = path.split("/")[::-1]
    hops = 0
    while ahead:
        name = ahead.pop()
        if name == "..":
            if not place:
                return True
            place.pop()
        elif name not in ("", "."):
            here = "/".join([*place, name])
            if here == ".git" or here in links:
                return True
            if here in symlinks:
                hops += 1
                if symlinks[here].startswith("/") or hops > _MAX_HOPS:
                    return True
                ahead += symlinks[here].split("/")[::-1]
            else:
                place.append(name)
    return False
