"""The text output of the `evidence` commands."""

from collections.abc import Iterator

from autoresearch.util.text import counted, listing
from autoresearch.util.units import show_seconds
from autoresearch.views.documents import Document
from autoresearch.views.layout import fields, table

_FINDINGS = {"better": "better", "worse": "worse", "unclear": "no clear difference"}


def recorded(made: Document) -> str:
    new, known = made["recorded"], made["duplicates"]
    lines = [f"Recorded {counted(len(new), 'record')}: {listing(new)}"] if new else []
    if known:
        lines.append(
            f"Already recorded, and not counted again: {listing(dict.fromkeys(known))}\n"
            "To count identical records separately, give each an `id` or a `time`."
        )
    return "\n".join(lines)


def records(found: list[Document]) -> str:
    if not found:
        return "No records. Add some with `autoresearch evidence record FILE`."
    columns = ("id", "time", "generation", "task_class", "task", "observed", "failure_category")
    rows = ([*map(each.get, columns), _remarks(each)] for each in found)
    return table([*columns, "feedback"], rows)


def _remarks(record: Document) -> str | None:
    remarks = (
        record["rating"],
        record["observed"] != record["first_observed"] and f"was {record['first_observed']}",
        record["excluded"] and f"excluded: {record['excluded']}",
    )
    return ", ".join(filter(None, remarks)) or None


def summary(found: Document) -> str:
    with_failures = (
        _share(found["success_with_harness_failures"]) if found["outcomes"]["harness_failure"] else None
    )
    overview = fields(
        [
            ("batch", counted(found["records"], "record")),
            *found["conditions"].items(),
            ("outcomes", _counts(found["outcomes"])),
            ("excluded", _counts(found["excluded"]) or "none"),
            ("success", _share(found["success"]) or "no record counts"),
            ("", with_failures and f"{with_failures}, if harness failures count"),
            ("failures", _counts(found["failure_categories"])),
            ("feedback", _counts({"corrected": found["corrected"], **found["ratings"]}, zeros=False)),
            ("median time", found["median_seconds"] and show_seconds(found["median_seconds"])),
        ]
    )
    tables = [
        _breakdown(key, groups)
        for key, groups in (("generation", found["generations"]), ("task_class", found["task_classes"]))
        if len(groups) > 1
    ]
    comparisons = "\n".join(line for each in found["comparisons"] for line in _comparison(each))
    notes = "\n".join(["Intervals are 95%. A correct refusal counts as a success.", *found["caveats"]])
    return "\n\n".join(filter(None, (overview, *tables, comparisons, notes)))


def _counts(counts: dict[str, int], zeros: bool = True) -> str:
    return listing((f"{count:,} {name}" for name, count in counts.items() if count or zeros), 10)


def _share(share: Document | None) -> str | None:
    if share is None:
        return None
    return "{successes:,} of {count:,}: {estimate:.1%} ({low:.1%} to {high:.1%})".format_map(share)


def _breakdown(key: str, groups: list[Document]) -> str:
    rows = (
        [
            each[key],
            _share(each["success"]),
            each["outcomes"]["side_effect_failure"],
            _counts(each["excluded"]) or None,
        ]
        for each in groups
    )
    return table([key, "success", "side effects", "excluded"], rows)


def _comparison(found: Document) -> Iterator[str]:
    usual, strict = found["difference"], found["difference_with_harness_failures"]
    yield f"{found['new']} against {found['old']}: {_change(usual) if usual else 'one has no record that counts'}"
    if strict and strict != usual:
        yield f"  if harness failures count: {_change(strict)}"
    if usual and usual["paired"] and (left_out := usual["paired"]["left_out"]):
        yield f"  Left out, since only one of them counts it: {counted(left_out, 'task')}."
    elif usual and not usual["paired"] and not found["same_tasks"]:
        yield "  They had different tasks, or a different mix of them, which may explain a difference."


def _change(change: Document) -> str:
    estimate, low, high = (f"{100 * change[key]:+.1f}" for key in ("estimate", "low", "high"))
    line = f"{estimate} points ({low} to {high}), {_FINDINGS[change['finding']]}"
    if paired := change["paired"]:
        line += " ({fixed:,} fixed and {broken:,} broken of {tasks:,} shared, p = {p_value:.2g})".format_map(
            paired
        )
    return line
