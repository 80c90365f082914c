"""Gives each new failure the pattern of its cause. A stored failure never moves, so an id never changes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from autoresearch.decision import causes
from autoresearch.logbook.entries import MinedFailure
from autoresearch.logbook.signature import pattern_id


def by_cause(
    new: Iterable[MinedFailure], signatures: Mapping[str, str], settled: Iterable[MinedFailure]
) -> dict[str, MinedFailure]:
    """The new failures, by id. `signatures` has the whole signature of each that says enough to be compared."""
    new, stored = list(new), {each.id: each for each in sorted(settled, key=lambda each: each.pattern)}
    fixed = {each.signature: each.pattern for each in stored.values()}
    known = {pattern_id(signature): id for signature, id in fixed.items()} | {id: id for id in fixed.values()}
    unknown = [each for each in new if each.pattern not in known and each.id not in stored]
    # Signatures that differ only in their placeholders have one id, so one stands for all.
    spelled = dict(sorted((each.pattern, signatures[each.id]) for each in unknown if each.id in signatures))
    cases = {(spelled[each.pattern], each.case) for each in unknown if each.pattern in spelled}
    cases |= {(each.signature, each.case) for each in stored.values() if spelled}
    ids = {signature: id for id, signature in spelled.items()} | fixed

    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for signature, _ in cases:
        if ": " in signature:
            category, wording = signature.split(": ", 1)
            counts[category][wording] += 1
    for category, wordings in counts.items():
        own = {each: f"{category}: {each}" for each in wordings}
        groups = causes.group(wordings, {each: fixed[own[each]] for each in own if own[each] in fixed})
        for each, leader in groups.items():
            known.setdefault(ids[own[each]], ids[own[leader]] if leader in own else leader)

    def pattern(each: MinedFailure) -> str:
        return stored[each.id].pattern if each.id in stored else known.get(each.pattern, each.pattern)

    return {each.id: each.model_copy(update={"pattern": pattern(each)}) for each in new}
