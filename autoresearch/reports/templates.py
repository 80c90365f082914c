"""The Jinja environment, the filters and the headline that both templates use."""

from functools import cache
from typing import Any

import jinja2

from autoresearch.reports.chart import short
from autoresearch.util.text import counted, one_line
from autoresearch.util.units import show_score, show_seconds
from autoresearch.views import phrases
from autoresearch.views.documents import Document

_SCOPES = {
    "held_out": "on held-out data",
    "repeats": "in repeated measurements",
    "exact": "on the exact inputs",
    "searched": "on the inputs that the search used",
}


def headline(report: Document) -> Document:
    """The gain is shown as a large figure only if it is proven."""
    run, facts = report["run"], report["facts"]
    gain = run["gain"]
    scores = f" {facts['Measured']}," if "Measured" in facts else ""
    basis = [f"Measured{scores} in {gain['rests_on']}."] if "Scope" in facts else []
    basis += [f"{label}: {facts[label]}." for label in ("Cases", "On dev") if label in facts]
    if not basis and run["best"]["attempt"]:
        best, baseline = (show_score(run[key]["score"]) for key in ("best", "baseline"))
        basis = [
            f"In the search, attempt {run['best']['attempt']} scored {best}, and the starting code {baseline}."
        ]
    common = {
        "sentence": _sentence(facts["Result"]),
        "basis": " ".join(basis),
        "scope": gain and _SCOPES[gain["scope"]],
    }
    if not (gain and gain["proven"]):
        return common | {"proven": False, "figure": "No proven gain", "words": "in"}
    share = gain["estimate"] / abs(gain["baseline"]) if gain["baseline"] else 0
    figure = f"{share:,.1%}" if share >= 0.001 else short(gain["estimate"])
    words = "lower" if run["direction"] == "minimize" else "higher"
    return common | {"proven": True, "figure": figure, "words": words}


def _step(gain: float) -> str:
    return f"{short(abs(gain))} {'worse' if gain < 0 else 'better'}" if gain else "the same"


def _opening(text: str) -> str:
    """Its first sentences, or as much of the first as fits."""
    line = one_line(text, 240)
    whole, stop, _ = line.rpartition(". ")
    return whole + "." if stop and line.endswith("...") else line


def _sentence(words: str) -> str:
    return f"{words[:1].upper()}{words[1:]}."


@cache
def environment(*, markup: bool) -> jinja2.Environment:
    made = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=markup,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    filters: dict[str, Any] = {
        "counted": counted,
        "gist": _gist,
        "line": one_line,
        "minute": phrases.minute,
        "number": "{:,}".format,
        "opening": _opening,
        "score": show_score,
        "seconds": show_seconds,
        "sentence": _sentence,
        "short": short,
        "step": _step,
        "verdict": phrases.verdict,
    }
    made.filters |= filters
    return made


def _gist(row: Document) -> str:
    """One text that describes an attempt: its hypothesis, or why it failed, or the paths that it changed."""
    failure = phrases.cause(row["detail"]) if row["verdict"] in ("failed", "refused") else ""
    return str(row["hypothesis"] or failure or row["paths"])
