"""Guards: the way in which a key may change, and the limits that a file sets on its own editing.

In doubt a change breaks the guard. A file's own limits are read from the version before the change.
"""

import json
from collections.abc import Iterator, Sequence
from functools import reduce

from autoresearch.config import keypaths
from autoresearch.config.guards import Limits, Rule
from autoresearch.rules.keys import matching, values
from autoresearch.rules.keys.matching import Path, Place
from autoresearch.rules.keys.values import ABSENT, NULL, Scalar, UnreadableKeys, Value, show

LIMIT_KINDS = ("max_edits", "editable", "protected")


def describe(rule: Rule) -> str:
    """What the rule demands, in words that continue "The key ..."."""
    if rule.order:
        order = rule.order if rule.only == "rise" else rule.order[::-1]
        return "may only move along " + " -> ".join(map(json.dumps, order))
    if rule.only == "stay":
        return "may not change"
    if rule.only == "edit":
        return "may not be added, removed or given another type"
    never_empty = ", and never to nothing" if rule.never_empty else ""
    may_gain = f", or gain {', '.join(rule.may_gain)}" if rule.may_gain else ""
    return f"may only {rule.only}{never_empty}{may_gain}"


def broken(rules: Sequence[Rule], old: Value, new: Value) -> Iterator[tuple[Path, str]]:
    """Each key that breaks a rule, and how."""
    named = frozenset(
        pattern
        for rule in rules
        if not rule.rest and rule.only != "edit"
        for pattern in keypaths.patterns(rule.key)
    )
    inheriting = {
        key
        for key in {rule.inherits for rule in rules}
        if key and any(matching.present(keypaths.patterns(key), each) for each in (old, new))
    }
    for rule in rules:
        default = ABSENT if rule.inherits in inheriting else _default(rule)
        for place in matching.changed(keypaths.patterns(rule.key), old, new):
            if rule.rest:
                others = reduce(matching.descend, map(str, place.path), named)
                for path in matching.outside(others, place.old, place.new, place.path):
                    yield path, describe(rule)
            elif not place.exact:
                yield place.path, f"holds a guarded key, and {_describe_move(place)}"
            elif fault := _fault(rule, place, default):
                yield place.path, f"{describe(rule)}, but {fault}"


def _default(rule: Rule) -> Value:
    if rule.absent is not None:
        return values.convert(rule.absent)
    return [] if rule.only in ("shrink", "grow") else ABSENT


def _fault(rule: Rule, place: Place, default: Value) -> str | None:
    old, new = (default if each == ABSENT else each for each in (place.old, place.new))
    if old == new:
        return None
    if rule.only in ("shrink", "grow"):
        return _membership(rule, place, default if old == NULL else old, new)
    if rule.only == "edit":
        allowed = type(old) is type(new) and getattr(old, "kind", None) == getattr(new, "kind", None)
    else:
        allowed = rule.only != "stay" and _moves_as_allowed(rule, old, new)
    return None if allowed else _describe_move(place)


def _membership(rule: Rule, place: Place, old: Value, new: Value) -> str | None:
    if isinstance(old, Scalar) or isinstance(new, Scalar) or (old and new and type(old) is not type(new)):
        return _describe_move(place)
    before, after = _members(old), _members(new)
    verb, more, fewer = ("gained", after, before) if rule.only == "shrink" else ("lost", before, after)
    harmless = [values.scalar(each) for each in rule.may_gain]
    if extra := [each for name, each in more.items() if name not in fewer and each not in harmless]:
        return f"{verb} {show(extra, 160)}"
    return "was emptied" if rule.never_empty and before and not after else None


def _members(value: Value) -> dict[str, Value]:
    """The items of a list or the entries of a mapping, by their identity."""
    members: list[Value] = [
        each if isinstance(value, list) else {key: each} for key, each in values.children(value).items()
    ]
    return {values.identity(each): each for each in members}


def _moves_as_allowed(rule: Rule, old: Value, new: Value) -> bool:
    step = 1 if rule.only == "rise" else -1
    if not rule.order and (before := _number(old)) is not None:
        return (after := _number(new)) is not None and step * before <= step * after
    order = rule.order or [False, True]
    ranks: list[Value] = [values.scalar(each) for each in order[::step]]
    # An unknown value may have been the best, and an absent one may turn out the worst.
    rank = ranks.index(old) if old in ranks else len(ranks) - 1
    return rank <= (ranks.index(new) if new in ranks else 0 if new == ABSENT else -1)


def _number(value: Value) -> float | None:
    number = value.reading if isinstance(value, Scalar) else None
    return number if isinstance(number, int | float) and not isinstance(number, bool) else None


def _describe_move(place: Place) -> str:
    disputed = isinstance(place.new, Scalar) and place.new.kind == "disputed"
    aside = ", which YAML loaders read in different ways" if disputed else ""
    return f"went from {show(place.old)} to {show(place.new)}{aside}"


def declared_limits(limits: Limits, kind: str, document: Value) -> dict[str, Value]:
    """The keys that set one kind of limit, with their values."""
    key = {"max_edits": limits.max_edits, "editable": limits.editable, "protected": limits.protected}[kind]
    places = matching.changed(keypaths.patterns(key), document, ABSENT) if key else ()
    return {matching.spell(each.path): each.old for each in places if each.exact and each.old != NULL}


def exceeded_limits(limits: Limits, old: Value, new: Value) -> Iterator[tuple[str, str, list[Path]]]:
    """For each of the file's own limits that is exceeded: the reason, the limit, and the edits.

    Raises UnreadableKeys.
    """
    edits = matching.edits(old, new)
    for key, value in declared_limits(limits, "max_edits", old).items():
        if not (isinstance(value, Scalar) and value.kind == "int"):
            raise UnreadableKeys(f"has {show(value)} as `{key}`, which must be a whole number")
        if len(edits) > value.reading:
            yield "max_edits", f"`{key}` is {value}", edits
    names = {path: _surface_name(limits, path) for path in edits}
    for key, surfaces in _surfaces(limits, "protected", old):
        # A parent that is replaced takes its keys with it.
        found = [
            path
            for path, name in names.items()
            if any(_within(name, each) or _within(each, name) for each in surfaces)
        ]
        if found:
            yield "protected", f"in the file's own `{key}`", found
    for key, surfaces in _surfaces(limits, "editable", old):
        if found := [path for path, name in names.items() if not any(_within(name, s) for s in surfaces)]:
            yield "outside_mutable", f"not in the file's own `{key}`", found


def _surfaces(limits: Limits, kind: str, document: Value) -> Iterator[tuple[str, list[list[str]]]]:
    if_empty = limits.editable_if_empty if kind == "editable" else limits.protected_if_empty
    for key, value in declared_limits(limits, kind, document).items():
        items = value if isinstance(value, list) else [value]
        if not all(isinstance(each, Scalar) and each.kind == "str" for each in items):
            raise UnreadableKeys(f"has {show(value)} as `{key}`, which must be a list of names")
        names = [str(each).strip() for each in items] or if_empty
        yield key, [each.split(".") for name in names for each in (name, *limits.aliases.get(name, ()))]


def _surface_name(limits: Limits, path: Path) -> list[str]:
    """The path without list positions or the wrapper: `agents.tools` names every agent's tools."""
    name = [part for key in path if not isinstance(key, int) for part in str(key).split(".")]
    return name[1:] if name[:1] == [limits.wrapper] else name


def _within(name: Sequence[str], surface: Sequence[str]) -> bool:
    return name[: len(surface)] == surface
