"""An objective's key paths and guards, and what they say to one changed file."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, zip_longest
from typing import Any, Protocol

import bracex

from autoresearch.config import keypaths
from autoresearch.rules.keys import guards, matching, own_limits, reading
from autoresearch.rules.keys.matching import Patterns
from autoresearch.rules.keys.reading import Meaning
from autoresearch.rules.keys.values import ABSENT, Unreadable, Value
from autoresearch.util import limits, units
from autoresearch.util.globs import Globs
from autoresearch.util.text import counted, listing
from autoresearch.util.values import EXECUTABLE, FILE, SYMLINK, Change, Node


class Blobs(Protocol):
    def size(self, id: str) -> int: ...

    def read(self, id: str) -> bytes: ...


@dataclass
class Inside:
    edits: list[str] = field(default_factory=list)  # none where the file counts as one
    offenders: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # by reason
    excess: list[str] = field(default_factory=list)  # how it passes the file's own limit on edits
    unguarded: bool = False  # it has guards, and cannot be judged


def meaning(path: str, node: Node | None, blobs: Blobs) -> Meaning:
    """Raises Unreadable."""
    if node is None:
        return Meaning([], frozenset())
    if node.mode not in (FILE, EXECUTABLE):
        raise Unreadable("is a link, not a file")
    if blobs.size(node.id) > limits.KEYED_BYTES:
        raise Unreadable(f"is over {units.show_bytes(limits.KEYED_BYTES)}")
    return reading.read(path, blobs.read(node.id))


class KeyRules:
    def __init__(
        self, mutable: Iterable[str], protected: Iterable[str], guarded: Sequence[Mapping[str, Any]]
    ) -> None:
        opened, closed = (
            [(file, key) for file, key in map(keypaths.split, entries) if key]
            for entries in (mutable, protected)
        )
        self._mutable = [(Globs([file]), keypaths.patterns(key)) for file, key in opened]
        self._protected = [(Globs([file]), keypaths.patterns(key)) for file, key in closed]
        self._guards = [(Globs([guard["file"]]), guard["rules"]) for guard in guarded]
        self._limits = [(Globs([each["file"]]), [each["limits"]]) for each in guarded if each.get("limits")]
        watched = [*(file for file, _ in closed), *(guard["file"] for guard in guarded)]
        self._folders = Globs(
            folder
            for file in watched
            for each in bracex.iexpand(file, True, 0)
            for folder in accumulate(each.split("/")[:-1], "{}/{}".format)
        )

    def opens(self, path: str) -> bool:
        """Whether `mutable` names keys of this file."""
        return bool(_at(self._mutable, path))

    def review(self, change: Change, blobs: Blobs, whole: bool) -> Inside:
        """With `whole`, all of the file is `mutable`."""
        path, inside = change.path, Inside()
        mutable, protected = frozenset(_at(self._mutable, path)), frozenset(_at(self._protected, path))
        rules = _at(self._guards, path)
        try:
            if mutable or protected or rules:
                self._judge(
                    change, blobs, None if whole or not mutable else mutable, protected, rules, inside
                )
            elif change.new and change.new.mode == SYMLINK and path in self._folders:
                raise Unreadable("is a link, which could lead to other files in place of the guarded ones")
        except Unreadable as error:
            inside.offenders["unreadable"].append(f"{path} {error}")
            inside.unguarded = bool(rules)
        return inside

    def _judge(
        self,
        change: Change,
        blobs: Blobs,
        limit: Patterns | None,
        protected: Patterns,
        rules: Sequence[guards.Rule],
        inside: Inside,
    ) -> None:
        path, old, new = change
        offenders = inside.offenders
        if limit and old and (new is None or {old.mode, new.mode} == {FILE, EXECUTABLE}):
            offenders["outside_mutable"].append(f"{path} (only keys of it are)")
        if rules and new is None:
            offenders["guard"].append(f"{path} was deleted or renamed")
        after = meaning(path, new, blobs)
        try:
            before = meaning(path, old, blobs)
        except Unreadable as error:
            raise Unreadable(f"{error}, before the change") from None
        for one, other in zip_longest(before.documents, after.documents, fillvalue=ABSENT):
            inside.edits += _named(path, matching.edits(one, other))
            offenders["protected"] += _named(
                path, (each.path for each in matching.changed(protected, one, other))
            )
            if limit:
                offenders["outside_mutable"] += _named(path, matching.outside(limit, one, other))
            if new:
                found = dict(guards.broken(rules, one, other))
                offenders["guard"] += map("{} {}".format, _named(path, found), found.values())
                self._apply_own_limits(path, one, other, inside)
        if old and new and len(before.documents) != len(after.documents):
            count = counted(len(after.documents), "document")
            raise Unreadable(f"has {count}, where it had {len(before.documents)}")
        # A program that cannot load the file may well go on with its defaults.
        if novel := sorted(after.dialect - before.dialect):
            raise Unreadable(f"now uses {novel[0]}, which not every loader takes")

    def _apply_own_limits(self, path: str, old: Value, new: Value, inside: Inside) -> None:
        for where in _at(self._limits, path):
            for reason, limit, keys in own_limits.passed(where, old, new):
                named = _named(path, keys)
                if reason == "max_edits":
                    made = counted(len(keys), "edit")
                    inside.excess.append(f"Made {made} in {path}, whose own {limit}: {listing(named)}.")
                else:
                    inside.offenders[reason] += [f"{each} ({limit})" for each in named]


def _at(entries: Iterable[tuple[Globs, Iterable[Any]]], path: str) -> list[Any]:
    return [each for files, found in entries if reading.knows(path) and path in files for each in found]


def _named(file: str, paths: Iterable[matching.Path]) -> list[str]:
    return [f"{file}#{matching.spell(path)}" for path in paths]
