"""Documents as text for people."""

import textwrap
from collections.abc import Iterable, Sequence

from autoresearch.spec.text import counted, listing, one_line
from autoresearch.spec.units import show_score, show_seconds
from autoresearch.views.documents import Document

_ENDINGS = {
    "attempts": "it used all its attempts",
    "time": "it used all its time",
    "plateau": "it reached a plateau",
    "target": "it reached its target",
    "stop": "on request",
    "signal": "by a signal",
}


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = [list(header), *(["-" if cell is None else str(cell) for cell in row] for row in rows)]
    widths = [max(len(row[column]) for row in cells) for column in range(len(header))]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def fields(pairs: Iterable[tuple[str, object]]) -> str:
    """One labelled value a line. Empty values are left out."""
    shown = [(label, str(value).strip()) for label, value in pairs if value not in (None, "")]
    width = max(len(label) for label, _ in shown) + 2
    return "\n".join(
        label.ljust(width) + textwrap.indent(value, " " * width).lstrip() for label, value in shown
    )


def status(run: Document) -> str:
    state, budget, best = run["state"], run["budget"], run["best"]
    why = _ENDINGS.get(run["reason"], run["reason"])
    why = {"running": f"pid {run['pid']}", "interrupted": "its controller died"}.get(state, why)
    counts = ", ".join(f"{count} {verdict}" for verdict, count in run["verdicts"].items() if count)
    best_text = "no attempt has beaten the baseline" if best["attempt"] == 0 else None
    if best["attempt"]:
        best_text = f"{show_score(best['score'])}, attempt {best['attempt']}"
        if run["baseline"]["score"]:
            change = (best["score"] - run["baseline"]["score"]) / abs(run["baseline"]["score"])
            best_text += f" ({change:+.1%}; unconfirmed: the greedy rule measures each candidate once)"
    return fields(
        [
            ("Run", f"{run['run']}, {state} ({why})"),
            ("Goal", one_line(run["goal"])),
            ("Metric", f"{run['metric']}, to {run['direction']}, by {run['evaluator']['name']}"),
            ("Baseline", show_score(run["baseline"]["score"])),
            ("Best", best_text),
            ("Caveat", run["caveat"]),
            ("Attempts", _used(str(run["attempts"]), budget["attempts"]) + (f": {counts}" if counts else "")),
            ("Time", _used(show_seconds(run["elapsed"]), budget["time"] and show_seconds(budget["time"]))),
            ("Reported", ", ".join(f"{name} {show_score(amount)}" for name, amount in run["usage"].items())),
            ("In flight", ", ".join(map(_in_flight, run["in_flight"]))),
        ]
    )


def _used(used: str, limit: object) -> str:
    return used if limit is None else f"{used} of {limit}"


def _in_flight(attempt: Document) -> str:
    waiting = f", put off {counted(attempt['deferrals'], 'time')}" if attempt["deferrals"] else ""
    return f"the {attempt['stage']} of attempt {attempt['attempt']}{waiting}"


def next_steps(run: Document, command: str) -> str:
    steps = {
        "running": {"wait": "follow it to its end", "status": "see where it stands", "stop": "end it"},
        "interrupted": {"resume": "go on from where it was"},
        "stopped": {"resume": "go on from where it was"},
    }.get(run["state"], {})
    if run["state"] != "running" and run["attempts"]:
        steps["history"] = "list every attempt"
        if run["best"]["attempt"]:
            steps |= {"diff": "see what the best changed", "verify": "check the record"}
            steps["export"] = "make a branch of the best"
    return "\n".join(f"  {command} {name:<8} # {purpose}" for name, purpose in steps.items())


def runs(documents: list[Document], with_checkout: bool) -> str:
    def row(run: Document) -> list[object]:
        if "started" not in run:
            return [run["run"], None, run["state"], None, None, None, one_line(run["detail"])]
        scores = [show_score(run[key]["score"]) for key in ("baseline", "best")]
        about = run["checkout"] if with_checkout else one_line(run["goal"], 50)
        return [
            run["run"],
            run["started"][:16].replace("T", " "),
            run["state"],
            run["attempts"],
            *scores,
            about,
        ]

    last = "CHECKOUT" if with_checkout else "GOAL"
    return table(("RUN", "STARTED (UTC)", "STATE", "ATTEMPTS", "BASELINE", "BEST", last), map(row, documents))


def finding(finding: Document) -> str:
    return f"{finding['level']:<9}" + textwrap.indent(finding["message"], " " * 9).lstrip()


def verdict(attempt: Document) -> str:
    return f"{attempt['verdict'] or 'in flight'}" + (f" ({attempt['reason']})" if attempt["reason"] else "")


def gist(attempt: Document) -> str:
    """The most telling line about an attempt."""
    if attempt["verdict"] in ("failed", "refused"):
        return one_line((attempt["detail"] or "").split(" Its last lines:")[0], 100)
    return one_line(attempt["hypothesis"] or listing(attempt["paths"]), 100)


def history(attempts: list[Document]) -> str:
    rows = ((a["attempt"], a["parent"], verdict(a), show_score(a["score"]), gist(a)) for a in attempts)
    return table(("ATTEMPT", "PARENT", "VERDICT", "SCORE", "WHAT"), rows)


def attempt(attempt: Document) -> str:
    def numbers(values: dict[str, float]) -> str:
        return listing((f"{name} = {show_score(value)}" for name, value in values.items()), 20)

    samples = [
        f"{sample['purpose']}, seed {sample['seed']}: {sample['reason'] or show_score(sample['score'])}"
        f" in {show_seconds(sample['seconds'])}"
        for sample in attempt["samples"]
    ]
    return fields(
        [
            ("Attempt", attempt["attempt"]),
            ("Parent", attempt["parent"]),
            ("Verdict", verdict(attempt)),
            ("Detail", attempt["detail"]),
            ("Score", None if attempt["score"] is None else show_score(attempt["score"])),
            ("Hypothesis", attempt["hypothesis"]),
            ("Prediction", attempt["prediction"]),
            ("Changed", listing(attempt["paths"], 20)),
            ("Ignored", listing(attempt["dropped"])),
            ("Metrics", numbers(attempt["metrics"])),
            ("Cases", numbers(attempt["cases"])),
            ("Feedback", attempt["feedback"]),
            ("Reported", numbers(attempt["usage"])),
            ("Artifacts", listing(attempt["artifacts"], 20)),
            ("Samples", "\n".join(samples)),
            ("Tree", attempt["tree"]),
            ("Started", attempt["started"]),
        ]
    )
