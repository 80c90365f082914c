"""The edit boundary, checked on the difference between two trees."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol

from autoresearch.config import keypaths
from autoresearch.record.state import State
from autoresearch.rules import blocks
from autoresearch.rules.keys.review import Blobs, KeyRules
from autoresearch.util.globs import Globs, folded
from autoresearch.util.text import listing
from autoresearch.util.values import SUBMODULE, Change, Decision

_MAX_HOPS = 40  # as in Linux

# Each rule's gate in `audit`, and how its message starts. A change that breaks several is refused for the first.
_RULES = {
    "frozen": ("judge", "Changed what is the evaluator's (`frozen`)"),
    "held_out": ("judge", "Took the place of held-out data"),
    "protected": ("surfaces", "Changed what is `protected`"),
    "submodule": ("surfaces", "Added a repository or a submodule link"),
    "outside_mutable": ("surfaces", "Changed what is not `mutable`"),
    "symlink": ("surfaces", "Made a symlink that leads out of the worktree"),
    "outside_block": ("surfaces", "Changed what is not between EVOLVE-BLOCK markers"),
    "guard": ("guards", "Broke a guard"),
    "unreadable": ("surfaces", "Changed a file whose keys cannot be checked"),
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
    outputs: Container[str] = ()  # the evaluator writes these
    markers: bool = True  # whether EVOLVE-BLOCK markers count

    @classmethod
    @lru_cache(4)
    def of(cls, state: State) -> "Boundary":
        """The same object each time, so that the store need not ask `editable` about every file again."""
        config, start = state.config, state.start
        return cls(
            Globs(keypaths.whole_files(config.mutable)),
            Globs([*keypaths.whole_files(config.protected), *start.protected], wide=True),
            Globs(config.evaluator.frozen, wide=True),
            KeyRules(config.mutable, config.protected, config.guards),
            config.policy.max_edits,
            config.evaluator.link,
            start.withheld,
            config.evaluator.outputs,
            start.marked is not None,
        )

    def editable(self, path: str) -> bool:
        """Whether a candidate may change the file, whole or in some of its keys."""
        mutable = path in self.mutable or self.keys.opens(path)
        return mutable and not any(path in each for each in (self.protected, self.frozen, self.outputs))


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
        """False if the candidate changed the evaluator or held-out data, since its score would mean nothing."""
        return bool(self.edits) and all(each.gate != "judge" for each in self.breaches)


def refusal(boundary: Boundary, trees: Trees, old: str, new: str) -> Decision | None:
    """The verdict on a change that may not be measured, or None."""
    return review(boundary, trees, old, new).refusal


def review(boundary: Boundary, trees: Trees, old: str, new: str) -> Review:
    """Every rule that the step from one tree to the other breaks."""
    changes = trees.changes(old, new)
    paths = [change.path for change in changes]
    # On macOS a new `Conftest.py` is read as `conftest.py`. The verdict is the same on every machine.
    added = [change.path for change in changes if not change.old]
    frozen, protected = (set(filter(each.has_alias, added)) for each in (boundary.frozen, boundary.protected))
    protected.update(filter(boundary.keys.watches_alias, added))
    before, after = (_leading_outside(trees.symlinks(tree), boundary.links) for tree in (old, new))
    offenders: dict[str, list[str]] = {reason: [] for reason in _RULES} | {
        "frozen": [
            path
            for path in paths
            if any(path in each for each in (frozen, boundary.frozen, boundary.outputs))
        ],
        "held_out": _overlapping(paths, boundary.withheld),
        "protected": [path for path in paths if path in protected or path in boundary.protected],
        "submodule": [change.path for change in changes if change.new and change.new.mode == SUBMODULE],
        "outside_mutable": [p for p in paths if p not in boundary.mutable and not boundary.keys.opens(p)],
        # A link that did not change can be led astray by one that did.
        "symlink": [path for path in after if path in paths or path not in before],
    }
    edits, unguarded, excess = list[str](), list[str](), list[str]()
    for change in changes:
        in_file = boundary.keys.review(change, trees, whole=change.path in boundary.mutable)
        edits += in_file.edits or [change.path]
        excess += in_file.excess
        if in_file.unguarded:
            unguarded.append(change.path)
        for reason, found in in_file.offenders.items():
            offenders[reason] += found
        if boundary.markers and boundary.editable(change.path) and (fault := blocks.review(change, trees)):
            offenders["outside_block"].append(fault)
    offenders["guard"][1:] = [f"and {each}" for each in offenders["guard"][1:]]  # each is a whole clause
    breaches = [
        Breach(gate, "protected" if rule == "held_out" else rule, f"{message}: {listing(offenders[rule])}.")
        for rule, (gate, message) in _RULES.items()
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
        if any(
            f"{folded(path)}/".startswith(f"{other}/") or other.startswith(f"{folded(path)}/")
            for other in map(folded, others)
        )
    ]


def _leading_outside(symlinks: Mapping[str, str], links: Sequence[str]) -> list[str]:
    """The symlinks that do, whether or not the file system ignores case."""
    any_case = {folded(path): folded(target) for path, target in symlinks.items()}, list(map(folded, links))
    return [
        path
        for path in symlinks
        if _leads_outside(path, symlinks, links) or _leads_outside(folded(path), *any_case)
    ]


def _leads_outside(path: str, symlinks: Mapping[str, str], links: Sequence[str]) -> bool:
    """Whether `path` resolves to a place outside the tree. It follows one name at a time, as the kernel does."""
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
