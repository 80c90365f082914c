"""The metrics on offer after one run of a command. Each has been read as the evaluator would read it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from autoresearch.config.evaluator import FORMATS, HOST_METRICS, Evaluator
from autoresearch.config.load import validate
from autoresearch.datasets import rows
from autoresearch.errors import InputError
from autoresearch.evaluation import columns, documents, printed, results
from autoresearch.process.job import Outcome
from autoresearch.util import limits, text
from autoresearch.util.units import show_bytes, show_score, show_seconds
from autoresearch.util.values import Failure

_MOST = 40  # names, since each is read from the whole output
_LABEL = re.compile(r"^\s*([A-Za-z][\w /()-]{0,40}?)\s*[:=]\s*[-+]?\.?\d", re.MULTILINE)
_PHRASE = re.compile(r"(?<![\w./-])((?:[A-Za-z][\w/]{1,30} )?[A-Za-z][\w/]{1,30}):? +[-+]?\d+\.\d")
_WORDS = (  # the first that fits decides, so that error_rate is an error and tokens_per_second no time
    ("minimize", r"loss|err(or)?s?|bp[bc]|ppl|perplexity|r?mse|mae|[wc]er|nll|regret|fail\w*|miss\w*"),
    ("minimize", r"(time|[mun]?s|sec(ond)?s?) per \w+"),
    ("maximize", r"throughput|speed(up)?|per (s|sec|second)|[fqrt]ps|[gtm]?flops|mfu|acc|accuracy|f1|auc"),
    ("maximize", r"score|reward|precision|recall|bleu|rouge|r2|iou|win\w*|pass\w*|correct|coverage"),
    ("minimize", r"time|runtime|took|sec(ond)?s?|[mun\u00b5]?s|latency|duration|elapsed|wall|cpu|cycles"),
    ("minimize", r"rss|mem(ory)?|vram|[kmg]i?b|bytes|size|cost|allocs?|allocations"),
)
_HELD_BACK = re.compile(r"(?<![a-z])(val|valid|validation|eval|test|dev)(?![a-z])", re.IGNORECASE)
_HOST = {"@wall": "the command's running time", "@cpu": "its CPU time", "@rss": "its peak memory"}


@dataclass(frozen=True)
class Offer:
    keys: dict[str, str]  # of the evaluator file: `metric`, and how it is read
    value: str
    source: str
    direction: str | None  # a guess
    has_cases: bool = False

    @property
    def name(self) -> str:
        return self.keys["metric"]


def direction(name: str, unit: str = "") -> str | None:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", f"{name} {unit}").lower().replace("/", " per ")
    words = " ".join(re.findall(r"[^\W_]+", spaced))
    return next((way for way, known in _WORDS if re.search(rf"\b({known})\b", words)), None)


def offers(
    outcome: Outcome, report: dict[str, Any] | None, worktree: Path, made: Sequence[str], wanted: str | None
) -> list[Offer]:
    """The likeliest first. `made` are the files that the command wrote."""
    found: dict[str, Offer] = {}
    for keys, source in _candidates(outcome, report, worktree, made, wanted):
        if keys["metric"] not in found and (offer := _read(keys, source, outcome, report, worktree)):
            found[offer.name] = offer
    if any(
        "format" in offer.keys for offer in found.values()
    ):  # the tool's settings and table are no metrics
        found = {n: each for n, each in found.items() if n == wanted or not each.source.startswith("printed")}
    return sorted(found.values(), key=_rank)


def only_on_stderr(outcome: Outcome) -> list[str]:
    """Names that look like metrics, in the part of the log that is not read."""
    log, output = (text.plain(text.decode(each)) for each in (outcome.log, outcome.stdout))
    return [name for name in printed.named_values(log, ()) if name not in output and direction(name)]


def _candidates(
    outcome: Outcome, report: dict[str, Any] | None, worktree: Path, made: Sequence[str], wanted: str | None
) -> Iterator[tuple[dict[str, str], str]]:
    for place in (*({"result": path} for path in made), {}):
        for tool in FORMATS:
            yield {"metric": "seconds", "format": tool, **place}, tool
    if report is not None:
        yield from (({"metric": name}, "in $AUTORESEARCH_RESULT") for name in [*report][:_MOST])
    else:
        output = text.plain(text.decode(outcome.stdout))
        labels = [*dict.fromkeys(_LABEL.findall(output))][-_MOST:]
        names = [*printed.named_values(output, labels)][-_MOST:]
        for name in (*names, *filter(None, [wanted])):
            if not name.startswith("@"):
                yield {"metric": name}, "printed"
        if not wanted:
            yield {"metric": "value"}, "printed"  # a lone number
        for phrase in [*dict.fromkeys(_PHRASE.findall(output))][-_MOST:]:
            if direction(phrase) and phrase not in names:
                pattern = rf"\b{phrase}:? +([^\s,;|]+)"
                yield {"metric": phrase.replace(" ", "_"), "pattern": pattern}, "printed"
    for path in made:
        with suppress(Failure):
            content = documents.read_text(worktree / path, path, limits.RESULT_BYTES) or ""
            is_table = path.lower().endswith(rows.TABLES)
            for name in [*(columns.header(content) if is_table else printed.named_values(content, ()))][
                :_MOST
            ]:
                yield {"metric": name, "result": path}, f"in {path}"
    yield from (({"metric": name}, source) for name, source in _HOST.items())


def _read(
    keys: dict[str, str], source: str, outcome: Outcome, report: dict[str, Any] | None, worktree: Path
) -> Offer | None:
    for pick in ({}, {"pick": "last"}):
        table = {"name": "offer", "command": "true", "direction": "minimize"} | keys | pick
        result = results.Result()
        try:
            results.read_score(validate(Evaluator, table, ""), outcome, report, worktree, result)
        except (Failure, InputError) as failure:
            if getattr(failure, "reason", None) == "ambiguous_metric":
                continue
            return None
        assert result.score is not None
        name = keys["metric"]
        if name in HOST_METRICS:
            value = show_bytes(result.score) if name == "@rss" else show_seconds(result.score)
        else:
            value = f"{show_score(result.score)} {result.unit}".strip()
        if "format" in keys:
            source = f"the geometric mean of {text.counted(len(result.cases), f'{source} case')}"
        return Offer(
            keys | pick,
            value,
            source + ", the last of several" * bool(pick),
            direction(name, result.unit),
            bool(result.cases),
        )
    return None


def _rank(offer: Offer) -> tuple[bool, ...]:
    """A tool's own figure; then reported ones that are understood, validation first; then the host's."""
    return (
        "format" not in offer.keys,
        offer.direction is None and offer.name != "value",
        offer.name in HOST_METRICS,
        not _HELD_BACK.search(offer.name),
        "pick" in offer.keys,
    )
