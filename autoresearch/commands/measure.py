"""`measure`: check that an applied export's gain holds."""

from typing import Any

import click

from autoresearch.commands.common import log, open_record
from autoresearch.errors import Warn
from autoresearch.promotion.measure import measure as measure_export
from autoresearch.search import runs
from autoresearch.terminal import options, output
from autoresearch.terminal.help import command
from autoresearch.util.text import listing
from autoresearch.views import documents, gain, phrases
from autoresearch.views.documents import Document
from autoresearch.views.layout import fields


def measure(
    revision: str | None = None,
    run: str | None = None,
    *,
    attempt: int | None = None,
    held_out: bool = True,
    scheduler: str | None = None,
    warn: Warn = log,
) -> Document:
    """Measure `revision` or HEAD, which must contain one of the run's exports, against the start commit.

    With `held_out` the gain is measured on the holdout, if the evaluator has one.
    """
    with open_record(runs.find(run).id, warn) as record:
        event, detail = measure_export(
            record, revision, attempt, held_out, scheduler, warn, documents.comparison
        )
        reported = gain.of_run(record)
        return vars(event) | {
            "run": record.folder.id,
            "metric": record.state.config.evaluator.metric,
            "detail": detail,
            "reported": reported if reported and reported["attempt"] == event.attempt else None,
        }


@command("measure", example="main")
@click.argument("revision", metavar="[REV]", required=False)
@options.run
@options.attempt_option("This attempt's export, instead of the latest.")
@click.option(
    "--held-out/--dev",
    default=True,
    help="Where to measure the gain. Default: on the holdout, if there is one.",
)
@options.scheduler
@options.as_json
def cli(as_json: bool, **arguments: Any) -> int:
    """Measure what was applied against the run's baseline, with new evaluations.

    REV is HEAD by default, and must contain the export. Exits 0 if the gain holds.
    """
    found = measure(**arguments, warn=output.warn)
    output.show(found, as_json, _render)
    return int(found["verdict"] != "better")


def _render(found: Document) -> str:
    verdict = phrases.comparison(found["verdict"])
    others = found["others"] and f"{listing(found['others'])}, so the figure is not the export's alone"
    return fields(
        [
            ("Result", phrases.gain(found["gain"], False)),
            ("Verdict", f"commit {found['commit'][:12]} is {verdict} the baseline in {found['metric']}"),
            ("Detail", found["detail"]),
            *phrases.about_gain(found["gain"]),
            ("The run found", found["reported"] and phrases.gain(found["reported"], False)),
            ("Export", f"attempt {found['attempt']} of run {found['run']}"),
            ("Also changed", others or None),
        ]
    )
