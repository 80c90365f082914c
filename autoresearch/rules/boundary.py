"""The edit boundary, judged on the difference between two trees."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol

from autoresearch.config import keypaths
from autoresearch.record.state import State
from autoresearch.rules.keys.rules import Blobs, KeyRules
from autoresearch.util.globs import Globs
from autoresearch.util.text import listing
from autoresearch.util.values import SUBMODULE, Change, Decision

_MAX_HOPS = 40  # as in Linux

# The gate that each belongs to, and how a breach is told. One that breaks several is refused for the first.
_RULES = {
    "frozen": ("judge", "Changed what is the evaluator's (`frozen`)"),
    "held_out": ("judge", "Took the place of held-out data"),
    "protected": ("surfaces", "Changed what is `protected`"),
    "submodule": ("surfaces", "Added a repository or a submodule link"),
    "outside_mutable": ("surfaces", "Changed what is not `mutable`"),
    "symlink": ("surfaces", "Made a symlink that leads out of the worktree"),
    "guard": ("guards", "Broke a guard"),
    "unreadable": ("surfaces", "Changed a file whose keys cannot be judged"),
}


@dataclass(frozen=True)
class Boundary:
    mutable: Globs  # whole files, as is `protected`
    protected: Globs
    frozen: Globs
    keys: KeyRules
    max_edits: int | None = None
    links: Sequence[str] = ()  # paths of the worktree that lead to the user's checkout
    withheld: Sequence[str] = ()  # held-out paths, which the user's commit has and the tree lacks

    @classmethod
    def of(cls, state: State) -> "Boundary":
        """The same object each time, so that what was worked out from its `editable` can be used again."""
        config, start = state.config, state.start
        listed = (
            config.mutable,
            config.protected,
            start.protected,
            config.evaluator.frozen,
            config.evaluator.link,
            start.withheld,
        )
        guards = json.dumps(start.objective.get("guards", []))
        return _boundary(config.policy.max_edits, guards, *map(tuple, listed))

    def editable(self, path: str) -> bool:
        """Whole, or in some of its keys."""
        mutable = path in self.mutable or self.keys.opens(path)
        return mutable and path not in self.protected and path not in self.frozen


@lru_cache(8)
def _boundary(max_edits: int | None, guards: str, *listed: tuple[str, ...]) -> Boundary:
    mutable, protected, own, frozen, links, withheld = listed
    return Boundary(
        Globs(keypaths.whole_files(mutable)),
        Globs([*keypaths.whole_files(protected), *own], wide=True),
        Globs(frozen, wide=True),
        KeyRules(mutable, protected, json.loads(guards)),
        max_edits,
        links,
        withheld,
    )


class Trees(Blobs, Protocol):
    def changes(self, old: str, new: str) -> list[Change]: ...

    def symlinks(self, tree: str) -> dict[str, str]: ...


@dataclass(frozen=True)
class Breach:
    gate: str
    reason: str
    detail: str


@dataclass(frozen=True)
class Review:
    edits: list[str]  # files, or keys where a key path or a guard applies
    breaches: list[Breach]
    unguarded: list[str]  # files with guards that could not be read

    @property
    def refusal(self) -> Decision | None:
        if not self.edits:
            return Decision("failed", "empty", "The proposer changed nothing that git would track.")
        return next((Decision("refused", each.reason, each.detail) for each in self.breaches), None)

    @property
    def can_be_overridden(self) -> bool:
        """A score means nothing if the candidate has changed its judge."""
        return bool(self.edits) and all(each.gate != "judge" for each in self.breaches)


def between(boundary: Boundary, trees: Trees, old: str, new: str) -> Decision | None:
    """None if the candidate may be measured."""
    return review(boundary, trees, old, new).refusal


def review(boundary: Boundary, trees: Trees, old: str, new: str) -> Review:
    """Every rule that the step from one tree to the other breaks."""
    changes = trees.changes(old, new)
    paths = [change.path for change in changes]
    before, after = trees.symlinks(old), trees.symlinks(new)
    offenders: dict[str, list[str]] = {reason: [] for reason in _RULES} | {
        "frozen": boundary.frozen.among(paths),
        "held_out": _overlapping(paths, boundary.withheld),
        "protected": boundary.protected.among(paths),
        "submodule": [change.path for change in changes if change.new and change.new.mode == SUBMODULE],
        "outside_mutable": [p for p in paths if p not in boundary.mutable and not boundary.keys.opens(p)],
        # A link that did not change can be led astray by one that did.
        "symlink": [
            path
            for path in after
            if _leaves(path, after, boundary.links)
            and (path in paths or not _leaves(path, before, boundary.links))
        ],
    }
    edits, unguarded, excess = list[str](), list[str](), list[str]()
    for change in changes:
        inside = boundary.keys.review(change, trees, whole=change.path in boundary.mutable)
        edits += inside.edits or [change.path]
        excess += inside.excess
        unguarded += [change.path] * inside.unguarded
        for reason, found in inside.offenders.items():
            offenders[reason] += found
    offenders["guard"][1:] = [f"and {each}" for each in offenders["guard"][1:]]  # each is a whole clause
    breaches = [
        Breach(gate, "protected" if rule == "held_out" else rule, f"{told}: {listing(offenders[rule])}.")
        for rule, (gate, told) in _RULES.items()
        if offenders[rule]
    ]
    if boundary.max_edits is not None and len(edits) > boundary.max_edits:
        made = f"Changed {len(edits)} files" if edits == paths else f"Made {len(edits)} edits"
        excess.insert(0, f"{made}, and `max_edits` is {boundary.max_edits}: {listing(edits)}.")
    if excess:
        breaches.append(Breach("edits", "max_edits", " ".join(excess)))
    return Review(edits, breaches, unguarded)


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
