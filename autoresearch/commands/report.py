"""`report`: write or serve a run's report, or pack it for others to check."""

import gc
import os
import stat
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any

import click

from autoresearch.bundle import summary
from autoresearch.bundle.writer import write
from autoresearch.commands.common import log, open_record
from autoresearch.errors import InputError, Warn
from autoresearch.record.run import Record
from autoresearch.reports import document, output_file
from autoresearch.terminal import options, output
from autoresearch.terminal.help import command
from autoresearch.views.documents import Document


def report(
    run: str | None = None,
    *,
    output: Path | None = None,
    bundle: Path | None = None,
    allow: Collection[str] = (),
    warn: Warn = log,
) -> Document:
    """Write a run as HTML or Markdown to `output`, or pack it as a `bundle`, or both.

    With neither, the HTML goes into the run's own folder, so that no repository gets an untracked file.
    """
    if allow and not bundle:
        raise InputError(
            "--allow is for a bundle: a report hides what looks like a credential. Leave it out."
        )
    with open_record(run, warn) as record:
        found: Document = {"run": record.folder.id}
        if output or not bundle:
            output = Path(output or record.folder.path / f"autoresearch-{record.folder.id}.html")
            form = output_file.format_of(output)
            output_file.require_replaceable(output)
            made = document.document(record, short=form == "markdown")
        if bundle:
            found |= _bundle(record, Path(bundle), allow, warn)
        if output:
            output_file.save(made, output)
            found |= {
                "output": os.path.abspath(output),
                "format": form,
                "output_bytes": output.stat().st_size,
            }
            found |= {"result": made["facts"]["Result"], "gain": made["run"]["gain"]}
        if record.state.start.battery:
            warn("An outer run's scores sum up its tasks' holdouts. Keep what was written from proposers.")
        return found | {"events": len(record.entries), "head": record.head}


def _bundle(record: Record, path: Path, allow: Collection[str], warn: Warn) -> Document:
    found = write(record, path, allow)
    if record.state.ending is None:
        warn(f"The run has not ended. The bundle has its first {found.events:,} events, and no later one.")
    return {"bundle": os.path.abspath(path), "bytes": path.stat().st_size, "trees": found.trees}


def _serve(run: str | None, port: int, as_json: bool) -> None:
    from autoresearch.reports import live, server

    def announce(found: Document) -> None:
        advice = (
            "Paste it into a browser, and keep it from agents that propose changes. Ctrl-C stops the server."
        )
        output.show(found, as_json, f"{found['address']}\n{advice}")
        if stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode):
            output.warn("The address went into a file, where a proposer may read its token. Delete the file.")

    runs = live.Runs()
    server.serve(runs, runs.first(run), port, announce)


@command("report", example="--output report.html")
@options.run
@click.option(
    "--output",
    type=options.PATH,
    metavar="FILE",
    help="A web page (.html) or a pull request's text (.md). Default: a page in the run's folder.",
)
@click.option(
    "--bundle",
    type=options.PATH,
    metavar="FILE",
    help="Write the chain, the trees and the evaluator's identity to this new zip file.",
)
@click.option(
    "--allow",
    multiple=True,
    metavar="PLACE",
    help="What looks like a credential at this path or glob is not one. May be repeated.",
)
@click.option("--serve", is_flag=True, help="Show it in a browser and keep it current, until Ctrl-C.")
@click.option(
    "--port",
    type=click.IntRange(1, 65535),
    metavar="N",
    help="For --serve, on 127.0.0.1. Default: a free one.",
)
@options.as_json
def cli(as_json: bool, serve: bool, port: int | None, **arguments: Any) -> None:
    """Write or serve a run's report, or pack it for others to check.

    None has secrets or held-out results. No file is replaced, except for an unedited report.
    """
    if serve and (others := [name for name in ("output", "bundle", "allow") if arguments[name]]):
        raise InputError(f"--serve writes no file. Leave out --serve or --{others[0]}.")
    if port and not serve:
        raise InputError("--port is for the live page. Add --serve.")
    gc.set_threshold(100_000)  # a long record has very many objects, and none of them is garbage
    if serve:
        _serve(arguments["run"], port or 0, as_json)
    else:
        output.show(report(**arguments, warn=output.warn), as_json, summary.written)
