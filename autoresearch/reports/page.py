"""A report as one web page, which needs no other file and makes no request."""

import base64
import hashlib
import json
from collections.abc import Iterable
from importlib.resources import files

from markupsafe import Markup

from autoresearch.reports import chart, templates
from autoresearch.util.units import show_score
from autoresearch.views import lineage, phrases
from autoresearch.views.documents import Document

_WHOLE_TREE = 300  # attempts; a larger tree is no help as a drawing


def render(report: Document) -> str:
    style, script = (files(__package__).joinpath(name).read_text("utf-8") for name in ("page.css", "page.js"))
    plot, rows = chart.of(report), sorted(report["attempts"], key=lambda row: row["attempt"])
    template = templates.environment(markup=True).get_template("page.html.jinja")
    return template.render(
        report,
        headline=templates.headline(report),
        interval=_interval(report["run"]["gain"]),
        chart=plot,
        lanes={"above": chart.ABOVE, "below": chart.BELOW},
        labels=chart.labels,
        dots=_dots,
        outline=_outline,
        tree=_tree(rows) if 1 < len(report["scores"]) <= _WHOLE_TREE else None,
        detailed=sum("logs" in row for row in rows),
        data=_data(rows, plot),
        style=Markup(style),
        script=Markup(script),
        policy=f"default-src 'none'; style-src {_csp_hash(style)}; script-src {_csp_hash(script)}; "
        "base-uri 'none'; form-action 'none'",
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


def _data(rows: list[Document], plot: chart.Chart | None) -> Markup:
    """The rows as JSON for page.js. `<` is escaped, so that no text can end the script element."""

    def shown(row: Document) -> Document:
        number, score = row["attempt"], row["score"]
        more = {
            "shown": score is not None and show_score(score),
            "metrics": ", ".join(f"{k} = {show_score(v)}" for k, v in row.get("metrics", {}).items()),
            "cause": not row["hypothesis"] and phrases.cause(row["detail"]),
            "unconfirmed": row["confirmed"] is False,
            "x": plot and plot.x(number),
            "y": plot and plot.places.get(number),
        }
        return {key: each for key, each in (row | more).items() if each or type(each) in (int, float)}

    packed = json.dumps(list(map(shown, rows)), ensure_ascii=False, separators=(",", ":"))
    return Markup(packed.replace("<", "\\u003c"))
