"""How well a run was protected, over all the sandboxes that it has had. The weakest counts."""

from collections.abc import Sequence

from autoresearch.record.events import Confined

_GAPS = {
    "network": "the evaluator's network is not cut off, since neither namespaces nor seccomp are available",
    "no_namespaces": "/dev/shm is shared, and hidden files' names and modes are not protected",
    "sockets": "other programs' Unix sockets can be reached",
    "signals": "your other processes can be signalled",
    "scheduler": "a job with the network can reach the scheduler, and run code on its workers",
}

# The most serious first.
_EXPOSURES = {
    "public": "not protected: dev or the evaluator's `files` hold the same bytes",
    "manual": "not protected: a manual proposer works outside the sandbox",
    "scheduler": "not protected: without TLS a proposer can reach the scheduler, and so the workers",
    "no_namespaces": "only partly protected: without namespaces, a candidate could pass it on",
    "hard_links": "only partly protected: it has a hard link elsewhere, which is not hidden",
}


def by_role(history: Sequence[Confined]) -> dict[str, str]:
    kinds = {"evaluator": "none"} if not history else {}
    for each in history:
        kinds |= {role: kind for role, kind in each.sandbox.items() if kinds.get(role) != "none"}
    # A Python function as the proposer is not confined, though what it starts through `supervise` is.
    functions = (gap for gap in gaps(history) if gap.startswith("function"))  # with its name, if it has one
    return kinds | {gap.replace("function", "proposer", 1): "none" for gap in functions}


def overall(history: Sequence[Confined]) -> str:
    kinds = by_role(history)
    return "none" if "none" in kinds.values() else _main_kind(kinds)


def _main_kind(kinds: dict[str, str]) -> str:
    """The evaluator's sandbox, or else any. A cluster records the evaluator's only once a worker has a job."""
    return kinds.get("evaluator") or next(iter(kinds.values()), "none")


def gaps(history: Sequence[Confined]) -> list[str]:
    return sorted({gap for each in history for gap in each.gaps})


def is_new(history: Sequence[Confined], now: Confined) -> bool:
    """Whether `now` has a sandbox or a gap that is not on record. A cluster's workers may each differ."""
    known = {pair for each in history for pair in each.sandbox.items()}
    return not (history and known.issuperset(now.sandbox.items()) and set(now.gaps) <= set(gaps(history)))


def describe(history: Sequence[Confined], each_role: bool = False) -> str:
    kinds = by_role(history)
    alike = not each_role and len(set(kinds.values())) <= 1
    text = _main_kind(kinds) if alike else ", ".join(f"{kind} for the {role}" for role, kind in kinds.items())
    lacks = [_GAPS[gap] for gap in gaps(history) if gap in _GAPS]
    return text + (f", but {'; '.join(lacks)}" if lacks else "")


def exposure(history: Sequence[Confined]) -> str | None:
    """Why held-out data cannot be text to have been out of a proposer's reach."""
    if bare := [role for role, kind in by_role(history).items() if kind == "none"]:
        return f"Held-out data is not protected: there is no sandbox for the {' or the '.join(bare)}"
    found = gaps(history)
    return next((f"Held-out data is {text}" for gap, text in _EXPOSURES.items() if gap in found), None)
