"""A report as one web page. As a file it needs no other and makes no request. When served, it asks for news."""

import base64
import hashlib
import json
from collections.abc import Iterable
from functools import cache
from importlib.resources import files

from markupsafe import Markup

from autoresearch.reports import chart, templates
from autoresearch.util.units import show_score
from autoresearch.views import lineage, phrases
from autoresearch.views.documents import Document

_WHOLE_TREE = 300  # attempts; a larger tree is no help as a drawing


def render(report: Document, stamp: str = "") -> str:
    """A served page has a `stamp`, which names what it shows."""
    context = _context(report)
    rows = [shown(row) | _place(context["chart"], row["attempt"]) for row in context["attempts"]]
    return framed("page.html.jinja", context | {"data": packed(rows)}, stamp, whole=True)


def update(report: Document, stamp: str) -> Document:
    """What an open page needs, beside the rows that changed. One more attempt moves every dot."""
    context = _context(report)
    return {
        "markup": framed("page.html.jinja", context, stamp, whole=False),
        "places": [_place(context["chart"], row["attempt"]) for row in context["attempts"]],
    }


def _context(report: Document) -> Document:
    rows = sorted(report["attempts"], key=lambda row: row["attempt"])
    return report | {
        "attempts": rows,
        "headline": templates.headline(report),
        "interval": _interval(report["run"]["gain"]),
        "chart": chart.of(report),
        "tree": _tree(rows) if 1 < len(report["scores"]) <= _WHOLE_TREE else None,
        "detailed": sum("logs" in row for row in rows),
    }


def framed(template: str, context: Document, stamp: str, *, whole: bool) -> str:
    """Unless it is `whole`, it has only markup."""
    style, script = map(Markup, _assets()) if whole else (None, None)
    return (
        templates.environment(markup=True)
        .get_template(template)
        .render(
            {"data": "[]"} | context,
            lanes={"above": chart.ABOVE, "below": chart.BELOW},
            labels=chart.labels,
            dots=_dots,
            outline=_outline,
            stamp=stamp,
            style=style,
            script=script,
            policy=policy(served=bool(stamp)),
        )
    )


def now(report: Document) -> str:
    """Only the section with the attempts in flight, which changes without an event."""
    figures = templates.environment(markup=True).get_template("figures.html.jinja").make_module(report)
    return str(vars(figures)["now"]())


@cache
def _assets() -> list[str]:
    return [files(__package__).joinpath(name).read_text("utf-8") for name in ("page.css", "page.js")]


@cache
def policy(*, served: bool) -> str:
    style, script = map(_csp_hash, _assets())
    reach = "'self'" if served else "'none'"
    return (
        f"default-src 'none'; style-src {style}; script-src {script}; base-uri 'none'; "
        f"connect-src {reach}; form-action {reach}"
    )


def _csp_hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _interval(gain: Document | None) -> dict[str, float] | None:
    """The positions of the gain's interval on an axis that includes zero."""
    if not gain or gain["low"] == gain["high"]:
        return None
    values = {"zero": 0.0} | {key: gain[key] for key in ("low", "estimate", "high")}
    least, span = min(values.values()), max(values.values()) - min(values.values())
    return {key: round(12 + 76 * (value - least) / span, 1) if span else 50 for key, value in values.items()}


def _dots(dots: Iterable[chart.Dot], lane: float | None = None) -> str:
    """One SVG path of round caps, which stay round when it is stretched. Dots that coincide are drawn once."""
    return "".join(dict.fromkeys(f"M{dot.x:.1f} {lane or dot.y:g}h.001" for dot in dots))


def _outline(points: Iterable[tuple[float, float]]) -> str:
    return " ".join(f"{x:g},{y:g}" for x, y in points)


def _tree(rows: list[Document]) -> str:
    return lineage.draw([row | {"paths": [row["paths"]]} for row in rows])


def shown(row: Document) -> Document:
    """A row as page.js wants it."""
    more = {
        "shown": row["score"] is not None and show_score(row["score"]),
        "metrics": ", ".join(f"{k} = {show_score(v)}" for k, v in row.get("metrics", {}).items()),
        "cause": not row["hypothesis"] and phrases.cause(row["detail"]),
        "unconfirmed": row["confirmed"] is False,
    }
    return {key: each for key, each in (row | more).items() if each or type(each) in (int, float)}


def _place(plot: chart.Chart | None, number: int) -> dict[str, float]:
    if not plot:
        return {}
    return {"x": plot.x(number)} | ({"y": plot.places[number]} if number in plot.places else {})


def packed(value: object) -> Markup:
    """JSON for page.js. `<` is escaped, so that no text can end the script element."""
    return Markup(json.dumps(value, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c"))
