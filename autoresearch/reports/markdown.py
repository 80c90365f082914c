"""A report as the text of a pull request."""

from functools import partial
from itertools import pairwise

from autoresearch.proposers.brief import quoting
from autoresearch.reports import attempts, chart, templates
from autoresearch.util.text import one_line
from autoresearch.views import escaping
from autoresearch.views.documents import Document

# GitHub allows 65,536 characters. This leaves room for the author's own text.
MAX_BYTES = 60_000
_COLUMNS, _LINES = 64, 12


def render(report: Document) -> str:
    """Each list and each quotation is halved, until the whole fits."""
    template, plot = templates.environment(markup=False).get_template("markdown.md.jinja"), chart.of(report)
    most = attempts.IN_MARKDOWN
    while True:
        text = template.render(
            report,
            headline=templates.headline(report),
            chart=plot,
            drawing=plot and _drawing(plot),
            most=most,
            code=partial(_code, limit=120 + 3 * most),
            block=quoting.block,
        )
        if len(text.encode()) <= MAX_BYTES or most == 1:
            return text
        most //= 2


def _code(text: str, limit: int) -> str:
    return escaping.markdown(one_line(text, limit))


def _drawing(plot: chart.Chart) -> str:
    def column(x: float) -> int:
        return round(x * (_COLUMNS - 1) / 100)

    def line(y: float) -> int:
        return 0 if y < 0 else _LINES + 1 if y > 100 else 1 + round(y * (_LINES - 1) / 100)

    grid = [[" "] * _COLUMNS for _ in range(_LINES + 3)]
    for dot in plot.others:
        grid[line(dot.y)][column(dot.x)] = {chart.ABOVE: "^", chart.BELOW: "v"}.get(dot.y, "·")
    corners = plot.steps()
    for (left, y), (right, _) in pairwise(corners):
        for each in range(column(left), column(right) + (right == 100)):
            grid[line(y)][each] = "─"
    for dot in plot.keeps:
        grid[line(dot.y)][column(dot.x)] = "●"
    for dot in plot.unscored:
        grid[-1][column(dot.x)] = "x"
    names = {line(y): text for y, text in plot.scale.ticks()} | {_LINES + 2: "no score"}
    rows = [(n, "".join(row)) for n, row in enumerate(grid) if 1 <= n <= _LINES or set(row) != {" "}]
    axis = ""
    for x, text in plot.x_ticks():
        axis = axis.ljust(column(x) - len(text) // 2) + text
    width = max(len(names.get(n, "")) for n, _ in rows)
    lines = [f"{names.get(n, ''):>{width}} │{row}".rstrip() for n, row in rows]
    return "\n".join([*lines, f"{'':{width}} └{'─' * _COLUMNS}", f"{'':{width}}  {axis}"])
