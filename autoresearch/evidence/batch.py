"""Select records that can be compared with each other."""

import shlex
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from autoresearch.errors import Declined, InputError
from autoresearch.evidence.records import CorrectedWork
from autoresearch.util.text import listing, one_line

# If one of these differs, a change in the success rate may not be due to the harness.
CONDITIONS = ("task_set", "model", "evaluator", "evaluator_version", "context_policy", "runtime")
FILTERS = (*CONDITIONS, "task_class", "harness", "generation")


def flag(field: str) -> str:
    return "--" + field.replace("_", "-")


def select(records: Iterable[CorrectedWork], filters: Mapping[str, Sequence[str]]) -> list[CorrectedWork]:
    """The records that match, oldest first. A value that no record has is probably a typo, and so an error."""
    chosen = sorted(records, key=lambda each: each.time)
    for field, values in filters.items():
        known = tally(chosen, field)
        if chosen and (unknown := [value for value in values if value not in known]):
            raise InputError(
                f"No record in the batch has the {field} {one_line(unknown[0])}. "
                f"Give {flag(field)} one of: {listing(known, 10)}."
            )
        chosen = [each for each in chosen if not values or getattr(each.work, field) in values]
    return chosen


def tally(records: Iterable[CorrectedWork], field: str) -> Counter[str]:
    return Counter(value for each in records if (value := getattr(each.work, field)) is not None)


def conditions(batch: list[CorrectedWork]) -> dict[str, str]:
    """The conditions that the whole batch shares. Raises Declined if one of them differs."""
    found = {field: tally(batch, field) for field in CONDITIONS}
    if not (mixed := {field: values for field, values in found.items() if len(values) > 1}):
        return {field: next(iter(values)) for field, values in found.items()}
    lines = ["This batch mixes records that cannot be compared. These fields differ:"]
    for field, values in mixed.items():
        lines.append(
            f"  {field}: " + listing(f"{value} ({count:,})" for value, count in values.most_common())
        )
    lines += ["To use only the records like the latest one, add:", f"  {_options_matching_latest(batch)}"]
    raise Declined("\n".join(lines))


def _options_matching_latest(batch: list[CorrectedWork]) -> str:
    words = []
    for field in CONDITIONS:
        if len(tally(batch, field)) > 1:
            value = getattr(batch[-1].work, field)
            words += [flag(field), value]
            batch = select(batch, {field: [value]})
    return shlex.join(words)
