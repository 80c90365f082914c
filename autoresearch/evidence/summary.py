"""Success rates of a batch of records, and comparisons between its generations."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import pairwise
from statistics import median
from typing import Any, get_args

from autoresearch.decision.statistics import wilson
from autoresearch.evidence import pairing
from autoresearch.evidence.batch import CONDITIONS, conditions, select, tally
from autoresearch.evidence.records import CorrectedWork
from autoresearch.evidence.schema import FAILURES, UNSTATED, Outcome
from autoresearch.util.text import counted

Document = dict[str, Any]
Groups = dict[str, list[CorrectedWork]]


def summarize(batch: list[CorrectedWork], compare: tuple[str, str] | None = None) -> Document:
    """Each generation is compared with the one before it, unless `compare` names an old and a new one."""
    if compare:
        batch = select(batch, {"generation": compare})
    # A record that feedback has excluded may have other conditions.
    shared = conditions([each for each in batch if not each.excluded] or batch)
    generations = _grouped(batch, "generation")
    pairs = [compare] if compare else pairwise(generations)
    return {
        "conditions": shared,
        **_figures(batch),
        "generations": [{"generation": name, **_figures(group)} for name, group in generations.items()],
        "task_classes": [
            {"task_class": name, **_figures(group)} for name, group in _grouped(batch, "task_class").items()
        ],
        "comparisons": [_comparison(generations, old, new) for old, new in pairs],
        "caveats": list(_caveats(shared, generations)),
    }


def _grouped(batch: list[CorrectedWork], field: str) -> Groups:
    groups: Groups = {}
    for each in batch:
        groups.setdefault(getattr(each.work, field), []).append(each)
    return groups


def _exclusion(record: CorrectedWork) -> str | None:
    """Why the record does not count. A harness failure says nothing about how the task would have gone."""
    return record.excluded or ("harness_failure" if record.work.observed == "harness_failure" else None)


def _counted(group: list[CorrectedWork]) -> list[CorrectedWork]:
    return [each for each in group if not _exclusion(each)]


def _figures(group: list[CorrectedWork]) -> Document:
    included = [each for each in group if not each.excluded]
    outcomes = tally(included, "observed")
    times = [each.work.elapsed_seconds for each in included if each.work.elapsed_seconds is not None]
    return {
        "records": len(group),
        "outcomes": {outcome: outcomes[outcome] for outcome in get_args(Outcome)},
        "excluded": dict(Counter(filter(None, map(_exclusion, group))).most_common()),
        "success": _share(_counted(group)),
        "success_with_harness_failures": _share(included),
        "failure_categories": dict(tally(included, "failure_category").most_common()),
        "corrected": sum(each.work != each.original for each in included),
        "ratings": dict(Counter(each.rating for each in included if each.rating).most_common()),
        "median_seconds": median(times) if times else None,
    }


def _share(group: list[CorrectedWork]) -> Document | None:
    if not group:
        return None
    successes = sum(each.work.observed not in FAILURES for each in group)
    return {"successes": successes, "count": len(group), **wilson(successes, len(group))._asdict()}


def _comparison(generations: Groups, old: str, new: str) -> Document:
    def change(counts: Callable[[CorrectedWork], bool]) -> Document | None:
        return pairing.change(
            *([each.work for each in generations[name] if counts(each)] for name in (old, new))
        )

    task_shares = [_task_shares(_counted(generations[name])) for name in (new, old)]
    return {
        "old": old,
        "new": new,
        "difference": change(lambda each: not _exclusion(each)),
        "difference_with_harness_failures": change(lambda each: not each.excluded),
        "same_tasks": task_shares[0] == task_shares[1],
    }


def _task_shares(group: list[CorrectedWork]) -> dict[tuple[str, str | None], float]:
    counts = Counter((each.work.task_class, each.work.task) for each in group)
    return {task: count / len(group) for task, count in counts.items()}


def _caveats(shared: dict[str, str], generations: Groups) -> Iterator[str]:
    if unstated := [field for field in CONDITIONS if shared[field] == UNSTATED]:
        yield f"The records do not state {', '.join(unstated)}, so a mix there would not show."
    tries = [count for group in generations.values() for count in tally(_counted(group), "task").values()]
    if repeats := sum(tries) - len(tries):
        yield (
            f"A generation repeated a task in {counted(repeats, 'record')}. "
            "A share's interval is then too narrow for new tasks. A comparison counts each task once."
        )
    if any(each.run for group in generations.values() for each in group):
        yield "A run's attempts build on each other, so their intervals are only a rough guide."
