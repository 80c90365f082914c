"""`show`: one attempt in full."""

import click

from autoresearch.commands.common import log, open_record, result_heading
from autoresearch.errors import Warn
from autoresearch.record.run import Record
from autoresearch.terminal import options, output
from autoresearch.terminal.help import command
from autoresearch.util.text import listing
from autoresearch.util.units import show_score, show_seconds
from autoresearch.views import causes, documents, phrases
from autoresearch.views.documents import Document
from autoresearch.views.layout import fields
from autoresearch.views.results import Attempt

_SAMPLES = 12  # shown as text


def show(attempt: int, run: str | None = None, *, held_out: bool = False, warn: Warn = log) -> Attempt:
    """One attempt, with its samples, cases, feedback and checks."""
    with open_record(run, warn) as record:
        return Attempt(document(record, attempt, held_out))


@command("show", example="7")
@click.argument("attempt", metavar="N", type=int, shell_complete=options.complete_attempt)
@options.run
@options.held_out
@options.as_json
def cli(attempt: int, run: str | None, held_out: bool, as_json: bool) -> None:
    """Show all that is recorded about attempt N."""
    with open_record(run, output.warn) as record:
        found = document(record, attempt, held_out)
        output.show(found, as_json, lambda _: f"{result_heading(record)}\n\n{describe(found)}")


def document(record: Record, number: int, held_out: bool = False) -> Document:
    attempt = documents.find_attempt(record.state, number)
    return documents.attempt(record, attempt, held_out) | causes.document(record, attempt)


def describe(attempt: Document) -> str:
    usage, steps, by_case = attempt["usage"], attempt["promotion"], phrases.tally(attempt["case_tally"])
    losses = {id: -gained for id, gained in attempt["case_gains"].items() if gained < 0}
    cost_note = ", cost unknown" if any(usage.values()) and "cost" not in usage else ""
    checks = (f"{each['check']}, {each['result']}. {each['evidence'] or ''}" for each in attempt["findings"])
    return fields(
        [
            ("Attempt", attempt["attempt"]),
            ("Parent", attempt["parent"]),
            ("Proposer", attempt["proposer"]),
            ("Merges", "\n".join(phrases.merge(**each) for each in attempt["merges"])),
            ("Judged with", listing(f"attempt {each}" for each in attempt["together"])),
            ("Verdict", phrases.verdict(attempt)),
            ("Detail", attempt["detail"]),
            ("Score", None if attempt["score"] is None else show_score(attempt["score"])),
            ("Hypothesis", attempt["hypothesis"]),
            ("Prediction", attempt["prediction"]),
            ("Outcome", attempt["prediction"] and _outcome(attempt)),
            ("Notes", attempt["notes"]),
            ("Tries", ", ".join(map(_score, attempt["tries"]))),
            ("Stages", ", ".join(f"{each['stage']}: {_score(each)}" for each in attempt["stages"])),
            ("Changed", listing(attempt["paths"], 20)),
            ("Ignored", listing(attempt["dropped"])),
            ("Tunes", attempt["tunes"] and f"the constants of attempt {attempt['tunes']}"),
            ("To tune", listing(attempt["tune"], 8)),
            ("Not tuned", "\n".join(attempt["untuned"])),
            ("Metrics", _numbers(attempt["metrics"])),
            ("Cases", _numbers(attempt["cases"])),
            ("Against", by_case and f"attempt {attempt['incumbent']}, by case: {by_case}"),
            ("Losses", _numbers(dict(sorted(losses.items(), key=lambda item: -item[1])))),
            *causes.rows(attempt),
            ("Feedback", attempt["feedback"]),
            (
                "Profile",
                attempt["profile"] and (attempt["profile"]["output"] or attempt["profile"]["detail"]),
            ),
            ("Reported", _numbers(usage) + cost_note),
            ("Artifacts", listing(attempt["artifacts"], 20)),
            ("Samples", _samples(attempt["samples"])),
            ("Held out", "\n".join(map(_sample, attempt["held_out"] or ()))),
            ("Checks", "\n".join(checks)),
            ("Promotion", "\n".join(map(phrases.promotion_step, steps)) if len(steps) > 2 else None),
            ("Tree", attempt["tree"]),
            ("Started", attempt["started"]),
        ]
    )


def _numbers(values: dict[str, float]) -> str:
    return listing((f"{name} = {show_score(value)}" for name, value in values.items()), 20)


def _score(measured: Document) -> str:
    """The score, or the reason why there is none."""
    return measured["reason"] or show_score(measured["score"])


def _outcome(attempt: Document) -> str | None:
    if attempt["score"] is None or attempt["incumbent_score"] is None:
        return attempt["verdict"] and f"it was not measured ({attempt['reason']})"
    before, after = attempt["incumbent_score"], attempt["score"]
    share = f" ({(after - before) / abs(before):+.1%})" if before else ""
    return f"from {show_score(before)} to {show_score(after)}{share}"


def _samples(samples: list[Document]) -> str:
    more = [f"and {len(samples) - _SAMPLES} more, which --json lists"] if samples[_SAMPLES:] else []
    return "\n".join([*map(_sample, samples[:_SAMPLES]), *more])


def _sample(sample: Document) -> str:
    return (
        f"{sample['purpose']}, attempt {sample['attempt']}, seed {sample['seed']}: "
        f"{_score(sample)} in {show_seconds(sample['seconds'])}"
    )
