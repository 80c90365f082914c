"""The comparison's tables and chart, from its runs."""

import json
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev

from scipy import stats

from comparison_tasks import TASKS
from comparison_tools import TOOLS

START, END = "<!-- Written by scripts/comparison.py. -->", "<!-- End of what the script writes. -->"
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Run:
    """Gains are in the units of `combined_score`."""

    task: str
    seed: int
    tool: str
    seconds: float
    latency: float
    commit: str
    spent: float
    edits: int  # that the model gave it
    kept: int  # of those, in its best program
    true: float
    claimed: float | None
    low: float | None
    high: float | None
    proven: bool | None
    unconfirmed: int


Groups = dict[str, dict[str, list[Run]]]  # by task and tool


def read(path: Path) -> list[Run]:
    return [Run(**json.loads(line)) for line in path.read_text().splitlines()] if path.exists() else []


def grouped(runs: Sequence[Run]) -> Groups:
    groups: Groups = {}
    for run in sorted(runs, key=lambda run: ([*TASKS].index(run.task), [*TOOLS].index(run.tool), run.seed)):
        groups.setdefault(run.task, {}).setdefault(run.tool, []).append(run)
    return groups


def _true(runs: Iterable[Run]) -> list[float]:
    return [TASKS[each.task].shown(each.true) for each in runs]


def _claimed(runs: Iterable[Run]) -> list[float]:
    return [TASKS[each.task].shown(each.claimed) for each in runs if each.claimed is not None]


def _digits(task: str) -> int:
    return 2 if task == "circles" else 1


def _number(value: float, digits: int, sign: str = "") -> str:
    return f"{value:{sign}z.{digits}f}"


def _spread(values: Sequence[float], digits: int) -> str:
    if not values:
        return ""
    return _number(fmean(values), digits) + (f" ± {stdev(values):.{digits}f}" if values[1:] else "")


def _table(head: str, rows: Iterable[Sequence[str]]) -> str:
    columns = head.split("|")
    return "\n".join(f"| {' | '.join(row)} |" for row in (columns, ["---"] * len(columns), *rows))


def _gains(groups: Groups) -> Iterator[list[str]]:
    for task, tools in groups.items():
        for tool, runs in tools.items():
            said = [each for each in runs if each.claimed is not None]
            over = [claimed - true for claimed, true in zip(_claimed(said), _true(said), strict=True)]
            gains = [_spread(each, _digits(task)) for each in (_claimed(runs), _true(runs), over)]
            gains[0] += f" ({len(said)} of {len(runs)} runs)" if len(said) < len(runs) else ""
            effort = [
                _spread([getattr(each, name) for each in runs], 1) for name in ("spent", "edits", "kept")
            ]
            yield [f"{task} ({TASKS[task].unit})", tool, *gains, *effort]


def _proofs(groups: Groups) -> Iterator[list[str]]:
    for task, tools in groups.items():
        for tool, runs in tools.items():
            if runs[0].proven is None:
                continue
            shown, proven = TASKS[task].shown, [each for each in runs if each.proven]
            bounds = [(r.low, r.true, r.high) for r in runs if r.low is not None and r.high is not None]
            held = sum(low - _ROUNDING <= true <= high + _ROUNDING for low, true, high in bounds)
            width = _spread([shown(high) - shown(low) for low, _, high in bounds], _digits(task))
            counts = f"{len(proven)} of {len(runs)}", str(sum(each.true <= 0 for each in proven))
            unconfirmed = f"{sum(each.unconfirmed for each in runs)} of {sum(each.kept for each in runs)}"
            yield [
                task,
                tool,
                unconfirmed,
                *counts,
                f"{held} of {len(bounds)}" if bounds else "None given",
                width,
            ]


def _leads(groups: Groups) -> Iterator[list[str]]:
    """Paired by seed, since the streams differ far more than the tools do."""
    for task, tools in groups.items():
        ours = [tool for tool, runs in tools.items() if runs[0].proven is not None]
        for tool, other in ((tool, other) for tool in ours for other in tools if other not in ours):
            theirs = dict(zip((each.seed for each in tools[other]), _true(tools[other]), strict=True))
            runs = [each for each in tools[tool] if each.seed in theirs]
            leads = [true - theirs[each.seed] for each, true in zip(runs, _true(runs), strict=True)]
            if len(leads) < 2:
                continue
            mean, half = fmean(leads), float(stats.t.ppf(0.975, len(leads) - 1) * stats.sem(leads))
            mean_text, low, high = (_number(x, _digits(task), "+") for x in (mean, mean - half, mean + half))
            won, lost = sum(x > _ROUNDING for x in leads), sum(x < -_ROUNDING for x in leads)
            yield [task, tool, other, f"{mean_text} ({low} to {high})", str(won), str(lost)]


def tables(runs: Sequence[Run]) -> str:
    groups, seeds = grouped(runs), sorted({each.seed for each in runs})
    commits = ", ".join(sorted({f"`{each.commit}`" for each in runs}))
    longest = max((each.spent for each in runs if each.proven is not None), default=0)
    parts = [
        "![The gain that each tool claimed and the gain that was true, for each task and seed](comparison.svg)",
        f"Each run had {runs[0].seconds:g} s, and each reply took {runs[0].latency:g} s. Figures are the mean ± the "
        f"standard deviation over seeds {', '.join(map(str, seeds))}, at commit {commits}.\n"
        f"The longest run of autoresearch took {longest:.1f} s. [comparison.jsonl](comparison.jsonl) has every run.",
        _table(
            "Task|Tool|Claimed gain|True gain|Claimed minus true|Seconds|Edits got|Edits kept", _gains(groups)
        ),
        "Our true gain minus each other tool's, on the same seeds. Below zero, we lose:",
        _table("Task|Tool|Against|Difference (95% interval)|Seeds won|Seeds lost", _leads(groups)),
        "What autoresearch said about its own gain:",
        _table(
            "Task|Tool|Keeps marked unconfirmed|Called proven|Of those, no true gain|"
            "Its 95% interval held the truth|Width of that interval",
            _proofs(groups),
        ),
    ]
    return "\n\n".join(parts)


_WIDTH, _LEFT, _RIGHT, _ROW = 640, 170, 580, 40
_STYLE = """\
text{font:13px sans-serif;fill:#1f2328}.page{fill:#fff}line{stroke:#d1d9e0}.claimed{fill:#e69f00}.true{fill:#0072b2}
circle{fill:#fff;stroke:#1f2328}.title{font-weight:bold}.end{text-anchor:end}.middle{text-anchor:middle}
@media(prefers-color-scheme:dark){text{fill:#e6edf3}.page{fill:#0d1117}line{stroke:#3d444d}.true{fill:#56b4e9}}"""


def chart(runs: Sequence[Run]) -> str:
    """For each task and tool, two bars at the means, with a dot for each seed."""
    parts = [
        f'<rect class="claimed" x="{_LEFT}" y="12" width="12" height="12"/>',
        f'<text x="{_LEFT + 18}" y="23">claimed</text>',
        f'<rect class="true" x="{_LEFT + 90}" y="12" width="12" height="12"/>',
        f'<text x="{_LEFT + 108}" y="23">true</text>',
        f'<circle cx="{_LEFT + 165}" cy="18" r="2.5"/><text x="{_LEFT + 175}" y="23">one seed</text>',
    ]
    top = 55
    for task, tools in grouped(runs).items():
        parts += _panel(task, tools, top)
        top += _ROW * len(tools) + 60
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" viewBox="0 0 {_WIDTH} {top - 20}" role="img">'
    head += f"<title>Claimed and true gains</title><style>{_STYLE}</style>"
    page = '<rect class="page" width="100%" height="100%"/>'
    return "\n".join([head, page, *parts, "</svg>\n"])


def _panel(task: str, tools: dict[str, list[Run]], top: int) -> Iterator[str]:
    values = [0, *(value for runs in tools.values() for value in _claimed(runs) + _true(runs))]
    least, span = min(values), max(values) - min(values) or 1
    power = 10.0 ** math.floor(math.log10(span / 6))
    step = next(power * each for each in (1, 2, 5, 10) if power * each >= span / 6)

    def x(value: float) -> float:
        return round(_LEFT + (value - least) / span * (_RIGHT - _LEFT), 1)

    yield f'<text class="title" x="10" y="{top}">{task}: {TASKS[task].unit}</text>'
    bottom = top + 10 + _ROW * len(tools)
    for tick in (step * n for n in range(math.ceil(least / step), math.floor((least + span) / step) + 1)):
        yield f'<line x1="{x(tick)}" x2="{x(tick)}" y1="{top + 10}" y2="{bottom}"/>'
        yield f'<text class="middle" x="{x(tick)}" y="{bottom + 15}">{tick:g}</text>'
    for row, (tool, runs) in enumerate(tools.items()):
        y = top + 15 + _ROW * row
        yield f'<text class="end" x="{_LEFT - 10}" y="{y + 19}">{tool}</text>'
        for kind, gains, at in (("claimed", _claimed(runs), y), ("true", _true(runs), y + 15)):
            if gains:
                start, end = sorted((x(0), x(fmean(gains))))
                yield f'<rect class="{kind}" x="{start}" y="{at}" width="{end - start:.1f}" height="13"/>'
                yield "".join(f'<circle cx="{x(each)}" cy="{at + 6.5}" r="2.5"/>' for each in gains)
                yield f'<text class="end" x="{_WIDTH - 10}" y="{at + 11}">{_number(fmean(gains), _digits(task))}</text>'


def write(runs: Sequence[Run], out: Path) -> None:
    """The words around the two marks stay as they are."""
    page = out / "comparison.md"
    text = page.read_text() if page.exists() else f"{START}\n{END}\n"
    before, _, after = re.split(f"(?s){re.escape(START)}(.*){re.escape(END)}", text)
    page.write_text(f"{before}{START}\n\n{tables(runs)}\n\n{END}{after}")
    (out / "comparison.svg").write_text(chart(runs))
