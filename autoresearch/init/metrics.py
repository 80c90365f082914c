"""Find the metrics that one run of a command offers. Each is read just as an evaluator would read it."""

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
from autoresearch.evaluation import results
from autoresearch.evaluation.results import columns, documents, printed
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
_VALIDATION = re.compile(r"(?<![a-z])(val|valid|validation|eval|test|dev)(?![a-z])", re.IGNORECASE)
_PRINTED = "printed"
_HOST = {"@wall": "the command's running time", "@cpu": "its CPU time", "@rss": "its peak memory"}


@dataclass(frozen=True)
class Offer:
    """A number that could be the metric."""

    keys: dict[str, Any]  # of the evaluator file: `metric`, and how it is read
    value: str
    source: str
    direction: str | None  # a guess
    has_cases: bool = False

    @property
    def name(self) -> str:
        return str(self.keys["metric"])


def direction(name: str, unit: str = "") -> str | None:
    """Guess from a metric's name and unit whether to minimize or maximize it."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", f"{name} {unit}").lower().replace("/", " per ")
    words = " ".join(re.findall(r"[^\W_]+", spaced))
    return next((way for way, known in _WORDS if re.search(rf"\b({known})\b", words)), None)


def offers(
    outcome: Outcome, report: dict[str, Any] | None, worktree: Path, made: Sequence[str], wanted: str | None
) -> list[Offer]:
    """The likeliest first. `made` are the files that the command wrote."""
    found: dict[str, Offer] = {}
    for keys, source in _candidates(outcome, report, worktree, made, wanted):
        # A benchmark tool also prints its settings and a table, and those are not metrics.
        is_noise = (
            source == _PRINTED
            and keys["metric"] != wanted
            and any("format" in each.keys for each in found.values())
        )
        if (
            keys["metric"] not in found
            and not is_noise
            and (offer := _read(keys, source, outcome, report, worktree))
        ):
            found[offer.name] = offer
    return sorted(found.values(), key=_rank)


def only_on_stderr(outcome: Outcome) -> list[str]:
    """Names that look like metrics, in the part of the log that is not read."""
    log, output = (text.plain(text.decode(each)) for each in (outcome.log, outcome.stdout))
    return [name for name in printed.named_values(log, ()) if name not in output and direction(name)]


def _candidates(
    outcome: Outcome, report: dict[str, Any] | None, worktree: Path, made: Sequence[str], wanted: str | None
) -> Iterator[tuple[dict[str, str], str]]:
    """The evaluator keys to try, with the source of each. Those of the known tools come first."""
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
                yield {"metric": name}, _PRINTED
        if not wanted:
            yield {"metric": "value"}, _PRINTED  # a lone number
        for phrase in [*dict.fromkeys(_PHRASE.findall(output))][-_MOST:]:
            if direction(phrase) and phrase not in names:
                pattern = rf"\b{phrase}:? +([^\s,;|]+)"
                yield {"metric": phrase.replace(" ", "_"), "pattern": pattern}, _PRINTED
    for path in made:
        with suppress(Failure):
            content = documents.read_text(worktree / path, path, limits.RESULT_BYTES) or ""
            is_table = path.lower().endswith(rows.TABLES)
            names = list(columns.header(content) if is_table else printed.named_values(content, ()))
            for name in names[:_MOST]:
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
        if pick:
            source += ", the last of several"
        return Offer(keys | pick, value, source, direction(name, result.unit), bool(result.cases))
    return None


def _rank(offer: Offer) -> tuple[bool, ...]:
    """A tool's own figure; then numbers with a known direction, validation scores first; then the host's."""
    return (
        "format" not in offer.keys,
        offer.direction is None and offer.name != "value",
        offer.name in HOST_METRICS,
        not _VALIDATION.search(offer.name),
        "pick" in offer.keys,
    )
