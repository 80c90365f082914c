"""`submit`: have a person's own candidate evaluated in a run."""

from functools import partial
from typing import Any

import click

from autoresearch import launch
from autoresearch.commands.common import OnProgress, ignore, log, open_record
from autoresearch.commands.show import describe, document
from autoresearch.errors import Notice, Warn
from autoresearch.record import events
from autoresearch.search import runs
from autoresearch.search import submit as submission
from autoresearch.terminal import options, output
from autoresearch.terminal.help import command
from autoresearch.terminal.progress import Progress
from autoresearch.views.results import Attempt


def submit(
    source: str | None = None,
    run: str | None = None,
    *,
    hypothesis: str = "",
    prediction: str = "",
    note: str = "",
    as_is: bool = False,
    override: str | None = None,
    warn: Warn = log,
    on_progress: OnProgress = ignore,
) -> Attempt:
    """Evaluate a commit, a patch or the working tree's changes. Returns what `show` does for its attempt."""
    folder = runs.find(run)
    words = {"hypothesis": hypothesis, "prediction": prediction, "notes": note}
    request = submission.submit(folder, source, as_is, words, warn, override)
    controller = partial(
        launch.controller, folder, True, warn=warn, on_progress=on_progress, purpose="submissions"
    )
    number = submission.verdict(folder, request, controller, on_progress)
    with open_record(folder.id, warn) as record:
        attempt = record.state.attempts[number]
        proposed = next(each for each in reversed(attempt.entries) if isinstance(each.event, events.Proposed))
        assert attempt.proposal and attempt.proposal.submission
        submitted = record.entries.event(attempt.proposal.submission)
        assert isinstance(submitted, events.Submitted)
        # A change to an older tree had to be merged, and its log says whether that lost anything.
        text = (record.text(proposed, "log") or "").rstrip()
        warn(Notice(text) if submitted.base in (None, attempt.parent) else text)
        return Attempt(document(record, number))


@command("submit", example='my-branch -m "Cache the tokens."')
@click.argument("source", metavar="[REV | PATCH]", type=options.PATH_TEXT, required=False)
@options.run
@click.option("-m", "--hypothesis", default="", metavar="TEXT", help="Why it should help.")
@click.option("--prediction", default="", metavar="TEXT", help="What you expect to be measured.")
@click.option("--note", default="", metavar="TEXT", help="What later attempts and runs should know.")
@click.option(
    "--as-is", is_flag=True, help="Measure exactly these files, without merging them onto the best."
)
@click.option(
    "--override", metavar="REASON", help="Measure it even if the audit refuses it. This is recorded."
)
@options.as_json
def cli(as_json: bool, **arguments: Any) -> int:
    """Have your own candidate evaluated, in a live or an ended run.

    It is a commit, a patch file (- for standard input), or by default the working tree's changes.
    Exits 1 if it is refused or cannot be measured.
    """
    with Progress(as_json) as progress:
        attempt = submit(**arguments, warn=output.warn, on_progress=progress.update)
    output.show(attempt, as_json, lambda _: f"\n{describe(attempt)}")
    return int(attempt.verdict in ("refused", "failed"))
