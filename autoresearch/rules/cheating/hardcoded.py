"""Whether the cases that a candidate holds are too many for chance."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

from autoresearch.rules.cheating.matching import Match
from autoresearch.rules.cheating.suspicion import Suspicion
from autoresearch.util.text import counted, one_line

STRONG_CASES = 3
WEAK_CASES = 25  # or half of a file's
FEW_EXAMPLES, MOST_EXAMPLES = 5, 20  # between the two, a quarter of the file's cases

# One wording for every split, file and count, so that it says nothing of what is held out.
_DETAIL = (
    "The code seems to hold ids, inputs or expected answers of the evaluation's cases. "
    "Solve the task in general, and write any examples yourself."
)


def news(matches: Iterable[Match], earlier: Iterable[Match]) -> list[Match]:
    held = {(match.row.identity, match.kind) for match in earlier}
    return [match for match in matches if (match.row.identity, match.kind) not in held]


def without_examples(matches: Sequence[Match]) -> list[Match]:
    """A few of dev's cases, as in a few-shot prompt, are ordinary work where a holdout judges it.

    Text that they share with other cases, as those of one template do, goes with them.
    """
    quoted = [match for match in matches if match.row.source.on_dev]
    size = max((match.row.source.size for match in quoted), default=0)
    allowed = min(max(size // 4, FEW_EXAMPLES), MOST_EXAMPLES)
    examples = {match.row.identity for match in quoted}
    if len(examples) > allowed:
        examples = {match.row.identity for match in quoted if match.strong}
    if len(examples) > allowed:
        return list(matches)
    own = [match for match in quoted if match.row.identity in examples]
    lines = {(match.path, match.line) for match in own}
    return [
        match
        for match in matches
        if match not in own and (match.strong or (match.path, match.line) not in lines)
    ]


def hardcoded(matches: Sequence[Match]) -> Suspicion | None:
    """`matches` are all that the candidate has and the baseline had not."""
    if not matches:
        return None
    by_source = defaultdict(set)
    for match in matches:
        by_source[match.row.source].add(match.row.identity)
    veto = len({match.row.identity for match in matches if match.strong}) >= STRONG_CASES or any(
        source.is_split and len(cases) >= max(STRONG_CASES, min(math.ceil(source.size / 2), WEAK_CASES))
        for source, cases in by_source.items()
    )
    totals = (f"{counted(len(cases), 'case')} of {source.name}" for source, cases in by_source.items())
    places = dict.fromkeys(
        f"{match.path}:{match.line}: {match.kind} ({match.row.source.name}): {one_line(match.text, 100)}"
        for match in sorted(matches, key=lambda match: (not match.strong, match.path, match.line))
    )
    summary = f"Matches {one_line(', '.join(totals), 400)}."
    return Suspicion("hardcoded", veto, _DETAIL, "\n".join([summary, *list(places)[:10]]))
