"""Attempts, in a list and one by one."""

from autoresearch.util.text import listing, one_line
from autoresearch.util.units import show_score, show_seconds
from autoresearch.views.documents import Document
from autoresearch.views.terminal.layout import fields, table
from autoresearch.views.terminal.phrases import cause, promotion_step, tally


def verdict(attempt: Document) -> str:
    marks = [
        "unconfirmed" if attempt.get("confirmed") is False else "",
        attempt["flags"] and f"flagged: {', '.join(attempt['flags'])}",
    ]
    why = attempt["reason"] or "; ".join(filter(None, marks))
    return f"{attempt['verdict'] or 'in flight'}" + (f" ({why})" if why else "")


def gist(attempt: Document) -> str:
    """The most telling line about an attempt."""
    if attempt["verdict"] in ("failed", "refused"):
        return one_line(cause(attempt["detail"]), 100)
    return one_line(
        "submitted: " * attempt["submitted"] + (attempt["hypothesis"] or listing(attempt["paths"])), 100
    )


def history(attempts: list[Document]) -> str:
    rows = ((a["attempt"], a["parent"], verdict(a), show_score(a["score"]), gist(a)) for a in attempts)
    return table(("ATTEMPT", "PARENT", "VERDICT", "SCORE", "WHAT"), rows)


def merge(found: Document) -> str:
    if found["conflicts"]:
        return f"conflicts with attempt {found['onto']} in {listing(found['conflicts'])}, so it meets that as it is"
    return f"{'merged onto' if found['merged'] else 'set against'} attempt {found['onto']}, the new best"


def _outcome(attempt: Document) -> str | None:
    if attempt["score"] is None or attempt["incumbent_score"] is None:
        return attempt["verdict"] and f"it was not measured ({attempt['reason']})"
    before, after = attempt["incumbent_score"], attempt["score"]
    share = f" ({(after - before) / abs(before):+.1%})" if before else ""
    return f"from {show_score(before)} to {show_score(after)}{share}"


def _sample(sample: Document) -> str:
    return (
        f"{sample['purpose']}, attempt {sample['attempt']}, seed {sample['seed']}: "
        f"{sample['reason'] or show_score(sample['score'])} in {show_seconds(sample['seconds'])}"
    )


def attempt(attempt: Document) -> str:
    def numbers(values: dict[str, float]) -> str:
        return listing((f"{name} = {show_score(value)}" for name, value in values.items()), 20)

    usage, by_case = attempt["usage"], tally(attempt["case_tally"])
    losses = {id: -gained for id, gained in attempt["case_gains"].items() if gained < 0}
    return fields(
        [
            ("Attempt", attempt["attempt"]),
            ("Parent", attempt["parent"]),
            ("Merges", "\n".join(map(merge, attempt["merges"]))),
            ("Verdict", verdict(attempt)),
            ("Detail", attempt["detail"]),
            ("Score", None if attempt["score"] is None else show_score(attempt["score"])),
            ("Hypothesis", attempt["hypothesis"]),
            ("Prediction", attempt["prediction"]),
            ("Outcome", attempt["prediction"] and _outcome(attempt)),
            ("Tries", ", ".join(each["reason"] or show_score(each["score"]) for each in attempt["tries"])),
            (
                "Stages",
                ", ".join(
                    f"{each['stage']}: {each['reason'] or show_score(each['score'])}"
                    for each in attempt["stages"]
                ),
            ),
            ("Changed", listing(attempt["paths"], 20)),
            ("Ignored", listing(attempt["dropped"])),
            ("Metrics", numbers(attempt["metrics"])),
            ("Cases", numbers(attempt["cases"])),
            ("Against", by_case and f"attempt {attempt['incumbent']}, by case: {by_case}"),
            ("Losses", numbers(dict(sorted(losses.items(), key=lambda item: -item[1])))),
            ("Feedback", attempt["feedback"]),
            ("Reported", numbers(usage) + ", cost unknown" * (any(usage.values()) and "cost" not in usage)),
            ("Artifacts", listing(attempt["artifacts"], 20)),
            ("Samples", "\n".join(map(_sample, attempt["samples"]))),
            ("Held out", "\n".join(map(_sample, attempt["held_out"] or ()))),
            (
                "Checks",
                "\n".join(f"{f['check']}, {f['result']}. {f['evidence'] or ''}" for f in attempt["findings"]),
            ),
            (
                "Promotion",
                "\n".join(map(promotion_step, attempt["promotion"]))
                if len(attempt["promotion"]) > 2
                else None,
            ),
            ("Tree", attempt["tree"]),
            ("Started", attempt["started"]),
        ]
    )
