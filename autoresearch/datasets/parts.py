"""Divides a held-out split's cases into the share that the gate sees, and the parts that measure the gain."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import lru_cache
from typing import NamedTuple

from autoresearch.util.limits import MIB

GATE = "gate"  # any other part is named "N/COUNT", from 1
GATE_SHARE = 0.4
MIN_ROWS = 40  # in a file that is divided into parts
LARGEST_FILE = 64 * MIB  # a larger one stays whole, since it would be read again for each part
MIN_GROUPS = 5  # cases, families or parts that a confidence interval needs
MIN_FOR_GATE = 2
_FEWEST_FAMILIES = 12  # with fewer, they are fixed categories and not a random sample
_FAMILY = re.compile(r"(.+)[/:#_. -][^/:#_. -]+")

Groups = list[list[str]]  # case ids; those of one group may pass and fail together


def groups(ids: Iterable[str]) -> Groups:
    """Ids such as `refund/3` and `refund/4` are one family, if there are many families."""
    ordered, families = sorted(ids, key=_in_natural_order), defaultdict(list)
    for id in ordered:
        families[_family(id)].append(id)
    many = len(families) >= _FEWEST_FAMILIES
    return list(families.values()) if many else [[id] for id in ordered]


class Division(NamedTuple):
    gate: Groups
    reserved: Groups


def divide(ids: Collection[str]) -> Division | None:
    """The holdout's cases for the gate, and those that are kept from it. None if there are too few."""
    return _divide(frozenset(ids))


@lru_cache(4)  # each step of the gate asks again
def _divide(ids: frozenset[str]) -> Division | None:
    by_family = {_family(group[0]) if len(group) > 1 else group[0]: group for group in groups(ids)}
    for named in (by_family, {id: [id] for id in sorted(ids, key=_in_natural_order)}):
        gate = [group for name, group in named.items() if is_for_gate(name)]
        reserved = [group for name, group in named.items() if not is_for_gate(name)]
        if len(gate) >= MIN_FOR_GATE and len(reserved) >= MIN_GROUPS:
            return Division(gate, reserved)
    return None


def is_for_gate(id: str) -> bool:
    return _hashed(id) < GATE_SHARE


def count(rows: int, split: str) -> int:
    """How many parts the gain is measured in. Each is an evaluation, and should have ten cases or more."""
    usable = rows * (1 - GATE_SHARE) if split == "holdout" else rows
    return min(max(int(usable) // 10, 6), 10)


def share(rows: int, split: str) -> float:
    """The size of a part, relative to the gate's part or to the whole sealed split."""
    return ((1 - GATE_SHARE) / GATE_SHARE if split == "holdout" else 1) / count(rows, split)


def members(ids: set[str], split: str, part: str) -> set[str]:
    """The ids in `part`. A family stays in one part, unless there are more parts than families."""
    division = (split == "holdout" and divide(ids)) or Division([], groups(ids))
    if part == GATE:
        return {id for group in division.gate for id in group}
    number, total = map(int, part.split("/"))
    waiting = sorted(division.reserved, key=lambda group: _hashed(group[0]))
    while len(waiting) < total:
        waiting.remove(largest := max(waiting, key=len))
        waiting += largest[::2], largest[1::2]
    made: Groups = [[] for _ in range(total)]
    for group in waiting:
        min(made, key=len).extend(group)
    return set(made[number - 1])


def _hashed(id: str) -> float:
    """A number from 0 to 1, independent of the hash that put the case into the holdout."""
    digest = hashlib.sha256(b"part\n" + id.encode(errors="backslashreplace")).digest()
    return int.from_bytes(digest[:8]) / 2**64


def _family(id: str) -> str:
    return found[1] if (found := _FAMILY.fullmatch(id)) else id


def _in_natural_order(id: str) -> list[str]:
    return [piece.zfill(20) if piece.isdigit() else piece for piece in re.split(r"(\d+)", id)]
