"""Choosing records that can be summed up together."""

import shlex
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from autoresearch.errors import Declined, InputError
from autoresearch.util.text import listing, one_line

if TYPE_CHECKING:  # the command line reads the fields' names from here, and must start quickly
    from autoresearch.evidence.records import Standing

# If one of these differs, a change in the share of successes need not be the harness's doing.
CONDITIONS = ("task_set", "model", "evaluator", "evaluator_version", "context_policy", "runtime")
FILTERS = (*CONDITIONS, "task_class", "harness", "generation")

Filters = Mapping[str, Sequence[str]]  # for a field, the values that it may have


def flag(field: str) -> str:
    return "--" + field.replace("_", "-")


def select(records: Iterable["Standing"], filters: Filters) -> list["Standing"]:
    """Oldest first. A value that no record has is an error, since it is likely a slip."""
    chosen = sorted(records, key=lambda each: each.time)
    for field, values in filters.items():
        known = tally(chosen, field)
        if chosen and (lacking := [value for value in values if value not in known]):
            raise InputError(
                f"No record in the batch has the {field} {one_line(lacking[0])}. "
                f"Give {flag(field)} one of: {listing(known, 10)}."
            )
        chosen = [each for each in chosen if not values or getattr(each.work, field) in values]
    return chosen


def tally(records: Iterable["Standing"], field: str) -> Counter[str]:
    return Counter(value for each in records if (value := getattr(each.work, field)) is not None)


def conditions(batch: list["Standing"]) -> dict[str, str]:
    """What all of the batch shares. Raises Declined if it is mixed."""
    found = {field: tally(batch, field) for field in CONDITIONS}
    if not (mixed := {field: values for field, values in found.items() if len(values) > 1}):
        return {field: next(iter(values)) for field, values in found.items()}
    lines = ["This batch mixes records that cannot be compared. These fields differ:"]
    for field, values in mixed.items():
        lines.append(
            f"  {field}: " + listing(f"{value} ({count:,})" for value, count in values.most_common())
        )
    lines += ["Narrow it. For the records that are like the latest, add:", f"  {_like_the_latest(batch)}"]
    raise Declined("\n".join(lines))


def _like_the_latest(batch: list["Standing"]) -> str:
    words = []
    for field in CONDITIONS:
        if len(tally(batch, field)) > 1:
            value = getattr(batch[-1].work, field)
            words += [flag(field), value]
            batch = select(batch, {field: [value]})
    return shlex.join(words)
