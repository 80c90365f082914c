"""Parts of a held-out split: the share of the holdout that the gate sees, and parts of a file of cases."""

import hashlib

GATE = "gate"  # any other part is named "N/COUNT", from 1
GATE_SHARE = 0.4
FEWEST_ROWS = 40


def _hashed(id: str) -> float:
    """Unrelated to the hash by which a fraction chose the case for the holdout."""
    digest = hashlib.sha256(b"part\n" + id.encode(errors="backslashreplace")).digest()
    return int.from_bytes(digest[:8]) / 2**64


def is_for_gate(id: str) -> bool:
    return _hashed(id) < GATE_SHARE


def count(rows: int, split: str) -> int:
    """The parts that a gain is measured in. Each is an evaluation, and should have ten cases or more."""
    usable = rows * (1 - GATE_SHARE) if split == "holdout" else rows
    return min(max(int(usable) // 10, 6), 10)


def members(ids: set[str], split: str, part: str) -> set[str]:
    if part == GATE:
        return set(filter(is_for_gate, ids))
    number, total = map(int, part.split("/"))
    usable = sorted((id for id in ids if split != "holdout" or not is_for_gate(id)), key=_hashed)
    return set(usable[number - 1 :: total])
