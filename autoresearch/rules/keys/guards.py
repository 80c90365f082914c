"""Whether a change goes the way that a guard allows. What cannot be told to do so, does not."""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from typing import Any

from autoresearch.config import keypaths
from autoresearch.rules.keys import matching, values
from autoresearch.rules.keys.matching import Path, Place
from autoresearch.rules.keys.values import ABSENT, NULL, Scalar, Value, show

Rule = Mapping[str, Any]  # a spec.guards.Rule, as a run stores it


def demand(rule: Rule) -> str:
    """Completes "The key ..."."""
    if rule["order"]:
        order = rule["order"][:: 1 if rule["only"] == "rise" else -1]
        return "may only move along " + " -> ".join(map(json.dumps, order))
    but = f", or gain {', '.join(rule['may_gain'])}" if rule.get("may_gain") else ""
    return {
        "stay": "may not change",
        "edit": "may not be added, removed or given another type",
    }.get(rule["only"], f"may only {rule['only']}" + ", and never to nothing" * rule["never_empty"] + but)


def broken(rules: Sequence[Rule], old: Value, new: Value) -> Iterator[tuple[Path, str]]:
    """Each key that breaks a rule, and how."""
    named = frozenset(
        pattern
        for rule in rules
        if not rule["rest"] and rule["only"] != "edit"
        for pattern in keypaths.patterns(rule["key"])
    )
    inheriting = {
        key
        for key in {rule["inherits"] for rule in rules}
        if key and any(matching.present(keypaths.patterns(key), each) for each in (old, new))
    }
    for rule in rules:
        default = ABSENT if rule["inherits"] in inheriting else _default(rule)
        for place in matching.changed(keypaths.patterns(rule["key"]), old, new):
            if rule["rest"]:
                others = reduce(matching.descend, map(str, place.path), named)
                for path in matching.outside(others, place.old, place.new, place.path):
                    yield path, demand(rule)
            elif not place.exact:
                yield place.path, f"holds a guarded key, and {_move(place)}"
            elif fault := _fault(rule, place, default):
                yield place.path, f"{demand(rule)}, but {fault}"


def _default(rule: Rule) -> Value:
    if rule["absent"] is not None:
        return values.convert(rule["absent"])
    return [] if rule["only"] in ("shrink", "grow") else ABSENT


def _fault(rule: Rule, place: Place, default: Value) -> str | None:
    old, new = (default if each == ABSENT else each for each in (place.old, place.new))
    if old == new:
        return None
    if rule["only"] in ("shrink", "grow"):
        return _membership(rule, place, default if old == NULL else old, new)
    if rule["only"] == "edit":
        allowed = type(old) is type(new) and getattr(old, "kind", None) == getattr(new, "kind", None)
    else:
        allowed = rule["only"] != "stay" and _moves_on(rule, old, new)
    return None if allowed else _move(place)


def _membership(rule: Rule, place: Place, old: Value, new: Value) -> str | None:
    if isinstance(old, Scalar) or isinstance(new, Scalar) or (old and new and type(old) is not type(new)):
        return _move(place)
    before, after = _members(old), _members(new)
    verb, more, fewer = ("gained", after, before) if rule["only"] == "shrink" else ("lost", before, after)
    harmless = [values.scalar(each) for each in rule.get("may_gain", ())]  # an older run's rules lack it
    if strays := [each for name, each in more.items() if name not in fewer and each not in harmless]:
        return f"{verb} {show(strays, 160)}"
    return "was emptied" if rule["never_empty"] and before and not after else None


def _members(value: Value) -> dict[str, Value]:
    """A mapping's are its entries."""
    members: list[Value] = [
        each if isinstance(value, list) else {key: each} for key, each in values.children(value).items()
    ]
    return {values.identity(each): each for each in members}


def _moves_on(rule: Rule, old: Value, new: Value) -> bool:
    step = 1 if rule["only"] == "rise" else -1
    if not rule["order"] and (before := _number(old)) is not None:
        return (after := _number(new)) is not None and step * before <= step * after
    order = rule["order"] or [False, True]
    ranks: list[Value] = [values.scalar(each) for each in order[::step]]
    # An unknown value may have been the best, and an absent one may turn out the worst.
    rank = ranks.index(old) if old in ranks else len(ranks) - 1
    return rank <= (ranks.index(new) if new in ranks else 0 if new == ABSENT else -1)


def _number(value: Value) -> float | None:
    number = value.reading if isinstance(value, Scalar) else None
    return number if isinstance(number, int | float) and not isinstance(number, bool) else None


def _move(place: Place) -> str:
    disputed = isinstance(place.new, Scalar) and place.new.kind == "disputed"
    aside = ", which YAML loaders read in different ways" if disputed else ""
    return f"went from {show(place.old)} to {show(place.new)}{aside}"
