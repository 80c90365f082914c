"""Commands that read a run, live or not."""

import sys
from pathlib import Path

import click

from autoresearch import api
from autoresearch.cli.output import (
    complain,
    json_option,
    own_command,
    reader_left,
    run_option,
    say,
    show,
    warn,
)
from autoresearch.cli.running import following
from autoresearch.record.run import Record
from autoresearch.util.text import plain
from autoresearch.views import lineage, terminal
from autoresearch.views.documents import Document
from autoresearch.views.logs import heading
from autoresearch.views.terminal import layout

optional_attempt = click.argument("attempt", metavar="[N]", type=int, required=False)
held_out_option = click.option(
    "--held-out", is_flag=True, help="Also what held-out data showed. Keep that from the proposer."
)


class _Result:
    """What a view of scores starts with, so that none is taken for a gain."""

    _phrase = ""

    def take(self, phrase: str) -> None:
        self._phrase = phrase

    @property
    def heading(self) -> str:
        return layout.hanging("Result of the run: ", self._phrase) + "\n\n"


@click.command()
@click.option("--all", "everywhere", is_flag=True, help="Those of every repository on this host.")
@json_option
def runs(everywhere: bool, as_json: bool) -> None:
    """List this repository's runs, oldest first."""
    none = "No runs yet. Start one with `autoresearch run`."
    show(
        api.runs(everywhere=everywhere),
        as_json,
        lambda found: terminal.runs(found, everywhere) if found else none,
    )


@click.command()
@run_option
@click.option("-w", "--watch", is_flag=True, help="Show it live first, until it ends or you press q.")
@json_option
def status(run: str | None, watch: bool, as_json: bool) -> None:
    """Say where a run stands."""

    def render(document: Document) -> str:
        steps = terminal.next_steps(document, own_command())
        return "\n\n".join(
            filter(None, (terminal.status(document), document["detail"], steps and f"Next:\n{steps}"))
        )

    show(_watch(run, as_json) if watch else api.status(run), as_json, render)


def _watch(run: str | None, as_json: bool) -> Document:
    """Where nothing can be redrawn, a line for each verdict. With --json, either goes to standard error."""
    stream = sys.stderr if as_json else sys.stdout
    if layout.can_redraw(stream):
        from autoresearch.views.screen import Screen

        with Screen(stream) as screen:
            return api.watch(run, screen.update)
    first = api.status(run)
    if first["state"] == "running" and not as_json:
        show(first, False, lambda _: terminal.status(first) + "\n\n")

    def look(record: Record) -> bool:
        progress.update(record)
        return not reader_left(sys.stdout)

    with following(as_json, from_start=False) as progress:
        return api.watch(first["run"], look)


@click.command()
@run_option
@click.option("--last", type=click.IntRange(1), metavar="N", help="Only the last N attempts.")
@click.option("--tree", is_flag=True, help="Draw which attempt came from which.")
@click.option("--format", "form", type=click.Choice(["markdown", "csv", "jsonl"]), help="Export them so.")
@click.option(
    "--output",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Export to this new file. Its suffix, .md, .csv or .jsonl, picks the format.",
)
@json_option
def history(
    run: str | None, last: int | None, tree: bool, form: str | None, output: Path | None, as_json: bool
) -> None:
    """List the attempts, from the baseline on."""
    if form or output:
        if tree or as_json:
            raise click.UsageError("--format and --output go with neither --tree nor --json. Choose one.")
        text = api.export_history(run, form=form, output=output, last=last, warn=warn)
        say(f"Wrote {output}.\n" if output else text, end="")
        return
    render, result = lineage.draw if tree else terminal.history, _Result()
    attempts = api.history(run, last=last, warn=warn, on_result=result.take)
    show(attempts, as_json, lambda found: result.heading + render(found))


@click.command("show")
@click.argument("attempt", metavar="N", type=int)
@run_option
@held_out_option
@json_option
def show_attempt(attempt: int, run: str | None, held_out: bool, as_json: bool) -> None:
    """Show all that is recorded about attempt N."""
    result = _Result()
    document = api.show(attempt, run, held_out=held_out, warn=warn, on_result=result.take)
    show(document, as_json, lambda found: result.heading + terminal.attempt(found))


@click.command()
@optional_attempt
@run_option
@click.option(
    "--baseline", "from_baseline", is_flag=True, help="Compare N with the baseline, not its parent."
)
@json_option
def diff(attempt: int | None, run: str | None, from_baseline: bool, as_json: bool) -> None:
    """Show what attempt N changed, or the best against the baseline."""
    result = _Result()
    document = api.diff(attempt, run, from_baseline=from_baseline, warn=warn, on_result=result.take)
    if not document["paths"] and not as_json:
        complain(
            "No attempt has beaten the baseline."
            if attempt is None
            else f"Attempt {attempt} changed nothing."
        )
    elif attempt is None and not as_json:
        complain(result.heading.rstrip())
    if not as_json and not document["exact"]:
        warn(
            "Some bytes are spelled out, so this is no patch. For one, use `export --attempt N --patch FILE`."
        )
    show(document, as_json, lambda _: document["diff"])


@click.command()
@optional_attempt
@run_option
@click.option("-f", "--follow", is_flag=True, help="Keep printing until attempt N, or the run, ends.")
@held_out_option
@json_option
def logs(attempt: int | None, run: str | None, follow: bool, held_out: bool, as_json: bool) -> None:
    """Show what the proposer and the evaluator printed in attempt N, or in the latest."""
    if follow and as_json:
        raise click.UsageError("--follow prints a stream and --json one document. Choose one.")
    if follow and held_out:
        raise click.UsageError("Held-out logs are not followed. Leave out --follow.")
    if follow:
        for chunk in api.follow_logs(attempt, run, warn=warn):
            if not say(plain(chunk), end=""):
                return
        return

    def render(found: list[Document]) -> str:
        parts = (heading(log["attempt"], log["stage"]) + plain(log["text"]) for log in found)
        return "\n".join(part.removesuffix("\n") for part in parts)

    show(api.logs(attempt, run, held_out=held_out, warn=warn), as_json, render)


@click.command()
@optional_attempt
@run_option
@json_option
def brief(attempt: int | None, run: str | None, as_json: bool) -> None:
    """Show the brief for the next proposal, or the one that attempt N was given."""
    show(api.brief(attempt, run, warn=warn), as_json, lambda document: document["brief"])


COMMANDS = (runs, status, history, show_attempt, diff, logs, brief)
